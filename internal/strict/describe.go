package strict

import (
	"fmt"
	"reflect"
	"strings"
)

// Markdown documents the keys of a struct type, or of the struct that a list, map or pointer
// holds, as a nested list made from the fields' `doc` tags.
func Markdown(t reflect.Type) string {
	var out strings.Builder
	writeKeys(&out, t, "  ")
	return out.String()
}

func writeKeys(out *strings.Builder, t reflect.Type, indent string) {
	for t = shapeOf(t); t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map; {
		t = shapeOf(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for _, field := range Fields(t) {
		fmt.Fprintf(out, "\n%s- `%s` (%s) %s", indent, field.Tag.Get("yaml"), typeName(field.Type), Doc(field))
		writeKeys(out, field.Type, indent+"  ")
	}
}

// Doc is a field's `doc` tag as Markdown. A tag cannot hold backquotes, so it marks code as ‹code›.
func Doc(field reflect.StructField) string {
	return strings.NewReplacer("‹", "`", "›", "`").Replace(field.Tag.Get("doc"))
}

func typeName(t reflect.Type) string {
	switch t = shapeOf(t); t.Kind() {
	case reflect.Pointer:
		return typeName(t.Elem())
	case reflect.Slice:
		return "List of " + typeName(t.Elem())
	case reflect.Map:
		return "Map of " + typeName(t.Elem())
	case reflect.Struct:
		return "Object"
	case reflect.Bool:
		return "Boolean"
	case reflect.Int, reflect.Int64:
		return "Number"
	case reflect.Interface:
		return "Any"
	default:
		return "String"
	}
}
