package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// attributeSource is a configuration, a plan or a state.
type attributeSource interface {
	GetAttribute(context.Context, path.Path, any) diag.Diagnostics
}

// attributeValues are top-level attributes by name.
type attributeValues map[string]attr.Value

// setIn takes the Raw of a plan or a state. The framework's way would copy all of that for each attribute.
func (values attributeValues) setIn(ctx context.Context, object *tftypes.Value, diags *diag.Diagnostics) {
	var before map[string]tftypes.Value
	_ = object.As(&before) // A resource is an object.
	after := map[string]tftypes.Value{}
	for name, kind := range object.Type().(tftypes.Object).AttributeTypes {
		if after[name] = before[name]; object.IsNull() {
			after[name] = tftypes.NewValue(kind, nil)
		}
	}
	for name, value := range values {
		var err error
		after[name], err = value.ToTerraformValue(ctx)
		report(diags, "Cannot set "+name, err)
	}
	*object = tftypes.NewValue(object.Type(), after)
}

func attributeIn(object tftypes.Value, name string) tftypes.Value {
	var attributes map[string]tftypes.Value
	_ = object.As(&attributes) // A resource is an object.
	return attributes[name]
}

// open leaves out those that the plan has settled.
func (values attributeValues) open(plan tftypes.Value) attributeValues {
	var planned map[string]tftypes.Value
	_ = plan.As(&planned) // A resource is an object.
	maps.DeleteFunc(values, func(name string, _ attr.Value) bool { return planned[name].IsKnown() })
	return values
}

func getAttribute[T any](ctx context.Context, source attributeSource, name string, diags *diag.Diagnostics) T {
	var value T
	diags.Append(source.GetAttribute(ctx, path.Root(name), &value)...)
	return value
}

// getText is a string attribute, or empty when that is null or unknown.
func getText(ctx context.Context, source attributeSource, name string, diags *diag.Diagnostics) string {
	return getAttribute[types.String](ctx, source, name, diags).ValueString()
}

// sameConfiguration compares a plan with a state, apart from the named attributes.
func sameConfiguration(plan, state tftypes.Value, computed ...string) bool {
	var planned, prior map[string]tftypes.Value
	if state.IsNull() || plan.As(&planned) != nil || state.As(&prior) != nil {
		return false
	}
	for name, value := range planned {
		if !slices.Contains(computed, name) && !value.Equal(prior[name]) {
			return false
		}
	}
	return true
}

// sameArguments reports whether a plan leaves the named attributes as they are.
func sameArguments(plan, state tftypes.Value, names ...string) bool {
	var planned, prior map[string]tftypes.Value
	return plan.As(&planned) == nil && state.As(&prior) == nil &&
		!slices.ContainsFunc(names, func(name string) bool { return !planned[name].Equal(prior[name]) })
}

func textOrNull(text string) types.String {
	if text == "" {
		return types.StringNull()
	}
	return types.StringValue(text)
}

func computedText(doc string) schema.StringAttribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: doc}
}

// fixedText is computed once, at create. In a state from before the attribute it stays null until a refresh.
func fixedText(doc string) schema.StringAttribute {
	attribute := computedText(doc)
	attribute.PlanModifiers = []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	return attribute
}

func requiredText(from schema.Attribute, modifiers ...planmodifier.String) schema.StringAttribute {
	return schema.StringAttribute{Required: true, MarkdownDescription: from.GetMarkdownDescription(), PlanModifiers: modifiers}
}

// asTextSet makes a list one in which order and duplicates cause no diff. For a long one, see largeSets.
func asTextSet(list schema.Attribute) schema.SetAttribute {
	return schema.SetAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: list.GetMarkdownDescription()}
}
