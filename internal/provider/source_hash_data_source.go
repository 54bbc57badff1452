package provider

import (
	"context"
	"path/filepath"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type sourceHashDataSource struct{ hostDataSource }

type sourceHashModel struct {
	Root         types.String      `tfsdk:"root"`
	Include      []types.String    `tfsdk:"include"`
	Exclude      []types.String    `tfsdk:"exclude"`
	Dockerignore types.Bool        `tfsdk:"dockerignore"`
	ListFiles    types.Bool        `tfsdk:"list_files"`
	Hash         types.String      `tfsdk:"hash"`
	FileCount    types.Int64       `tfsdk:"file_count"`
	Files        map[string]string `tfsdk:"files"`
}

func (d *sourceHashDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_source_hash"
}

func (d *sourceHashDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Hashes files for another backend's trigger, as the command `hash PATH...` does: their paths, bytes, executable bits and link texts. " +
			"Times, owners and the checkout's location do not count, and `.git` and Terraform's own files are left out. It needs neither msb nor BuildKit.",
		Attributes: map[string]schema.Attribute{
			"root": schema.StringAttribute{Optional: true, MarkdownDescription: "The directory that paths are relative to. Default: the root module's. In a module, set it to `path.module`."},
			"include": schema.ListAttribute{
				Optional: true, ElementType: types.StringType,
				MarkdownDescription: "Files, directories and patterns such as `src/**/*.py`. One that selects no file is an error. Default: all of `root`.",
			},
			"exclude":      schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: "Patterns to leave out, written as in `.dockerignore`, relative to `root`."},
			"dockerignore": schema.BoolAttribute{Optional: true, MarkdownDescription: "Whether `.dockerignore` in `root` applies. Set it to false for a backend that does not read it. Default: true."},
			"list_files":   schema.BoolAttribute{Optional: true, MarkdownDescription: "Fill in `files`, which makes the state grow with their number. Default: false."},
			"hash":         schema.StringAttribute{Computed: true, MarkdownDescription: "A SHA-256, as 64 hexadecimal digits."},
			"file_count":   schema.Int64Attribute{Computed: true, MarkdownDescription: "How many files and links it covers."},
			"files":        schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "With `list_files`: each file's SHA-256, by its path. A link has that of its text."},
		},
	}
}

func (d *sourceHashDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	const summary = "Cannot hash the files"
	diags := &resp.Diagnostics
	var model sourceHashModel
	if diags.Append(req.Config.Get(ctx, &model)...); d.host.missing(diags) || diags.HasError() {
		return
	}
	root, err := hostfile.Absolute("", model.Root.ValueString())
	var from *hash.Context
	if err == nil {
		from, err = hash.OpenContext(root, "")
	}
	if err != nil {
		diags.AddAttributeError(path.Root("root"), summary, "root: "+err.Error())
		return
	}
	if !model.Dockerignore.IsNull() && !model.Dockerignore.ValueBool() {
		from = from.WithoutIgnoreFile()
	}
	include := model.include(summary, diags)
	if diags.HasError() {
		return
	}
	tree, err := d.host.builds.Hasher.Paths(withLog(ctx), from, include, texts(model.Exclude))
	if report(diags, summary, err); err != nil {
		return
	}
	model.Hash, model.FileCount = types.StringValue(tree.Digest), types.Int64Value(int64(len(tree.Entries)))
	if model.ListFiles.ValueBool() {
		model.Files = tree.FileSums()
	}
	diags.Append(resp.State.Set(ctx, model)...)
}

func (m sourceHashModel) include(summary string, diags *diag.Diagnostics) []string {
	if m.Include == nil {
		return []string{"."}
	}
	var problems strict.Problems
	if len(m.Include) == 0 {
		problems.Addf("include", "is empty, and so selects no file: name a path, or leave it out for all of root")
	}
	for i, pattern := range m.Include {
		if !filepath.IsLocal(pattern.ValueString()) {
			problems.Addf(strict.Path("include").Index(i), "%s is not inside root: give a relative path, or set root to a directory that holds it", pattern)
		}
	}
	report(diags, summary, problems.Err())
	return texts(m.Include)
}

func texts(values []types.String) []string {
	var all []string
	for _, value := range values {
		all = append(all, value.ValueString())
	}
	return all
}
