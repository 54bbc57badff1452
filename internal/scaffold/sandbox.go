package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	sandbox "github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Machine is what the host has. Memory is in bytes.
type Machine struct {
	// Address is empty for this machine. MsbHome and MsbPath are empty for the defaults.
	Address, MsbHome, MsbPath string
	CPUs                      int
	Memory                    int64
}

// What a sandbox gets on a machine that has it. A compiler or a bundler needs about 2 GiB for each processor.
const (
	usualCPUs         = 4
	usualGiB          = 8
	leastGiB          = 2
	diskGiB           = 32
	mostDiskGiB       = 256
	gibibyte    int64 = 1 << 30
)

func (c *Config) chooseSandbox() {
	container, machine := c.project.Container, c.options.Machine
	cpus := min(max(usualCPUs, container.CPUs), machine.CPUs)
	// The kernel reports a little less than the machine has, so half of it is rounded up.
	gib := max(min(max(usualGiB, container.Memory/gibibyte), (machine.Memory/2+gibibyte-1)/gibibyte), leastGiB)
	disk := min(max(diskGiB, container.Storage/gibibyte), mostDiskGiB)
	c.sandbox = sandbox.Config{Name: c.options.Sandbox, Image: "agent", CPUs: &cpus, Memory: new(fmt.Sprint(gib, "G")), RootDisk: new(fmt.Sprint(disk, "G")), Env: map[string]string{}}
	c.chose("what "+cmp.Or(machine.Address, "this machine")+" can spare", "%d processors and %d GiB", cpus, gib)

	for _, name := range slices.Sorted(maps.Keys(container.Env)) {
		_, checked := sandbox.Config{Name: "a", Image: "a", Env: map[string]string{name: container.Env[name]}}.Check("")
		if checked.Touch(strict.Path("env").Key(name)) || name == Agents[c.options.Agent].Variable {
			c.Omitted = append(c.Omitted, fmt.Sprintf("%s: the variable %s is not carried over, because the sandbox sets it or cannot take it.", container.File, name))
		} else {
			c.sandbox.Env[name] = container.Env[name]
		}
	}
	if len(c.sandbox.Env) > 0 {
		c.chose(container.File, "the variables %s", strings.Join(slices.Sorted(maps.Keys(c.sandbox.Env)), ", "))
	}
	for _, port := range container.Ports {
		c.sandbox.Ports = append(c.sandbox.Ports, sandbox.PortConfig{Guest: port.Guest, Host: &port.Host})
		c.chose(container.File, "the port %d, at 127.0.0.1:%d", port.Guest, port.Host)
	}
	for _, download := range c.project.Downloads {
		c.chose(download.Because, "the preset %s", download.Preset)
	}
	if preset := c.gitPreset(); preset != "" {
		c.chose("the remote origin", "the preset %s", preset)
	}
	for _, offer := range c.offers() {
		c.Omitted = append(c.Omitted, fmt.Sprintf("%s is a comment in the policy, because only %s names it.", offer.rule, offer.because))
	}
}

func (c *Config) checkSandbox() error {
	_, checked := c.sandbox.Check("")
	return checked.Err()
}

// gitPreset is empty unless the repository's remote is on GitHub or GitLab.
func (c *Config) gitPreset() string {
	if s := egress.SuggestURL(c.project.GitServer); s.Attribute == egress.Presets && (s.Entry == "github" || s.Entry == "gitlab") {
		return s.Entry
	}
	return ""
}

// opened is what the policy allows: presets of ours, and what clients that we trust have named.
func (c *Config) opened() (presets, allow []string) {
	for _, download := range c.project.Downloads {
		presets = append(presets, download.Preset)
	}
	if preset := c.gitPreset(); preset != "" {
		presets = append(presets, preset)
	}
	if c.image.Base == "" {
		presets = append(presets, "ubuntu")
	}
	registries := c.asked
	if registries == nil && c.has("node") {
		registries = []image.Registry{{Manager: "npm", URL: spec.DefaultNPMRegistry()}}
	}
	for _, registry := range registries {
		// The archives of the base that was asked are not those of a dev container's.
		if registry.Manager == "apt" && c.image.Base != c.options.Base {
			continue
		}
		switch s := egress.SuggestURL(registry.URL); s.Attribute {
		case egress.Presets:
			presets = append(presets, s.Entry)
		case egress.Allow:
			allow = append(allow, s.Entry)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(presets))), slices.Compact(slices.Sorted(slices.Values(allow)))
}

// lacksRegistries reports whether the image may use a registry that the policy does not have.
func (c *Config) lacksRegistries() bool {
	return c.image.Base != c.options.Base || (c.asked == nil && (c.image.Base != "" || c.has("go") || c.has("yarn")))
}

// offer is a rule that the repository asks for, and that only the user may accept.
type offer struct{ rule, because string }

func (c *Config) offers() (offers []offer) {
	presets, _ := c.opened()
	add := func(url, because string) {
		s := egress.SuggestURL(url)
		if s.Attribute == egress.Presets && !slices.Contains(presets, s.Entry) {
			_, s.Entry, _ = strings.Cut(url, "://")
		} else if s.Attribute != egress.Allow {
			return
		}
		if !slices.ContainsFunc(offers, func(o offer) bool { return o.rule == s.Entry }) {
			offers = append(offers, offer{s.Entry, because})
		}
	}
	add(c.project.GitServer, "the remote origin")
	for _, registry := range c.project.Registries {
		add(registry.URL, registry.File)
	}
	return offers
}
