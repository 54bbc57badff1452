package recipe

import (
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// pluginCache is where OpenCode looks for a plugin before it asks the registry.
const pluginCache = spec.AgentHome + "/.cache/opencode/packages/"

func (b builder) openCode() part {
	tool := b.image.OpenCode
	if tool == nil {
		return part{}
	}
	label := Label{"install opencode " + tool.Version, "opencode"}
	// The package opencode-ai is only a stub that chooses among these. The baseline build needs no AVX2.
	binary := "opencode-linux-" + spec.Target{Platform: b.image.Platform}.Arch("x64-baseline", "arm64")
	p := part{
		// OpenCode would download it on its first search.
		packages: append([]string{"ripgrep"}, b.forSessions()...),
		layers: []Step{
			b.fromNPM(label, spec.ToolOptions{Version: tool.Version}, spec.Package{Name: binary}, spec.ToolsDir+"/opencode"),
			guestCommand(label, "opencode"),
		},
		programs: []string{spec.ToolsDir + "/opencode/bin/opencode"},
		env: map[string]string{
			"OPENCODE_DISABLE_MODELS_FETCH": "1",
			"OPENCODE_DISABLE_AUTOUPDATE":   "1",
			"OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
		},
	}
	for n, plugin := range tool.Plugins {
		name, version := spec.SplitPackage(plugin)
		// A project that names the plugin with no version finds it as NAME@latest.
		install := b.npmInstall(manifestOf(map[string]string{name: version}), pluginCache+plugin, "false", spec.Agent, pluginCache+name+"@latest")
		p.layers = append(p.layers, layer(Label{"install the plugin " + plugin, strict.Path("opencode.plugins").Index(n)}, b.npmStage(), install))
	}
	if len(tool.Plugins) > 0 {
		p.home = []Text{{Path: ".config/opencode/opencode.json", Mode: 0o644, Content: jsonText(struct {
			Schema  string   `json:"$schema"`
			Plugins []string `json:"plugin"`
		}{"https://opencode.ai/config.json", slices.Clone(tool.Plugins)})}}
	}
	return p
}

// pluginSDK is the set that keeps OpenCode from installing anything as it starts, if it is wanted.
func (b builder) pluginSDK() (spec.Prebake, bool) {
	tool := b.image.OpenCode
	if tool == nil || (tool.Prebake != nil && !*tool.Prebake) {
		return spec.Prebake{}, false
	}
	return spec.Prebake{Dependencies: map[string]string{spec.PluginSDK: tool.Version}}, true
}
