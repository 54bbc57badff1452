package recipe

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

func recipeOf(t *testing.T, text string) *Recipe {
	t.Helper()
	image, doc := spec.Parse("spec.yaml", strings.NewReader("{"+text+"}"))
	doc.Add(image.Validate(nil))
	require.Empty(t, doc.Problems)
	return New(image)
}

// commands has a line for each command of the steps, and for the one that makes each layer.
func commands(steps []Step) string {
	var lines strings.Builder
	for _, step := range steps {
		run := step.Run
		if step.Layer != nil && step.Layer.Output != nil {
			run = &step.Layer.Output.Run
		}
		if run != nil {
			lines.WriteString(strings.Join(run.Args, " ") + "\n")
		}
	}
	return lines.String()
}

// The acceptance tests run one architecture and few versions, so the others' names are held here.
func TestWhatEachToolFetches(t *testing.T) {
	for _, c := range []struct{ arch, tool, wanted string }{
		{"amd64", "docker: {version: 20.10.1}", " docker.io=20.10.1 iptables sudo\n"},
		{"amd64", "docker: {}", "workdir.sh /workspace true docker\n"},
		{"amd64", "node: {}", "apt-install.sh ca-certificates nodejs npm sudo\n"},
		{"arm64", "node: {version: 22.1.0}", " https://nodejs.org/dist/v22.1.0/node-v22.1.0-linux-arm64.tar.gz https://nodejs.org/dist/v22.1.0/SHASUMS256.txt "},
		{"amd64", "node: {version: 25.0.0}", "apt-install.sh ca-certificates libatomic1 sudo\n"},
		{"amd64", "node: {version: 22.1.0, source: conda-forge, mirror: 'https://a.test/'}", "conda.sh https://a.test nodejs==22.1.0 /opt/msb/node node=bin/node "},
		{"amd64", "pnpm: {version: 10.1.0}", "finish.sh node npm pnpm\n"},
		{"amd64", "pnpm: {version: 11.1.0}", " pnpm@11.1.0 /opt/msb/pnpm pnpm=bin/pnpm.mjs "},
		{"arm64", "pnpm: {version: 12.1.0}", " @pnpm/exe.linux-arm64@12.1.0 /opt/msb/pnpm pnpm=pnpm\n"},
		{"amd64", "pnpm: {version: 12.1.0}", "finish.sh pnpm\n"},
		{"amd64", "bun: {version: 1.3.0}", " @oven/bun-linux-x64-baseline@1.3.0 "},
		{"arm64", "bun: {version: 1.3.0}", " @oven/bun-linux-aarch64@1.3.0 "},
		{"arm64", "go: {version: 1.26.3}", " https://dl.google.com/go/go1.26.3.linux-arm64.tar.gz https://dl.google.com/go/go1.26.3.linux-arm64.tar.gz.sha256 "},
		{"arm64", "python: {version: 3.13.5}", "/download/20250723/cpython-3.13.5+20250723-aarch64-unknown-linux-gnu-install_only_stripped.tar.gz "},
		{"amd64", "python: {version: 3.12.3}", "/download/20240415/cpython-3.12.3+20240415-x86_64-unknown-linux-gnu-install_only.tar.gz "},
		{"amd64", "python: {version: 3.15.0+20270101}", "/download/20270101/SHA256SUMS  /opt/msb/python python3.15=bin/python3.15 "},
		{"arm64", "rust: {version: 1.96.0}", " https://static.rust-lang.org/dist/rust-1.96.0-aarch64-unknown-linux-gnu.tar.xz.sha256 "},
		{"arm64", "claude: {version: 2.1.358}", " @anthropic-ai/claude-code-linux-arm64@2.1.358 "},
		{"arm64", "codex: {version: 0.177.3}", " @openai/codex@0.177.3-linux-arm64 /opt/msb/codex codex=vendor/aarch64-unknown-linux-musl/bin/codex\n"},
		{"arm64", "gemini: {version: 0.72.0}", "/node-v22.22.3-linux-arm64.tar.gz "},
		{"arm64", "uv: {version: 0.5.0, mirror: 'https://a.test/'}", " https://a.test/0.5.0/uv-aarch64-unknown-linux-gnu.tar.gz.sha256 "},
	} {
		assert.Contains(t, commands(recipeOf(t, "platform: "+c.arch+", tools: {"+c.tool+"}").Steps), c.wanted)
	}
}

