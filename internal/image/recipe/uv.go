package recipe

import "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"

func (b builder) uv() part {
	tool := b.image.Tools.UV
	if tool == nil {
		return part{}
	}
	const dir = toolsDir + "/uv"
	label := Label{"install uv " + tool.Version, "tools.uv"}
	archive := mirrorOr(tool.Mirror, "https://github.com/astral-sh/uv/releases/download") +
		"/" + tool.Version + "/uv-" + b.byArch("x86_64", "aarch64") + "-unknown-linux-gnu.tar.gz"
	install := b.fromUpstream(label, *tool, archive, archive+".sha256", dir, "uv=uv", "uvx=uvx")
	if tool.Source == spec.CondaForge {
		install = b.fromCondaForge(label, *tool, "uv", dir, "uv=bin/uv", "uvx=bin/uvx")
	}
	return part{layers: []Step{install}, programs: []string{"uv"}}
}
