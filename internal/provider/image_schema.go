package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

type imageResource struct{ hostResource }

var (
	_ resource.ResourceWithValidateConfig = (*imageResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*imageResource)(nil)
	_ resource.ResourceWithImportState    = (*imageResource)(nil)
)

func (r *imageResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_image"
	resp.ResourceBehavior.MutableIdentity = true
}

func (r *imageResource) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	resp.IdentitySchema = imageIdentity.schema()
}

func (r *imageResource) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	optional := func(doc string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: doc}
	}
	attributes := map[string]schema.Attribute{
		"name": schema.StringAttribute{Required: true, MarkdownDescription: "The image's name in msb, without a tag."},
		"spec_file": optional("A YAML file with the same keys as the attributes that describe the image. " +
			"An attribute that is set here too replaces the file's key of that name."),
		"context": optional("The directory that `copy` reads from. Default: the directory of `spec_file`, else the root module's. In a module, set it to `path.module`."),
		"follow_base_tag": schema.BoolAttribute{
			Optional:            true,
			MarkdownDescription: "Look up the base's tag in every plan, and rebuild when it has moved. Default: false, which keeps `base_digest`.",
		},
		"aliases": schema.SetAttribute{
			Optional: true, ElementType: types.StringType,
			MarkdownDescription: "Stable references such as `agent:latest`. They move only after a good build. An alias never replaces an image that the provider did not register.",
		},
		"build_secrets_wo": schema.MapAttribute{
			Optional: true, Sensitive: true, WriteOnly: true, ElementType: types.StringType,
			MarkdownDescription: "More build secrets, as names and values. They are kept in neither the state nor the plan, and a new value causes no rebuild.",
		},
		"keep_on_destroy": schema.BoolAttribute{
			Optional:            true,
			MarkdownDescription: "Leave the image and its aliases in msb on destroy. A rebuild still removes the image that it replaces. Default: false.",
		},

		"reference":      computedText("`NAME:` and the first 12 digits of `source_hash`. It is known at plan time."),
		"digest":         computedText("The digest of the image's manifest. It is null while msb lacks the image, and with `register = false`. A new alias leaves it unknown in the plan, because msb sometimes needs a new build for one."),
		"repo_tag":       computedText("With `push`: the repository, tagged with the source hash. It is known at plan time."),
		"repo_digest":    computedText("With `push`: `REPOSITORY@sha256:DIGEST`, of the index when there is one."),
		"source_hash":    computedText("The SHA-256 of all that the image is built from."),
		"base_name":      computedText("The base that `base_digest` is the digest of."),
		"base_digest":    computedText("The base's digest. A tag is resolved once, and again only when `base` changes or `follow_base_tag` is set."),
		"build_log":      computedText("The log of the image's build, on the host that applied it. During a build, follow `logs/NAME-HASH.log` in the provider's `cache_dir` with `tail -F`."),
		"owner":          computedText("The provider's `owner` when the resource was created."),
		"holder":         computedText(holderDoc),
		"rebuild_reason": computedText("Why the plan rebuilds the image, which a saved plan keeps. It is null until the first rebuild, and then stays until the next. It holds only what the state and the checkout tell, because another runner may apply the plan, so for a tree of more than 100 files it names the step and not the file."),
		"pulled": schema.BoolAttribute{
			Computed:            true,
			MarkdownDescription: "Whether the apply that delivered the image took it from `pull_from`. A plan asks no registry, so with `pull_from` it is known only after the apply. It is null for an image that was imported.",
		},
		"inputs": schema.MapAttribute{
			Computed: true, ElementType: types.StringType,
			MarkdownDescription: "A short value for each input of `source_hash`, from which a plan explains a rebuild. It names 100 files at most.",
		},
	}
	maps.Copy(attributes, attributesOf[spec.Image]())
	maps.Copy(attributes, attributesOf[spec.Delivery]())
	resp.Schema = schema.Schema{
		MarkdownDescription: "Builds an msb-ready image with BuildKit and registers it in msb. It is rebuilt when, and only when, what it is built from changes.",
		Attributes:          attributes,
		Blocks: map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{
			Create: true, CreateDescription: "The limit on the first build, such as `30m`. Default: `4h`.",
			Update: true, UpdateDescription: "The limit on a rebuild. Default: `4h`.",
			Read: true, ReadDescription: "The limit on asking msb about the image. Default: `10m`.",
			Delete: true, DeleteDescription: "The limit on removing the image. Default: `10m`.",
		})},
	}
}
