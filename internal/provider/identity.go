package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// identity is the attribute by which msb knows a resource's object. It is also the ID for an import.
type identity struct{ attribute, doc string }

var (
	imageIdentity   = identity{"reference", "The image's own reference, `NAME:HASH`. A rebuild changes it."}
	sandboxIdentity = identity{"name", "The sandbox's name in msb."}
	volumeIdentity  = identity{"name", "The volume's name in msb."}
)

func (i identity) schema() identityschema.Schema {
	return identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		i.attribute: identityschema.StringAttribute{RequiredForImport: true, Description: i.doc},
	}}
}

// follow sets the identity from a state. Every operation must, because a Terraform that knows no
// identities sends none, and the framework still wants one back, even of an object that is gone.
func (i identity) follow(ctx context.Context, state *tfsdk.State, to *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	if !state.Raw.IsNull() {
		diags.Append(to.SetAttribute(ctx, path.Root(i.attribute), getAttribute[types.String](ctx, state, i.attribute, diags))...)
	}
}

// imported is what an import block names, by its id or its identity.
func (i identity) imported(ctx context.Context, req resource.ImportStateRequest, diags *diag.Diagnostics) string {
	if req.ID != "" || req.Identity == nil {
		return req.ID
	}
	return getText(ctx, req.Identity, i.attribute, diags)
}
