package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
)

// ImportState takes a reference. The image's labels give its hashes; its spec cannot be recovered.
// It changes nothing on the host, since a plan runs it too.
func (r *imageResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	defer imageIdentity.follow(ctx, &resp.State, resp.Identity, &resp.Diagnostics)
	ctx, diags := withLog(ctx), &resp.Diagnostics
	if r.host.missing(diags) {
		return
	}
	reference := imageIdentity.imported(ctx, req, diags)
	const summary = "Cannot import the image"
	ref, found, err := r.host.Images.Import(ctx, reference, r.host.owner)
	if report(diags, summary, err); err != nil {
		return
	}
	state, err := image.Imported(found.Image)
	if report(diags, summary, err); err != nil {
		return
	}
	privateOf(ref).save(ctx, resp.Private, diags)
	for attribute, value := range map[string]string{
		"name": state.Name, "reference": state.Reference, "digest": state.Digest, "owner": r.host.owner, "holder": ref.Holder,
		"source_hash": state.SourceHash, "base_digest": state.BaseDigest.String(),
	} {
		diags.Append(resp.State.SetAttribute(ctx, path.Root(attribute), value)...)
	}
	diags.AddWarning("The spec of image "+reference+" cannot be recovered",
		"An image holds the hash of what it was built from, and not the base's name, the packages, the tools, the steps or the files. "+
			"So a generated configuration has only the name, and applying that would replace the image with a bare one. "+
			"Write the configuration that built it: then the plan shows no rebuild.")
}
