package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// sandboxPlan is the planning of one sandbox.
type sandboxPlan struct {
	host    *setup
	ref     host.Ref
	private private
	goal    plan.Goal
	// unknown are the arguments that the apply will decide, apart from secrets' revisions.
	unknown  []string
	creating bool
	// edited is false when the plan comes from the host alone: from drift, or a failed apply.
	edited bool
	diags  *diag.Diagnostics
}

func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if r.host != nil {
		r.plan(ctx, req, loadPrivate(ctx, req.Private), resp)
	} else {
		r.planUnconfigured(ctx, claim.Sandbox, req, &resp.Diagnostics)
	}
}

// plan takes kept in place of the request's private state.
func (r *sandboxResource) plan(ctx context.Context, req resource.ModifyPlanRequest, kept private, resp *resource.ModifyPlanResponse) {
	ctx, diags := withLog(ctx), &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		kept.warnOfRemoval(ctx, req, "will be destroyed", diags)
		return
	}
	h, moves := r.host.planHost(ctx, claim.Sandbox, &req, resp)
	if h == nil {
		return
	}
	if !req.State.Raw.IsNull() && (moves || !sameArguments(req.Plan.Raw, req.State.Raw, "name")) {
		if moves || h.changeable(ctx, locate(ctx, claim.Sandbox, req.State, diags), diags) {
			kept.planReplacement(ctx, req, moves, diags)
		}
		return // Terraform plans the replacement next.
	}
	p := sandboxPlan{host: h, creating: req.State.Raw.IsNull(), edited: !sameConfiguration(req.Plan.Raw, req.State.Raw, sandboxComputed...), diags: diags}
	if !p.creating && h.elsewhere(ctx, locate(ctx, claim.Sandbox, req.State, diags), diags) != nil {
		if resp.Plan.Raw = req.State.Raw; p.edited {
			h.changeable(ctx, locate(ctx, claim.Sandbox, req.State, diags), diags)
		}
		return
	}
	if diags.HasError() {
		return
	}
	// The plan of a replacement has the private state of what it replaces, which is then no obstacle.
	p.private = kept
	p.ref = refIn(ctx, req.Plan, "name", p.private, diags)
	p.ref.Owner = cmp.Or(p.ref.Owner, r.host.owner)

	res := h.resolve(ctx, req.Plan.Raw, req.State.Raw, p.ref.Owner, diags)
	if diags.HasError() {
		return
	}
	goal, doc := res.Goal, res.doc
	p.goal, p.unknown = goal, unknownArguments(doc.Unknown)
	addWarnings(diags, "A mounted checkout needs attention", res.Warnings)
	var expected *plan.Plan
	if p.private.Seen != nil && !p.creating {
		expected = new(res.predict(*p.private.Seen, req.Plan.Raw, req.State.Raw))
	}
	problem := res.err()
	if problem != nil && len(doc.Problems) == 0 && expected != nil && expected.Narrows {
		// An error would end the plan, and leave the VM with what it is to lose.
		diags.AddWarning("The sandbox "+p.ref.Name+" will be stopped, and its apply will fail", problem.Error()+"\n\nIts disk is kept.")
	} else if p.refuse(invalidSandbox, problem); diags.HasError() {
		return
	}

	values := attributeValues{
		"shell": types.StringUnknown(), "problem": types.StringNull(), "status": types.StringUnknown(), "active": types.BoolUnknown(),
		"desired_revision": types.StringUnknown(), "applied_revision": types.StringUnknown(), "effective_policy": types.StringUnknown(), "current_image": types.StringUnknown(),
		"last_change": types.StringUnknown(),
	}
	// The apply may run in another directory and home, so what follows from those is left to it.
	if p.creating {
		values["owner"], values["last_change"] = r.host.plannedOwner(), types.StringValue("create, new disk")
		if r.host.takeOver {
			values["last_change"] = types.StringValue("create, or take over")
		}
	} else if res.Shell == getText(ctx, req.State, "shell", diags) {
		values["shell"] = types.StringValue(res.Shell)
	}
	if p.private.Adopt != "" {
		values["store"] = types.StringUnknown()
	}
	if !slices.Contains(p.unknown, "egress") && !slices.Contains(p.unknown, "secrets") {
		values["effective_policy"] = types.StringValue(goal.Policy.Encode())
	}
	if len(doc.Unknown) == 0 && problem == nil {
		if goal.Portable() {
			values["desired_revision"] = types.StringValue(goal.Revision())
		}
		moved := expected != nil && expected.ImageMoved
		if !p.edited && !moved && getText(ctx, req.State, "applied_revision", diags) == goal.Revision() && getText(ctx, req.State, "problem", diags) == "" {
			resp.Plan.Raw = req.State.Raw
			return
		}
	}
	if expected != nil && problem == nil {
		p.foresee(ctx, *expected, len(doc.Unknown) == 0, req.State, values)
	}
	values.setIn(ctx, &resp.Plan.Raw, diags)
	if problem == nil && p.ref.Name != "" {
		addWarnings(diags, "The sandbox "+p.ref.Name+" cannot be enabled as things are", problemTexts(res.standing))
		addWarnings(diags, "Some files are not copied to the sandbox "+p.ref.Name, res.LeftOut)
		p.explain(ctx)
	}
}

