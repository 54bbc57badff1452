package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
)

// sandboxPlan is the planning of one sandbox.
type sandboxPlan struct {
	manager *sandbox.Manager
	id      sandbox.Identity
	private private
	spec    sandbox.Spec
	// unknown are the arguments that the apply will decide, apart from secrets' revisions.
	unknown  []string
	creating bool
	// edited is false when the plan comes from the host alone: from drift, or a failed apply.
	edited bool
	diags  *diag.Diagnostics
}

func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || r.host == nil {
		return
	}
	ctx, diags := withLog(ctx), &resp.Diagnostics
	p := sandboxPlan{manager: r.manager(), creating: req.State.Raw.IsNull(), edited: !sameConfiguration(req.Plan.Raw, req.State.Raw, sandboxComputed...), diags: diags}
	if !p.creating && r.host.elsewhere(locatedSandbox(ctx, req.State, diags), diags) != nil {
		if resp.Plan.Raw = req.State.Raw; p.edited {
			r.host.changeable(locatedSandbox(ctx, req.State, diags), diags)
		}
		return
	}
	// The plan of a replacement has the private state of what it replaces, which is then no obstacle.
	p.private = loadPrivate(ctx, req.Private)
	p.id = r.identity(ctx, req.Plan, p.private, diags)
	p.id.Owner = cmp.Or(p.id.Owner, r.host.owner)

	config, doc := decodeSandbox(req.Plan.Raw)
	if !p.creating && p.id.Name != getText(ctx, req.State, "name", diags) {
		if config.PreventRecreate && getText(ctx, req.State, "status", diags) != sandbox.StatusAbsent {
			diags.AddAttributeError(path.Root("name"), invalidSandbox, "Another name replaces the sandbox, and prevent_recreate forbids that. Keep the name, or set prevent_recreate = false.")
		}
		return // Terraform plans the replacement next.
	}
	spec, warnings, problems := p.manager.Resolve(config, p.id.Owner)
	doc.Add(problems)
	p.spec, p.unknown = spec, sandbox.UnknownArguments(doc.Unknown)
	addWarnings(diags, "A mounted checkout needs attention", warnings)
	p.refuse(invalidSandbox, doc.Problems.Err())
	if diags.HasError() {
		return
	}

	values := attributeValues{
		"shell": types.StringUnknown(), "problem": types.StringNull(), "status": types.StringUnknown(), "active": types.BoolUnknown(),
		"desired_revision": types.StringUnknown(), "applied_revision": types.StringUnknown(), "effective_policy": types.StringUnknown(), "current_image": types.StringUnknown(),
	}
	// The apply may run in another directory and home, so what follows from those is left to it.
	if path := p.manager.Shell(p.id).Path(); p.creating {
		values["owner"] = r.host.plannedOwner()
	} else if path == getText(ctx, req.State, "shell", diags) {
		values["shell"] = types.StringValue(path)
	}
	if p.private.Adopt != "" {
		values["store"] = types.StringUnknown()
	}
	if !slices.Contains(p.unknown, "egress") && !slices.Contains(p.unknown, "secrets") {
		values["effective_policy"] = types.StringValue(spec.Policy.Encode())
	}
	if len(doc.Unknown)+len(doc.Problems) == 0 {
		if spec.Portable() {
			values["desired_revision"] = types.StringValue(spec.Revision())
		}
		if !p.edited && getText(ctx, req.State, "applied_revision", diags) == spec.Revision() && getText(ctx, req.State, "problem", diags) == "" {
			resp.Plan.Raw = req.State.Raw
			return
		}
	}
	values.setIn(ctx, &resp.Plan, diags)
	if len(doc.Problems) == 0 && p.id.Name != "" {
		p.explain(ctx)
	}
}

// refuse reports why the apply would fail. Where the user changed nothing it is only a warning,
// because `terraform destroy` starts with an ordinary plan, and must get past it.
func (p *sandboxPlan) refuse(summary string, err error) {
	if p.edited {
		report(p.diags, summary, err)
	} else if err != nil {
		p.diags.AddWarning("The sandbox "+p.id.Name+" cannot be applied as things are", err.Error())
	}
}

// explain says what the apply will do to the VM.
func (p *sandboxPlan) explain(ctx context.Context) {
	name := "The sandbox " + p.id.Name
	enabled := p.spec.Enabled && !slices.Contains(p.unknown, "enabled")
	if enabled {
		p.refuse("Cannot boot the sandbox "+p.id.Name, p.manager.CheckHypervisor())
	}
	preview, err := p.manager.Preview(ctx, p.id, p.spec, !p.private.Unready)
	if p.refuse("Cannot plan the sandbox "+p.id.Name, err); err != nil || p.diags.HasError() {
		return
	}
	if preview.Obstacle != nil {
		p.diags.AddWarning(name+" cannot be applied as things are", preview.Obstacle.Error())
		return
	}
	for _, exposure := range p.manager.Exposures(ctx, p.spec) {
		p.diags.AddAttributeWarning(path.Root("mounts"), name+" exposes the host through "+exposure.Host, strings.Join(exposure.Risks, "\n\n"))
	}
	addWarnings(p.diags, name+" will cut some of an agent's requests", preview.Warnings)
	if unset := p.spec.UnsetPassthrough(); enabled && len(unset) > 0 && len(p.unknown) == 0 && (!preview.Exists || preview.Cost == sandbox.Recreate) {
		p.diags.AddAttributeWarning(path.Root("env_passthrough"), "A variable to pass through is not set",
			fmt.Sprintf("Unless it is set during the apply, the VM is made without: %s.", strings.Join(unset, ", ")))
	}
	// A new resource can take a VM over, which is worth a word if its disk is at stake.
	if !preview.Exists || (p.creating && (preview.Cost != sandbox.Recreate || p.spec.PreventRecreate)) {
		return
	}
	const diskLost = "Its root disk is lost, with all that was written outside mounts and volumes."
	waitsFor := fmt.Sprintf("That depends on %s, which only the apply will know.", strings.Join(p.unknown, ", "))
	switch {
	case slices.ContainsFunc(p.unknown, sandbox.MayRecreate):
		if p.spec.PreventRecreate {
			p.diags.AddWarning(name+" may fail to apply", "It may need to be recreated, which prevent_recreate forbids. "+waitsFor)
		} else {
			p.diags.AddWarning(name+" may be recreated", waitsFor+" If so: "+diskLost)
		}
	case preview.Cost == sandbox.Recreate && p.spec.PreventRecreate:
		p.refuse("Cannot change the sandbox "+p.id.Name, p.spec.CheckRecreate(preview.Cost, preview.Why))
	case preview.Cost == sandbox.Recreate:
		p.diags.AddWarning(name+" will be recreated", fmt.Sprintf("msb cannot change this in place: %s. %s", preview.Why, diskLost))
	case !preview.Running || !p.spec.Enabled:
	case len(p.unknown) > 0:
		p.diags.AddWarning(name+" may be restarted", waitsFor+" Its disk is kept.")
	case preview.Cost == sandbox.Restart:
		p.diags.AddWarning(name+" will be restarted", fmt.Sprintf("msb cannot change this live: %s. Its processes end, and its disk is kept.", preview.Why))
	case preview.Cost == sandbox.Live:
		p.diags.AddWarning(name+" will be changed live", fmt.Sprintf("It keeps running while %s.", preview.Why))
	case preview.Paused:
		p.diags.AddWarning(name+" will be resumed", "It was paused outside Terraform. Its processes go on where they were.")
	}
}
