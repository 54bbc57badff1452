package strict

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

type item struct {
	Name string `yaml:"name" doc:"Its ‹name›."`
	Size int    `yaml:"size"`
}

type binding struct {
	ID string `yaml:"id"`
}

func (binding) Origin() string { return "a binding" }

// fruits has the one key apple, which takes a name and no size.
type fruits map[string]item

func (fruits) Shape() reflect.Type {
	return reflect.TypeFor[struct {
		Apple *struct {
			Name string `yaml:"name" doc:"A variety."`
			Size int
		} `yaml:"apple" doc:"An apple."`
	}]()
}

type sample struct {
	item
	On      *bool             `yaml:"on"`
	Item    *item             `yaml:"item"`
	Items   []item            `yaml:"items"`
	Env     map[string]string `yaml:"env"`
	Extra   map[string]any    `yaml:"extra"`
	Fruits  fruits            `yaml:"fruits"`
	Binding binding           `yaml:"binding"`
}

// The two kinds of document, as Decode's first argument.
const file, terraform = "f.yaml", ""

func decode(t *testing.T, name, text string) (sample, *Document) {
	t.Helper()
	var node yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(text), &node))
	var got sample
	doc := Decode(name, &node, &got)
	return got, doc
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		from, text string
		want       sample
	}{
		{file, "{name: 22.10, size: '7', on: 'false'}", sample{item: item{"22.10", 7}, On: new(false)}},
		{file, "{name: null, on: null, item: null, items: null}", sample{}},
		{file, "item:", sample{Item: &item{}}},
		{terraform, "item:\nenv: {A: null, B: 1}", sample{Env: map[string]string{"B": "1"}}},
		{file, "items: []", sample{Items: []item{}}},
		{file, "items: [&a {name: a, size: 1}, {<<: [{size: 2}, *a]}, {<<: *a, name: c}]", sample{Items: []item{{"a", 1}, {"a", 2}, {"c", 1}}}},
		{terraform, "extra: {a: null, b: [1.50, '1', true, null, {}]}", sample{Extra: map[string]any{"a": nil, "b": []any{json.Number("1.50"), "1", true, nil, map[string]any{}}}}},
		{file, "fruits: {apple: {name: cox}}", sample{Fruits: fruits{"apple": {Name: "cox"}}}},
		{file, "fruits:\n  apple:", sample{Fruits: fruits{"apple": {}}}},
		{terraform, "fruits: {apple: null}", sample{}},
	} {
		got, doc := decode(t, c.from, c.text)
		assert.Empty(t, doc.Problems, c.text)
		assert.Equal(t, c.want, got, c.text)
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range [][3]string{
		{file, "items:\n- name: a\n  Namme: b", `f.yaml:3: items[0].Namme: unknown key. Did you mean "name"? Known: name, size.`},
		{file, "name: a\nname: b", "f.yaml:2: name: is given twice"},
		{file, "name: [a]", "f.yaml:1: name: must be text, not a list"},
		{file, "size: 1.5", `f.yaml:1: size: must be a whole number, not a number with a point`},
		{file, "on: ''", `f.yaml:1: on: must be true or false, not empty text`},
		{file, "env: {A: }", "f.yaml:1: env.A: has no value"},
		{file, "env: {[a]: b}", "f.yaml:1: env: has a key that is a list"},
		{file, "env: &a {<<: *a}", "f.yaml:1: env: merges too many maps"},
		{file, "name: !unknown a", "f.yaml:1: name: starts with !, which YAML reads as a tag"},
		{terraform, "name: 22.1", "name: is a number, and Terraform drops"},
		{terraform, "items: [null]", "items[0]: is empty"},
		{terraform, "items: {}", "items: must be a list"},
		{terraform, "binding: {id: a, other: b}", "binding: must be a binding"},
		{terraform, "extra: {a: [.inf]}", `extra.a[0]: is a number that JSON cannot hold`},
		{terraform, "fruits: {pear: {}}", "fruits.pear: unknown key. Known: apple."},
		{terraform, "fruits: {apple: {size: 1}}", "fruits.apple.size: unknown key. Known: name."},
	} {
		_, doc := decode(t, c[0], c[1])
		require.Len(t, doc.Problems, 1, c[1])
		assert.True(t, strings.HasPrefix(doc.Problems.Error(), c[2]), doc.Problems.Error())
	}
}

