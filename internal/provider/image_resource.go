package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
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
	source := newImageSource(planned, req.Plan.Raw, writeOnlySecrets(req.Config))
	if r.apply(ctx, source, planned, &imageModel{}, claim, diags); !diags.HasError() {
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
	source := newImageSource(planned, req.Plan.Raw, writeOnlySecrets(req.Config))
	if r.apply(ctx, source, planned, state, claim, diags); !diags.HasError() {
		diags.Append(resp.State.Set(ctx, planned)...)
		saveClaim(ctx, resp.Private, claim, diags)
	}
}

// apply carries out the plan, and fills in what that left unknown.
func (r *imageResource) apply(ctx context.Context, source imageSource, planned, state *imageModel, claim store.Claim, diags *diag.Diagnostics) {
	summary, next := fmt.Sprintf("Cannot build image %s", planned.Name), planned.imageState()
	if report(diags, summary, source.unreadable); diags.HasError() {
		return
	}
	plan, err := r.host.images.Replan(ctx, source.Source, next)
	if report(diags, summary, withTriggersHint(err)); err != nil {
		return
	}
	result, err := r.host.images.Apply(ctx, plan, image.Target{
		Name: next.Name, Aliases: next.Aliases, Claim: claim,
		AlreadyPushed: next.RepoDigest != "", AlreadyRegistered: next.Digest != "", WasRegistered: state.imageState().Registers,
	})
	if errors.Is(err, context.Canceled) {
		err = errors.New("the build was cancelled, and nothing was registered")
	}
	if report(diags, summary, err); err != nil {
		return
	}
	r.host.images.ForgetPlan(lastPlanKey(source, planned, state))
	for attribute, value := range map[*types.String]string{
		&planned.Digest: result.Digest, &planned.RepoDigest: result.RepoDigest, &planned.BuildLog: r.logPath(next.Reference),
	} {
		if attribute.IsUnknown() {
			*attribute = types.StringValue(value)
		}
	}
	if result.CleanupErr != nil {
		diags.AddWarning("An unused image was not removed", result.CleanupErr.Error()+"\n\nThe next change to an image tries again.")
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
	current, err := r.host.images.Refresh(ctx, prior)
	if report(diags, fmt.Sprintf("Cannot read image %s", state.Name), err); err != nil || !prior.Registers {
		return
	}
	// Terraform drops a resource's private state when the provider dies during an update.
	if kept, _ := req.Private.GetKey(ctx, imageClaimKey); len(kept) == 0 {
		if claim, held := r.host.images.Store.ClaimOn(state.Reference.ValueString(), state.Owner.ValueString()); held {
			saveClaim(ctx, resp.Private, claim, diags)
		}
	}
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
	claim := loadClaim(ctx, req.Private, state, diags)
	if diags.HasError() {
		return
	}
	left, err := r.host.images.Remove(ctx, state.imageState(), claim, state.KeepOnDestroy.ValueBool())
	report(diags, fmt.Sprintf("Cannot remove image %s", state.Name), err)
	if len(left.InUse) > 0 {
		diags.AddWarning(fmt.Sprintf("Image %s stays until its sandboxes are gone", state.Name),
			"A sandbox still uses "+strings.Join(left.InUse, ", ")+". Once none does, the next change to an image or a sandbox removes it.")
	}
	if left.Unrecorded {
		diags.AddWarning(fmt.Sprintf("Image %s was left in msb", state.Name),
			"The record of who else uses it is gone. If nobody does, remove it with: msb image rm "+state.Reference.ValueString())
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
