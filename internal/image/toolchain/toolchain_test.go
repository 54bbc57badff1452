package toolchain_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain"
)

type files map[string]string

// exact gives the version of tool, or the error's text.
func exact(t *testing.T, tool, text string, from files, locked *lock.Platform) string {
	image, doc := spec.Parse("spec.yaml", strings.NewReader(text))
	require.Empty(t, append(doc.Problems, image.Validate(nil)...))
	wanted, problems := toolchain.Read(image, func(_, name string) ([]byte, error) {
		if text, found := from[name]; found {
			return []byte(text), nil
		}
		return nil, nil
	})
	if problems != nil {
		return problems.Error()
	}
	image, err := wanted.Exact(locked)
	if err != nil {
		return err.Error()
	}
	return image.Tools[tool].Version
}

func lockOf(tool string, choice lock.Choice) *lock.Platform {
	return &lock.Platform{Choices: map[string]lock.Choice{tool: choice}}
}

func TestALockHoldsWhileItFits(t *testing.T) {
	const image = "tools: {node: {version_file: .nvmrc}}"
	ranged, named := lockOf("node", lock.Choice{Version: "22.3.0"}), lockOf("node", lock.Choice{Version: "22.3.0", Name: "lts/*"})
	for _, c := range []struct {
		nvmrc  string
		locked *lock.Platform
		want   string
	}{
		{"v22.1.0", nil, "22.1.0"},
		{"22.1.0", ranged, "22.1.0"},
		{"22", ranged, "22.3.0"},
		{">=20", named, "22.3.0"},
		{"lts/*", named, "22.3.0"},
		{"24", ranged, `is behind its spec: it has node 22.3.0, and the spec now asks for node "24", from .nvmrc`},
		{"latest", named, `is behind its spec: it has node 22.3.0, and the spec now asks for node "latest", from .nvmrc`},
		{"22", &lock.Platform{}, `is behind its spec: it has no version for node "22", from .nvmrc`},
	} {
		assert.Equal(t, c.want, exact(t, "node", image, files{".nvmrc": c.nvmrc}, c.locked))
	}
	assert.Contains(t, exact(t, "node", "tools: {node: {version: '22', source: conda-forge}}", nil, ranged), "is behind")
	assert.Regexp(t, "tools.node.version_file: .*is not exact.*`msbtf lock`", exact(t, "node", image, files{".nvmrc": "22"}, nil))
	assert.Contains(t, exact(t, "node", image, nil, nil), ".nvmrc does not exist")
	assert.NotContains(t, exact(t, "node", image, files{".nvmrc": "hunter2"}, nil), "hunter2")
}

func TestARuleOfAToolHoldsForAVersionFromAFile(t *testing.T) {
	assert.Contains(t, exact(t, "node", "tools: {gemini: {version: 1.0.0}, node: {version_file: .nvmrc}}", files{".nvmrc": "18.1.0"}, nil), "needs node 20")
}

func TestAProjectChoosesItsPackageManager(t *testing.T) {
	const set = "prebake: {a: {lockfile: a/pnpm-lock.yaml}}\n"
	names := func(manager string) files {
		return files{"a/package.json": `{"packageManager": "` + manager + `"}`, "a/pnpm-lock.yaml": "lockfileVersion: '6.0'", "b/package.json": `{"packageManager": "pnpm@8.0.0"}`}
	}
	for _, tools := range []string{"", "tools: {pnpm: {}}", "tools: {pnpm: {version: '9'}}", "tools: {pnpm: {version: latest}}", "tools: {pnpm: {version: 9.15.9}}"} {
		assert.Equal(t, "9.15.9", exact(t, "pnpm", set+tools, names("pnpm@9.15.9+sha1.abc"), nil))
	}
	assert.Contains(t, exact(t, "pnpm", set+"tools: {pnpm: {version: 10.29.3}}", names("pnpm@9.15.9"), nil), `packageManager in a/package.json is pnpm@9.15.9, and the image is to have pnpm "10.29.3"`)
	assert.Contains(t, exact(t, "pnpm", set, names("yarn@4.0.0"), nil), `is a lockfile of pnpm, and packageManager in a/package.json is "yarn"`)
	assert.Contains(t, exact(t, "pnpm", set, names(""), nil), `pnpm "8", from a/pnpm-lock.yaml is not exact`)
	assert.Contains(t, exact(t, "pnpm", "prebake: {a: {lockfile: a/pnpm-lock.yaml}, b: {lockfile: b/pnpm-lock.yaml}}", names("pnpm@9.15.9"), nil),
		`packageManager in b/package.json is pnpm@8.0.0, and the image is to have pnpm "9.15.9", from a/package.json`)
}

func TestOnlyAProjectThatNamesNpmReplacesNodes(t *testing.T) {
	for manager, want := range map[string]string{"npm@10.9.2": "10.9.2", "yarn@1.22.22": "", "": ""} {
		from := files{"package.json": `{"engines": {"npm": ">=8"}, "packageManager": "` + manager + `"}`}
		assert.Equal(t, want, exact(t, "npm", "prebake: {a: {lockfile: package-lock.json}}", from, nil))
	}
}

func TestGoMustBeNewEnoughForItsSets(t *testing.T) {
	from := files{"go.mod": "module a\ngo 1.24.0\n"}
	const set = "prebake: {a: {lockfile: go.sum}}\n"
	assert.Contains(t, exact(t, "go", set+"tools: {go: {version: 1.23.4}}", from, nil), "go.mod needs Go >=1.24.0, and the image is to have 1.23.4")
	assert.Equal(t, "1.24.0", exact(t, "go", set+"tools: {go: {version_file: go.mod}}", from, nil))
	assert.Equal(t, "1.24.9", exact(t, "go", set+"tools: {go: {version_file: go.mod}}", from, lockOf("go", lock.Choice{Version: "1.24.9"})))
}