func TestAnEntryGivesAPlatformPackageItsSettings(t *testing.T) {
	entry := spec.Tool{
		Name: "sample",
		NPM: func(t spec.Target) spec.Package {
			return spec.Package{Name: "@a/b", Version: t.Version + "-linux-" + t.Arch("x64", "arm64"), Links: []string{"b=vendor/b"}}
		},
		Packages: []string{"ripgrep"}, Files: map[string]string{"/etc/b/config": "quiet"}, Env: map[string]string{"B": "1"},
	}
	p := builder{image: spec.Image{Platform: "linux/arm64"}}.tool(spec.Selected{Tool: entry, Options: spec.ToolOptions{Version: "1.2.3"}})
	assert.Contains(t, commands(p.system), "apt-install.sh ripgrep\n")
	assert.Contains(t, commands(p.layers), "npm-unpack.sh @a/b@1.2.3-linux-arm64 /opt/msb/sample b=vendor/b\n")
	assert.Equal(t, []Text{{Path: "etc/b/config", Mode: 0o644, Content: "quiet"}}, p.layers[1].Layer.Texts)
	assert.Equal(t, map[string]string{"B": "1"}, p.env)
}

func TestOnlyTheAgentsStepsWriteToItsDirectories(t *testing.T) {
	made := recipeOf(t, "tools: {pnpm: {version: 12.1.0}}, steps: [{run: a}, {run: b, user: agent}]")
	steps := made.Steps[len(made.Steps)-2:]
	assert.Contains(t, made.Config.Environ(nil), "PNPM_HOME=/home/agent/.local/share/pnpm")
	assert.Contains(t, steps[0].Run.Env, "PNPM_HOME=")
	assert.NotContains(t, steps[1].Run.Env, "PNPM_HOME=")
}

func TestAPackageOrAnotherToolRedoesNoLayer(t *testing.T) {
	layers := func(text string) (encoded []string) {
		for _, step := range recipeOf(t, "prebake: {a: {dependencies: {x: 1.0.0}}}, "+text).Steps {
			if step.Layer != nil {
				data, err := json.Marshal(step)
				require.NoError(t, err)
				encoded = append(encoded, string(data))
			}
		}
		return encoded
	}
	const tools = "bun: {version: 1.3.0}, uv: {version: 0.5.0}"
	before := layers("tools: {" + tools + "}")
	require.Len(t, before, 4)
	assert.Subset(t, layers("packages: [jq], steps: [{copy: a, to: /a}], tools: {go: {version: 1.26.3}, docker: {}, "+tools+"}"), before)

	assert.Subset(t, layers("tools: {node: {version: 24.1.0}, "+tools+"}"), before[:2], "only what npm installs follows node")
}

func TestOpenCodesRipgrepJoinsThePackages(t *testing.T) {
	for packages, wanted := range map[string]string{"": "ripgrep tmux", "jq": "jq ripgrep tmux", "ripgrep": "ripgrep tmux", "ripgrep=13.0.0-4": "ripgrep=13.0.0-4 tmux"} {
		all := commands(recipeOf(t, "sudo: false, opencode: {version: 1.18.33}, packages: ["+packages+"]").Steps)
		assert.Contains(t, all, "apt-install.sh ca-certificates "+wanted+"\n")
		assert.Equal(t, 1, strings.Count(all, "ripgrep"), packages)
	}
}

func TestAStepForOnePlatformIsNoPartOfTheOther(t *testing.T) {
	const steps = ", steps: [{copy: a, to: /a, platform: linux/aarch64}]"
	assert.Equal(t, recipeOf(t, "platform: amd64").Steps, recipeOf(t, "platform: amd64"+steps).Steps)
	assert.Len(t, recipeOf(t, "platform: arm64"+steps).Selections(), 1)
}

