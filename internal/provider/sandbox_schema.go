package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// The descriptions of what is computed. The data source shares them.
const (
	sandboxStatusDoc  = "`running`, `stopped`, `crashed` or another of msb's statuses; `absent` when there is no VM; `foreign` when another's VM has the name."
	sandboxActiveDoc  = "Whether it is enabled, its last apply succeeded, the same VM still runs as configured, and each `ready` check passes. Those checks run at every refresh."
	sandboxProblemDoc = "How the sandbox differs from its last apply, or why that failed. Null when all is well, also for a disabled one."
	sandboxDesiredDoc = "Names the whole configuration, with the revisions of its secrets."
	sandboxAppliedDoc = "The `desired_revision` of the last apply that succeeded."
	sandboxPolicyDoc  = "The policy that is enforced: `egress`, and HTTPS to the secrets' hosts. `egress_allows` reads it."
	sandboxImageDoc   = "The image that the VM was made from. Null when there is no VM."
	sandboxShellDoc   = "The path of an executable that an agent can use as its shell. It runs commands in the sandbox while that is active, and otherwise refuses, unless `when_off` applies."
)

var sandboxComputed = []string{"status", "active", "problem", "desired_revision", "applied_revision", "effective_policy", "current_image", "last_change", "shell", "owner", "holder", "store"}

func (r *sandboxResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[spec.Config]()
	attributes["name"] = requiredText(attributes["name"], stringplanmodifier.RequiresReplace())
	attributes["image"] = requiredText(attributes["image"])
	attributes["passthrough_hosts"] = asTextSet(attributes["passthrough_hosts"])
	attributes["enabled"] = schema.BoolAttribute{
		Optional: true, Computed: true, Default: booldefault.StaticBool(true), MarkdownDescription: attributes["enabled"].GetMarkdownDescription(),
	}
	attributes["host"] = hostAttribute()
	attributes["status"] = computedText(sandboxStatusDoc)
	attributes["active"] = schema.BoolAttribute{Computed: true, MarkdownDescription: sandboxActiveDoc}
	attributes["problem"] = computedText(sandboxProblemDoc)
	attributes["desired_revision"] = computedText(sandboxDesiredDoc)
	attributes["applied_revision"] = computedText(sandboxAppliedDoc)
	attributes["effective_policy"] = computedText(sandboxPolicyDoc)
	attributes["current_image"] = computedText(sandboxImageDoc)
	attributes["last_change"] = computedText("What the last change did to the VM and its disk, and why, such as `restart, disk kept: allow + pypi.org`. " +
		"A saved plan shows it, as it does no warning. It changes only when something else does.")
	attributes["shell"] = computedText(sandboxShellDoc)
	attributes["owner"] = fixedText("The provider's `owner` when the sandbox was created or imported. The VM has it as the label `terraform.owner`.")
	attributes["holder"], attributes["store"] = fixedText(holderDoc), fixedText(storeDoc)
	resp.Schema = schema.Schema{
		MarkdownDescription: "A microVM that reaches only what its policy and secrets allow. A change is made live or by a restart, and the guest's disk is kept. " +
			"A new image keeps the paths in `keep`. The plan says what each change costs.",
		Attributes: attributes,
		Blocks: map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{
			Create: true, Update: true, Delete: true,
			CreateDescription: "How long the first apply may take, such as `45m`. Default: `30m`.",
			UpdateDescription: "How long a change may take. Default: `30m`.",
			DeleteDescription: "How long removal may take. Default: `30m`.",
		})},
	}
}

// sandboxStatusValues are the attributes that follow from a report alone.
func sandboxStatusValues(status host.Report) attributeValues {
	values := attributeValues{
		"status": types.StringValue(status.VMStatus), "active": types.BoolValue(status.Active), "problem": textOrNull(status.Problem),
		"desired_revision": textOrNull(status.DesiredRevision), "applied_revision": textOrNull(status.AppliedRevision), "current_image": types.StringNull(),
	}
	if status.VM != nil {
		values["current_image"] = textOrNull(status.VM.Image)
	}
	if status.Policy != "" {
		values["effective_policy"] = types.StringValue(status.Policy)
	}
	return values
}
