package hash

import (
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// projectTree gives the text of each file that a set's package manager is sent of its project.
func projectTree(t *testing.T, set spec.Prebake, files map[string]string) (map[string]string, error) {
	selections := recipe.New(spec.Image{Prebake: map[string]spec.Prebake{"a": set}}).Selections()
	selection := selections[len(selections)-1]
	trees, err := NewHasher(t.TempDir()).Select(t.Context(), newContext(t, files), []*recipe.Selection{selection})
	if err != nil {
		return nil, err
	}
	require.NoError(t, trees[selection].CopyTo(t.TempDir()), "each entry follows its directory")
	texts := map[string]string{}
	for _, entry := range trees[selection].Entries {
		if entry.Mode.IsRegular() {
			file, err := trees[selection].Open(&entry)
			require.NoError(t, err)
			text, err := io.ReadAll(file)
			require.NoError(t, err)
			require.NoError(t, file.Close())
			texts[entry.Path] = string(text)
		}
	}
	return texts, nil
}

var npmSet = spec.Prebake{PackageJSON: "app/package.json", Lockfile: "app/package-lock.json"}

func TestWhatIsReadOfAnNpmProject(t *testing.T) {
	files := map[string]string{
		"app/package.json": `{"workspaces": ["packages/*", "!packages/old"], "dependencies": {"lib": "file:../lib", "packed": "./packed.tgz"}}`,
		"app/package-lock.json": `{"packages": {"packages/a": {"dependencies": {"x": "^1"}}, "braces/b": {},
			"node_modules/b": {"link": true, "resolved": "braces/b"}, "node_modules/lib": {"link": true, "resolved": "../lib"}}}`,
		"app/packages/a/package.json": `{"dependencies": {"x": "^1"}, "bin": "dist/cli.js", "scripts": {"prepare": "tsc"}}`,
		"app/packages/a/index.js":     "", "app/packages/a/node_modules/x/package.json": "", "app/packages/old/package.json": "{}",
		"app/braces/b/package.json": "{}", "app/packed.tgz": "archive", "app/index.js": "",
		"lib/package.json": `{"dependencies": {"deeper": "file:../deeper"}}`, "lib/index.js": "code", "lib/.npmrc": "token", "lib/node_modules/x/a": "", "deeper/package.json": "{}",
	}
	texts, err := projectTree(t, npmSet, files)
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"app/packages/a/package.json": `{"bin":"dist/cli.js","dependencies":{"x":"^1"},"msbWorkspace":true}`, "app/packages/a/dist/cli.js": "",
		"app/braces/b/package.json": `{"msbWorkspace":true}`, "app/packed.tgz": "archive",
		"lib/package.json": files["lib/package.json"], "lib/index.js": "code", "deeper/package.json": "{}",
	}, texts)

	for message, edits := range map[string]map[string]string{
		"the lockfile lacks the workspace app/packages/new":                  {"app/packages/new/package.json": "{}"},
		"does not match app/packages/a/package.json: for x it has ^1, and p": {"app/packages/a/package.json": `{"dependencies": {"x": "^2"}}`},
		"app/packages/a/package.json cannot be read":                         {"app/packages/a/package.json": "{"},
		`depends on "../../up", which is outside the context`:                {"lib/package.json": `{"dependencies": {"up": "file:../../up"}}`},
		`"app/braces/b/package.json" is left out by`:                         {".dockerignore": "app/braces"},
		`"lib" is left out by`:                                               {".dockerignore": "lib"},
	} {
		edited := maps.Clone(files)
		maps.Copy(edited, edits)
		_, err := projectTree(t, npmSet, edited)
		assert.ErrorContains(t, err, message)
	}
	_, err = projectTree(t, spec.Prebake{PackageJSON: npmSet.PackageJSON}, files)
	assert.ErrorContains(t, err, "has workspaces, whose versions only a lockfile pins")

	texts, err = projectTree(t, spec.Prebake{Dependencies: map[string]string{"deeper": "file:deeper"}}, files)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"deeper/package.json": "{}"}, texts)

	files["app/package.json"], files["app/package-lock.json"] = "{}", `{"packages": {"node_modules/deeper": {"resolved": "file:../deeper"}}}`
	texts, err = projectTree(t, npmSet, files)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"deeper/package.json": "{}", "app/.npmrc": "install-links=true\n"}, texts, "this lockfile has a copy of the directory")
}

func TestWhatIsReadForAStore(t *testing.T) {
	const sum = "a.test/m v1.0.0/go.mod h1:AAAA=\n"
	files := map[string]string{
		"js/pnpm-lock.yaml":      "lockfileVersion: '9.0'\npackages:\n  a@file:a.tgz:\n    resolution: {integrity: sha512-AAAA, tarball: file:a.tgz}\n",
		"js/package.json":        `{"scripts": {"a": "b"}}`,
		"js/pnpm-workspace.yaml": "packages: [a]\npatchedDependencies: {x@1.0.0: x.patch}\n", "js/a.tgz": "archive", "js/x.patch": "patch", "js/.npmrc": "token",
		"py/uv.lock":            "[[package]]\nsource = { virtual = \".\" }\n[[package]]\nsource = { editable = \"lib\" }\n",
		"py/pyproject.toml":     "",
		"py/lib/pyproject.toml": "[build-system]\nrequires = [\"hatchling\"]\nbuild-backend = \"hatchling.build\"\n", "py/lib/a.py": "",
		"go.sum": "\ufeff" + strings.ReplaceAll(sum, "\n", "\r\n"), "go.mod": "", "bad/go.sum": sum + "<<<<<<< HEAD\n", "bad/uv.lock": "",
	}
	for lockfile, want := range map[string]map[string]string{
		"js/pnpm-lock.yaml": {
			"js/pnpm-lock.yaml": files["js/pnpm-lock.yaml"], "js/package.json": `{"pnpm":{}}`, "js/a.tgz": "archive", "js/x.patch": "patch",
			"js/pnpm-workspace.yaml": `{"packages":["."],"patchedDependencies":{"x@1.0.0":"x.patch"}}`,
		},
		"py/uv.lock": {
			"py/uv.lock": files["py/uv.lock"], "py/pyproject.toml": "", "py/lib/pyproject.toml": files["py/lib/pyproject.toml"],
			"py/lib/.msb-build-requirements": "hatchling\neditables~=0.3\n",
		},
		"go.sum": {"go.sum": sum},
	} {
		texts, err := projectTree(t, spec.Prebake{Lockfile: lockfile}, files)
		require.NoError(t, err)
		assert.Equal(t, want, texts)
	}
	for lockfile, message := range map[string]string{
		"bad/go.sum": "bad/go.sum:2 is not a module", "bad/uv.lock": `"bad/pyproject.toml" does not exist`, "bad/pnpm-lock.yaml": "does not exist",
	} {
		_, err := projectTree(t, spec.Prebake{Lockfile: lockfile}, files)
		assert.ErrorContains(t, err, "prebake.a.lockfile: ")
		assert.ErrorContains(t, err, message)
	}
}
