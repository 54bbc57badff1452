package recipe

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// AskVersions are the questions for a tool's versions, of which there is none for a list that is built in.
// An answer is JSON with the keys of `npm view`, or text with versions in it.
func (r *Recipe) AskVersions(label Label, tool spec.Selected) (questions []*Output) {
	b := builder{image: r.image}
	add := func(on []Step, run *Run) {
		asked := question(Need{}, on, *outputOnly(run))
		asked.Label, questions = label, append(questions, asked)
	}
	switch index, mirror := tool.Index, tool.Options.Mirror; {
	case tool.FromCondaForge(tool.Options):
		run := b.withMicromamba(b.online(scriptOf("query", "conda-versions.sh", mirrorOr(mirror, CondaForge), tool.Conda.Name)), label, mirror)
		add(b.downloadStage(), run)
	case index.Packages != nil:
		npm := spec.NPM{NPMRegistry: b.image.NPM.NPMRegistry}
		if mirrorOr(mirror, npm.Registry) != mirrorOr(npm.Registry, "") {
			npm.NPMRegistry = spec.NPMRegistry{Registry: mirror}
		}
		for _, name := range index.Packages {
			add(b.npmStage(), withNPM(b.online(scriptOf("query", "npm-versions.sh", name)), npm))
		}
	case index.URL != "" && mirror != "":
		add(b.downloadStage(), b.online(scriptOf("query", "listed-versions.sh", mirrorOr(mirror, "")+"/"+index.AtMirror, index.Pattern)))
	case index.URL != "":
		add(b.downloadStage(), b.online(scriptOf("query", "listed-versions.sh", index.URL, index.Pattern)))
	}
	return questions
}

// AskRegistries is the question of where the base's and the tools' own clients fetch from. None of the
// spec's steps, sets or variables takes part, so no file of a repository's can change the answer.
func (r *Recipe) AskRegistries() *Output {
	b := builder{image: r.image}
	on := b.baseSteps()
	if libraries := b.toolNamed("node").libraries; libraries != nil {
		on = b.downloadStage(libraries...)
	}
	for _, step := range r.Steps {
		if step.Layer != nil && slices.Contains([]strict.Path{"tools.node", "tools.yarn", "tools.go", "tools.python", "tools.uv", "tools.rust"}, step.Origin) {
			on = append(on, step)
		}
	}
	run := scriptOf("query", "registries.sh", OutputDir+"/"+AnswerFile)
	run.Offline = true
	return &Output{Label: Label{"ask the package managers for their registries", "tools"}, On: on, Run: *outputOnly(run)}
}
