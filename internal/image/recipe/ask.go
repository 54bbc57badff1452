package recipe

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// AskVersions are the questions for a tool's versions, of which there is none for a list that is built in.
// An answer is JSON with versions and dist-tags, or text with versions in it.
func (r *Recipe) AskVersions(label Label, tool spec.Selected) (questions []*Output) {
	b := builder{image: r.image}
	add := func(run *Run) {
		asked := question(Need{}, b.curlStage(), *outputOnly(run))
		asked.Label, questions = label, append(questions, asked)
	}
	switch index, mirror := tool.Index, tool.Options.Mirror; {
	case tool.FromCondaForge(tool.Options):
		add(b.withMicromamba(b.fetching(scriptOf("query", "conda-versions.sh", mirrorOr(mirror, CondaForge), tool.Conda.Name)), label, mirror))
	case index.Packages != nil:
		for _, name := range index.Packages {
			add(b.withToolRegistry(b.fetching(scriptOf("query", "npm-versions.sh", name)), mirror))
		}
	case index.URL != "" && mirror != "":
		add(b.fetching(scriptOf("query", "listed-versions.sh", mirrorOr(mirror, "")+"/"+index.AtMirror, index.Pattern)))
	case index.URL != "":
		add(b.fetching(scriptOf("query", "listed-versions.sh", index.URL, index.Pattern)))
	}
	return questions
}

// AskRegistries is the question of where the base's and the tools' own clients fetch from. None of the
// spec's steps, sets or variables takes part, so no file of a repository's can change the answer.
func (r *Recipe) AskRegistries() *Output {
	b := builder{image: r.image}
	on := b.buildStage(b.toolNamed("node").libraries...)
	for _, step := range r.Steps {
		if step.Layer != nil && slices.Contains([]strict.Path{"tools.node", "tools.yarn", "tools.go", "tools.python", "tools.uv", "tools.rust"}, step.Origin) {
			on = append(on, step)
		}
	}
	run := scriptOf("query", "registries.sh", OutputDir+"/"+AnswerFile)
	run.Offline = true
	return &Output{Label: Label{"ask the package managers for their registries", "tools"}, On: on, Run: *outputOnly(run)}
}
