package provider

import (
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"go.yaml.in/yaml/v3"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// attributesOf gives one optional attribute for each key of T. A key that holds objects is
// dynamic, so that a misspelt key inside it reaches strict.Decode and is not dropped by Terraform.
func attributesOf[T any]() map[string]schema.Attribute {
	attributes := map[string]schema.Attribute{}
	for _, field := range strict.Fields(reflect.TypeFor[T]()) {
		attributes[field.Tag.Get("yaml")] = attributeOf(field)
	}
	return attributes
}

func attributeOf(field reflect.StructField) schema.Attribute {
	doc := strict.Doc(field)
	switch field.Type {
	case reflect.TypeFor[string](), reflect.TypeFor[*string]():
		return schema.StringAttribute{Optional: true, MarkdownDescription: doc}
	case reflect.TypeFor[bool](), reflect.TypeFor[*bool]():
		return schema.BoolAttribute{Optional: true, MarkdownDescription: doc}
	case reflect.TypeFor[int](), reflect.TypeFor[*int]():
		return schema.Int64Attribute{Optional: true, MarkdownDescription: doc}
	case reflect.TypeFor[[]string]():
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: doc}
	case reflect.TypeFor[map[string]string]():
		return schema.MapAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: doc}
	default:
		return schema.DynamicAttribute{Optional: true, MarkdownDescription: doc + strict.Markdown(field.Type)}
	}
}

// decodeConfig reads the attributes that are keys of T from a resource's configuration.
func decodeConfig[T any](config tftypes.Value, target *T) *strict.Document {
	var attributes map[string]tftypes.Value
	_ = config.As(&attributes) // a configuration is always an object
	own := map[string]tftypes.Value{}
	for _, field := range strict.Fields(reflect.TypeFor[T]()) {
		own[field.Tag.Get("yaml")] = attributes[field.Tag.Get("yaml")]
	}
	return strict.Decode("", mappingNode(own), target)
}

// nodeOf turns a Terraform value into the tree that strict.Decode reads. The conversions
// cannot fail, because each follows a test of the type.
func nodeOf(value tftypes.Value) *yaml.Node {
	scalar := func(tag, text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text} }
	switch kind := value.Type(); {
	case kind != nil && !value.IsKnown():
		return scalar(strict.UnknownTag, "")
	case kind == nil || value.IsNull():
		return scalar("!!null", "null")
	case kind.Is(tftypes.String):
		var text string
		_ = value.As(&text)
		return scalar("!!str", text)
	case kind.Is(tftypes.Bool):
		var truth bool
		_ = value.As(&truth)
		return scalar("!!bool", strconv.FormatBool(truth))
	case kind.Is(tftypes.Number):
		var number big.Float
		_ = value.As(&number)
		return scalar("!!float", number.Text('f', -1))
	case kind.Is(tftypes.Object{}) || kind.Is(tftypes.Map{}):
		var entries map[string]tftypes.Value
		_ = value.As(&entries)
		return mappingNode(entries)
	default:
		var items []tftypes.Value
		_ = value.As(&items)
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range items {
			list.Content = append(list.Content, nodeOf(item))
		}
		return list
	}
}

func mappingNode(entries map[string]tftypes.Value) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, nodeOf(entries[key]))
	}
	return mapping
}
