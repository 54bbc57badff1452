// Package strict decodes a tree of YAML nodes into a struct and reports every unknown key
// and wrong type at once, each with its path. YAML files and Terraform values both go through
// it: Terraform itself silently drops a misspelt key inside a nested attribute. The YAML library's
// own decoder gives no paths, and has no place for a value that is not known yet.
package strict

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"
)

// UnknownTag marks a node whose value Terraform will know only during the apply.
const UnknownTag = "!unknown"

// maxValues bounds the work that YAML aliases can multiply a small file into.
const maxValues = 200_000

// Generated is a struct that users pass on whole from another resource.
type Generated interface {
	// Origin completes the sentence "must be ...".
	Origin() string
}

// Document is what Decode learned about a tree, apart from its values.
type Document struct {
	File     string
	Problems Problems
	Unknown  []Path

	lines   map[Path]int
	skipped []Path // unknown or undecodable, so left at the zero value
	values  int
}

// Decode fills target from node. Fields are named by their `yaml` tags and may be strings,
// booleans, integers, slices, maps with string keys, structs, or pointers to these. A null is
// the same as an absent key. A string takes a scalar's text as written, so `22.10` stays "22.10".
// A value of type any takes what JSON can hold, null included, with a number as a json.Number.
func Decode[T any](file string, node *yaml.Node, target *T) *Document {
	d := &Document{File: file, lines: map[Path]int{}}
	d.decode(node, "", reflect.ValueOf(target).Elem())
	d.locate(d.Problems)
	return d
}

// Add records problems found in the decoded value. It drops those that only follow from a
// value that was unknown or undecodable.
func (d *Document) Add(problems Problems) {
	for _, p := range problems {
		if len(d.Problems) > maxProblems {
			break
		}
		if !slices.ContainsFunc(d.skipped, func(s Path) bool { return p.Path.Within(s) || p.Path == s.Parent() }) {
			d.Problems = append(d.Problems, p)
		}
	}
	d.locate(d.Problems)
}

// Join takes in what was learned of other keys of the same Terraform block.
func (d *Document) Join(other *Document) {
	d.Problems, d.skipped = append(d.Problems, other.Problems...), append(d.skipped, other.skipped...)
}

// Line is the line of path, or of the nearest value above it. It is 0 outside a file.
func (d *Document) Line(path Path) int {
	for ; path != ""; path = path.Parent() {
		if line, ok := d.lines[path]; ok {
			return line
		}
	}
	return 0
}

