package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
)

type sandboxDataSource struct{ hostDataSource }

func (d *sandboxDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_sandbox"
}

func (d *sandboxDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(doc string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: doc}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "How a sandbox stands now, whoever made it. One that does not exist is no error: its `status` is `absent`. " +
			"One that Terraform did not make is never `active`, and has no revisions, policy or shell.",
		Attributes: map[string]schema.Attribute{
			"name":             schema.StringAttribute{Required: true, MarkdownDescription: "The sandbox's name in msb."},
			"host":             schema.StringAttribute{Optional: true, MarkdownDescription: "The machine that has it, written like the provider's `host`, which is the default.", Validators: []validator.String{hostValidator{}}},
			"status":           text("`running`, `stopped`, `crashed` or another of msb's statuses; `absent` when there is no VM."),
			"active":           schema.BoolAttribute{Computed: true, MarkdownDescription: sandboxActiveDoc},
			"enabled":          schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether its last apply asked for it to run."},
			"problem":          text(sandboxProblemDoc),
			"desired_revision": text(sandboxDesiredDoc),
			"applied_revision": text(sandboxAppliedDoc),
			"effective_policy": text(sandboxPolicyDoc),
			"current_image":    text(sandboxImageDoc),
			"shell":            text(sandboxShellDoc),
			"owner":            text("The owner that it was made by."),
			"cpus":             schema.Int64Attribute{Computed: true, MarkdownDescription: "The VM's processors."},
			"memory":           text("The VM's memory, such as `2G`."),
			"blocked": schema.ListNestedAttribute{
				Computed: true, MarkdownDescription: "What it has been refused in all its life and still would be, the latest first, as `msbtf blocked` shows it. It is null where the VM keeps no such log.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"host":      text("The name or address. The guest chose it, so never pass it on to a policy unread."),
					"reason":    text("`not allowed`, `private address`, `address without its name`, `HTTPS on another port`, `not HTTP or HTTPS` or `placeholder`."),
					"secret":    text("With `placeholder`: the secret's name."),
					"count":     schema.Int64Attribute{Computed: true, MarkdownDescription: "How often msb logged it."},
					"first":     text("The first time, in RFC 3339."),
					"last":      text("The last time, in RFC 3339."),
					"attribute": text("The attribute that would allow it, or null if none would."),
					"entry":     text("What to add to that attribute."),
				}},
			},
			"labels": schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The VM's labels, with those of its image."},
		},
	}
}

func (d *sandboxDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	h := d.host.of(ctx, req.Config, diags)
	if h == nil {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	name := getText(ctx, req.Config, "name", diags)
	status, err := h.Sandboxes.Lookup(ctx, name)
	if err == nil && h.Far() && status.Spec != nil {
		status.Shell, err = h.site().Shell(ctx, host.Ref{Name: name, Claim: status.Claim})
	}
	if err != nil {
		diags.AddAttributeError(path.Root("name"), "Cannot read the sandbox", err.Error())
		return
	}
	values := sandboxStatusValues(status)
	values["owner"] = textOrNull(status.Claim.Owner)
	if status.Spec != nil {
		values["enabled"], values["shell"] = types.BoolValue(status.Spec.Enabled), types.StringValue(status.Shell)
	}
	if vm := status.VM; vm != nil {
		values["cpus"], values["memory"] = types.Int64Value(int64(vm.CPUs)), types.StringValue(vm.Memory.String())
		diags.Append(resp.State.SetAttribute(ctx, path.Root("labels"), vm.Labels)...)
	}
	values.setIn(ctx, &resp.State.Raw, diags)
	// A plan must not start a pod.
	if status.Spec != nil && status.VM != nil && status.VM.DebugLog && (status.VM.Booted() || !h.IsCluster()) {
		refusals, err := host.Receive(h.Streams.Blocked(ctx, name, time.Time{}, false), func(blocked.Entry) {})
		if report(diags, "Cannot read what the sandbox was refused", err); err == nil {
			diags.Append(resp.State.SetAttribute(ctx, path.Root("blocked"), blockedModels(refusals.Entries))...)
		}
	}
}

type blockedModel struct {
	Host      string       `tfsdk:"host"`
	Reason    string       `tfsdk:"reason"`
	Secret    types.String `tfsdk:"secret"`
	Count     int          `tfsdk:"count"`
	First     string       `tfsdk:"first"`
	Last      string       `tfsdk:"last"`
	Attribute types.String `tfsdk:"attribute"`
	Entry     types.String `tfsdk:"entry"`
}

func blockedModels(entries []blocked.Entry) []blockedModel {
	models := []blockedModel{}
	for _, e := range entries {
		models = append(models, blockedModel{
			e.Host, string(e.Reason), textOrNull(e.Secret), e.Count, e.First.Format(time.RFC3339), e.Last.Format(time.RFC3339), textOrNull(e.Suggestion.Attribute), textOrNull(e.Suggestion.Entry),
		})
	}
	return models
}
