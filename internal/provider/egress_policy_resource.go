package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress/policyfile"
)

const invalidPolicy = "Invalid egress policy"

type egressPolicyResource struct{ hostResource }

func (r *egressPolicyResource) claimant(ctx context.Context, state attributeSource, diags *diag.Diagnostics) claim.Claimant {
	return r.host.policyFiles.Claims.Claimant(claim.Claim{Owner: r.host.owner, Holder: getText(ctx, state, "holder", diags)}, "")
}

func (r *egressPolicyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_egress_policy"
}

func (r *egressPolicyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[egress.Config]()
	presets := asTextSet(attributes["presets"])
	presets.MarkdownDescription += " They are `" + strings.Join(egress.PresetNames(), "`, `") + "`."
	attributes["presets"] = presets
	attributes["name"] = schema.StringAttribute{Optional: true, MarkdownDescription: "A name for people. It is no part of `policy`, so changing it changes no sandbox."}
	attributes["path"] = schema.StringAttribute{
		Optional:            true,
		MarkdownDescription: "Also keep the policy in this file, for `msb run --net-conf`. An edit to the file is drift, and the next apply undoes it.",
		Validators:          []validator.String{stringvalidator.LengthAtLeast(1)},
	}
	attributes["policy"] = computedText("The normalised policy, as versioned JSON, for a sandbox's `egress`, another policy's `include`, and `egress_allows`.")
	attributes["holder"] = fixedText(holderDoc + " The file at `path` names it.")
	attributes["file_sha256"] = computedText("The SHA-256 of the file at `path`.")
	resp.Schema = schema.Schema{MarkdownDescription: "What a sandbox may reach. Everything else is denied.", Attributes: attributes}
}

// policyOf gives false when the policy is invalid or not known yet.
func policyOf(value tftypes.Value, diags *diag.Diagnostics) (policy egress.Policy, warnings []string, valid bool) {
	var config egress.Config
	doc := decodeConfig(value, &config)
	if slices.Contains(doc.Unknown, "strict") {
		config.Strict = new(false) // Until then no rule is refused for the sake of strict mode.
	}
	policy, problems := config.Policy()
	doc.Add(problems)
	report(diags, invalidPolicy, doc.Problems.Err())
	return policy, config.Warnings(policy), len(doc.Problems)+len(doc.Unknown) == 0
}

func (r *egressPolicyResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	policyOf(req.Config.Raw, &resp.Diagnostics)
}

func (r *egressPolicyResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	diags := &resp.Diagnostics
	policy, warnings, known := policyOf(req.Plan.Raw, diags)
	if !known {
		return
	}
	addWarnings(diags, "An egress rule cannot do what it says", warnings)
	file := getAttribute[types.String](ctx, req.Plan, "path", diags)
	values := policyValues(policy, file, getAttribute[types.String](ctx, req.Plan, "holder", diags))
	if _, omitted := policy.NetConf(); len(omitted) > 0 && !file.IsNull() {
		diags.AddAttributeWarning(path.Root("path"), "The file "+file.String()+" cannot hold the whole policy",
			fmt.Sprintf("msb's --net-conf format has no way to say: %s. Give those to `msb run` as flags. An msb_sandbox gets all of the policy.", strings.Join(omitted, "; ")))
	}
	values.setIn(ctx, &resp.Plan.Raw, diags)
}

func policyValues(policy egress.Policy, file, holder types.String) attributeValues {
	values := attributeValues{"policy": types.StringValue(policy.Encode()), "file_sha256": file}
	if file.ValueString() != "" {
		if values["file_sha256"] = holder; !holder.IsUnknown() {
			values["file_sha256"] = types.StringValue(policyfile.DigestFor(policy, holder.ValueString()))
		}
	}
	return values
}

func (r *egressPolicyResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.write(ctx, req.Plan, &resp.State, &resp.Diagnostics, func(policy egress.Policy, file string) (types.String, error) {
		held, err := r.host.policyFiles.Create(ctx, r.host.owner, policy, file)
		return types.StringValue(held.Holder), err
	})
}

func (r *egressPolicyResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	diags := &resp.Diagnostics
	r.write(ctx, req.Plan, &resp.State, diags, func(policy egress.Policy, file string) (types.String, error) {
		err := r.host.policyFiles.Move(ctx, r.claimant(ctx, req.State, diags), policy, getText(ctx, req.State, "path", diags), file)
		return getAttribute[types.String](ctx, req.State, "holder", diags), err
	})
}

func (r *egressPolicyResource) write(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics, keep func(egress.Policy, string) (holder types.String, err error)) {
	policy, _, valid := policyOf(plan.Raw, diags)
	file := getAttribute[types.String](ctx, plan, "path", diags)
	if !valid || r.host.missing(diags) {
		return
	}
	holder, err := keep(policy, file.ValueString())
	if err != nil {
		diags.AddAttributeError(path.Root("path"), "Cannot write the policy's file", err.Error())
		return
	}
	state.Raw = plan.Raw
	attributeValues{"holder": holder}.setIn(ctx, &state.Raw, diags)
	policyValues(policy, file, holder).setIn(ctx, &state.Raw, diags)
}

func (r *egressPolicyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	if file := getText(ctx, req.State, "path", diags); file != "" {
		digest, err := policyfile.DigestAt(file)
		report(diags, "Cannot read the policy's file", err)
		attributeValues{"file_sha256": textOrNull(digest)}.setIn(ctx, &resp.State.Raw, diags)
	}
	if r.host != nil {
		r.host.policyFiles.Claims.Confirm(getText(ctx, req.State, "holder", diags))
	}
}

func (r *egressPolicyResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	if file := getText(ctx, req.State, "path", diags); file != "" && !r.host.missing(diags) {
		report(diags, "Cannot remove the policy's file", r.host.policyFiles.Remove(r.claimant(ctx, req.State, diags), file))
	}
}

func (r *egressPolicyResource) ImportState(_ context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.AddError("A policy cannot be imported",
		"msb has no such object: a policy exists only in the configuration. Declare the msb_egress_policy, and apply.")
}
