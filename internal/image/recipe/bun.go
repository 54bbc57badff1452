package recipe

import "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"

func (b builder) bun() part {
	tool := b.image.Tools.Bun
	if tool == nil {
		return part{}
	}
	// The baseline build needs no AVX2, which a VM may not have.
	name := "@oven/bun-linux-" + b.byArch("x64-baseline", "aarch64")
	return part{
		layers:   []Step{b.fromNPM(Label{"install bun " + tool.Version, "tools.bun"}, *tool, name, toolsDir+"/bun", "bun=bin/bun", "bunx=bin/bun")},
		programs: []string{"bun"},
		path:     []string{spec.AgentHome + "/.bun/bin"},
	}
}
