package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
)

const (
	imageBuildTimeout = 4 * time.Hour
	imageQuickTimeout = 10 * time.Minute
)

func (r *imageResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	defer imageIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	planned := readImage(ctx, req.Plan, req.Plan.Raw, diags)
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, "create", planned.Timeouts.Create, imageBuildTimeout, diags)
	defer cancel()
	who := host.Ref{Claim: claim.Claim{Owner: r.host.newOwner(ctx, req.Plan, diags)}}
	source := r.host.imageSource(ctx, planned, req.Plan.Raw, writeOnlySecrets(req.Config), diags)
	var kept private
	if r.apply(ctx, source, planned, &imageModel{}, who, &kept, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, planned)...)
		kept.save(ctx, resp.Private, diags)
	}
}

func (r *imageResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	defer imageIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	planned, state := readImage(ctx, req.Plan, req.Plan.Raw, diags), readImage(ctx, req.State, req.State.Raw, diags)
	if r.host.missing(diags) || diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, "update", planned.Timeouts.Update, imageBuildTimeout, diags)
	defer cancel()
	prior := loadPrivate(ctx, req.Private)
	who := r.claimant(ctx, req.State, prior, planned.aliases(), diags)
	kept := private{Holder: who.Holder, Layers: prior.Layers}
	source := r.host.imageSource(ctx, planned, req.Plan.Raw, writeOnlySecrets(req.Config), diags)
	if r.apply(ctx, source, planned, state, who, &kept, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, planned)...)
		kept.save(ctx, resp.Private, diags)
	}
}

// apply carries out the plan, and fills in what that left unknown. who has no holder at a create.
func (r *imageResource) apply(ctx context.Context, source imageSource, planned, state *imageModel, who host.Ref, kept *private, diags *diag.Diagnostics) {
	summary, next := fmt.Sprintf("Cannot build image %s", planned.Name), planned.imageState()
	if report(diags, summary, source.unreadable); diags.HasError() {
		return
	}
	plan, err := r.host.builds.Replan(ctx, source.Source, next)
	if report(diags, summary, withTriggersHint(err)); err != nil {
		return
	}
	target := image.Target{
		Name: next.Name, Aliases: next.Aliases, Holder: who, Earlier: kept.Layers,
		PushedAs: next.RepoDigest, AlreadyRegistered: next.Digest != "", WasRegistered: state.imageState().Registers,
	}
	result, err := r.host.builds.Apply(ctx, plan, target)
	addWarnings(diags, fmt.Sprintf("The build of image %s left something out", planned.Name), result.Warnings)
	if errors.Is(err, context.Canceled) {
		err = errors.New("the build was cancelled, and nothing was registered")
	}
	if report(diags, summary, err); err != nil {
		return
	}
	addWarnings(diags, fmt.Sprintf("The locked image %s has another digest than before", planned.Name), result.Unrepeated)
	if result.Layers.Sums != nil {
		kept.Layers = result.Layers
	}
	r.host.builds.ForgetPlan(r.lastPlanKey(source, state))
	for attribute, value := range map[*types.String]string{
		&planned.Digest: result.Digest, &planned.RepoDigest: result.RepoDigest, &planned.BuildLog: r.logPath(next.Reference),
		&planned.Owner: result.Claim.Owner, &planned.Holder: result.Claim.Holder,
	} {
		if attribute.IsUnknown() {
			*attribute = types.StringValue(value)
		}
	}
	if planned.Pulled.IsUnknown() {
		planned.Pulled = types.BoolValue(result.Pulled)
		if planned.Reference.Equal(state.Reference) && planned.delivered().Equal(state.delivered()) {
			planned.Pulled = state.Pulled
		}
	}
	if result.Leftover != "" {
		diags.AddWarning("An unused image was not removed", result.Leftover+"\n\nThe next change to an image tries again.")
	}
}

// Read keeps an image that has drifted in the state, with no digest, so that its base stays resolved.
func (r *imageResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	imageIdentity.follow(ctx, &req.State, resp.Identity, &resp.Diagnostics)
	diags := &resp.Diagnostics
	state := readImage(ctx, req.State, req.State.Raw, diags)
	if r.host == nil || diags.HasError() {
		return
	}
	ctx, cancel := limit(ctx, "read", state.Timeouts.Read, imageQuickTimeout, diags)
	defer cancel()
	prior := state.imageState()
	current, err := r.host.builds.Refresh(ctx, prior)
	if report(diags, fmt.Sprintf("Cannot read image %s", state.Name), err); err != nil || !prior.Registers {
		return
	}
	held, err := r.host.Images.Observe(ctx, refIn(ctx, req.State, "reference", loadPrivate(ctx, req.Private), diags))
	if report(diags, fmt.Sprintf("Cannot read image %s", state.Name), err); err != nil {
		return
	}
	state.Holder = types.StringValue(held.Holder)
	if len(current.Aliases) < len(prior.Aliases) {
		var problems diag.Diagnostics
		state.Aliases, problems = types.SetValueFrom(ctx, types.StringType, current.Aliases)
		diags.Append(problems...)
	}
	if current.Digest == "" {
		state.Digest = types.StringNull()
	}
	diags.Append(resp.State.Set(ctx, state)...)
}

func (r *imageResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	state := readImage(ctx, req.State, req.State.Raw, diags)
	if r.host.missing(diags) || diags.HasError() || !state.registers() {
		return
	}
	ctx, cancel := limit(ctx, "delete", state.Timeouts.Delete, imageQuickTimeout, diags)
	defer cancel()
	who := r.claimant(ctx, req.State, loadPrivate(ctx, req.Private), nil, diags)
	if diags.HasError() {
		return
	}
	left, err := r.host.Images.Remove(ctx, who, state.KeepOnDestroy.ValueBool())
	report(diags, fmt.Sprintf("Cannot remove image %s", state.Name), err)
	if len(left.InUse) > 0 {
		diags.AddWarning(fmt.Sprintf("Image %s stays until its sandboxes are gone", state.Name),
			"A sandbox still uses "+strings.Join(left.InUse, ", ")+". Once none does, the next change to an image or a sandbox removes it.")
	}
	if left.Unrecorded && !state.Digest.IsNull() {
		diags.AddWarning(fmt.Sprintf("Image %s was left in msb", state.Name),
			"The record of who else uses it is gone. If nobody does, remove it with: msb image rm "+state.Reference.ValueString())
	}
}

// claimant first finishes an import. A state that has lost its holder gets a new holder, which releases nothing.
func (r *imageResource) claimant(ctx context.Context, state tfsdk.State, p private, aliases []string, diags *diag.Diagnostics) host.Ref {
	who := refIn(ctx, state, "reference", p, diags)
	switch who.Holder = cmp.Or(who.Holder, claim.NewHolder()); {
	case p.Adopt == "":
	case getText(ctx, state, "digest", diags) == "":
		// The image has gone since its import. Its holder may have moved on to another, and keeps its aliases.
		who.Adopt, who.Predecessor = "", ""
	default:
		report(diags, "Cannot import the image", r.host.Images.Adopt(ctx, who, aliases))
	}
	return who
}
