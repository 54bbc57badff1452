package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

type imageDataSource struct{ hostDataSource }

type imageDataModel struct {
	Reference  string            `tfsdk:"reference"`
	Digest     string            `tfsdk:"digest"`
	SourceHash *string           `tfsdk:"source_hash"`
	BaseDigest *string           `tfsdk:"base_digest"`
	Platform   string            `tfsdk:"platform"`
	User       string            `tfsdk:"user"`
	Workdir    string            `tfsdk:"workdir"`
	Env        map[string]string `tfsdk:"env"`
	Labels     map[string]string `tfsdk:"labels"`
	Layers     int64             `tfsdk:"layer_count"`
	Size       int64             `tfsdk:"size_bytes"`
}

func (d *imageDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_image"
}

func (d *imageDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(doc string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: doc}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Reads an image in msb's store, whoever put it there. An image that is missing is an error.",
		Attributes: map[string]schema.Attribute{
			"reference":   schema.StringAttribute{Required: true, MarkdownDescription: "The image, as `msb images` lists it."},
			"digest":      text("The digest of its manifest."),
			"source_hash": text("Its source hash, or null if this provider did not build it."),
			"base_digest": text("The digest of its base, or null if this provider did not build it."),
			"platform":    text("Such as `linux/amd64`."),
			"user":        text("The user that commands run as."),
			"workdir":     text("The directory that commands run in."),
			"env":         schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Its environment."},
			"labels":      schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Its labels."},
			"layer_count": schema.Int64Attribute{Computed: true, MarkdownDescription: "How many layers it has."},
			"size_bytes":  schema.Int64Attribute{Computed: true, MarkdownDescription: "The size of its layers."},
		},
	}
}

func (d *imageDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var reference string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("reference"), &reference)...)
	if d.host.missing(&resp.Diagnostics) || resp.Diagnostics.HasError() {
		return
	}
	image, err := d.host.Images.Lookup(withLog(ctx), reference)
	if err != nil {
		resp.Diagnostics.AddAttributeError(path.Root("reference"), "Cannot read the image", err.Error())
		return
	}
	model := imageDataModel{
		Reference: reference, Digest: image.Digest, Platform: image.OS + "/" + image.Architecture, Layers: image.Layers, Size: image.Size,
		User: image.Config.User, Workdir: image.Config.Workdir, Env: map[string]string{}, Labels: map[string]string{},
	}
	for _, pair := range image.Config.Env {
		name, value, _ := strings.Cut(pair, "=")
		model.Env[name] = value
	}
	for name, value := range image.Config.Labels {
		switch model.Labels[name] = value; name {
		case hash.SourceHashLabel:
			model.SourceHash = &value
		case hash.BaseDigestLabel:
			model.BaseDigest = &value
		}
	}
	resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
}
