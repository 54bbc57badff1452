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
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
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
	if r.host == nil {
		return
	}
	ctx, diags := withLog(ctx), &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		warnOfRemoval(ctx, req, "will be destroyed", diags)
		return
	}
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

	res := r.resolve(req.Plan.Raw, req.State.Raw, p.id.Owner)
	spec, doc := res.spec, res.doc
	if !p.creating && p.id.Name != getText(ctx, req.State, "name", diags) {
		if res.config.PreventRecreate && (getText(ctx, req.State, "status", diags) != sandbox.StatusAbsent || p.private.hasDisk()) {
			diags.AddAttributeError(path.Root("name"), invalidSandbox, "Another name replaces the sandbox, and prevent_recreate forbids that. Keep the name, or set prevent_recreate = false.")
		}
		warnOfRemoval(ctx, req, "will be replaced", diags)
		return // Terraform plans the replacement next.
	}
	p.spec, p.unknown = spec, sandbox.UnknownArguments(doc.Unknown)
	addWarnings(diags, "A mounted checkout needs attention", res.warnings)
	var effect *sandbox.Effect
	if p.private.Seen != nil && !p.creating {
		effect = new(r.predict(spec, p.id.Owner, *p.private.Seen, req.Plan.Raw, req.State.Raw))
	}
	problem := res.err()
	if problem != nil && len(doc.Problems) == 0 && effect != nil && effect.Narrows {
		// An error would end the plan, and leave the VM with what it is to lose.
		diags.AddWarning("The sandbox "+p.id.Name+" will be stopped, and its apply will fail", problem.Error()+"\n\nIts disk is kept.")
	} else if p.refuse(invalidSandbox, problem); diags.HasError() {
		return
	}

	values := attributeValues{
		"shell": types.StringUnknown(), "problem": types.StringNull(), "status": types.StringUnknown(), "active": types.BoolUnknown(),
		"desired_revision": types.StringUnknown(), "applied_revision": types.StringUnknown(), "effective_policy": types.StringUnknown(), "current_image": types.StringUnknown(),
		"last_change": types.StringUnknown(),
	}
	// The apply may run in another directory and home, so what follows from those is left to it.
	if path := p.manager.Shell(p.id).Path(); p.creating {
		values["owner"], values["last_change"] = r.host.plannedOwner(), types.StringValue("create, new disk")
		if r.host.claims.TakeOver {
			values["last_change"] = types.StringValue("create, or take over")
		}
	} else if path == getText(ctx, req.State, "shell", diags) {
		values["shell"] = types.StringValue(path)
	}
	if p.private.Adopt != "" {
		values["store"] = types.StringUnknown()
	}
	if !slices.Contains(p.unknown, "egress") && !slices.Contains(p.unknown, "secrets") {
		values["effective_policy"] = types.StringValue(spec.Policy.Encode())
	}
	if len(doc.Unknown) == 0 && problem == nil {
		if spec.Portable() {
			values["desired_revision"] = types.StringValue(spec.Revision())
		}
		moved := effect != nil && effect.ImageMoved
		if !p.edited && !moved && getText(ctx, req.State, "applied_revision", diags) == spec.Revision() && getText(ctx, req.State, "problem", diags) == "" {
			resp.Plan.Raw = req.State.Raw
			return
		}
	}
	if effect != nil && problem == nil {
		p.foresee(ctx, *effect, len(doc.Unknown) == 0, req.State, values)
	}
	values.setIn(ctx, &resp.Plan, diags)
	if problem == nil && p.id.Name != "" {
		addWarnings(diags, "The sandbox "+p.id.Name+" cannot be enabled as things are", problemTexts(res.standing))
		p.explain(ctx)
	}
}

func problemTexts(problems strict.Problems) (texts []string) {
	for _, problem := range problems {
		texts = append(texts, problem.Error())
	}
	return texts
}

func (p private) hasDisk() bool { return p.Seen != nil && p.Seen.Disk.Exists() }

// warnOfRemoval cannot serve -replace, for which Terraform shows no provider's warning.
func warnOfRemoval(ctx context.Context, req resource.ModifyPlanRequest, fate string, diags *diag.Diagnostics) {
	p := loadPrivate(ctx, req.Private)
	if !p.hasDisk() {
		return
	}
	detail := "Its root disk is lost, with all that was written outside mounts and volumes."
	switch {
	case len(p.Seen.Clones) == 0:
	case getAttribute[types.Bool](ctx, req.State, "force_destroy", diags).ValueBool():
		detail += " force_destroy is set, so the work in its clones is lost too, unless you have fetched it."
	default:
		detail = "The work in its clones is fetched first. Only if that works is its root disk lost, with all else that was written outside mounts and volumes."
	}
	diags.AddWarning("The sandbox "+getText(ctx, req.State, "name", diags)+" "+fate, detail)
}

