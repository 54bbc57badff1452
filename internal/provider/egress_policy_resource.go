package provider

import (
	"context"
	"fmt"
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

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const invalidPolicy = "Invalid egress policy"

type egressPolicyResource struct{ files hostfile.FS }

func (r *egressPolicyResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_egress_policy"
}

func (r *egressPolicyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[egress.Config]()
	for _, name := range []string{"allow", "deny", "include", "internal_hosts", "upstream_ca_certs"} {
		attributes[name] = asTextSet(attributes[name])
	}
	attributes["name"] = schema.StringAttribute{Optional: true, MarkdownDescription: "A name for people. It is no part of `policy`, so changing it changes no sandbox."}
	attributes["path"] = schema.StringAttribute{
		Optional:            true,
		MarkdownDescription: "Also keep the policy in this file, for `msb run --net-conf`. An edit to the file is drift, and the next apply undoes it.",
		Validators:          []validator.String{stringvalidator.LengthAtLeast(1)},
	}
	attributes["policy"] = computedText("The normalised policy, as versioned JSON, for a sandbox's `egress`, another policy's `include`, and `egress_allows`.")
	attributes["file_sha256"] = computedText("The SHA-256 of the file at `path`.")
	resp.Schema = schema.Schema{MarkdownDescription: "What a sandbox may reach. Everything else is denied.", Attributes: attributes}
}

// policyOf gives false when the policy is invalid or not known yet.
func policyOf(value tftypes.Value, diags *diag.Diagnostics) (egress.Policy, bool) {
	var config egress.Config
	doc := decodeConfig(value, &config)
	policy, problems := config.Policy()
	doc.Add(problems)
	report(diags, invalidPolicy, doc.Problems.Err())
	return policy, len(doc.Problems)+len(doc.Unknown) == 0
}

func (r *egressPolicyResource) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	policyOf(req.Config.Raw, &resp.Diagnostics)
}

func (r *egressPolicyResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	diags := &resp.Diagnostics
	policy, known := policyOf(req.Config.Raw, diags)
	if !known {
		return
	}
	addWarnings(diags, "An egress rule cannot do what it says", policy.Warnings())
	file := getAttribute[types.String](ctx, req.Config, "path", diags)
	values := policyValues(policy, file)
	if _, omitted := policy.NetConf(); len(omitted) > 0 && !file.IsNull() {
		diags.AddAttributeWarning(path.Root("path"), "The file cannot hold the whole policy",
			fmt.Sprintf("msb's --net-conf format has no way to say: %s. Give those to `msb run` as flags. An msb_sandbox gets all of the policy.", strings.Join(omitted, "; ")))
	}
	values.setIn(ctx, &resp.Plan, diags)
}

func policyValues(policy egress.Policy, file types.String) attributeValues {
	values := attributeValues{"policy": types.StringValue(policy.Encode()), "file_sha256": file}
	if file.ValueString() != "" {
		values["file_sha256"] = types.StringValue(policy.FileDigest())
	}
	return values
}

func (r *egressPolicyResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.write(ctx, req.Plan, "", &resp.State, &resp.Diagnostics)
}

func (r *egressPolicyResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.write(ctx, req.Plan, getText(ctx, req.State, "path", &resp.Diagnostics), &resp.State, &resp.Diagnostics)
}

func (r *egressPolicyResource) write(ctx context.Context, plan tfsdk.Plan, previous string, state *tfsdk.State, diags *diag.Diagnostics) {
	policy, valid := policyOf(plan.Raw, diags)
	file := getAttribute[types.String](ctx, plan, "path", diags)
	if !valid {
		return
	}
	if err := policy.MoveFile(r.files, previous, file.ValueString()); err != nil {
		diags.AddAttributeError(path.Root("path"), "Cannot write the policy's file", err.Error())
		return
	}
	state.Raw = plan.Raw
	policyValues(policy, file).setIn(ctx, state, diags)
}

func (r *egressPolicyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if file := getText(ctx, req.State, "path", &resp.Diagnostics); file != "" {
		digest, err := egress.DigestOfFile(file)
		report(&resp.Diagnostics, "Cannot read the policy's file", err)
		attributeValues{"file_sha256": textOrNull(digest)}.setIn(ctx, &resp.State, &resp.Diagnostics)
	}
}

func (r *egressPolicyResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	if file := getText(ctx, req.State, "path", &resp.Diagnostics); file != "" {
		report(&resp.Diagnostics, "Cannot remove the policy's file", egress.RemoveFile(r.files, file))
	}
}

func (r *egressPolicyResource) ImportState(_ context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.AddError("A policy cannot be imported",
		"msb has no such object: a policy exists only in the configuration. Declare the msb_egress_policy, and apply.")
}
