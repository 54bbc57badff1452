package versionfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile"
)

func wheel(name, tag string) string {
	return `{ url = "https://a.test/` + name + "-1.0-" + tag + `.whl" }` + "\n"
}

var samples = []struct{ tool, name, text, want string }{
	{"node", ".nvmrc", "# ours\nkey=value\n  v22.1.0  # why\n", "v22.1.0"},
	{"node", "web/.node-version", `"22" `, "22"},
	{"node", ".tool-versions", "python 3.12.1\nnodejs\t22.1.0 20.0.0 # two\n", "22.1.0"},
	{"go", ".tool-versions", "golang 1.24.3\n", "1.24.3"},
	{"node", "mise.toml", "[env]\nnode = 'no'\n[tools]\nnode = ['22', '20']\n", "22"},
	{"python", "mise.toml", "[tools]\npython = { virtualenv = '.venv', version = '3.10' }\n", "3.10"},
	{"python", ".mise.toml", "tools.python = 3.10\n", "3.10"},
	{"pnpm", "mise.toml", "[tools.\"npm:pnpm\"]\nversion = '10'\n", "10"},
	{"node", "package.json", `{"engines": {"node": ">=18"}}`, ">=18"},
	{"node", "package.json", `{"engines": {"node": ">=18"}, "devEngines": {"runtime": [{"name": "bun"}, {"name": "node", "version": "^22"}]}}`, "^22"},
	{"node", "package.json", `{"engines": ["node"], "volta": {"node": "22.1.0"}}`, "22.1.0"},
	{"pnpm", "package.json", `{"packageManager": "pnpm@9.1.0+sha512.abc", "engines": {"pnpm": ">=8"}}`, "9.1.0"},
	{"python", ".python-version", "3.12\n3.11\n", "3.12"},
	{"python", "pyproject.toml", "[project]\nrequires-python = '>=3.11'\n", ">=3.11"},
	{"python", "pyproject.toml", "[tool.poetry.dependencies]\npython = '^3.9'\n", "^3.9"},
	{"uv", "pyproject.toml", "[tool.uv]\nrequired-version = '>=0.9'\n", ">=0.9"},
	{"python", "uv.lock", "requires-python = \">=3.9\"\n" + wheel("a", "cp312-cp312-manylinux_2_17_x86_64") + wheel("a", "cp313-cp313-manylinux_2_17_x86_64") +
		wheel("a", "cp315-cp315-win_amd64") + wheel("b", "cp314-cp314-manylinux1_x86_64") + wheel("c", "cp310-abi3-manylinux1_x86_64") +
		wheel("d", "cp311-cp311-manylinux1_x86_64") + wheel("d", "py2.py3-none-any") + wheel("backport", "cp38-cp38-manylinux1_x86_64"), "3.13"},
	{"go", "go.mod", "module a\n\ngo 1.24.3\n\nlater-directive x\n", "1.24.3"},
	{"go", "go.mod", "module a\n\ngo 1.24.3\n\ntoolchain go1.25.1\n", "1.25.1"},
	{"go", "go.mod", "module a\n\ngo 1.24.3\n\ntoolchain default\n", "1.24.3"},
	{"go", "go.mod", "module a\n\ngo 1.24.0\n", "1.24"},
	{"go", "go.work", "go 1.23\n\nuse ./a\n", "1.23"},
	{"go", "go.mod", "module a\n\ngo 1.13\n", ">=1.13"},
	{"rust", "rust-toolchain.toml", "[toolchain]\nchannel = \"1.80\"\n", "1.80"},
	{"rust", "rust-toolchain", "stable\n", "stable"},
	{"rust", "Cargo.toml", "[package]\nrust-version.workspace = true\n[workspace.package]\nrust-version = \"1.72\"\n", ">=1.72"},
	{"node", "devcontainer.json", "{ // why\n\"features\": {\"ghcr.io/devcontainers/features/node:1\": {\"version\": 20},},}", "20"},
	{"go", "devcontainer.json", `{"image": "mcr.microsoft.com/devcontainers/go:1-1.24-bookworm"}`, "1.24"},
	{"node", ".github/workflows/ci.yml", "timeout: 90\nmatrix:\n  node: [18.x, 22, latest]\n  os: [40]\nwith: {node-version: '20.1.0'}\n", "22"},
	{"python", ".github/workflows/ci.yaml", "python-version:\n  - 3.9\n  - 3.10\n  - 3.15-dev\n", "3.10"},
	{"pnpm", "pnpm-lock.yaml", "lockfileVersion: '6.0'\n", "8"},
	{"yarn", "yarn.lock", "# yarn lockfile v1\n", "1"},
	{"yarn", "yarn.lock", "__metadata:\n  version: 6\n", "3"},
}

func TestEachFileAsPeopleSaveIt(t *testing.T) {
	for _, sample := range samples {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample.text)
		require.NoError(t, err)
		for _, text := range []string{sample.text, "\ufeff" + strings.ReplaceAll(sample.text, "\n", "\r\n"), strings.TrimSpace(sample.text), sample.text + "\n\n", wide} {
			stated, err := versionfile.Read(sample.tool, sample.name, []byte(text))
			require.NoError(t, err, sample.text)
			assert.Equal(t, sample.want, stated.Range, sample.text)
		}
	}
}

func TestAFileThatCannotBeUsedIsNotQuoted(t *testing.T) {
	for _, sample := range []struct{ tool, name, text, want string }{
		{"node", ".nvmrc", "# marked\n", "names no version of node"},
		{"node", "package.json", "{\n\"a\": marked}", "is not valid as a package.json, at line 2"},
		{"node", "mise.toml", "\n\nmarked marked", "is not valid as TOML, at line 3"},
		{"go", "go.mod", "module a\ngo marked\n", "at line 2"},
		{"go", "devcontainer.json", "{\nmarked", "at line 2"},
		{"node", ".nvmrc", "marked\xff", "save it as UTF-8"},
	} {
		_, err := versionfile.Read(sample.tool, sample.name, []byte(sample.text))
		require.ErrorContains(t, err, sample.want)
		assert.NotContains(t, err.Error(), "marked")
	}
}

func FuzzRead(f *testing.F) {
	for n, sample := range samples {
		f.Add(uint(n), sample.text)
	}
	f.Fuzz(func(t *testing.T, n uint, text string) {
		sample := samples[n%uint(len(samples))]
		stated, err := versionfile.Read(sample.tool, sample.name, []byte(text))
		require.True(t, err != nil || stated.Range != "")
	})
}
