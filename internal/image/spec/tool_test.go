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
		assert.False(t, tool.Conda != nil && tool.NPM != nil, "%s cannot take the key source", tool.Name)
		assert.Equal(t, tool.NPM != nil, tool.Index.Packages != nil, "%s has no list of versions", tool.Name)
		assert.Equal(t, tool.Upstream != nil, tool.Index.Pattern != "" || tool.Index.Known != nil, "%s has no list of versions", tool.Name)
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

	assert.Contains(t, strict.Markdown(reflect.TypeFor[Image]()), "- `sample` (Object) A sample.\n      - `version` (String) A version")
	assert.Contains(t, strict.JSONSchema[Image]("").Properties["tools"].Properties["sample"].Properties["mirror"].Description, "https://a.test")
	for text, wanted := range map[string]string{
		"sample: {}": "tools.sample: needs a version",
		"sample: {version: 1.0.0, source: conda-forge}":     "tools.sample.source: unknown key. Known: from, mirror, sha256, version, version_file.",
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
		"bun: {version: 1.0.0, sha256: a}":                     "unknown key. Known: from, mirror, version, version_file.",
		"bun: {version: 1.0.0, mirror: 'https://a.test/${A}'}": "is not a registry's URL",
		"node: {version: '22', version_file: .nvmrc}":          "has both version and version_file",
		"node: {version_file: go.mod}":                         "give the path of one of .nvmrc, .node-version, mise.toml",
		"node: {version_file: ../.nvmrc}":                      "leaves the context",
		"node: {version_file: .nvmrc, from: app}":              `tools.node.from: "app" is not the name of a context`,
		"node: {version: '22', from: app}":                     "goes only with version_file",
		"rust: {version: nightly}":                             `"nightly" is not a version`,
		"poetry: {version: '2', source: makers}":               "is no source of poetry",
		"node: {source: conda-forge}":                          "needs a version",
		"uv: {version: 1.0.0, source: pypi}":                   `use "makers" or "conda-forge"`,
		"uv: {version: 1.0.0, source: conda-forge, sha256: a}": "is for the upstream archive",
	} {
		_, problems := check("tools: {" + text + "}")
		assert.Contains(t, problems, wanted)
	}
}

func TestASetNamesTheLockfileToGive(t *testing.T) {
	for given, wanted := range map[string]string{
		"go.mod": "give the go.sum beside it", "go.work.sum": "go.sum of each module", "pyproject.toml": "uv.lock or poetry.lock", "Cargo.toml": "Cargo.lock",
		"package.json": "yarn.lock", "Gemfile.lock": "bundle install", "other.lock": "only package-lock.json, pnpm-lock.yaml", "Cargo.lock": "set tools.rust",
	} {
		_, problems := check("prebake: {a: {lockfile: p/" + given + "}}")
		assert.Contains(t, problems, wanted)
	}
}

func TestAPrivateIndexIsChecked(t *testing.T) {
	for text, wanted := range map[string]string{
		"pypi: {token_secret: t}":                               "index",
		"pypi: {index: 'https://me:pw@a.test'}":                 "holds a login",
		"pypi: {index: 'https://a.test', username: 'a b'}":      "is not a user's name",
		"pypi: {index: 'https://a.test', token_secret: absent}": "is not the name of a build secret",
		"go: {proxy: 'http://a.test', token_secret: t}":         "Go sends no login",
	} {
		_, problems := check("build_secrets: {t: {from_env: T}}\n" + text)
		assert.Contains(t, problems, wanted)
	}
}

func TestBunsPackageFollowsItsVersion(t *testing.T) {
	for version, name := range map[string]string{"1.4.5": "@oven/bun-linux-x64-baseline", "1.5.0": "@oven/bun-linux-x64", "1.10.0": "@oven/bun-linux-x64"} {
		assert.Equal(t, name, ToolNamed("bun").NPM(Target{version, "linux/amd64"}).Name)
	}
}
