package host

import (
	"context"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// withStreams are the only interfaces that an operation may have, beside its context and its error.
var withStreams = map[string]bool{"Streams.Exec": true, "Images.Export": true, "Images.ExportLayer": true, "Exchange.Stream": true, "Streams.SSH": true, "Backups.Write": true, "Backups.Restore": true}

// notPlain says what of a type could not be sent to another machine.
func notPlain(kind reflect.Type, at string, seen map[reflect.Type]bool) (faults []string) {
	if seen[kind] {
		return nil
	}
	for writer, reader := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[json.Marshaler](): reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextMarshaler](): reflect.TypeFor[encoding.TextUnmarshaler](),
	} {
		if kind.Kind() != reflect.Pointer && kind.Implements(writer) {
			if !reflect.PointerTo(kind).Implements(reader) {
				return []string{at + " would not be decoded"}
			}
			return nil
		}
	}
	seen[kind] = true
	switch kind.Kind() {
	case reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr:
		return []string{fmt.Sprintf("%s is a %s", at, kind)}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return notPlain(kind.Elem(), at, seen)
	case reflect.Struct:
		for field := range kind.Fields() {
			if !field.IsExported() || field.Tag.Get("json") == "-" {
				faults = append(faults, at+"."+field.Name+" would not be encoded")
			}
			faults = append(faults, notPlain(field.Type, at+"."+field.Name, seen)...)
		}
	}
	return faults
}

// faultsOf checks all that the methods of a type take and give, and follows each exchange.
func faultsOf(owner string, kind reflect.Type) (faults []string) {
	for method := range kind.Methods() {
		name := owner + "." + method.Name
		for _, part := range slices.AppendSeq(slices.Collect(method.Type.Ins()), method.Type.Outs()) {
			switch {
			case part == kind:
			case part == reflect.TypeFor[context.Context]() || part == reflect.TypeFor[error]():
			case withStreams[name] && (part == reflect.TypeFor[io.Reader]() || part == reflect.TypeFor[io.Writer]()):
			case strings.HasPrefix(part.String(), "*host.Exchange["):
				faults = append(faults, faultsOf("Exchange", part)...)
			default:
				faults = append(faults, notPlain(part, name+": "+part.Name(), map[reflect.Type]bool{})...)
			}
		}
	}
	return faults
}

func TestEveryOperationTakesAndGivesPlainData(t *testing.T) {
	assert.Empty(t, faultsOf("Monitor", reflect.TypeFor[Monitor]()))
	for field := range reflect.TypeFor[Host]().Fields() {
		if field.Name != "Near" && field.Name != "Pod" {
			require.NotZero(t, field.Type.NumMethod(), field.Name)
			assert.Empty(t, faultsOf(field.Name, field.Type))
		}
	}
	// What lies behind the door has callbacks and hidden fields, and the check must see them.
	require.NotEmpty(t, faultsOf("Registry", reflect.TypeFor[*claim.Registry]()))
}