// foresee settles what an update cannot change, and last_change. complete means that even the secrets' revisions are known.
func (p *sandboxPlan) foresee(ctx context.Context, effect sandbox.Effect, complete bool, state attributeSource, values attributeValues) {
	known := func(arguments ...string) bool {
		return !slices.ContainsFunc(arguments, func(argument string) bool { return slices.Contains(p.unknown, argument) })
	}
	// Terraform stores a planned output even if the apply fails, so a new status must stay unknown.
	keep := func(name string, value types.String) {
		if value.Equal(getAttribute[types.String](ctx, state, name, p.diags)) {
			values[name] = value
		}
	}
	settled, boots := len(p.unknown) == 0, p.spec.Enabled && known("enabled")
	if known("enabled") && (!boots || getAttribute[types.Bool](ctx, state, "active", p.diags).ValueBool()) {
		values["active"] = types.BoolValue(boots)
	}
	if settled || boots {
		keep("status", types.StringValue(effect.Status))
	}
	if settled || (boots && !p.spec.KeepImage && known("image", "on_image_change")) {
		keep("current_image", textOrNull(effect.Image))
	}
	if complete && p.spec.Portable() {
		keep("applied_revision", types.StringValue(p.spec.Revision()))
	}
	switch {
	case !settled:
	case !complete && (!boots || effect.Cost() < sandbox.Restart): // A secret may or may not be rotated.
	case !p.edited && !p.spec.Portable() && effect.Cost() == sandbox.Nothing: // A path may resolve to another place.
	default:
		values["last_change"] = types.StringValue(effect.Summary())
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
	preview, err := p.manager.Preview(ctx, p.id, p.spec, p.private.Seen == nil || !p.private.Seen.Unready)
	if p.refuse("Cannot plan the sandbox "+p.id.Name, err); err != nil || p.diags.HasError() {
		return
	}
	if preview.Obstacle != nil {
		p.diags.AddWarning(name+" cannot be applied as things are", preview.Obstacle.Error())
		return
	}
	for _, exposure := range p.manager.Exposures(p.spec) {
		p.diags.AddAttributeWarning(path.Root("mounts"), name+" exposes the host through "+exposure.Host, strings.Join(exposure.Risks, "\n\n"))
	}
	addWarnings(p.diags, name+" will cut some of an agent's requests", preview.Warnings)
	if unset := p.spec.UnsetPassthrough(); enabled && len(unset) > 0 && len(p.unknown) == 0 && preview.Cost() == sandbox.Recreate {
		p.diags.AddAttributeWarning(path.Root("env_passthrough"), name+" is to pass through a variable that is not set",
			fmt.Sprintf("Unless it is set during the apply, the VM is made without: %s.", strings.Join(unset, ", ")))
	}
	// A new resource can take a VM over, which is worth a word if its disk is at stake.
	if preview.Disk.Exists() && (!p.creating || (preview.Loss != disk.Nothing && !p.spec.PreventRecreate)) {
		p.explainCost(preview)
	}
}

func (p *sandboxPlan) explainCost(preview sandbox.Preview) {
	name := "The sandbox " + p.id.Name
	waitsFor := fmt.Sprintf("That depends on %s, which only the apply will know.", strings.Join(p.unknown, ", "))
	switch forbidden := p.spec.CheckLoss(preview.Effect); {
	case !p.spec.Enabled:
	case slices.ContainsFunc(p.unknown, preview.MayLose) && p.spec.PreventRecreate:
		p.diags.AddWarning(name+" may fail to apply", "It may need to be recreated, which prevent_recreate forbids. "+waitsFor)
	case slices.ContainsFunc(p.unknown, preview.MayLose):
		p.diags.AddWarning(name+" may be recreated", waitsFor+" With a new image its root disk is lost outside the paths in keep. If it shrinks, or msb cannot move it, all of it is lost.")
	case forbidden != nil:
		p.refuse("Cannot change the sandbox "+p.id.Name, forbidden)
	case preview.Loss != disk.Nothing:
		why := ""
		if preview.Why() != "" && len(p.unknown) == 0 {
			why = fmt.Sprintf("msb cannot change this in place: %s. ", preview.Why())
		}
		p.diags.AddWarning(name+" will be recreated", fmt.Sprintf("%sIts root disk is %s.", why, preview.Lost()))
	case !preview.Running:
	case len(p.unknown) > 0:
		p.diags.AddWarning(name+" may be restarted", waitsFor+" Its disk is kept.")
	case preview.Cost() >= sandbox.Restart:
		p.diags.AddWarning(name+" will be restarted", fmt.Sprintf("msb cannot change this live: %s. Its processes end, and its disk is kept.", preview.Why()))
	case preview.Cost() == sandbox.Live:
		p.diags.AddWarning(name+" will be changed live", fmt.Sprintf("It keeps running while %s.", preview.Why()))
	case preview.Paused:
		p.diags.AddWarning(name+" will be resumed", "It was paused outside Terraform. Its processes go on where they were.")
	}
}
