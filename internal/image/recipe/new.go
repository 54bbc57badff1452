package recipe

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// CASecret is the ID under which the build's client supplies extra CA certificates.
const CASecret = "msb/extra-ca"

// WarningMark starts a line of a script's output that the user must see even if the build succeeds.
const WarningMark = "msb-warning: "

// scratchDir holds our mounts. /dev is a tmpfs, so no mount point is left in a layer.
const scratchDir = "/dev/msb-build"

// builder writes the recipe of one spec.
type builder struct {
	image       spec.Image
	withoutTmux bool
}

// New is the recipe for a spec. The steps that change least come first.
func New(image spec.Image) *Recipe {
	b := builder{image: image.WithDefaults().WithUnixLineEnds()}
	parts := b.parts()
	return &Recipe{
		Platform:  b.image.Platform,
		Epoch:     Epoch,
		image:     b.image,
		Triggers:  b.triggers(),
		BaseMount: b.baseMount(),
		Steps: slices.Concat(
			b.baseSteps(),
			b.aptSteps(parts),
			[]Step{b.workdir(gather(parts, func(p part) []string { return p.groups }))},
			toolSteps(parts),
			b.userSteps(gather(parts, func(p part) []string { return p.othersEnv })),
		),
		Checks: b.checks(),
		Config: b.config(parts),
	}
}

func (b builder) baseMount() *Mount {
	if base, _ := spec.ParseBase(b.image.Base); base.Kind != spec.FromDockerfile {
		return nil
	}
	return new(SettleMount())
}

func (b builder) aptSteps(parts []part) []Step {
	return b.packages(gather(parts, func(p part) []Step { return p.system }), gather(parts, func(p part) []string { return p.packages })...)
}

// forSessions are the packages with which an agent outlives its terminal.
func (b builder) forSessions() []string {
	if b.withoutTmux {
		return nil
	}
	return []string{"tmux"}
}

// baseSteps are what the image and each build stage start with.
func (b builder) baseSteps() []Step {
	steps := []Step{{Label: Label{"create the user agent", "base"}, Run: script("account.sh")}}
	if mirror := b.image.Apt.Mirror; mirror != "" {
		run := script("apt-mirror.sh", strings.TrimRight(mirror, "/"))
		run.Mounts = append(run.Mounts, scriptMount("apt-own.awk", "own"))
		steps = append(steps, Step{Label: Label{"use the apt mirror", "apt.mirror"}, Run: run})
	}
	return steps
}

func (b builder) workdir(groups []string) Step {
	run := script("workdir.sh", b.image.Workdir, strconv.FormatBool(*b.image.Sudo), strings.Join(groups, ","))
	run.Mounts = append(run.Mounts, folderMount("guest", "profile", "login-path.sh"))
	return Step{Label: Label{"prepare " + b.image.Workdir, "workdir"}, Run: run}
}

func (b builder) config(parts []part) Config {
	config := Config{
		User:     spec.Agent,
		Workdir:  b.image.Workdir,
		Path:     []string{"$PATH"},
		Defaults: map[string]string{"LANG": "C.UTF-8"},
		Env:      map[string]string{},
		Labels:   b.image.Labels,
	}
	for _, p := range parts {
		maps.Copy(config.Env, p.env)
	}
	maps.Copy(config.Env, b.image.Env)
	if own, ok := config.Env["PATH"]; ok {
		config.Path = expandPath(strings.Split(own, ":"), config.Path)
		delete(config.Env, "PATH")
	}
	// Last, so that what the agent installs there cannot stand in for a command that root runs.
	config.Path = slices.Concat(config.Path, strings.Split(SystemPath, ":"), []string{spec.AgentHome + "/.local/bin", spec.AgentHome + "/bin"},
		gather(parts, func(p part) []string { return p.path }))
	return config
}

// script runs one of our build scripts as root. What a user wrote reaches it only as arguments.
func script(name string, args ...string) *Run { return scriptOf("build", name, args...) }

// scriptOf is script for any folder of package images.
func scriptOf(folder, name string, args ...string) *Run {
	return &Run{
		Args:   append([]string{"/bin/sh", scratchDir + "/settle/settle.sh", strconv.Itoa(Epoch), "/bin/sh", scratchDir + "/script/" + name}, args...),
		User:   "root",
		Dir:    "/",
		Mounts: []Mount{scriptMount("settle.sh", "settle"), folderMount(folder, "script", name)},
	}
}

func scriptMount(name, dir string) Mount { return folderMount("build", dir, name) }

// folderMount puts scripts of a folder of package images into dir.
func folderMount(folder, dir string, names ...string) Mount {
	scripts := &Source{}
	for _, name := range names {
		scripts.Texts = append(scripts.Texts, Text{Path: name, Mode: 0o755, Content: images.Script(folder + "/" + name)})
	}
	return Mount{Target: scratchDir + "/" + dir, From: scripts}
}

// fetching is online for a command of ours. It trusts the public authorities too, which a base need not know.
func (b builder) fetching(run *Run) *Run {
	run = b.online(run)
	run.Mounts = append(run.Mounts, Mount{Target: scratchDir + "/public-ca.pem", PublicRoots: true})
	return run
}

// online prepares a command that may use the network: it trusts the extra CA certificates, and
// runs again when the triggers change.
func (b builder) online(run *Run) *Run {
	run.Args = append([]string{"/bin/sh", scratchDir + "/enter/enter.sh"}, run.Args...)
	run.Mounts = append(run.Mounts,
		scriptMount("enter.sh", "enter"),
		Mount{Target: scratchDir + "/tmp", Tmpfs: true},
		Mount{Target: scratchDir + "/extra-ca.pem", Secret: &Secret{ID: CASecret, Optional: true}},
	)
	if triggers := b.triggers(); triggers != "" {
		run.Env = append(run.Env, "MSB_BUILD_TRIGGERS="+triggers)
	}
	return run
}

func (b builder) triggers() string {
	if len(b.image.Triggers) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(b.image.Triggers) // a map of strings always encodes
	return digest.FromBytes(encoded).Encoded()
}