func TestWhatABuildFetchesOnlyForItself(t *testing.T) {
	const openCode = "opencode: {version: 1.18.33}, "
	for text, wanted := range map[string][]string{
		"opencode: {version: 1.18.33, prebake: false}, tools: {claude: {version: 2.1.358}, uv: {version: 0.5.0}}": nil,
		"tools: {bun: {version: 1.3.0}}, npm: {registry: 'https://a.test'}":                                       {"curl"},
		openCode + "tools: {node: {version: 24.1.0}}":                                                             {"git"},
		openCode + "tools: {node: {version: 14.1.0}}":                                                             {"git", "npm"},
		openCode + "tools: {}": {"git", "npm"},
	} {
		var fetched []string
		for _, need := range recipeOf(t, text).Needs() {
			assert.NotContains(t, need.Tool, spec.DefaultNode, text)
			if need.Unpacked {
				fetched = append(fetched, need.Wanted[min(2, len(need.Wanted)-1)])
			}
		}
		assert.Equal(t, wanted, slices.Compact(slices.Sorted(slices.Values(fetched))), text)
	}
}

func TestOurOwnPackagesJoinTheFirstRunOfApt(t *testing.T) {
	const source = "apt: {sources: {a: {url: 'http://a.test', suites: [a], key_file: k}}}, "
	for text, wanted := range map[string][]string{
		"packages: []":                      {"ca-certificates sudo"},
		"packages: [jq, sudo=1]":            {"ca-certificates jq sudo=1"},
		"packages: [jq], tools: {node: {}}": {"ca-certificates nodejs npm sudo", "jq"},
		source + "packages: [jq]":           {"ca-certificates sudo", "jq"},
	} {
		var runs []string
		for line := range strings.Lines(commands(recipeOf(t, text).Steps)) {
			if _, packages, found := strings.Cut(strings.TrimSpace(line), "apt-install.sh "); found {
				runs = append(runs, packages)
			}
		}
		assert.Equal(t, wanted, runs, text)
	}

	// A lock keeps an entry for each, and the later one's version counts.
	r := recipeOf(t, "packages: [jq, sudo=1]")
	debs := map[string]lock.Deb{"ca=1": {Path: "ca_1"}, "jq=1": {Path: "jq_1"}, "sudo=1": {Path: "sudo_1"}, "sudo=2": {Path: "sudo_2"}}
	require.Nil(t, r.Lock(&lock.Platform{Debs: debs, Apt: map[string][]string{"ca-certificates sudo": {"ca=1", "sudo=2"}, "ca-certificates sudo + jq sudo=1": {"jq=1", "sudo=1"}}}, nil))
	mounts := r.Steps[1].Run.Mounts
	assert.Equal(t, []string{"ca_1", "jq_1", "sudo_1"}, strings.Fields(mounts[len(mounts)-1].From.Texts[0].Content))
}

func TestAnAgentBringsTmuxUnlessItsLockLacksIt(t *testing.T) {
	for _, agent := range []string{"tools: {claude: {version: 2.1.358}}", "tools: {codex: {version: 0.177.3}}", "tools: {gemini: {version: 0.72.0}}", "opencode: {version: 1.18.33, prebake: false}"} {
		for _, lockHasTmux := range []bool{true, false} {
			r := recipeOf(t, agent+", packages: [jq]")
			require.Contains(t, commands(r.Steps), "tmux", agent)
			locked := &lock.Platform{Apt: map[string][]string{}, Tools: map[string][]lock.Download{}}
			for _, need := range r.Needs() {
				if locked.Tools[need.Tool] = []lock.Download{}; !lockHasTmux {
					need.Apt = strings.ReplaceAll(need.Apt, " tmux", "")
				}
				locked.Apt[need.Apt] = nil
			}
			require.Nil(t, r.Lock(locked, nil), agent)
			assert.Equal(t, lockHasTmux, strings.Contains(commands(r.Steps), "tmux"), agent)
			assert.Contains(t, commands(r.Steps), "workdir.sh", agent)
		}
	}
	assert.NotContains(t, commands(recipeOf(t, "tools: {bun: {version: 1.3.14}}").Steps), "tmux")
}
