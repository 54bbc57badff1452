package spec

import (
	"reflect"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	// MaxSteps leaves room for the base and the tools under the limit on layers.
	MaxSteps = 64
	// maxEntries bounds every list and map.
	maxEntries = 2000
	// maxArgument is the kernel's limit on one argument or variable.
	maxArgument = 128<<10 - 1
)

// sizes refuses a list or map that is too long, at any depth, before anything is done for each entry.
func (c *checker) sizes(at strict.Path, value reflect.Value) {
	switch kind := value.Kind(); {
	case (kind == reflect.Slice || kind == reflect.Map) && value.Len() > maxEntries:
		c.Addf(at, "has %d entries and the limit is %d: use fewer", value.Len(), maxEntries)
	case kind == reflect.Slice:
		for i := range value.Len() {
			c.sizes(at.Index(i), value.Index(i))
		}
	case kind == reflect.Map:
		for key, entry := range value.Seq2() {
			c.sizes(at.Key(key.String()), entry)
		}
	case kind == reflect.Pointer:
		c.sizes(at, value.Elem())
	case kind == reflect.Struct:
		for _, field := range strict.Fields(value.Type()) {
			c.sizes(at.Key(field.Tag.Get("yaml")), value.FieldByIndex(field.Index))
		}
	}
}
