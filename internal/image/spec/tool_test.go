package spec

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func TestEachEntryIsWhole(t *testing.T) {
	var names []string
	for _, tool := range toolTable {
		require.NotContains(t, names, tool.Name)
		names = append(names, tool.Name)
		assert.Regexp(t, `^[a-z]+$`, tool.Name)
		assert.NotEmpty(t, tool.Doc, tool.Name)
		assert.NotEmpty(t, tool.Programs, tool.Name)
		assert.False(t, tool.aptOnly() && tool.Apt == nil, "%s has no source", tool.Name)
		assert.False(t, tool.NPM != nil && tool.Upstream != nil, "%s has two sources for one mirror", tool.Name)
		assert.Equal(t, tool.Upstream != nil, tool.Site != "", tool.Name)
		assert.False(t, tool.Conda != nil && tool.Upstream == nil, "%s cannot take the key source", tool.Name)
	}
}

func TestANewToolIsOneEntry(t *testing.T) {
	released := toolTable
	t.Cleanup(func() { toolTable = released })
	toolTable = append(slices.Clone(released), Tool{
		Name: "sample", Doc: "A sample.", Site: "https://a.test", Upstream: func(Target) Archive { return Archive{} },
		Needs: func(Target) Tools { return Tools{"node": {Version: "22.1.0"}} },
		Check: func(_ Target, tools Tools) error {
			if (Target{Version: tools["node"].Version}).Major() < 20 {
				return errors.New("needs node 20")
			}
			return nil
		},
	})

	assert.Contains(t, strict.Markdown(reflect.TypeFor[Image]()), "- `sample` (Object) A sample.\n      - `version` (String) An exact")
	assert.Contains(t, strict.JSONSchema[Image]("").Properties["tools"].Properties["sample"].Properties["mirror"].Description, "https://a.test")
	for text, wanted := range map[string]string{
		"sample: {}": "tools.sample: needs a version",
		"sample: {version: 1.0.0, source: conda-forge}":     "tools.sample.source: unknown key. Known: mirror, sha256, version.",
		"sample: {version: 1.0.0, sha256: abc}":             "tools.sample.sha256: \"abc\" is not a SHA-256 checksum",
		"sample: {version: 1.0.0}, node: {version: 18.1.0}": "tools.sample: needs node 20",
	} {
		_, problems := check("tools: {" + text + "}")
		assert.Contains(t, problems, wanted)
	}

	image, problems := check("tools: {sample: {version: 1.0.0}, pnpm: {version: 10.0.0}}")
	require.Empty(t, problems)
	var selected []string
	for _, tool := range image.SelectedTools() {
		selected = append(selected, tool.Name+" "+tool.Options.Version)
	}
	assert.Equal(t, []string{"node 22.1.0", "pnpm 10.0.0", "sample 1.0.0"}, selected)
}

func TestAToolTakesTheKeysOfItsSources(t *testing.T) {
	for text, wanted := range map[string]string{
		"docker: {mirror: 'https://a.test'}":                   "unknown key. Known: version.",
		"docker: {version: a b}":                               "`apt-cache madison docker.io`",
		"bun: {version: 1.0.0, sha256: a}":                     "unknown key. Known: mirror, version.",
		"bun: {version: 1.0.0, mirror: 'https://a.test/${A}'}": "is not a registry's URL",
		"node: {source: conda-forge}":                          "needs a version",
		"uv: {version: 1.0.0, source: pypi}":                   `use "makers" or "conda-forge"`,
		"uv: {version: 1.0.0, source: conda-forge, sha256: a}": "is for the upstream archive",
	} {
		_, problems := check("tools: {" + text + "}")
		assert.Contains(t, problems, wanted)
	}
}