func problemTexts(problems strict.Problems) (texts []string) {
	for _, problem := range problems {
		texts = append(texts, problem.Error())
	}
	return texts
}

// planReplacement is for another name, or with moves for another host.
func (p private) planReplacement(ctx context.Context, req resource.ModifyPlanRequest, moves bool, diags *diag.Diagnostics) {
	cause := "name"
	if moves {
		cause = "host"
	}
	if getAttribute[types.Bool](ctx, req.Plan, "prevent_recreate", diags).ValueBool() && (getText(ctx, req.State, "status", diags) != plan.StatusAbsent || p.hasDisk()) {
		diags.AddAttributeError(path.Root(cause), invalidSandbox, fmt.Sprintf("Another %s replaces the sandbox, and prevent_recreate forbids that. Keep the %[1]s, or set prevent_recreate = false.", cause))
	}
	p.warnOfRemoval(ctx, req, "will be replaced", diags)
}

func (p private) hasDisk() bool { return p.Seen != nil && p.Seen.Disk.Exists() }

// warnOfRemoval cannot serve -replace, for which Terraform shows no provider's warning.
func (p private) warnOfRemoval(ctx context.Context, req resource.ModifyPlanRequest, fate string, diags *diag.Diagnostics) {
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
	diags.AddWarning("The sandbox "+getText(ctx, req.State, "name", diags)+" "+fate, detail+p.endsSessions(""))
}

// endsSessions is a sentence to add to a warning, with after following it. It is empty if the last refresh found no session.
func (p private) endsSessions(after string) string {
	if p.Seen == nil || len(p.Seen.Sessions) == 0 {
		return ""
	}
	return " This ends " + plan.NameSessions(p.Seen.Sessions) + "." + after
}

// foresee settles what an update cannot change, and last_change. complete means that even the secrets' revisions are known.
func (p *sandboxPlan) foresee(ctx context.Context, expected plan.Plan, complete bool, state attributeSource, values attributeValues) {
	known := func(arguments ...string) bool {
		return !slices.ContainsFunc(arguments, func(argument string) bool { return slices.Contains(p.unknown, argument) })
	}
	// Terraform stores a planned output even if the apply fails, so a new status must stay unknown.
	keep := func(name string, value types.String) {
		if value.Equal(getAttribute[types.String](ctx, state, name, p.diags)) {
			values[name] = value
		}
	}
	settled, boots := len(p.unknown) == 0, p.goal.Enabled && known("enabled")
	if known("enabled") && (!boots || getAttribute[types.Bool](ctx, state, "active", p.diags).ValueBool()) {
		values["active"] = types.BoolValue(boots)
	}
	if settled || boots {
		keep("status", types.StringValue(expected.Status))
	}
	if settled || (boots && !p.goal.KeepImage && known("image", "on_image_change")) {
		keep("current_image", textOrNull(expected.Image))
	}
	if complete && p.goal.Portable() {
		keep("applied_revision", types.StringValue(p.goal.Revision()))
	}
	switch {
	case !settled:
	case !complete && (!boots || expected.Cost < plan.Restart): // A secret may or may not be rotated.
	case !p.edited && !p.goal.Portable() && expected.Cost == plan.Nothing && (expected.Running || !boots): // A path may resolve to another place, which takes a restart.
	default:
		values["last_change"] = types.StringValue(expected.Summary)
	}
}

// refuse reports why the apply would fail. Where the user changed nothing it is only a warning,
// because `terraform destroy` starts with an ordinary plan, and must get past it.
func (p *sandboxPlan) refuse(summary string, err error) {
	if p.edited {
		report(p.diags, summary, err)
	} else if err != nil {
		p.diags.AddWarning("The sandbox "+p.ref.Name+" cannot be applied as things are", err.Error())
	}
}

