package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

const storeDoc = "The msb store that has it, as `ID@HOST:PATH`. A run with another store warns, and refuses to change or destroy it."

// located is an object, with the store that its state names.
type located struct {
	claim.Object
	store claim.Location
}

func locate(ctx context.Context, kind claim.Kind, state attributeSource, diags *diag.Diagnostics) located {
	return located{claim.Object{Kind: kind, Name: getText(ctx, state, "name", diags)}, claim.Location(getText(ctx, state, "store", diags))}
}

func (l located) summary(problem string) string {
	return fmt.Sprintf("The %s %s %s", l.Kind, l.Name, problem)
}

// elsewhere is nil unless this run is sure that it has another store than the object's.
func (h *setup) elsewhere(ctx context.Context, object located, diags *diag.Diagnostics) *claim.Elsewhere {
	found, err := h.Locate(ctx, object.Object, object.store)
	report(diags, "Cannot look for the "+string(object.Kind)+" "+object.Name, err)
	return found
}

// readable ends the refresh of an object in another store. It stays in the state, unless take_over is set.
func (h *setup) readable(ctx context.Context, object located, state *tfsdk.State, diags *diag.Diagnostics) bool {
	found := h.elsewhere(ctx, object, diags)
	switch {
	case found != nil && h.takeOver:
		diags.AddWarning(object.summary("is left in another msb store"), fmt.Sprintf("take_over is set, so the state forgets it. Unless that store is gone, it lives on at %s.", found.There))
		state.RemoveResource(ctx)
	case found != nil:
		diags.AddWarning(object.summary("is in another msb store"), found.Error()+".")
	}
	return found == nil && !diags.HasError()
}

// changeable refuses to update or destroy an object in another store.
func (h *setup) changeable(ctx context.Context, object located, diags *diag.Diagnostics) bool {
	if found := h.elsewhere(ctx, object, diags); found != nil {
		diags.AddError(object.summary("is in another msb store"), found.Error()+".")
	}
	return !diags.HasError()
}

// relocate notes in a refreshed state that its object was found in this store.
func (h *setup) relocate(ctx context.Context, state *tfsdk.State, diags *diag.Diagnostics) {
	// A plan must work where it cannot write, and the next one tries again.
	if here, err := h.Identify(ctx); err == nil {
		attributeValues{"store": types.StringValue(string(here))}.setIn(ctx, &state.Raw, diags)
	}
}

// plannedStore is the store of a plan, or this one where the plan leaves it open.
func (h *setup) plannedStore(ctx context.Context, plan attributeSource, diags *diag.Diagnostics) types.String {
	if planned := getAttribute[types.String](ctx, plan, "store", diags); !planned.IsUnknown() {
		return planned
	}
	here, err := h.Identify(ctx)
	report(diags, "Cannot write to the msb store", err)
	return types.StringValue(string(here))
}
