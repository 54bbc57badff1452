package provider

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const unreachableAdvice = "Nothing has left the state. To go on with other hosts, use -target. If the machine has another address now, " +
	"put that in host, and apply with -refresh=false. If it is gone for good, use terraform state rm."

// report adds err to diags. Each of a user's mistakes becomes an error of its own, at its attribute.
func report(diags *diag.Diagnostics, summary string, err error) {
	problems, ok := errors.AsType[strict.Problems](err)
	if _, unknown := errors.AsType[remote.Unreachable](err); unknown {
		diags.AddError(summary, err.Error()+"\n\n"+unreachableAdvice)
	} else if !ok && err != nil {
		diags.AddError(summary, err.Error())
	}
	for _, problem := range problems {
		switch {
		case problem.File != "":
			diags.AddAttributeError(path.Root("spec_file"), summary, problem.Error())
		case problem.Path == "":
			diags.AddError(summary, problem.Error())
		default:
			diags.AddAttributeError(path.Root(problem.Path.Root()), summary, problem.Error())
		}
	}
}

// addWarnings makes one warning of all, because Terraform shows only the first of those that share a summary.
func addWarnings(diags *diag.Diagnostics, summary string, warnings []string) {
	if len(warnings) > 0 {
		diags.AddWarning(summary, strings.Join(warnings, "\n\n"))
	}
}
