package spec

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// DefaultMemory is that of a sandbox which names none.
const DefaultMemory microvm.MiB = 1024

const (
	minMemory           microvm.MiB = 128
	defaultDockerDisk   microvm.MiB = 20 * 1024
	defaultReadyTimeout             = 2 * time.Minute
	maxCPUs                         = 255
	// maxArgument stays below what Linux lets one argument or variable be.
	maxArgument = 120 << 10
	dockerDir   = "/var/lib/docker"
)

var (
	labelKey       = lexical.Pattern(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,127}$`)
	reservedLabels = append([]string{"terraform."}, microvm.ReservedLabels...)
	// UserName matches a guest user's name, as against a number.
	UserName     = lexical.Pattern(`^[A-Za-z_][A-Za-z0-9._-]*$`)
	guestOwnDirs = []string{"/proc", "/sys", "/dev", "/.msb"}
)

// Check finds what is wrong with c whatever the host. The Spec still lacks the host's mounts.
func (c Config) Check(owner string) (Spec, *Checker) {
	k := &Checker{Unknown: c.Unknown}
	if k.counts(c); len(k.Problems) > 0 {
		k.TooLarge = true
		return Spec{Name: c.Name}, k
	}
	k.Add("name", microvm.CheckObjectName(c.Name))
	if _, err := reference.ParseNormalizedNamed(c.Image); err != nil {
		k.Addf("image", "%q is not an image reference: use an msb_image's reference, or NAME:TAG", c.Image)
	}
	s := Spec{
		Name: c.Name, Enabled: valueOr(c.Enabled, true), Image: c.Image, Pull: c.Pull, PreventRecreate: c.PreventRecreate, ForceDestroy: c.ForceDestroy,
		Unlogged:    Off(!valueOr(c.LogBlocked, true)),
		HostWhenOff: k.choice("when_off", c.WhenOff, "refuse", "host") == "host",
		KeepImage:   k.choice("on_image_change", c.OnImageChange, "recreate", "keep") == "keep",
		Keep:        k.keep(c.Keep),
		Labels:      k.labels(c.Labels),
		Ports:       k.ports(c.Ports),
		OnStart:     k.onStart(c.OnStart),
		Clones:      k.clones(c.Clones),
		Files:       k.files(c.Files),
	}
	if c.Workdir != nil {
		s.Workdir = k.absolute("workdir", *c.Workdir)
	}
	k.resources(c, &s)
	k.network(c, &s)
	k.passthrough(c, &s)
	k.git(c, &s)
	k.environment(c, &s)
	k.storage(c, &s)
	if s.DockerDisk > 0 {
		// msb cannot resize a volume, so the size is in the name.
		name := fmt.Sprintf("%s%.8s", s.dockerDiskPrefix(), lexical.Key(fmt.Sprint(owner, " ", s.Name, " ", s.DockerDisk)))
		s.Mounts = append(s.Mounts, microvm.Mount{Volume: name, Guest: dockerDir})
	}
	return s, k
}

func (k *Checker) resources(c Config, s *Spec) {
	s.CPUs = k.between("cpus", valueOr(c.CPUs, 1), maxCPUs)
	s.MaxCPUs = s.CPUs
	if c.MaxCPUs != nil {
		s.MaxCPUs = k.between("max_cpus", *c.MaxCPUs, maxCPUs)
	}
	if s.MaxCPUs < s.CPUs {
		k.Addf("max_cpus", "is less than cpus: raise it to at least %d", s.CPUs)
	}
	s.Memory = k.Size("memory", c.Memory, DefaultMemory, minMemory)
	s.MaxMemory = k.Size("max_memory", c.MaxMemory, s.Memory, minMemory)
	if s.MaxMemory < s.Memory && !k.Touch("max_memory") {
		k.Addf("memory", "%s is more than max_memory: lower it, or raise that", s.Memory)
	}
	s.RootDisk = k.Size("root_disk", c.RootDisk, 0, volume.MinDisk)
}

func (k *Checker) network(c Config, s *Spec) {
	if c.Egress != nil {
		var err error
		s.Policy, err = egress.Decode(*c.Egress)
		k.Add("egress", err)
		k.Add("egress", s.Policy.CheckRules())
	}
	for i, binding := range c.Secrets {
		at := strict.Path("secrets").Index(i)
		use, problems := binding.Use()
		for _, problem := range problems {
			k.Addf(at.Key(string(problem.Path)), "%s", problem.Message)
		}
		for _, host := range use.Hosts {
			if s.Policy.Rules() > egress.MaxRules {
				break
			}
			var err error
			if s.Policy, err = s.Policy.WithSecretHost(host); err != nil {
				k.Addf(at.Key("hosts"), "the secret %s cannot be used: %v", use.Name, err)
			}
		}
		for _, other := range s.Secrets {
			switch {
			case use.Name == "" || other.Name == "":
			case use.Name == other.Name:
				k.Addf(at.Key("name"), "two secrets are named %s: keep one, or rename one", use.Name)
			case strings.HasPrefix(use.Name, other.Name) || strings.HasPrefix(other.Name, use.Name):
				k.Addf(at.Key("name"), "one of %s and %s starts with the other, so msb would find one's placeholder inside the other's: rename one", use.Name, other.Name)
			}
		}
		s.Secrets = append(s.Secrets, secret.Bind(use, binding.Revision))
	}
	if s.Policy.Rules() > egress.MaxRules {
		k.Addf("secrets", "their hosts take the policy past its limit of %d rules: cover several with one wildcard", egress.MaxRules)
	}
	slices.SortFunc(s.Secrets, func(a, b secret.Binding) int { return strings.Compare(a.Name, b.Name) })
}

func (k *Checker) environment(c Config, s *Spec) {
	setBy := map[string]string{}
	for _, binding := range s.Secrets {
		setBy[binding.Name] = "secrets"
	}
	s.Env = map[string]string{}
	if c.Session != nil {
		text, problems := c.Session.JSON("session")
		k.Problems = append(k.Problems, problems...)
		if setBy[session.Variable] != "" {
			k.Addf("session", "sets %s, which is also a secret's name: rename the secret", session.Variable)
		}
		s.Env[session.Variable], setBy[session.Variable] = k.text("session", text), "session"
	}
	claim := func(at strict.Path, name string) {
		switch err := secret.CheckVariableName(name); {
		case err != nil:
			k.Add(at, err)
		case strings.HasPrefix(name, "MSB_"):
			k.Addf(at, "%s starts with MSB_, which msb keeps for itself: choose another name", name)
		case setBy[name] != "" && setBy[name] != at.Root():
			k.Addf(at, "%s is also set by %s: keep one", name, setBy[name])
		}
		setBy[name] = at.Root()
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		at := strict.Path("env").Key(name)
		claim(at, name)
		s.Env[name] = k.text(at, c.Env[name])
	}
	for i, name := range c.EnvPassthrough {
		at := strict.Path("env_passthrough").Index(i)
		if strings.Contains(name, "=") {
			k.Addf(at, "holds a value: give only the name, or use env")
			continue
		}
		claim(at, name)
	}
	s.Passthrough = sortedSet(c.EnvPassthrough)
}

func (k *Checker) labels(labels map[string]string) map[string]string {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		at := strict.Path("labels").Key(key)
		k.text(at, labels[key])
		if !labelKey().MatchString(key) {
			k.Addf(at, "is not a label's key: use up to 128 letters, digits and . _ / -, and start with a letter or digit")
		}
		if slices.ContainsFunc(reservedLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			k.Addf(at, "has a reserved prefix (%s): choose another key", strings.Join(reservedLabels, " "))
		}
	}
	return labels
}

func (k *Checker) ports(configs []PortConfig) []microvm.Port {
	var ports []microvm.Port
	for i, c := range configs {
		at := strict.Path("ports").Index(i)
		port := microvm.Port{Guest: k.between(at.Key("guest"), c.Guest, math.MaxUint16), Host: c.Guest, Protocol: k.choice(at.Key("protocol"), c.Protocol, "tcp", "udp")}
		if c.Host != nil {
			port.Host = k.between(at.Key("host"), *c.Host, math.MaxUint16)
		}
		address, err := netip.ParseAddr(valueOr(c.Address, "127.0.0.1"))
		if err != nil || address.Zone() != "" {
			k.Addf(at.Key("address"), "%q is not an address: give one such as 127.0.0.1, or 0.0.0.0 for all", *c.Address)
		}
		port.Address = address.Unmap().String()
		if !k.Known(at, "host", "address", "protocol") {
			continue
		}
		if port.Host > 0 && slices.ContainsFunc(ports, port.Collides) {
			k.Addf(at, "the host's port %d is published twice: choose another host port", port.Host)
		}
		ports = append(ports, port)
	}
	return microvm.SortedPorts(ports)
}

func (k *Checker) onStart(configs []StartConfig) []StartCommand {
	var commands []StartCommand
	for i, c := range configs {
		at := strict.Path("on_start").Index(i)
		script := func(key, text string) string {
			if strings.TrimSpace(text) == "" {
				k.Addf(at.Key(key), "is empty: give a shell command")
			}
			return k.text(at.Key(key), text)
		}
		command := StartCommand{Name: valueOr(c.Name, strconv.Itoa(i)), Run: script("run", c.Run), User: valueOr(c.User, "")}
		k.Add(at.Key("name"), microvm.CheckObjectName(command.Name))
		if !k.Known(at, "name") {
			command.Name = ""
		} else if slices.ContainsFunc(commands, func(other StartCommand) bool { return other.Name == command.Name }) {
			k.Addf(at.Key("name"), "two commands are named %q: rename one", command.Name)
		}
		if c.User != nil && !UserName().MatchString(*c.User) {
			k.Addf(at.Key("user"), "%q is not a user's name: give a name such as root, since msb runs a number with the wrong group", *c.User)
		}
		timeout, err := time.ParseDuration(valueOr(c.Timeout, defaultReadyTimeout.String()))
		switch {
		case err != nil || timeout < time.Second:
			k.Addf(at.Key("timeout"), "%q is not a time of at least a second: write it as in 90s or 5m", *c.Timeout)
		case c.Ready != nil:
			command.Ready, command.Seconds = script("ready", *c.Ready), int(timeout.Seconds())
		case c.Timeout != nil:
			k.Addf(at.Key("ready"), "is missing, so timeout has nothing to wait for: add it, or remove timeout")
		}
		commands = append(commands, command)
	}
	return commands
}

func (k *Checker) storage(c Config, s *Spec) {
	taken := map[string]strict.Path{}
	if c.Docker != nil {
		s.DockerDisk, taken[dockerDir] = k.Size("docker.disk_size", c.Docker.DiskSize, defaultDockerDisk, volume.MinDisk), "docker"
	}
	for i, v := range c.Volumes {
		at := strict.Path("volumes").Index(i)
		k.Add(at.Key("name"), microvm.CheckObjectName(v.Name))
		if v.Name != "" && slices.ContainsFunc(s.Mounts, func(m microvm.Mount) bool { return m.Volume == v.Name }) {
			k.Addf(at.Key("name"), "the volume %q is attached twice: keep one", v.Name)
		}
		s.Mounts = append(s.Mounts, microvm.Mount{Volume: v.Name, Guest: k.Target(at, v.Guest, taken), ReadOnly: v.ReadOnly})
	}
	for i, m := range c.Mounts {
		at := strict.Path("mounts").Index(i)
		if m.Host == "" {
			k.Addf(at.Key("host"), "is required: give a path on the host")
		}
		if m.Guest != nil {
			k.Target(at, *m.Guest, taken)
		}
		k.Size(at.Key("quota"), m.Quota, 0, 1)
	}
}
