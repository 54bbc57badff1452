package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/store"
)

const (
	imageBuildTimeout = 4 * time.Hour
	imageQuickTimeout = 10 * time.Minute
	// imageClaimKey holds the resource's claim in its private state.
	imageClaimKey = "claim"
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
	claim := store.NewClaim(planned.Owner.ValueString())
	if r.apply(ctx, req.Config, planned, &imageModel{}, claim, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, planned)...)
		saveClaim(ctx, resp.Private, claim, diags)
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
	claim := loadClaim(ctx, req.Private, state, diags)
	if r.apply(ctx, req.Config, planned, state, claim, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, planned)...)
		saveClaim(ctx, resp.Private, claim, diags)
	}
}

// apply builds and registers what was planned, sets its digest, and then lets go of what it replaces.
func (r *imageResource) apply(ctx context.Context, config tfsdk.Config, planned, state *imageModel, claim store.Claim, diags *diag.Diagnostics) {
	summary := fmt.Sprintf("Cannot build image %s", planned.Name)
	source := newImageSource(planned, config.Raw)
	plan, err := source.plan(ctx, r.host.images, planned.resolvedBase())
	if report(diags, summary, err); diags.HasError() {
		return
	}
	if plan.SourceHash != planned.SourceHash.ValueString() || plan.RepoTag() != planned.RepoTag.ValueString() {
		changes := r.host.images.Hasher.Explain(planned.inputs(), plan.Inputs)
		diags.AddError(summary, "Its inputs changed after the plan, so nothing was built. Plan again.\n\n"+strings.Join(changes, "\n"))
		return
	}
	target := image.Target{Name: planned.Name.ValueString(), Aliases: planned.aliases(), Claim: claim, AlreadyPushed: !planned.RepoDigest.IsUnknown()}
	result, err := r.host.images.Apply(ctx, plan, target)
	if errors.Is(err, context.Canceled) {
		err = errors.New("the build was cancelled, and nothing was registered")
	}
	if report(diags, summary, err); err != nil {
		return
	}
	if planned.RepoDigest.IsUnknown() {
		planned.RepoDigest = types.StringValue(result.RepoDigest)
	}
	r.host.images.ForgetPlan(lastPlanKey(source, planned, state))
	var kept []string
	switch {
	case planned.registers():
		planned.Digest, kept = types.StringValue(result.Digest), append(planned.aliases(), planned.Reference.ValueString())
	case state.Reference.IsNull() || !state.registers():
		return
	}
	// An image that a sandbox still uses is expected here: the sandbox moves on after this update.
	if _, err := r.host.images.Store.Release(ctx, claim, kept...); err != nil {
		diags.AddWarning("An unused image was not removed", err.Error()+"\n\nThe next change to an image tries again.")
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
	if r.host.refreshed.note(state.Reference.ValueString()); !state.registers() {
		return
	}
	// Terraform drops a resource's private state when the provider dies during an update.
	if kept, _ := req.Private.GetKey(ctx, imageClaimKey); len(kept) == 0 {
		if claim, held := r.host.images.Store.ClaimOn(state.Reference.ValueString(), state.Owner.ValueString()); held {
			saveClaim(ctx, resp.Private, claim, diags)
		}
	}
	digests, err := r.host.msb.ImageDigests(ctx)
	if err != nil {
		diags.AddError(fmt.Sprintf("Cannot read image %s", state.Name), err.Error())
		return
	}

	drifted := func(reference string) bool {
		return digests[reference] == "" || digests[reference] != state.Digest.ValueString()
	}
	if aliases := state.aliases(); slices.ContainsFunc(aliases, drifted) {
		var problems diag.Diagnostics
		state.Aliases, problems = types.SetValueFrom(ctx, types.StringType, slices.DeleteFunc(aliases, drifted))
		diags.Append(problems...)
	}
	if drifted(state.Reference.ValueString()) {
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
	store, claim, reference := r.host.images.Store, loadClaim(ctx, req.Private, state, diags), state.Reference.ValueString()
	summary := fmt.Sprintf("Cannot remove image %s", state.Name)
	recorded, err := store.Recorded(reference)
	if report(diags, summary, err); diags.HasError() {
		return
	}
	if state.KeepOnDestroy.ValueBool() {
		report(diags, summary, store.Keep(ctx, claim))
		return
	}
	inUse, err := store.Release(ctx, claim)
	report(diags, summary, err)
	if len(inUse) > 0 {
		diags.AddWarning(fmt.Sprintf("Image %s stays until its sandboxes are gone", state.Name),
			"A sandbox still uses "+strings.Join(inUse, ", ")+". Once none does, the next change to an image or a sandbox removes it.")
	}
	if !recorded && !state.Digest.IsNull() {
		diags.AddWarning(fmt.Sprintf("Image %s was left in msb", state.Name),
			"The record of who else uses it is gone. If nobody does, remove it with: msb image rm "+reference)
	}
}

func saveClaim(ctx context.Context, private privateState, claim store.Claim, diags *diag.Diagnostics) {
	encoded, _ := json.Marshal(claim) // two strings always encode
	diags.Append(private.SetKey(ctx, imageClaimKey, encoded)...)
}

// loadClaim gives a new claim, which releases nothing, if the state has lost its own.
func loadClaim(ctx context.Context, private privateState, state *imageModel, diags *diag.Diagnostics) store.Claim {
	encoded, problems := private.GetKey(ctx, imageClaimKey)
	diags.Append(problems...)
	var claim store.Claim
	if json.Unmarshal(encoded, &claim) != nil || claim.Holder == "" {
		return store.NewClaim(state.Owner.ValueString())
	}
	return claim
}
