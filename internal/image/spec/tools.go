package spec

import (
	"errors"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
)

const pnpmHome = AgentHome + "/.local/share/pnpm"

// DefaultNode is for what needs a newer node than the distribution's, where the spec names none.
const DefaultNode = "22.22.3"

var defaultNode = Tools{"node": {Version: DefaultNode}}

const threeNumbers = `[0-9]+\.[0-9]+\.[0-9]+`

var rustLinks = []string{"cargo=bin/cargo", "rustc=bin/rustc", "rustdoc=bin/rustdoc", "rustfmt=bin/rustfmt", "cargo-fmt=bin/cargo-fmt",
	"cargo-clippy=bin/cargo-clippy", "clippy-driver=bin/clippy-driver"}

// toolTable has every key of `tools`. The schemas, the checks, the reference and the recipe follow
// from it. Its order is that of the layers, and so is in the hash: add a tool at the end.
var toolTable = []Tool{
	{
		Name: "docker",
		Doc:  "The distribution's Docker engine, with buildx and compose where it has them. ‹msb-start-docker› starts it.",
		Apt:  []string{"docker.io", "iptables", "?docker-cli", "?docker-buildx", "?docker-compose-v2|docker-compose"},

		Programs: []string{"docker"},
		Group:    "docker",
		Script:   "msb-start-docker",
	},
	{
		Name: "node",
		Doc:  "Node.js with npm. With no version, the distribution's.",
		Apt:  []string{"nodejs", "npm"},
		Site: "https://nodejs.org/dist",
		Upstream: func(t Target) Archive {
			archive := Archive{
				Path:      "v" + t.Version + "/node-v" + t.Version + "-linux-" + t.Arch("x64", "arm64") + ".tar.gz",
				Checksums: "v" + t.Version + "/SHASUMS256.txt",
				Links:     []string{"node=bin/node", "npm=bin/npm", "npx=bin/npx"},
			}
			if t.Major() >= 25 {
				archive.Libraries = []string{"libatomic1"}
			}
			return archive
		},
		Conda: &Package{Name: "nodejs", Links: []string{"node=bin/node", "npm=bin/npm", "npx=bin/npx"}},

		Ranges: version.Node,
		Index:  Index{URL: "https://nodejs.org/dist/index.json", AtMirror: "index.json", Pattern: `"v` + threeNumbers + `"`},

		Programs: []string{"node", "npm"},
		// `npm install --global` lands on PATH for root, and needs no sudo for the agent.
		Files:     map[string]string{ToolsDir + "/node/etc/npmrc": "prefix=/usr/local\n"},
		HomeFiles: map[string]string{".npmrc": "prefix=" + AgentHome + "/.local\nupdate-notifier=false\n"},
	},
	{
		Name: "pnpm",
		Doc:  "pnpm. Before version 12 it runs on node, and brings the distribution's if ‹node› is not set.",
		NPM: func(t Target) Package {
			switch {
			case t.Major() >= 12:
				return Package{Name: "@pnpm/exe.linux-" + t.Arch("x64", "arm64"), Links: []string{"pnpm=pnpm"}}
			case t.Major() == 11:
				return Package{Name: "pnpm", Links: []string{"pnpm=bin/pnpm.mjs", "pnpx=bin/pnpx.mjs"}}
			}
			return Package{Name: "pnpm", Links: []string{"pnpm=bin/pnpm.cjs", "pnpx=bin/pnpx.cjs"}}
		},
		Needs: func(t Target) Tools {
			if t.Major() >= 12 {
				return nil
			}
			return Tools{"node": {}}
		},

		Index: Index{Packages: []string{"pnpm"}},

		Programs: []string{"pnpm"},
		Path:     []string{pnpmHome, pnpmHome + "/bin"}, // before and since version 11
		AgentEnv: map[string]string{"PNPM_HOME": pnpmHome},
	},
	{
		Name: "bun",
		Doc:  "Bun.",
		NPM: func(t Target) Package {
			// The baseline build needs no AVX2, which a VM may not have. From version 1.5 there is only one build.
			x64 := "x64"
			if semver.Compare("v"+t.Version, "v1.5.0-0") < 0 {
				x64 = "x64-baseline"
			}
			return Package{Name: "@oven/bun-linux-" + t.Arch(x64, "aarch64"), Links: []string{"bun=bin/bun", "bunx=bin/bun"}}
		},

		Index: Index{Packages: []string{"bun"}},

		Programs: []string{"bun"},
		Path:     []string{AgentHome + "/.bun/bin"},
	},
	{
		Name: "uv",
		Doc:  "uv.",
		Site: "https://github.com/astral-sh/uv/releases/download",
		Upstream: func(t Target) Archive {
			path := t.Version + "/uv-" + t.Arch("x86_64", "aarch64") + "-unknown-linux-gnu.tar.gz"
			return Archive{Path: path, Checksums: path + ".sha256", Links: []string{"uv=uv", "uvx=uvx"}}
		},
		Conda: &Package{Name: "uv", Links: []string{"uv=bin/uv", "uvx=bin/uvx"}},

		Ranges: version.Python,
		// git's own list of tags has no rate limit, where GitHub's API has one.
		Index: Index{URL: "https://github.com/astral-sh/uv/info/refs?service=git-upload-pack", Pattern: `(tags/|")` + threeNumbers + `([/"^]|$)`},

		Programs: []string{"uv"},
	},
	{
		Name: "go",
		Doc:  "Go. cgo also needs the package ‹build-essential›.",
		Site: "https://dl.google.com/go",
		Upstream: func(t Target) Archive {
			path := "go" + t.Version + ".linux-" + t.Arch("amd64", "arm64") + ".tar.gz"
			return Archive{Path: path, Checksums: path + ".sha256", Links: []string{"go=bin/go", "gofmt=bin/gofmt"}}
		},
		// The package go brings a C compiler of its own, which works only in an activated environment.
		Conda: &Package{Name: "go-nocgo", Links: []string{"go=go/bin/go", "gofmt=go/bin/gofmt"}},

		Index: Index{URL: "https://go.dev/dl/?mode=json&include=all", AtMirror: "?mode=json&include=all", Pattern: `go` + threeNumbers + `\.linux`},

		Programs: []string{"go version"},
		Path:     []string{AgentHome + "/go/bin"},
	},
	{
		Name:     "python",
		Doc:      "Python with pip, as python-build-standalone builds it. That project names a release by its date, and the provider knows the dates of the versions from 3.10.11 up to its own release. For another version, add the date, as in ‹3.13.5+20250723›.",
		Site:     "https://github.com/astral-sh/python-build-standalone/releases/download",
		Upstream: pythonArchive,
		Conda:    &Package{Name: "python", Links: pythonLinks},
		Check:    checkPython,
		Ranges:   version.Python,
		Index:    Index{Known: knownPythons},

		Programs: []string{"python3", "pip"},
		// Root's pip installs there. The agent's falls back to ~/.local.
		Path: []string{ToolsDir + "/python/bin"},
	},
	{
		Name: "rust",
		Doc:  "Rust with cargo, clippy and rustfmt, and the distribution's gcc to link with.",
		Site: "https://static.rust-lang.org/dist",
		Upstream: func(t Target) Archive {
			target := t.Arch("x86_64", "aarch64") + "-unknown-linux-gnu"
			top := "rust-" + t.Version + "-" + target
			archive := Archive{Path: top + ".tar.xz", Checksums: top + ".tar.xz.sha256", Links: rustLinks}
			for component := range strings.FieldsSeq("rustc cargo rust-std-" + target + " clippy-preview rustfmt-preview") {
				archive.Components = append(archive.Components, top+"/"+component)
			}
			return archive
		},
		Conda: &Package{Name: "rust", Links: rustLinks},

		Ranges: version.Cargo,
		Index:  Index{URL: "https://static.rust-lang.org/manifests.txt", Pattern: `rust-` + threeNumbers + `(\.toml|-[a-z0-9_]+-unknown-linux-gnu)`},

		Programs: []string{"rustc", "cargo"},
		Packages: []string{"gcc", "libc6-dev"},
		Path:     []string{AgentHome + "/.cargo/bin"},
	},
	{
		Name: "claude",
		Doc:  "Claude Code, with git and tmux. Its licence does not let you publish the image.",
		NPM: func(t Target) Package {
			return Package{Name: "@anthropic-ai/claude-code-linux-" + t.Arch("x64", "arm64")}
		},

		Index: Index{Packages: []string{"@anthropic-ai/claude-code"}},

		Programs: []string{ToolsDir + "/claude/claude"},
		Packages: []string{"git"},
		IsAgent:  true,
		Script:   "claude",
		// These are variables, because its system files would override the user's own settings.
		Env: map[string]string{
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC":             "1",
			"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
			"CLAUDE_CODE_SANDBOXED":                                "1",
			"DISABLE_AUTOUPDATER":                                  "1",
		},
	},
	{
		Name: "codex",
		Doc:  "Codex, with git and tmux.",
		NPM: func(t Target) Package {
			program := "vendor/" + t.Arch("x86_64", "aarch64") + "-unknown-linux-musl/bin/codex"
			return Package{Name: "@openai/codex", Version: t.Version + "-linux-" + t.Arch("x64", "arm64"), Links: []string{"codex=" + program}}
		},

		Index: Index{Packages: []string{"@openai/codex"}},

		Programs: []string{"codex"},
		Packages: []string{"git"},
		IsAgent:  true,
		Files:    map[string]string{"/etc/codex/config.toml": codexSettings},
	},
	{
		Name: "gemini",
		Doc:  "Gemini CLI, with git and tmux. It brings node " + DefaultNode + " if ‹node› is not set.",
		NPM: func(Target) Package {
			return Package{Name: "@google/gemini-cli", Links: []string{"gemini=bundle/gemini.js"}}
		},
		Needs: func(Target) Tools { return defaultNode },
		Check: func(_ Target, tools Tools) error {
			if node := (Target{Version: tools["node"].Version}); version.IsExact(node.Version) && node.Major() < 20 {
				return errors.New("needs node 20 or later: raise tools.node.version")
			}
			return nil
		},

		Index: Index{Packages: []string{"@google/gemini-cli"}},

		Programs: []string{"gemini"},
		Packages: []string{"git", "ripgrep"},
		IsAgent:  true,
		Files:    map[string]string{"/etc/gemini-cli/system-defaults.json": geminiSettings},
	},
	{
		Name: "yarn",
		Doc:  "Yarn, classic or berry. It brings the distribution's node if ‹node› is not set.",
		NPM: func(t Target) Package {
			if t.Major() < 2 {
				return Package{Name: "yarn", Links: []string{"yarn=bin/yarn.js", "yarnpkg=bin/yarn.js"}}
			}
			return Package{Name: "@yarnpkg/cli-dist", Links: []string{"yarn=bin/yarn.js", "yarnpkg=bin/yarn.js"}}
		},
		Needs: func(Target) Tools { return Tools{"node": {}} },
		Index: Index{Packages: []string{"yarn", "@yarnpkg/cli-dist"}},

		Programs: []string{"yarn"},
		Path:     []string{AgentHome + "/.yarn/bin"},
	},
	{
		Name:  "poetry",
		Doc:   "Poetry, from conda-forge, whose packages a lock can hold. It runs on a Python of its own, and gives a project the image's.",
		Conda: &Package{Name: "poetry", Links: []string{"poetry=bin/poetry"}},

		Ranges: version.Python,

		Programs: []string{"poetry"},
		// Version 1 would give a project the Python that it runs on.
		Env: map[string]string{"POETRY_VIRTUALENVS_PREFER_ACTIVE_PYTHON": "true"},
	},
	{
		Name: "npm",
		Doc:  "Another npm than the one that comes with node. It brings the distribution's node if ‹node› is not set.",
		NPM: func(Target) Package {
			return Package{Name: "npm", Links: []string{"npm=bin/npm-cli.js", "npx=bin/npx-cli.js"}}
		},
		Needs: func(Target) Tools { return Tools{"node": {}} },
		Index: Index{Packages: []string{"npm"}},

		Programs: []string{"npm"},
	},
}

const codexSettings = `# Defaults for a sandbox. What ~/.codex/config.toml says wins.
check_for_update_on_startup = false
# The microVM is the sandbox.
sandbox_mode = "danger-full-access"
model_provider = "openai-key"

# The built-in provider wants a login, and also sends the key to chatgpt.com.
[model_providers.openai-key]
name = "OpenAI"
base_url = "https://api.openai.com/v1"
env_key = "OPENAI_API_KEY"
supports_websockets = false

[analytics]
enabled = false

[feedback]
enabled = false

[features]
# It fetches its plugins from GitHub, and its daemon updates itself.
plugins = false
daemon_auto_start = false

[projects."` + DefaultWorkdir + `"]
trust_level = "trusted"
`

const geminiSettings = `{
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false},
  "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}
}
`
