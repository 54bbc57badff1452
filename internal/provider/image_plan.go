package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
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
	planned.imageResults = imageResults{unknown, unknown, unknown, unknown, unknown, types.MapUnknown(types.StringType), unknown, unknown, unknown, unknown}
	if planned.Push.IsNull() {
		planned.RepoTag, planned.RepoDigest = types.StringNull(), types.StringNull()
	}
	if state != nil {
		planned.Owner = state.Owner
	} else {
		state = &imageModel{}
	}
	if source := newImageSource(planned, req.Config.Raw); r.host != nil && !source.deferred && !planned.Name.IsUnknown() {
		r.planImage(ctx, source, planned, state, diags)
	}
	if !diags.HasError() {
		diags.Append(resp.Plan.Set(ctx, planned)...)
	}
}

func (r *imageResource) planImage(ctx context.Context, source imageSource, planned, state *imageModel, diags *diag.Diagnostics) {
	plan, err := r.hash(r.host.refreshed.date(ctx, state.Reference.ValueString()), source, planned, state)
	if report(diags, invalidImage, err); err != nil {
		return
	}
	if planned.Owner.IsUnknown() {
		planned.Owner = types.StringValue(r.host.owner)
	}
	r.setResults(ctx, planned, state, plan, diags)
	registers := planned.registers() && (!planned.Reference.Equal(state.Reference) || state.Digest.IsNull())
	planPush(source, planned, state, plan)
	added := slices.DeleteFunc(planned.aliases(), func(alias string) bool { return slices.Contains(state.aliases(), alias) })
	aliasesKnown := !planned.Aliases.IsUnknown() && len(planned.aliases()) == len(planned.Aliases.Elements())
	// msb cannot tag, so in rare cases a new alias takes a build.
	switch {
	case !planned.registers():
		planned.Digest = types.StringNull()
	case !registers && len(added) == 0 && aliasesKnown:
		planned.Digest = state.Digest
	}

	if registers {
		if _, _, err := r.host.msb.Check(ctx); err != nil {
			diags.AddError("Cannot use msb", err.Error())
			return
		}
	}
	if err := r.host.images.Store.CheckAliases(ctx, planned.Owner.ValueString(), added); err != nil {
		diags.AddAttributeError(path.Root("aliases"), "Cannot take an alias", err.Error())
	}
	r.warnOfStalePlan(ctx, source, planned, state, plan, diags)
	if (registers || !planned.SourceHash.Equal(state.SourceHash)) && !state.Reference.IsNull() {
		// The name is in the summary because Terraform folds warnings that share one.
		diags.AddWarning(fmt.Sprintf("Image %s is rebuilt", planned.Name),
			strings.Join(r.reasons(ctx, planned, state, plan), "\n")+"\n\nThe build's log, to follow with tail -F:\n  "+planned.BuildLog.ValueString())
	}
}

// planPush asks no registry: what was pushed is taken to be there.
func planPush(source imageSource, planned, state *imageModel, plan *image.Plan) {
	switch {
	case source.pushUnknown:
	case source.Delivery.Push == nil:
		planned.RepoTag, planned.RepoDigest = types.StringNull(), types.StringNull()
	default:
		if planned.RepoTag = types.StringValue(plan.RepoTag()); planned.RepoTag.Equal(state.RepoTag) && planned.Push.Equal(state.Push) {
			planned.RepoDigest = state.RepoDigest
		}
	}
}

func (r *imageResource) hash(ctx context.Context, source imageSource, planned, state *imageModel) (*image.Plan, error) {
	known := state.resolvedBase()
	if planned.FollowBaseTag.ValueBool() {
		known.Name, known.Images = "", nil
	} else if state.BaseName.IsNull() && known.Digest != "" {
		// An imported image tells its base's digest and not its name. The hash shows whether they belong together.
		assumed := image.ResolvedBase{Name: source.Image.WithDefaults().Base, Digest: known.Digest}
		if plan, err := source.plan(ctx, r.host.images, assumed); err != nil || plan.SourceHash == state.SourceHash.ValueString() {
			return plan, err
		}
	}
	return source.plan(ctx, r.host.images, known)
}

