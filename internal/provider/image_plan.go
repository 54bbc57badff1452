package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// ModifyPlan hashes the image. A rebuild is an update, never a replacement, because Terraform
// would destroy the old image before it knows that the new one builds.
func (r *imageResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	ctx, diags := withLog(ctx), &resp.Diagnostics
	planned, state := readImage(ctx, req.Plan, req.Plan.Raw, diags), readImage(ctx, req.State, req.State.Raw, diags)
	if planned == nil || diags.HasError() {
		return
	}
	unknown := types.StringUnknown()
	planned.imageResults = imageResults{
		Reference: unknown, Digest: unknown, SourceHash: unknown, BaseName: unknown, BaseDigest: unknown, Inputs: types.MapUnknown(types.StringType), BuildLog: unknown,
	}
	if state != nil {
		planned.Owner, planned.Holder, planned.RebuildReason = state.Owner, state.Holder, unknown
	} else {
		planned.Owner, planned.Holder, state = r.host.plannedOwner(), unknown, &imageModel{}
	}
	secrets := writeOnlySecrets(req.Config)
	// Under ignore_changes this call gets the state's value, which is null. ValidateConfig has seen the real one.
	secrets.unknown = secrets.unknown || (secrets.values == nil && !req.State.Raw.IsNull())
	if source := r.host.imageSource(ctx, planned, req.Plan.Raw, secrets, diags); r.host != nil && !source.deferred && !planned.Name.IsUnknown() {
		r.planImage(ctx, source, planned, state, diags)
	} else {
		planUnread(source, planned, state)
	}
	if !diags.HasError() {
		diags.Append(resp.Plan.Set(ctx, planned)...)
	}
}

// planUnread fills in what can be told of an image whose files are read only during the apply.
func planUnread(source imageSource, planned, state *imageModel) {
	if !planned.Push.IsNull() {
		planned.RepoTag, planned.RepoDigest = types.StringUnknown(), types.StringUnknown()
	}
	if !planned.registers() {
		planned.Digest = types.StringNull()
	}
	planned.Pulled = plannedPulled(planned, state, state.Reference.IsNull())
	if planned.Base.IsUnknown() || (source.Image.Base == "" && !planned.SpecFile.IsNull()) {
		return
	}
	name := source.Image.WithDefaults().Base
	planned.BaseName = types.StringValue(name)
	// Any other kind of base is on this host, where the apply may change it.
	base, err := spec.ParseBase(name)
	keepsTag := !planned.FollowBaseTag.IsUnknown() && !planned.FollowBaseTag.ValueBool()
	if err == nil && base.Kind == spec.FromRegistry && planned.BaseName.Equal(state.BaseName) && (keepsTag || base.Digest != "") {
		planned.BaseDigest = state.BaseDigest
	}
}

// plannedPulled is known wherever the apply has no choice. replaced says that the image is sure to be another.
func plannedPulled(planned, state *imageModel, replaced bool) types.Bool {
	no := types.BoolValue(false)
	switch {
	case !replaced && !planned.Reference.IsUnknown() && !planned.delivered().IsUnknown():
		return state.Pulled
	case planned.PullFrom.IsNull() && (replaced || state.Pulled.Equal(no)):
		return no
	}
	return types.BoolUnknown()
}

func (r *imageResource) planImage(ctx context.Context, source imageSource, planned, state *imageModel, diags *diag.Diagnostics) {
	if report(diags, invalidImage, source.unreadable); diags.HasError() {
		return
	}
	images, aliases := r.host.builds, planned.aliases()
	if err := resolve.Answer(ctx, images, source.Source); err != nil {
		report(diags, "Cannot lock the image", err)
		return
	}
	change, err := images.Diff(ctx, source.Source, state.imageState(), image.Desired{
		Name: planned.Name.ValueString(), FollowBaseTag: planned.FollowBaseTag.ValueBool(), PushChanged: !planned.Push.Equal(state.Push),
		Aliases: aliases, AliasesUnknown: planned.Aliases.IsUnknown() || len(aliases) < len(planned.Aliases.Elements()),
	})
	if report(diags, invalidImage, withTriggersHint(err)); err != nil {
		return
	}
	planned.setNext(ctx, change.Next, diags)
	if source.repositoryUnknown {
		planned.RepoTag, planned.RepoDigest = types.StringUnknown(), types.StringUnknown()
	}
	planned.RebuildReason, planned.Pulled = state.RebuildReason, plannedPulled(planned, state, change.Builds())
	if reason := change.RebuildReason(); reason != "" {
		planned.RebuildReason = types.StringValue(reason)
	}
	// A new log's path stays unknown, because the plan may be applied on a host with another cache directory.
	if !change.Builds() {
		planned.BuildLog = state.BuildLog
	}

	if change.Registers {
		if err := r.host.Check(ctx); err != nil {
			report(diags, "Cannot use msb", err)
			return
		}
	}
	who := host.Ref{Claim: claim.Claim{Owner: cmp.Or(planned.Owner.ValueString(), r.host.owner), Holder: planned.Holder.ValueString()}}
	if err := r.host.Images.CheckAliases(ctx, who, change.AddedAliases); err != nil {
		diags.AddAttributeError(path.Root("aliases"), "Cannot take an alias", err.Error())
	}
	// The name is in each summary because Terraform folds warnings that share one.
	if stale := images.NotePlan(ctx, r.lastPlanKey(source, state), change); len(stale) > 0 {
		diags.AddWarning(fmt.Sprintf("The inputs of image %s changed since the last plan", planned.Name),
			strings.Join(stale, "\n")+"\n\nA plan made before this change cannot be applied. If Terraform reports an inconsistent final plan, "+
				"this is why, and nothing was built: plan again. If another resource makes this change during the apply, put that resource's id in triggers.")
	}
	addWarnings(diags, fmt.Sprintf("A secret needs attention beside image %s", planned.Name), change.Leaks)
	if reasons := images.RebuildReasons(ctx, change); len(reasons) > 0 {
		diags.AddWarning(fmt.Sprintf("Image %s is rebuilt", planned.Name),
			strings.Join(reasons, "\n")+"\n\nThe build's log, to follow with tail -F:\n  "+r.logPath(change.Next.Reference))
	}
}

func (r *imageResource) logPath(reference string) string {
	return hostfile.Abbreviate(r.host.builds.LogPath(reference))
}

func (r *imageResource) lastPlanKey(source imageSource, state *imageModel) string {
	return fmt.Sprint(r.host.owner, state.Reference, source.identity)
}
