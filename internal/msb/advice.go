package msb

import (
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// ruinousAdvice is the end of a line in which msb says to remove or replace a sandbox. Either deletes
// a root disk that has not moved, and so does Terraform's -replace, which a reader may take it for.
var ruinousAdvice = lexical.Pattern(`(?m); (remove it, start the stopped sandbox|remove or (replace|complete) |recreate the sandbox|remove the volume ).*$`)

func withoutRuinousAdvice(text string) string { return ruinousAdvice().ReplaceAllString(text, "") }
