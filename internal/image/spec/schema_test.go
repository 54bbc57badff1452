package spec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestThePublishedSchemaAgreesWithTheDecoder(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("../../../images/spec.schema.json")
	require.NoError(t, err)
	cases := map[string]bool{
		"tools: {node: {version: 22.10}, docker: {}}": true, "env: {A: 1, B: true}\nsteps:": true,
		"pakages: [jq]": false, "packages: jq": false, "steps: [{copy: a, too: b}]": false, "prebake: {a: {b: c}}": false, "sudo: maybe": false,
	}
	ready, err := filepath.Glob("../../../images/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, ready)
	for _, file := range ready {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		cases[string(text)] = true
	}
	for text, valid := range cases {
		var document any // what the validator takes
		require.NoError(t, yaml.Unmarshal([]byte(text), &document))
		require.Equal(t, valid, schema.Validate(document) == nil, text)
		_, doc := Parse("spec.yaml", strings.NewReader(text))
		require.Equal(t, valid, len(doc.Problems) == 0, text)
	}
}
