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
		"js/pnpm-workspace.yaml": "packages: [a]\npatchedDependencies: {x@1.0.0: x.patch} # why\nconfigDependencies: {c: 1.0.0+sha512-AAAA}\ntrustPolicyExclude: ['${TOKEN}']\n", "js/a.tgz": "archive", "js/x.patch": "patch", "js/.npmrc": "token",
		"py/uv.lock":            "[[package]]\nsource = { virtual = \".\" }\n[[package]]\nsource = { editable = \"lib\" }\n",
		"py/pyproject.toml":     "",
		"py/lib/pyproject.toml": "[build-system]\nrequires = [\"hatchling\"]\nbuild-backend = \"hatchling.build\"\n", "py/lib/a.py": "",
		"go.sum": "\ufeff" + strings.ReplaceAll(sum, "\n", "\r\n"), "go.mod": "", "bad/go.sum": sum + "<<<<<<< HEAD\n", "bad/uv.lock": "",
	}
	for lockfile, want := range map[string]map[string]string{
		"js/pnpm-lock.yaml": {
			"js/pnpm-lock.yaml": files["js/pnpm-lock.yaml"], "js/package.json": `{}`, "js/a.tgz": "archive", "js/x.patch": "patch",
			"js/pnpm-workspace.yaml": "configDependencies: {c: 1.0.0+sha512-AAAA}\npatchedDependencies: {x@1.0.0: x.patch}\npackages: [.]\n",
		},
		"py/uv.lock": {
			"py/uv.lock": files["py/uv.lock"], "py/pyproject.toml": "", "py/lib/pyproject.toml": files["py/lib/pyproject.toml"],
			"py/lib/.msb-build-requirements": "hatchling\neditables~=0.3\n", "py/.msb-passes": "\n",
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

func TestWhatIsReadForTheOtherStores(t *testing.T) {
	const crates = "[source.crates-io]\nreplace-with = 'own'\n"
	files := map[string]string{
		"y/yarn.lock": "\n__metadata:", "y/.yarnrc.yml": "nodeLinker: pnpm\nyarnPath: own.cjs\nnpmAuthToken: hunter2\n", "y/.npmrc": "@a:registry=https://a.test/\n//a.test/:_authToken=hunter2\n",
		"y/package.json":   `{"workspaces": ["w"], "scripts": {"a": "b"}, "resolutions": {"x": "patch:x@npm%3A1.0.0#~/p/x.patch::version=1"}}`,
		"y/w/package.json": `{"description": "d", "workspaces": ["inner"], "dependencies": {"l": "portal:../l"}}`, "y/w/inner/package.json": "{}", "y/w/a.js": "",
		"y/p/x.patch": "patch", "y/p/unused.patch": "", "y/l/package.json": "{}",

		"r/Cargo.lock": "[[package]]\nname = \"a\"\n[[package]]\nname = \"b\"\n", "r/Cargo.toml": "[workspace]\n",
		"r/a/Cargo.toml": "[package]\nname = \"a\"\n[dependencies]\nb = { path = \"../../b\" }\n[[bench]]\nname = \"fast\"\n", "r/a/src/lib.rs": "code",
		"b/Cargo.toml": "[package]\nname = \"b\"\n", "r/a/tests/broken/Cargo.toml": "[[[", "r/fuzz/Cargo.toml": "[package]\nname = \"fuzz\"\n",
		".cargo/config.toml": crates + "[build]\nrustc-wrapper = 'run-me'\n[registry]\ntoken = 'hunter2'\n",

		"p/requirements.txt": "# hunter2\r\n-r base.txt\r\n-e .\r\nOne_A[x]  # floats here\r\nb==2.0 \\\r\n  --hash=sha256:aa\r\n./c-1-py3-none-any.whl\r\n", "p/base.txt": "one-a==1.0; python_version > '3'\n",
		"p/c-1-py3-none-any.whl": "wheel",
	}
	for lockfile, want := range map[string]map[string]string{
		"y/yarn.lock": {
			"y/yarn.lock": files["y/yarn.lock"], "y/.yarnrc.yml": "nodeLinker: pnpm\n", "y/.msb-registries": "@a:registry=https://a.test/\n",
			"y/package.json":   `{"resolutions":{"x":"patch:x@npm%3A1.0.0#~/p/x.patch::version=1"},"workspaces":["w"]}`,
			"y/w/package.json": `{"dependencies":{"l":"portal:../l"},"workspaces":["inner"]}`, "y/w/inner/package.json": "{}", "y/p/x.patch": "patch", "y/l/package.json": "{}",
		},
		"r/Cargo.lock": {
			"r/Cargo.lock": files["r/Cargo.lock"], "r/Cargo.toml": files["r/Cargo.toml"], "r/a/Cargo.toml": files["r/a/Cargo.toml"], "b/Cargo.toml": files["b/Cargo.toml"],
			"r/a/src/lib.rs": "", "r/a/benches/fast.rs": "", "b/src/lib.rs": "", ".cargo/config.toml": "[source]\n" + crates,
		},
		"p/requirements.txt": {
			"p/requirements.txt": "\n-r base.txt\n\nOne_A[x]\nb==2.0 --hash=sha256:aa\n\n./c-1-py3-none-any.whl\n", "p/base.txt": files["p/base.txt"], "p/c-1-py3-none-any.whl": "wheel",
		},
	} {
		texts, err := projectTree(t, spec.Prebake{Lockfile: lockfile}, files)
		require.NoError(t, err)
		assert.Equal(t, want, texts)
	}
	for line, message := range map[string]string{
		"b>=1": "r.txt:2 gives b no exact version", "b==1.*": "r.txt:2 gives b no exact version", "b @ git+https://a.test/b": "r.txt:2 names an address",
		"-r ../up.txt": "outside the context", "<<<<<<< HEAD": "r.txt:2 is not a requirement",
	} {
		_, err := projectTree(t, spec.Prebake{Lockfile: "r.txt"}, map[string]string{"r.txt": "a==1\n" + line})
		assert.ErrorContains(t, err, message)
	}
}

func TestALockfileThatIsNotCurrentIsRefused(t *testing.T) {
	const pnpm = "lockfileVersion: '9.0'\noverrides: {forced: 2.0.0}\nimporters:\n  w:\n    dependencies:\n      a: {specifier: ^1, version: 1.0.0}\npackages:\n"
	files := map[string]string{
		"package.json": `{"name": "top", "workspaces": ["w"]}`, "pnpm-lock.yaml": pnpm, "yarn.lock": "\"a@^1\", a@1.0.0:\r\n  version \"1.0.0\"\r\nforced@1:\r\n",
	}
	for _, lockfile := range []string{"pnpm-lock.yaml", "yarn.lock"} {
		files["w/package.json"] = `{"dependencies": {"a": "^1", "forced": "1"}, "peerDependencies": {"b": "1"}}`
		_, err := projectTree(t, spec.Prebake{Lockfile: lockfile}, files)
		require.NoError(t, err)
		for name, wanted := range map[string]string{"a": `{"a": "^2"}`, "b": `{"a": "^1", "b": "1"}`} {
			files["w/package.json"] = `{"devDependencies": ` + wanted + "}"
			_, err = projectTree(t, spec.Prebake{Lockfile: lockfile}, files)
			assert.ErrorContains(t, err, lockfile+" is behind w/package.json, which asks for another "+name)
		}
	}
	for _, lockfile := range []string{"pnpm-lock.yaml", "yarn.lock", "bun.lock", "package-lock.json", "uv.lock", "poetry.lock", "Cargo.lock"} {
		_, err := projectTree(t, spec.Prebake{Lockfile: lockfile}, map[string]string{lockfile: "a\r\n<<<<<<< HEAD\r\n"})
		assert.ErrorContains(t, err, lockfile+":2 has the conflict markers")
	}
}

func TestConflictingExtrasAreFetchedInTurn(t *testing.T) {
	texts, err := projectTree(t, spec.Prebake{Lockfile: "uv.lock"}, map[string]string{
		"pyproject.toml": "", "uv.lock": `conflicts = [[{ extra = "cpu" }, { extra = "gpu" }, { extra = "tpu" }], [{ group = "old" }, { group = "new" }]]`,
	})
	require.NoError(t, err)
	assert.Equal(t, "--no-extra gpu --no-extra tpu --no-group new\n--no-extra cpu --no-extra tpu --no-group old\n--no-extra cpu --no-extra gpu --no-group old --no-group new\n", texts[".msb-passes"])
	_, err = projectTree(t, spec.Prebake{Lockfile: "uv.lock"}, map[string]string{"pyproject.toml": "", "uv.lock": `conflicts = [[{ extra = "a --index x" }]]`})
	assert.ErrorContains(t, err, "not that of an extra")
}
