package recipe2llb

import (
	"fmt"
	"strings"

	"github.com/moby/buildkit/client/llb"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// dockerfileStep is how BuildKit names an instruction, as in "[build 2/5] RUN make".
var dockerfileStep = lexical.Pattern(`^\[[^]]*\d+/\d+\] `)

// dockerfileCommand is such a name for RUN. BuildKit has put the values of arguments into the rest.
var dockerfileCommand = lexical.Pattern(`(?s)^(\[[^]]*\d+/\d+\] RUN) .*`)

// StepError is a step that failed.
type StepError struct {
	recipe.Label
	Cause error
	// Output is the last lines that the step printed.
	Output []string
	Advice string
}

func (e *StepError) Error() string {
	text := fmt.Sprintf("the step %q failed: %v", dockerfileCommand().ReplaceAllString(e.Name, "$1"), e.Cause)
	if len(e.Output) > 0 {
		// Terraform does not wrap a line that starts with a space.
		text += "\n\n  " + strings.Join(e.Output, "\n  ")
	}
	if e.Advice != "" {
		text += "\n\n" + e.Advice
	}
	return text
}

func (e *StepError) Unwrap() error { return e.Cause }

// VertexName is how a step shows in BuildKit's progress. LabelOf reads the name back.
func VertexName(label recipe.Label) llb.ConstraintsOpt {
	return llb.WithCustomName(string(label.Origin) + ": " + label.Name)
}

// LabelOf tells which step a name in BuildKit's progress stands for. ok is false for BuildKit's own work.
func LabelOf(vertex string) (label recipe.Label, ok bool) {
	if dockerfileStep().MatchString(vertex) {
		return recipe.Label{Name: vertex, Origin: "base"}, true
	}
	origin, name, ok := strings.Cut(vertex, ": ")
	return recipe.Label{Name: name, Origin: strict.Path(origin)}, ok && !strings.Contains(origin, " ")
}

const writePrefix = "write "

// WritesTexts reports whether a name in BuildKit's progress stands for writing a recipe's texts, such as a script.
func WritesTexts(vertex string) bool { return strings.HasPrefix(vertex, writePrefix) }

// IsMissing tells a missing file from an error that has crossed gRPC, which keeps only its text.
func IsMissing(err error) bool {
	return strings.Contains(err.Error(), "no such file or directory") || strings.Contains(err.Error(), "not a directory")
}
