package model_test

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// reference leads a string that stands for another resource's attribute, as in "ref:msb_secret.a.binding".
const reference = "ref:"

var null = tftypes.NewValue(tftypes.DynamicPseudoType, nil)

// parse reads JSON as Terraform reads a literal.
func parse(text json.RawMessage) tftypes.Value {
	switch strings.TrimSpace(string(text))[0] {
	case '{':
		entries := map[string]tftypes.Value{}
		for key, entry := range decode[map[string]json.RawMessage](text) {
			entries[key] = parse(entry)
		}
		return object(entries)
	case '[':
		var items []tftypes.Value
		for _, item := range decode[[]json.RawMessage](text) {
			items = append(items, parse(item))
		}
		return tuple(items)
	case '"':
		return tftypes.NewValue(tftypes.String, decode[string](text))
	case 't', 'f':
		return tftypes.NewValue(tftypes.Bool, decode[bool](text))
	case 'n':
		return null
	}
	return tftypes.NewValue(tftypes.Number, big.NewFloat(decode[float64](text)))
}

func object(entries map[string]tftypes.Value) tftypes.Value {
	kind := tftypes.Object{AttributeTypes: map[string]tftypes.Type{}}
	for key, entry := range entries {
		kind.AttributeTypes[key] = entry.Type()
	}
	return tftypes.NewValue(kind, entries)
}

func tuple(items []tftypes.Value) tftypes.Value {
	kind := tftypes.Tuple{ElementTypes: []tftypes.Type{}}
	for _, item := range items {
		kind.ElementTypes = append(kind.ElementTypes, item.Type())
	}
	return tftypes.NewValue(kind, items)
}

func as[T any](value tftypes.Value) (content T) {
	if value.Type() != nil && value.IsKnown() && !value.IsNull() {
		check(value.As(&content))
	}
	return content
}

func entries(value tftypes.Value) map[string]tftypes.Value {
	copied := map[string]tftypes.Value{}
	for key, entry := range as[map[string]tftypes.Value](value) {
		copied[key] = entry
	}
	return copied
}

func isObject(value tftypes.Value) bool {
	return value.Type().Is(tftypes.Object{}) || value.Type().Is(tftypes.Map{})
}

func isList(value tftypes.Value) bool {
	return value.Type().Is(tftypes.Tuple{}) || value.Type().Is(tftypes.List{}) || value.Type().Is(tftypes.Set{})
}

// rewrite passes each part of value through edit, the innermost first. at is as in "mounts[].guest".
func rewrite(value tftypes.Value, at string, edit func(at string, part tftypes.Value) tftypes.Value) tftypes.Value {
	switch {
	case !value.IsKnown() || value.IsNull():
	case isObject(value):
		parts := entries(value)
		for key, part := range parts {
			parts[key] = rewrite(part, strings.TrimPrefix(at+"."+key, "."), edit)
		}
		value = object(parts)
	case isList(value):
		parts := slices.Clone(as[[]tftypes.Value](value))
		for i, part := range parts {
			parts[i] = rewrite(part, at+"["+string(encode(i))+"]", edit)
		}
		value = tuple(parts)
	}
	return edit(at, value)
}

// convert gives a literal the type that the schema asks for.
func convert(value tftypes.Value, kind tftypes.Type) tftypes.Value {
	switch {
	case value.Type() == nil || value.IsNull():
		return tftypes.NewValue(kind, nil)
	case kind.Is(tftypes.DynamicPseudoType):
		return value
	case !value.IsKnown():
		return tftypes.NewValue(kind, tftypes.UnknownValue)
	}
	each := func(element tftypes.Type) tftypes.Value {
		items := []tftypes.Value{}
		for _, item := range as[[]tftypes.Value](value) {
			items = append(items, convert(item, element))
		}
		return tftypes.NewValue(kind, items)
	}
	switch kind := kind.(type) {
	case tftypes.List:
		return each(kind.ElementType)
	case tftypes.Set:
		return each(kind.ElementType)
	case tftypes.Map:
		parts := entries(value)
		for key, part := range parts {
			parts[key] = convert(part, kind.ElementType)
		}
		return tftypes.NewValue(kind, parts)
	case tftypes.Object:
		parts := entries(value)
		for key, attribute := range kind.AttributeTypes {
			parts[key] = convert(parts[key], attribute)
		}
		return tftypes.NewValue(kind, parts)
	}
	return value
}

// keeps reports whether later has all that was known in planned, as Terraform demands.
func keeps(planned, later tftypes.Value) bool {
	switch {
	case !planned.IsKnown():
		return true
	case planned.IsNull() || later.IsNull() || !later.IsKnown():
		return planned.IsNull() && later.IsNull()
	case planned.Type().Is(tftypes.Set{}):
		return !planned.IsFullyKnown() || planned.Equal(later)
	case isObject(planned):
		before, after := entries(planned), entries(later)
		for key, part := range before {
			if after[key].Type() == nil || !keeps(part, after[key]) {
				return false
			}
		}
		return len(before) == len(after)
	case isList(planned):
		return slices.EqualFunc(as[[]tftypes.Value](planned), as[[]tftypes.Value](later), keeps)
	}
	return planned.Equal(later)
}
