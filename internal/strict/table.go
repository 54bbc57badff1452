package strict

import "reflect"

// Table is a map whose keys come from a table in the program. It is decoded and described as the
// struct that Shape gives, each of whose fields points to a struct that converts to the map's values.
type Table interface {
	Shape() reflect.Type
}

// shapeOf is the type that a document sees.
func shapeOf(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Map {
		if table, ok := reflect.TypeAssert[Table](reflect.Zero(t)); ok {
			return table.Shape()
		}
	}
	return t
}

// fillTable leaves a table with no entries nil, as a struct with no keys is zero.
func fillTable(table, shaped reflect.Value) {
	for field, value := range shaped.Fields() {
		if value.IsNil() {
			continue
		}
		if table.IsNil() {
			table.Set(reflect.MakeMap(table.Type()))
		}
		table.SetMapIndex(reflect.ValueOf(field.Tag.Get("yaml")), value.Elem().Convert(table.Type().Elem()))
	}
}
