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

// scratchDir holds our mounts. /dev is a tmpfs, so no mount point is left in a layer.
const scratchDir = "/dev/msb-build"

// author writes the recipe of one spec.
type author struct {
	image spec.Image
}

// New is the recipe for a spec. The steps that change least come first.
func New(image spec.Image) *Recipe {
	a := author{image: image.WithDefaults()}
	parts := a.parts()
	return &Recipe{
		Platform: a.image.Platform,
		Epoch:    Epoch,
		Triggers: a.triggers(),
		Steps: slices.Concat(
			a.foundation(),
			a.packages(gather(parts, func(p part) []Step { return p.system })),
			[]Step{a.workdir()},
			toolSteps(parts),
			a.userSteps(gather(parts, func(p part) []string { return p.othersEnv })),
		),
		Config: a.config(parts),
	}
}

// foundation is what the image and the roots of its outputs start with.
func (a author) foundation() []Step {
	steps := []Step{{Label: Label{"create the user agent", "base"}, Run: script("account.sh")}}
	if mirror := a.image.Apt.Mirror; mirror != "" {
		steps = append(steps, Step{Label: Label{"use the apt mirror", "apt.mirror"}, Run: script("apt-mirror.sh", strings.TrimRight(mirror, "/"))})
	}
	return steps
}

func (a author) workdir() Step {
	run := script("workdir.sh", a.image.Workdir, strconv.FormatBool(*a.image.Sudo))
	run.Mounts = append(run.Mounts, scriptMount("login-path.sh", "profile"))
	return Step{Label: Label{"prepare " + a.image.Workdir, "workdir"}, Run: run}
}

func (a author) config(parts []part) Config {
	config := Config{
		User:     spec.Agent,
		Workdir:  a.image.Workdir,
		Path:     []string{"$PATH"},
		Defaults: map[string]string{"LANG": "C.UTF-8"},
		Env:      map[string]string{},
		Labels:   a.image.Labels,
	}
	for _, p := range parts {
		maps.Copy(config.Env, p.env)
	}
	maps.Copy(config.Env, a.image.Env)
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
func script(name string, args ...string) *Run {
	return &Run{
		Args:   append([]string{"/bin/sh", scratchDir + "/settle/settle.sh", strconv.Itoa(Epoch), "/bin/sh", scratchDir + "/script/" + name}, args...),
		User:   "root",
		Dir:    "/",
		Mounts: []Mount{scriptMount("settle.sh", "settle"), scriptMount(name, "script")},
	}
}

func scriptMount(name, dir string) Mount {
	return Mount{Target: scratchDir + "/" + dir, From: &Source{Texts: []Text{{Path: name, Mode: 0o755, Content: images.Script("build/" + name)}}}}
}

// online prepares a command that may use the network: it trusts the extra CA certificates, and
// runs again when the triggers change.
func (a author) online(run *Run) *Run {
	run.Args = append([]string{"/bin/sh", scratchDir + "/enter/enter.sh"}, run.Args...)
	run.Mounts = append(run.Mounts,
		scriptMount("enter.sh", "enter"),
		Mount{Target: scratchDir + "/tmp", Tmpfs: true},
		Mount{Target: scratchDir + "/extra-ca.pem", Secret: &Secret{ID: CASecret, Optional: true}},
	)
	if triggers := a.triggers(); triggers != "" {
		run.Env = append(run.Env, "MSB_BUILD_TRIGGERS="+triggers)
	}
	return run
}

func (a author) triggers() string {
	if len(a.image.Triggers) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(a.image.Triggers) // a map of strings always encodes
	return digest.FromBytes(encoded).Encoded()
}
