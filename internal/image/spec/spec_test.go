package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func check(text string) (Image, string) {
	image, doc := Parse("spec.yaml", strings.NewReader(text))
	doc.Add(image.Validate(new([]string{"supplied"})))
	return image, doc.Problems.Error()
}

func TestMistakes(t *testing.T) {
	sum := strings.Repeat("a", 64)
	for _, c := range [][2]string{
		{"base: Ubuntu", `spec.yaml:1: base: "Ubuntu" is not an image reference`},
		{"base: docker://ubuntu", "docker:// is no kind of base"},
		{"platform: darwin/arm64", `platform: msb cannot run "darwin/arm64"`},
		{"packages: git", `packages: must be a list such as [a, b], not text`},
		{"packages:\n- git\n- git jq", `spec.yaml:3: packages[1]: "git jq" is not an apt package`},
		{"packages: ['-y']", "is not an apt package"},
		{"packages: ['sudo-']", "is not an apt package"},
		{"packages: ['$(id)']", "is not an apt package"},
		{"packages: [jq=1.6, jq=1.7]", "jq is pinned to both 1.6 and 1.7"},
		{"packages: [git]\npackages: [jq]", "spec.yaml:2: packages: is given twice"},
		{"packages:\n\t- git", "spec.yaml:2: this line is indented with a tab"},
		{"sudo: true\n---\nsudo: false", "a second YAML document"},
		{"tools: {node: 22}", "with these keys: from, mirror, sha256, source, version, version_file"},
		{"build_secrets: {a: {from_env: ghp_hunter2HUNTER2hunter2}}", "give the name, not the value"},
		{"# nothing", "spec.yaml: is empty"},
		{"```yaml", "spec.yaml:1: not valid YAML"},
		{"# syntax=x\n\nFROM ubuntu\nRUN make", "is a Dockerfile"},
		{"steps: [{copy: *.py, to: /a/}]", "put a value that starts with * or & in quotes"},
		{"name: agent", "name: says where the image goes"},
		{"- git", "must be a map of keys to values, not a list"},
		{"workdir: /usr", "is a system directory"},
		{"workdir: work", "is relative"},
		{"tools: {cloude: {version: 1.0.0}}", `Did you mean "claude"`},
		{"tools: {gemini: {version: 1.0.0}, node: {version: 18.1.0}}", "tools.gemini: needs node 20"},
		{"tools: {python: {version: 3.99.0}}", "tools.python: this release knows no build of Python 3.99.0"},
		{"tools: {python: {version: 3.13.5+latest}}", "knows no build of Python 3.13.5"},
		{"tools: {python: {version: 3.13.5+20250723, source: conda-forge}}", "have no date"},
		{"npm_global: [eslint]", "npm_global[0]: eslint has no version"},
		{"npm_global: [eslint@^9]", "floats"},
		{"npm_global: [a@1.0.0, a@2.0.0]", "npm_global[1]: a is listed twice"},
		{"steps: [{content: a, to: /etc/}]", `steps[0].to: "/etc/" is a directory`},
		{"steps: [{content: a, run: b}]", "exactly one of"},
		{"steps: [{content: ''}]", `needs the key "to"`},
		{"steps: [{run: a, platform: riscv}]", "steps[0].platform: msb cannot run"},
		{"checks: [' ']", "checks[0]: is empty"},
		{"env: {A-B: c}", "env.A-B: is not a variable's name"},
		{"env:\n  A:", "spec.yaml:2: env.A: has no value"},
		{"labels: {dev.msb-terraform.source-hash: x}", "are the provider's own"},
		{"apt: {mirror: 'https://me:hunter2@example.test'}", "apt.mirror: holds a login"},
		{"apt: {sources: {x: {url: 'https://example.test', suites: [a]}}}", "exactly one of key, key_file and key_url"},
		{"apt: {sources: {x: {url: 'https://example.test', suites: [\"a\\nTrusted: yes\"], key_file: k}}}", "suites[0]: \"a\\nTrusted: yes\" is not one name"},
		{"steps: [{copy: a, run: b}]", "steps[0]: give exactly one of copy, content, run and download"},
		{"steps: [{copy: a}]", `steps[0]: needs the key "to"`},
		{"steps: [{copy: /etc, to: /x}]", "is not relative"},
		{"steps: [{copy: a/../.., to: /x}]", "leaves the context"},
		{"steps: [{copy: a, to: /proc/x}]", "belongs to the kernel"},
		{"steps: [{copy: a, to: /etc/.wh.passwd}]", "is an order to delete a file"},
		{"workdir: /.wh.usr/a", "is an order to delete a file"},
		{"steps: [{download: 'https://x/.wh.y', sha256: " + sum + ", to: /x/}]", `ends in ".wh.y"`},
		{"steps: [{download: 'https://x/caf%E9', sha256: " + sum + ", to: /x/}]", `ends in "caf\xe9"`},
		{"steps: [{copy: a, to: /x, mode: 999}]", "is not a mode"},
		{"steps: [{copy: a, to: /x, user: agent}]", "steps[0].user: goes with run, not with copy"},
		{"steps: [{copy: a, to: /x, exclude: ['[']}]", "is not a pattern"},
		{"steps: [{copy: a, to: /x, exclude: [!keep ]}]", "which YAML reads as a tag"},
		{"steps: [{run: a, cache: [rel]}]", "cannot be a cache"},
		{"steps: [{run: a, secrets: [hunter2]}]", "steps[0].secrets[0]: is not the name of a build secret"},
		{"steps: [{download: 'ftp://x/y', sha256: " + sum + ", to: /x}]", "is not a URL"},
		{"steps: [{download: 'https://x/y', sha256: abc, to: /x}]", "is not a SHA-256 checksum"},
		{"tools: {deno: {}}", "Known: bun, claude, codex, docker, gemini, go,"},
		{"tools: {node: {version: twenty}}", `"twenty" is not a version`},
		{"tools:\n  uv:", "spec.yaml:2: tools.uv: needs a version"},
		{"opencode: {version: 1.18.33, plugins: [x]}", "x has no version"},
		{"opencode: {version: 1.18.33}\nprebake: {a: {dependencies: {'@opencode-ai/plugin': 1.18.0}}}", "is pinned to 1.18.0 and OpenCode to 1.18.33"},
		{"prebake: {a: {dependencies: {x: '*'}}}", "Pin the one that `npm view x version` prints"},
		{"prebake: {a: {dependencies: {x: 1.0.0}, seed_into: [..]}}", "is not a directory of the project"},
		{"prebake: {a: {dependencies: {x: 'github:a/x#main'}}}", "all 40 digits of a commit"},
		{"prebake: {a: {dependencies: {x: 'git+https://me:hunter2@a.test/x'}}}", "holds a login"},
		{"prebake: {a: {lockfile: w/Gemfile.lock}}", `{copy: w/Gemfile.lock, to: ~/prebake/}, {run: "bundle install", workdir: ~/prebake, user: agent}`},
		{"prebake: {a: {lockfile: Pipfile.lock}}", `{run: "pipenv sync"`},
		{"prebake: {a: {lockfile: w/uv.lock}}", "set tools.uv"},
		{"prebake: {a: {lockfile: go.sum, seed_into: [.]}}", "prebake.a.seed_into: does not go with go.sum"},
		{"npm: {registry: 'https://example.test/${HOME}'}", "is not a registry's URL"},
		{"build_secrets: {supplied: {from_env: A}}", "is in build_secrets_wo too"},
		{"build_secrets: {a: {from_env: 'hunter2!'}}", "give the name, not the value"},
	} {
		_, problems := check(c[0])
		require.Contains(t, problems, c[1], c[0])
		require.NotContains(t, problems, "\n", "one mistake gives one message")
		require.NotContains(t, problems, "hunter2")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "env: {V: 22.10, NO: no}\nsteps:\n  - &step {copy: é, to: /x, mode: 0755}\n  - {<<: *step, to: /y}\n  - run: |\n      a\n      b\n"
	want := Image{Env: map[string]string{"V": "22.10", "NO": "no"}, Steps: []Step{
		{Copy: "é", To: "/x", Mode: "0755"}, {Copy: "é", To: "/y", Mode: "0755"}, {Run: "a\nb\n"},
	}}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "# syntax=x\n---\n" + text + "---\n", wide} {
		image, problems := check(saved)
		require.Empty(t, problems)
		require.Equal(t, want, image)
	}
}

