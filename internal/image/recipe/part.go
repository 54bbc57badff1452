package recipe

import (
	"fmt"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// part is what one tool, OpenCode or the prebaked sets add to an image.
type part struct {
	// system changes the root itself, before the user's packages.
	system []Step
	// packages are small, and join the user's to save a run of apt.
	packages []string
	// groups are made by system, and the agent joins them.
	groups []string
	// layers are built apart, and laid over the root after the packages.
	layers []Step
	// proofs are empty, and can be built only if a check passes. The last step of the tools mounts them, so a check
	// adds no layer and is not repeated for an edit.
	proofs []Mount
	// libraries are the distribution's packages that the layers need in a build stage.
	libraries []string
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
	var parts []part
	for _, tool := range b.image.SelectedTools() {
		parts = append(parts, b.tool(tool))
	}
	return slices.Concat(parts, []part{b.npmGlobals(), b.openCode(), b.prebakes()}, b.stores())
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
	finish.User, finish.Mounts = spec.Agent, append(finish.Mounts, gather(parts, func(p part) []Mount { return p.proofs })...)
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