// explain says what the apply will do to the VM.
func (p *sandboxPlan) explain(ctx context.Context) {
	name := "The sandbox " + p.ref.Name
	enabled := p.goal.Enabled && !slices.Contains(p.unknown, "enabled")
	preview, err := p.host.Sandboxes.Preview(ctx, p.ref, p.goal.Spec, p.private.Seen != nil && p.private.Seen.Unready)
	if enabled && preview.NoHypervisor != "" {
		p.refuse("Cannot boot the sandbox "+p.ref.Name, errors.New(preview.NoHypervisor))
	}
	if p.refuse("Cannot plan the sandbox "+p.ref.Name, err); err != nil || p.diags.HasError() {
		return
	}
	if preview.Obstacle != "" {
		p.diags.AddWarning(name+" cannot be applied as things are", preview.Obstacle)
		return
	}
	if preview.Sessions != nil && p.private.Seen != nil {
		p.private.Seen.Sessions = preview.Sessions
	}
	for _, exposure := range preview.Exposures {
		p.diags.AddAttributeWarning(path.Root("mounts"), name+" exposes the host through "+exposure.Host, strings.Join(exposure.Risks, "\n\n"))
	}
	addWarnings(p.diags, name+" will cut some of an agent's requests", preview.Warnings)
	if enabled && len(p.goal.Unset) > 0 && len(p.unknown) == 0 && preview.Cost == plan.Recreate {
		var unset []string
		for _, name := range p.goal.Unset {
			unset = append(unset, p.goal.PassthroughName(name))
		}
		p.diags.AddAttributeWarning(path.Root("env_passthrough"), name+" is to pass through a variable that is not set",
			fmt.Sprintf("Unless it is set during the apply, the VM is made without: %s.", strings.Join(unset, ", ")))
	}
	// A new resource can take a VM over, which is worth a word if its disk is at stake.
	if preview.Disk.Exists() && (!p.creating || (preview.Loss != plan.LosesNothing && !p.goal.PreventRecreate)) {
		p.explainCost(preview.Plan)
	}
}

func (p *sandboxPlan) explainCost(preview plan.Plan) {
	name := "The sandbox " + p.ref.Name
	waitsFor := fmt.Sprintf("That depends on %s, which only the apply will know.", strings.Join(p.unknown, ", "))
	ends := p.private.endsSessions(" Afterwards, `msbtf attach " + p.ref.Name + "` brings any agent among them back in its last conversation.")
	switch {
	case !p.goal.Enabled && ends != "" && !slices.Contains(p.unknown, "enabled"):
		p.diags.AddWarning(name+" will be stopped", "Its disk is kept."+p.private.endsSessions(""))
	case !p.goal.Enabled:
	case slices.ContainsFunc(p.unknown, preview.MayLose) && p.goal.PreventRecreate:
		p.diags.AddWarning(name+" may fail to apply", "It may need to be recreated, which prevent_recreate forbids. "+waitsFor)
	case slices.ContainsFunc(p.unknown, preview.MayLose):
		p.diags.AddWarning(name+" may be recreated", waitsFor+" With a new image its root disk is lost outside the paths in keep. If it shrinks, or msb cannot move it, all of it is lost."+ends)
	case preview.Refusal != "":
		p.refuse("Cannot change the sandbox "+p.ref.Name, errors.New(preview.Refusal))
	case preview.Loss != plan.LosesNothing:
		why := ""
		if preview.Why() != "" && len(p.unknown) == 0 {
			why = fmt.Sprintf("msb cannot change this in place: %s. ", preview.Why())
		}
		p.diags.AddWarning(name+" will be recreated", fmt.Sprintf("%sIts root disk is %s.", why, preview.Lost)+ends)
	case !preview.Running:
	case len(p.unknown) > 0:
		p.diags.AddWarning(name+" may be restarted", waitsFor+" Its disk is kept."+ends)
	case preview.Cost >= plan.Restart:
		p.diags.AddWarning(name+" will be restarted", fmt.Sprintf("msb cannot change this live: %s. Its processes end, and its disk is kept.", preview.Why())+ends)
	case preview.Cost == plan.Live:
		p.diags.AddWarning(name+" will be changed live", fmt.Sprintf("It keeps running while %s.", preview.Why()))
	case preview.Paused:
		p.diags.AddWarning(name+" will be resumed", "It was paused outside Terraform. Its processes go on where they were.")
	}
}

// unknownArguments names the arguments that only the apply will know, apart from secrets' revisions.
func unknownArguments(paths []strict.Path) []string {
	var names []string
	for _, at := range paths {
		if at.Root() != "secrets" || at != at.Parent().Key("revision") {
			names = append(names, at.Root())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
