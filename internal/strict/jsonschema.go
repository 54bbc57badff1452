package strict

import "reflect"

// Schema is the part of JSON Schema that describes what Decode accepts.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Patterns gives a map's values. Closed, when set, refuses any other key.
	Patterns map[string]*Schema `json:"patternProperties,omitempty"`
	Closed   *bool              `json:"additionalProperties,omitempty"`
}

// JSONSchema describes the documents that decode into T. It is not invopop/jsonschema because that
// gives a value one type, so an editor would refuse `steps:` and `A: 1`, which Decode accepts.
func JSONSchema[T any](title string) *Schema {
	schema := schemaOf(reflect.TypeFor[T]())
	schema.Dialect, schema.Title = "http://json-schema.org/draft-07/schema#", title
	return schema
}

// schemaOf allows null everywhere, and any scalar as text, as Decode does.
func schemaOf(t reflect.Type) *Schema {
	switch t = shapeOf(t); t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		return &Schema{Type: []string{"array", "null"}, Items: schemaOf(t.Elem())}
	case reflect.Map:
		return &Schema{Type: []string{"object", "null"}, Patterns: map[string]*Schema{"": schemaOf(t.Elem())}}
	case reflect.Struct:
		schema := &Schema{Type: []string{"object", "null"}, Properties: map[string]*Schema{}, Closed: new(false)}
		for _, field := range Fields(t) {
			property := schemaOf(field.Type)
			property.Description = Doc(field)
			schema.Properties[field.Tag.Get("yaml")] = property
		}
		return schema
	case reflect.Bool:
		return &Schema{Type: []string{"boolean", "null"}}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: []string{"integer", "null"}}
	default:
		return &Schema{Type: []string{"string", "number", "boolean", "null"}}
	}
}
