package recipe

import "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"

// pnpmNeedsNode is false from version 12, which is a native program.
func pnpmNeedsNode(version string) bool { return spec.Major(version) < 12 }

func (b builder) pnpm() part {
	tool := b.image.Tools.PNPM
	if tool == nil {
		return part{}
	}
	name, links := "pnpm", []string{"pnpm=bin/pnpm.cjs", "pnpx=bin/pnpx.cjs"}
	switch {
	case !pnpmNeedsNode(tool.Version):
		name, links = "@pnpm/exe.linux-"+b.byArch("x64", "arm64"), []string{"pnpm=pnpm"}
	case spec.Major(tool.Version) == 11:
		links = []string{"pnpm=bin/pnpm.mjs", "pnpx=bin/pnpx.mjs"}
	}
	const home = spec.AgentHome + "/.local/share/pnpm"
	return part{
		layers:    []Step{b.fromNPM(Label{"install pnpm " + tool.Version, "tools.pnpm"}, *tool, name, toolsDir+"/pnpm", links...)},
		programs:  []string{"pnpm"},
		path:      []string{home, home + "/bin"}, // before and since version 11
		env:       map[string]string{"PNPM_HOME": home},
		othersEnv: []string{"PNPM_HOME="},
	}
}
