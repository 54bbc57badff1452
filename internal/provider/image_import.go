package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/msb-terraform/terraform-provider-msb/internal/frontend"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

// ImportState takes a reference. The image's labels give its hashes; its spec cannot be recovered.
func (r *imageResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	ctx, diags := withLog(ctx), &resp.Diagnostics
	if r.host.missing(diags) {
		return
	}
	const summary = "Cannot import the image"
	image, err := r.host.msb.RequireImage(ctx, req.ID)
	if report(diags, summary, err); err != nil {
		return
	}
	name, hash := req.ID[:max(strings.LastIndex(req.ID, ":"), 0)], image.Config.Labels[frontend.SourceHashLabel]
	switch {
	case len(hash) < spec.TagDigits:
		diags.AddError(summary, fmt.Sprintf("This provider did not build %q. Read it with the data source msb_image.", req.ID))
		return
	case spec.Reference(name, hash) != req.ID:
		diags.AddError(summary, fmt.Sprintf("%q is an alias. Import the image by its own reference, which ends in :%.12s.", req.ID, hash))
		return
	}
	claim, err := r.host.images.Store.Adopt(ctx, r.host.owner, image)
	if report(diags, summary, err); err != nil {
		return
	}
	saveClaim(ctx, resp.Private, claim, diags)
	for attribute, value := range map[string]string{
		"name": name, "reference": req.ID, "digest": image.Digest, "owner": r.host.owner,
		"source_hash": hash, "base_digest": image.Config.Labels[frontend.BaseDigestLabel],
	} {
		diags.Append(resp.State.SetAttribute(ctx, path.Root(attribute), value)...)
	}
}