func (m *imageModel) resolvedBase() image.ResolvedBase {
	return image.ResolvedBase{Name: m.BaseName.ValueString(), Digest: digest.Digest(m.BaseDigest.ValueString()), Images: m.inputs().Images()}
}

func (m *imageModel) inputs() hash.Inputs {
	inputs := hash.Inputs{}
	for key, element := range m.Inputs.Elements() {
		if text, ok := element.(types.String); ok {
			inputs[key] = text.ValueString()
		}
	}
	return inputs
}

// setResults keeps from the state what describes an unchanged image, so that another host or
// another version of the provider plans no change.
func (r *imageResource) setResults(ctx context.Context, planned, state *imageModel, plan *image.Plan, diags *diag.Diagnostics) {
	reference := spec.Reference(planned.Name.ValueString(), plan.SourceHash)
	planned.Reference = types.StringValue(reference)
	planned.SourceHash = types.StringValue(plan.SourceHash)
	planned.BaseName = types.StringValue(plan.Resolved.Name)
	planned.BaseDigest = types.StringValue(plan.Resolved.Digest.String())

	planned.BuildLog = state.BuildLog
	if !planned.Reference.Equal(state.Reference) || (planned.registers() && state.Digest.IsNull()) {
		planned.BuildLog = types.StringValue(hostfile.Abbreviate(r.host.images.LogPath(reference)))
	}
	planned.Inputs = state.Inputs
	if !planned.SourceHash.Equal(state.SourceHash) || state.Inputs.IsNull() || !maps.Equal(plan.Inputs.Images(), state.inputs().Images()) {
		var problems diag.Diagnostics
		planned.Inputs, problems = types.MapValueFrom(ctx, types.StringType, plan.Inputs)
		diags.Append(problems...)
	}
}

func (r *imageResource) reasons(ctx context.Context, planned, state *imageModel, plan *image.Plan) []string {
	switch {
	case !planned.SourceHash.Equal(state.SourceHash) && state.Inputs.IsNull():
		return []string{"the imported image was built from other inputs"}
	case !planned.SourceHash.Equal(state.SourceHash):
		return r.host.images.Hasher.Explain(state.inputs(), plan.Inputs)
	case !planned.Name.Equal(state.Name):
		return []string{fmt.Sprintf("name: %s -> %s", state.Name.ValueString(), planned.Name.ValueString())}
	}
	if found, err := r.host.msb.InspectImage(ctx, planned.Reference.ValueString()); err == nil && found != nil {
		return []string{fmt.Sprintf("%s was retagged: in msb it now has the digest %.19s", found.Reference, found.Digest)}
	}
	return []string{"the image is missing from msb, whose store is " + hostfile.Abbreviate(r.host.msb.Home())}
}

// warnOfStalePlan says what changed when Terraform is about to refuse a saved plan in words of its own.
func (r *imageResource) warnOfStalePlan(ctx context.Context, source imageSource, planned, state *imageModel, plan *image.Plan, diags *diag.Diagnostics) {
	key := lastPlanKey(source, planned, state)
	_, newPlan := r.host.refreshed.of(state.Reference.ValueString())
	if changes := r.host.images.ChangesSinceLastPlan(key, plan); len(changes) > 0 && !newPlan {
		diags.AddWarning(fmt.Sprintf("The inputs of image %s changed since the last plan", planned.Name),
			strings.Join(changes, "\n")+"\n\nA plan made before this change cannot be applied. If Terraform reports an inconsistent final plan, "+
				"this is why, and nothing was built: plan again. If another resource makes this change during the apply, put that resource's id in triggers.")
	}
	if planned.Digest.IsUnknown() || planned.RepoDigest.IsUnknown() {
		r.host.images.NotePlan(ctx, key, plan)
	} else {
		r.host.images.ForgetPlan(key)
	}
}

func lastPlanKey(source imageSource, planned, state *imageModel) string {
	return fmt.Sprint(planned.Owner, state.Reference, source.identity)
}