func TestAValueOfTheWrongTypeIsNeverQuoted(t *testing.T) {
	for _, key := range []string{"size: %s", "on: %s", "item: %s", "items: %s", "items: [%s]", "env: %s", "fruits: {apple: %s}", "binding: %s", "name: !%s a", "env: {<<: %s}"} {
		for _, value := range []string{"hunter2", "12345678901234567890123", "1234.5"} {
			for _, from := range []string{file, terraform} {
				_, doc := decode(t, from, fmt.Sprintf(key, value))
				require.NotEmpty(t, doc.Problems, key)
				assert.NotContains(t, doc.Problems.Error(), value)
			}
		}
	}
}

func TestAProblemMasksWhatLooksLikeASecret(t *testing.T) {
	for text, want := range map[string]string{
		`"https://me:p@ss@example.com/a?sig=1&b=2" is bad`:     `"https://***@example.com/a?***" is bad`,
		"env.ghp_0123456789abcdefghij: is bad":                 "env.ghp_***: is bad",
		"npm_config_registry_token, msb://a@sha256:1 and a@b?": "npm_config_registry_token, msb://a@sha256:1 and a@b?",
	} {
		assert.Equal(t, want, Problem{Message: text}.Error())
	}
}

func TestWhatFollowsFromAnUnknownOrBadValueIsNotReported(t *testing.T) {
	_, doc := decode(t, terraform, "{item: {name: !unknown ''}, items: !unknown '', size: a}")
	assert.Equal(t, []Path{"item.name", "items"}, doc.Unknown)
	var later Problems
	for _, path := range []Path{"item", "item.name", "item.size", "items[0].name", "items2", "size"} {
		later.Addf(path, "is wrong")
	}
	doc.Problems = nil
	doc.Add(later)
	assert.ElementsMatch(t, []string{"item.size: is wrong", "items2: is wrong"}, strings.Split(doc.Problems.Error(), "\n"))
}

func TestAMisspeltKeyIsNotAlsoReportedAsMissing(t *testing.T) {
	_, doc := decode(t, terraform, "items: [{nme: a}, {nme: a, name: ''}]")
	doc.Add(Problems{{Path: "items[0].name", Message: "is empty"}, {Path: "items[1].name", Message: "is empty"}})
	assert.NotContains(t, doc.Problems.Error(), "items[0].name: is empty")
	assert.Contains(t, doc.Problems.Error(), "items[1].name: is empty")
}

func TestProblemsComeInTheFilesOrderAndAreBounded(t *testing.T) {
	_, doc := decode(t, file, "item:\n  size: 1\nsize: a")
	doc.Add(Problems{{Path: "item.name", Message: "is required"}})
	assert.Regexp(t, `^f.yaml:1: item.name: is required\nf.yaml:3: size: `, doc.Problems.Error())

	_, doc = decode(t, file, "items: ["+strings.Repeat("a, ", 3*maxProblems)+"]")
	require.Len(t, doc.Problems, maxProblems+1)
	assert.Contains(t, doc.Problems[maxProblems].Message, "there are more mistakes")
}

func TestDescriptions(t *testing.T) {
	text := Markdown(reflect.TypeFor[[]sample]())
	assert.Contains(t, text, "\n  - `items` (List of Object) \n    - `name` (String) Its `name`.\n    - `size` (Number)")
	assert.Contains(t, text, "`extra` (Map of Any) \n  - `fruits` (Object) \n    - `apple` (Object) An apple.\n      - `name` (String) A variety.\n  - `binding`")

	schema, err := json.Marshal(JSONSchema[sample]("").Properties["fruits"].Properties["apple"])
	require.NoError(t, err)
	assert.JSONEq(t, `{"description": "An apple.", "type": ["object", "null"], "additionalProperties": false,
		"properties": {"name": {"description": "A variety.", "type": ["string", "number", "boolean", "null"]}}}`, string(schema))
}
