package recipe

import "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"

func (b builder) node() part {
	tool := b.image.Tools.Node
	if pnpm := b.image.Tools.PNPM; tool == nil && pnpm != nil && pnpmNeedsNode(pnpm.Version) {
		tool = &spec.Release{}
	}
	if tool == nil {
		return part{}
	}
	p := part{
		programs: []string{"node", "npm"},
		// The agent's `npm install --global` needs no sudo.
		home: []Text{{Path: ".npmrc", Mode: 0o644, Content: "prefix=" + spec.AgentHome + "/.local\nupdate-notifier=false\n"}},
	}
	if tool.Version == "" {
		p.system = []Step{b.aptInstall("tools.node", "nodejs", "npm")}
		return p
	}

	const dir = toolsDir + "/node"
	label := Label{"install node " + tool.Version, "tools.node"}
	links := []string{"node=bin/node", "npm=bin/npm", "npx=bin/npx"}
	if tool.Source == spec.CondaForge {
		p.layers = []Step{b.fromCondaForge(label, *tool, "nodejs", dir, links...)}
	} else {
		release := mirrorOr(tool.Mirror, "https://nodejs.org/dist") + "/v" + tool.Version
		archive := release + "/node-v" + tool.Version + "-linux-" + b.byArch("x64", "arm64") + ".tar.gz"
		p.layers = []Step{b.fromUpstream(label, *tool, archive, release+"/SHASUMS256.txt", dir, links...)}
		if spec.Major(tool.Version) >= 25 {
			p.system = []Step{b.aptInstall("tools.node", "libatomic1")}
		}
	}
	// What root installs globally lands on PATH.
	p.layers = append(p.layers, Step{Label: label, Layer: &Source{Texts: []Text{{Path: dir[1:] + "/etc/npmrc", Mode: 0o644, Content: "prefix=/usr/local\n"}}}})
	return p
}