func TestAliasesCannotMultiplyTheWork(t *testing.T) {
	many := func(item string) string { return "[" + strings.Repeat(item+",", 2000) + "]" }
	_, problems := check(fmt.Sprintf("steps: [&s {copy: a, to: /a, exclude: %s}, %s", many("x"), many("*s")[1:]))
	require.Contains(t, problems, "once its aliases are expanded")
	_, problems = check("env: &a {<<: *a}")
	require.Contains(t, problems, "merges too many maps")
}

func TestTheReadySpecsAreValid(t *testing.T) {
	files, err := filepath.Glob("../../../images/*.yaml")
	require.NoError(t, err)
	require.Len(t, files, 3)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		_, problems := check(string(text))
		require.Empty(t, problems, file)
	}
}

func TestALockfileMustAgreeWithOpenCode(t *testing.T) {
	image := Image{OpenCode: &OpenCode{Version: "1.18.33"}}
	const manifest = `{"dependencies": {"@opencode-ai/plugin": "^1"}}`
	lock := func(version string) []byte {
		return fmt.Appendf(nil, `{"packages": {"": %s, "node_modules/@opencode-ai/plugin": {"version": %q}}}`, manifest, version)
	}
	require.Empty(t, image.ValidateManifest("a", []byte(manifest), lock("1.18.33")))
	require.ErrorContains(t, image.ValidateManifest("a", []byte(manifest), lock("1.2.0")), "prebake.a.lockfile: @opencode-ai/plugin is pinned to 1.2.0")
	require.ErrorContains(t, image.ValidateManifest("a", []byte(manifest), []byte("lockfileVersion: '9.0'")), "is not a package-lock.json")

	require.Empty(t, image.ValidateManifest("a", []byte(`{}`), nil))
	image.Prebake = map[string]Prebake{"a": {SeedInto: []string{"sub/.opencode/"}}}
	require.ErrorContains(t, image.ValidateManifest("a", []byte(`{}`), nil), "npm install --save-exact @opencode-ai/plugin@1.18.33")
}

func TestNames(t *testing.T) {
	for _, good := range []string{"agent", "team/agent", "localhost:5000/a_b"} {
		require.NoError(t, CheckName(good))
		require.NoError(t, CheckAlias(good+":latest"))
	}
	for _, bad := range []string{"", "Agent", "-agent", "a b", "agent:v1"} {
		require.Error(t, CheckName(bad), bad)
	}
	for _, bad := range []string{"", "agent", "agent:0123456789ab", "agent:a b"} {
		require.Error(t, CheckAlias(bad), bad)
	}
}
