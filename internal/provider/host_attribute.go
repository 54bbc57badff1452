package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
)

const hostDoc = "The machine or the cluster that has it, written like the provider's `host`, which is the default. Another one replaces it, and another address of the same store changes nothing."

func hostAttribute() schema.StringAttribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: hostDoc, Validators: []validator.String{hostValidator{}}}
}

type hostValidator struct{}

func (hostValidator) Description(context.Context) string {
	return "local, or an ssh:// or kubernetes:// address"
}

func (v hostValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (hostValidator) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if err := hosts.Check(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid host", "host "+err.Error()+".")
	}
}

// on is h for the host at an address, which is empty for the provider's own. It gives nil after an error.
func (h *setup) on(address string, diags *diag.Diagnostics) *setup {
	if h.missing(diags) {
		return nil
	}
	if address == "" {
		return h
	}
	there, err := *h, error(nil)
	if there.Host, err = h.pool.Open(address); err != nil {
		diags.AddAttributeError(path.Root("host"), "Invalid host", err.Error())
		return nil
	}
	return &there
}

// of is on for the host in a plan or a state.
func (h *setup) of(ctx context.Context, resource attributeSource, diags *diag.Diagnostics) *setup {
	return h.on(getText(ctx, resource, "host", diags), diags)
}

func (h *setup) site() caller.Site { return caller.Site{Host: h.Host, Home: h.home} }

// splitImportID reads NAME or NAME@HOST.
func splitImportID(id string) (name, address string) {
	name, address, _ = strings.Cut(id, "@")
	return name, address
}

// refuseUnknownHost keeps an apply from replacing a machine under the objects that are on it.
func (l located) refuseUnknownHost(diags *diag.Diagnostics) {
	diags.AddAttributeError(path.Root("host"), l.summary("may move to another host"), "Its host is not known until the apply, so the plan cannot tell. "+
		"If its machine is about to be replaced or destroyed, first run terraform destroy -refresh=false with -target for this resource, which saves the work in a sandbox's clones. "+
		"Otherwise, first apply what computes host, with -target.")
}

// planUnconfigured is all that a plan can check while the provider's settings are unknown.
func (r *hostResource) planUnconfigured(ctx context.Context, kind claim.Kind, req resource.ModifyPlanRequest, diags *diag.Diagnostics) {
	if req.State.Raw.IsNull() || req.Plan.Raw.IsNull() {
		return
	}
	if (r.hostUnknown && getText(ctx, req.State, "host", diags) == "") || !attributeIn(req.Plan.Raw, "host").IsKnown() {
		locate(ctx, kind, req.State, diags).refuseUnknownHost(diags)
	}
}

// planHost gives the host of a plan, and says whether an object that exists is to move there from another store.
// It gives nil after an error, and for a new object whose host only the apply will know.
func (h *setup) planHost(ctx context.Context, kind claim.Kind, req *resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) (there *setup, moves bool) {
	diags := &resp.Diagnostics
	planned := getAttribute[types.String](ctx, req.Plan, "host", diags)
	if req.State.Raw.IsNull() && planned.IsUnknown() {
		return nil, false
	}
	if there = h.on(planned.ValueString(), diags); there == nil || req.State.Raw.IsNull() || sameArguments(req.Plan.Raw, req.State.Raw, "host") {
		return there, false
	}
	object, prior := locate(ctx, kind, req.State, diags), getAttribute[types.String](ctx, req.State, "host", diags)
	before := h.on(prior.ValueString(), diags)
	switch {
	case planned.IsUnknown():
		object.refuseUnknownHost(diags)
	case before == nil || before.Host == there.Host:
	case object.store.ID() == "":
		diags.AddAttributeError(path.Root("host"), object.summary("may move to another host"), "Its state does not say which store has it. Apply once with the host as it was, and change it then.")
	case there.elsewhere(ctx, object, diags) != nil:
		if moves = before.changeable(ctx, object, diags); moves {
			resp.RequiresReplace.Append(path.Root("host"))
		}
	// Terraform lets a plan keep the state's spelling of a value, but not in place of a null.
	case !planned.IsNull() && !prior.IsNull() && before.Far() && there.Far() && !diags.HasError():
		if found, err := before.Locate(ctx, object.Object, object.store); found == nil && err == nil {
			attributeValues{"host": prior}.setIn(ctx, &req.Plan.Raw, diags)
			resp.Plan.Raw, there = req.Plan.Raw, before
		}
	}
	if diags.HasError() {
		return nil, false
	}
	return there, moves
}
