package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// toolsDir holds a directory for each tool.
const toolsDir = "/opt/msb"

// CondaForge is the channel of a tool that names no mirror.
const CondaForge = "https://prefix.dev/conda-forge"

// part is what one tool adds to an image. Each tool has a file with a method that returns its
// part, which is empty when the spec does not ask for the tool, and an entry in parts.
type part struct {
	// system changes the root itself, before the user's packages.
	system []Step
	// layers are built apart, and laid over the root after the packages.
	layers []Step
	// home is files for the agent's home directory.
	home []Text
	// programs must answer --version in the finished image.
	programs []string
	path     []string
	env      map[string]string
	// othersEnv keeps a run step of another user from writing into the agent's directories.
	othersEnv []string
}

func (b builder) parts() []part {
	return []part{b.docker(), b.node(), b.pnpm(), b.bun(), b.uv(), b.openCode(), b.prebakes()}
}

func gather[T any](parts []part, field func(part) []T) []T {
	var all []T
	for _, p := range parts {
		all = append(all, field(p)...)
	}
	return all
}

// toolSteps follow the packages.
func toolSteps(parts []part) []Step {
	steps := gather(parts, func(p part) []Step { return p.layers })
	if files := gather(parts, func(p part) []Text { return p.home }); len(files) > 0 {
		steps = append(steps, Step{
			Label: Label{"write the agent's settings", "tools"},
			Copy:  &Copy{From: Source{Texts: files}, To: spec.AgentHome, Owner: fmt.Sprintf("%d:%[1]d", spec.AgentID)},
		})
	}
	if len(steps) == 0 {
		return nil
	}
	finish := script("finish.sh", gather(parts, func(p part) []string { return p.programs })...)
	finish.User = spec.Agent
	return append(steps, Step{Label: Label{"check the tools", "tools"}, Run: finish})
}

func layer(label Label, on []Step, run *Run) Step {
	return Step{Label: label, Layer: &Source{Output: &Output{Label: label, On: on, Run: *outputOnly(run)}}}
}

// outputOnly spares settle.sh the search of a root that never reaches the image.
func outputOnly(run *Run) *Run {
	run.Env = append(run.Env, "MSB_BUILD_RESULT="+OutputDir)
	return run
}

// guestCommand is a layer with one of our scripts on PATH.
func guestCommand(label Label, name string, more ...Text) Step {
	command := Text{Path: "usr/local/bin/" + name, Mode: 0o755, Content: images.Script("guest/" + name)}
	return Step{Label: label, Layer: &Source{Texts: append([]Text{command}, more...)}}
}

// linking runs a script that ends by putting a tool's programs on PATH.
func (b builder) linking(name string, args ...string) *Run {
	run := b.online(script(name, args...))
	run.Mounts = append(run.Mounts, scriptMount("link.sh", "link"))
	return run
}

// downloadStage is a build stage that can download and unpack.
func (b builder) downloadStage() []Step { return b.buildStage("curl", "libarchive-tools") }

// byArch chooses between the names that upstream gives the two architectures.
func (b builder) byArch(amd64, arm64 string) string {
	if b.image.Platform == "linux/arm64" {
		return arm64
	}
	return amd64
}

// fromUpstream installs an archive that is published with a list of checksums. links are NAME=PATH.
func (b builder) fromUpstream(label Label, tool spec.Release, archiveURL, checksumsURL, dir string, links ...string) Step {
	pinned := ""
	if tool.SHA256 != "" {
		pinned = sha256Of(tool.SHA256).Encoded()
	}
	return layer(label, b.downloadStage(), b.linking("release.sh", slices.Concat([]string{archiveURL, checksumsURL, pinned, dir}, links)...))
}

// fromCondaForge installs a package and its libraries into a prefix of their own.
func (b builder) fromCondaForge(label Label, tool spec.Release, name, dir string, links ...string) Step {
	channel := mirrorOr(tool.Mirror, CondaForge)
	installer := &Download{
		Label: Label{"download micromamba", label.Origin},
		URL:   channel + "/" + b.byArch("linux-64", "linux-aarch64") + "/micromamba-2.9.0-0.tar.bz2",
		Digest: sha256Of(b.byArch(
			"8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
			"e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f")),
		Name: "micromamba", Mode: 0o644,
	}
	run := b.linking("conda.sh", slices.Concat([]string{channel, name + "==" + tool.Version, dir}, links)...)
	run.Mounts = append(run.Mounts,
		Mount{Target: scratchDir + "/in", From: &Source{Download: installer}},
		Mount{Target: scratchDir + "/conda", Cache: &Cache{ID: "conda", Wait: true}},
	)
	return layer(label, b.downloadStage(), run)
}

func mirrorOr(mirror, standard string) string {
	return strings.TrimRight(cmp.Or(mirror, standard), "/")
}
