package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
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
			"labels":           schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The VM's labels, with those of its image."},
		},
	}
}

func (d *sandboxDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	diags := &resp.Diagnostics
	if d.host.missing(diags) {
		return
	}
	ctx, cancel := context.WithTimeout(withLog(ctx), sandboxTimeout)
	defer cancel()
	manager := sandbox.New(d.host.msb)
	id, status, err := manager.Lookup(ctx, getText(ctx, req.Config, "name", diags))
	if err != nil {
		diags.AddAttributeError(path.Root("name"), "Cannot read the sandbox", err.Error())
		return
	}
	values := sandboxStatusValues(status)
	values["owner"] = textOrNull(id.Owner)
	if status.Spec != nil {
		values["enabled"], values["shell"] = types.BoolValue(status.Spec.Enabled), types.StringValue(manager.Shell(id).Path())
	}
	if vm := status.VM; vm != nil {
		values["cpus"], values["memory"] = types.Int64Value(int64(vm.CPUs)), types.StringValue(vm.Memory.String())
		diags.Append(resp.State.SetAttribute(ctx, path.Root("labels"), vm.Labels)...)
	}
	values.setIn(ctx, &resp.State, diags)
}