func (d *Document) locate(problems Problems) {
	for i := range problems {
		if problems[i].File = d.File; problems[i].Line == 0 {
			problems[i].Line = d.Line(problems[i].Path)
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
}

func (d *Document) decode(node *yaml.Node, path Path, out reflect.Value) {
	if d.values++; d.values > maxValues {
		if d.values == maxValues+1 {
			d.reject("", "holds more than %d values once its aliases are expanded: use fewer aliases", maxValues)
		}
		return
	}
	node = resolve(node)
	switch {
	case node.Tag == UnknownTag && d.File == "":
		d.Unknown = append(d.Unknown, path)
		d.skipped = append(d.skipped, path)
		return
	case isNull(node):
		return
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		d.reject(path, "starts with !, which YAML reads as a tag: put the value in quotes")
		return
	}
	if shape := shapeOf(out.Type()); shape != out.Type() {
		shaped := reflect.New(shape).Elem()
		d.decodeStruct(node, path, shaped)
		fillTable(out, shaped)
		return
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.decode(node, path, out.Elem())
	case reflect.Slice:
		d.decodeList(node, path, out)
	case reflect.Map:
		d.decodeMap(node, path, out)
	case reflect.Struct:
		d.decodeStruct(node, path, out)
	case reflect.Interface:
		d.decodeAny(node, path, out)
	default:
		d.decodeScalar(node, path, out)
	}
}

func (d *Document) decodeAny(node *yaml.Node, path Path, out reflect.Value) {
	as := func(t reflect.Type) {
		value := reflect.New(t).Elem()
		d.decode(node, path, value)
		out.Set(value)
	}
	switch node.ShortTag() {
	case "!!map":
		as(reflect.TypeFor[map[string]any]())
	case "!!seq":
		as(reflect.TypeFor[[]any]())
	case "!!bool":
		as(reflect.TypeFor[bool]())
	case "!!int", "!!float":
		if !json.Valid([]byte(node.Value)) {
			d.reject(path, "is a number that JSON cannot hold: give a finite decimal one")
			return
		}
		out.Set(reflect.ValueOf(json.Number(node.Value)))
	default:
		as(reflect.TypeFor[string]())
	}
}

// holdsAny reports whether the items of a list or a map may be null.
func holdsAny(collection reflect.Value) bool {
	return collection.Type().Elem().Kind() == reflect.Interface
}

func (d *Document) decodeScalar(node *yaml.Node, path Path, out reflect.Value) {
	scalar := node.Kind == yaml.ScalarNode
	switch out.Kind() {
	case reflect.Bool:
		var value bool
		// Terraform's convention is that "true" is a boolean too.
		plain := yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}
		if !scalar || node.Value == "" || plain.Decode(&value) != nil {
			d.reject(path, "must be true or false, not %s", describe(node))
		}
		out.SetBool(value)
	case reflect.Int, reflect.Int64:
		value, err := strconv.ParseInt(node.Value, 10, 64)
		if scalar && errors.Is(err, strconv.ErrRange) {
			d.reject(path, "is too large: give a smaller number")
		} else if !scalar || err != nil {
			d.reject(path, "must be a whole number, not %s", describe(node))
		}
		out.SetInt(value)
	default:
		if !scalar {
			d.reject(path, "must be text, not %s", describe(node))
		}
		if d.File == "" && node.Tag == "!!float" && strings.Contains(node.Value, ".") {
			d.reject(path, "is a number, and Terraform drops a final zero from one, as in 22.10: put it in quotes")
		}
		out.SetString(node.Value)
	}
}

func (d *Document) decodeList(node *yaml.Node, path Path, out reflect.Value) {
	if node.Kind != yaml.SequenceNode {
		example := "[a, b]"
		if node.Kind == yaml.MappingNode && out.Type().Elem().Kind() == reflect.Struct {
			example = "[{...}, {...}]"
		}
		d.reject(path, "must be a list such as %s, not %s", example, describe(node))
		return
	}
	out.Set(reflect.MakeSlice(out.Type(), 0, 0))
	for i, item := range node.Content {
		if d.values > maxValues {
			return
		}
		out.Set(reflect.Append(out, reflect.Zero(out.Type().Elem())))
		d.lines[path.Index(i)] = item.Line
		if isNull(resolve(item)) && !holdsAny(out) {
			d.reject(path.Index(i), "is empty: give it a value or remove it")
			continue
		}
		d.decode(item, path.Index(i), out.Index(i))
	}
}

func (d *Document) decodeMap(node *yaml.Node, path Path, out reflect.Value) {
	out.Set(reflect.MakeMap(out.Type()))
	for _, e := range d.entries(node, path) {
		if isNull(resolve(e.value)) && !holdsAny(out) {
			if d.File != "" {
				d.reject(path.Key(e.key), "has no value: give it one or remove it")
			}
			continue
		}
		value := reflect.New(out.Type().Elem()).Elem()
		d.decode(e.value, path.Key(e.key), value)
		out.SetMapIndex(reflect.ValueOf(e.key).Convert(out.Type().Key()), value)
	}
}

func (d *Document) decodeStruct(node *yaml.Node, path Path, out reflect.Value) {
	fields := map[string][]int{}
	for _, field := range Fields(out.Type()) {
		fields[field.Tag.Get("yaml")] = field.Index
	}
	keys := slices.Sorted(maps.Keys(fields))
	generated, isGenerated := out.Interface().(Generated)
	switch {
	case node.Kind != yaml.MappingNode && isGenerated:
		d.reject(path, "must be %s", generated.Origin())
		return
	case node.Kind != yaml.MappingNode:
		d.reject(path, "must be a map of keys to values, not %s. Write it in { }, with these keys: %s", describe(node), strings.Join(keys, ", "))
		return
	}
	entries := d.entries(node, path)
	for _, e := range entries {
		index, ok := fields[e.key]
		if !ok && isGenerated {
			d.reject(path, "must be %s", generated.Origin())
			return
		}
		if !ok && len(d.Problems) > maxProblems {
			return
		}
		if !ok {
			d.reject(path.Key(e.key), "unknown key. %s", Suggest(e.key, keys))
			// The key that was meant is missing only because of this mistake.
			if meant := nearest(e.key, keys); meant != "" && !slices.ContainsFunc(entries, func(other entry) bool { return other.key == meant }) {
				d.skipped = append(d.skipped, path.Key(meant))
			}
			continue
		}
		field := out.FieldByIndex(index)
		// In a file, `docker:` with nothing after it reads as "with the defaults", not as absent.
		if d.File != "" && isNull(resolve(e.value)) && resolve(e.value).Value == "" &&
			field.Kind() == reflect.Pointer && field.Type().Elem().Kind() == reflect.Struct {
			field.Set(reflect.New(field.Type().Elem()))
		}
		d.decode(e.value, path.Key(e.key), field)
	}
}

// Fields lists the fields of a struct type that a document can set.
func Fields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("yaml") == "" })
}

// Suggest lists the known names, led by the one that name is probably a misspelling of.
func Suggest(name string, known []string) string {
	list := "Known: " + strings.Join(known, ", ") + "."
	if meant := nearest(name, known); meant != "" {
		return "Did you mean " + strconv.Quote(meant) + "? " + list
	}
	return list
}

// nearest is empty if name is no likely misspelling of a known name.
func nearest(name string, known []string) string {
	best, bestDistance := "", 3
	for _, candidate := range known {
		if distance := levenshtein.Distance(strings.ToLower(name), candidate, nil); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func (d *Document) reject(path Path, format string, args ...any) {
	if len(d.Problems) > maxProblems {
		d.skipped = []Path{""}
		return
	}
	d.Problems.Addf(path, format, args...)
	d.skipped = append(d.skipped, path)
}
