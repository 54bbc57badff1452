package spec

const pnpmHome = AgentHome + "/.local/share/pnpm"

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

		Programs: []string{"pnpm"},
		Path:     []string{pnpmHome, pnpmHome + "/bin"}, // before and since version 11
		AgentEnv: map[string]string{"PNPM_HOME": pnpmHome},
	},
	{
		Name: "bun",
		Doc:  "Bun.",
		NPM: func(t Target) Package {
			// The baseline build needs no AVX2, which a VM may not have.
			return Package{Name: "@oven/bun-linux-" + t.Arch("x64-baseline", "aarch64"), Links: []string{"bun=bin/bun", "bunx=bin/bun"}}
		},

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

		Programs: []string{"uv"},
	},
}
