package recipe

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// prebakeDir holds a directory for each set, which msb-seed reads.
const prebakeDir = spec.ToolsDir + "/prebake/"

func (b builder) prebakes() part {
	var p part
	var seedLists []Text
	add := func(label Label, name string, set spec.Prebake) {
		p.layers = append(p.layers, b.prebake(label, name, set))
		var dirs strings.Builder
		for _, dir := range set.SeedInto {
			dirs.WriteString(b.image.SeedDir(dir) + "\n")
		}
		seedLists = append(seedLists, Text{Path: prebakeDir[1:] + name + "/seed-into", Mode: 0o644, Content: dirs.String()})
	}
	if sdk, wanted := b.pluginSDK(); wanted {
		add(Label{"prebake " + spec.PluginSDK, "opencode"}, spec.OpenCodeSet, sdk)
	}
	for _, name := range slices.Sorted(maps.Keys(b.image.Prebake)) {
		if set := b.image.Prebake[name]; !set.FillsStore() {
			add(Label{"prebake " + name, strict.Path("prebake").Key(name)}, name, set)
		}
	}
	if len(p.layers) > 0 || b.image.OpenCode != nil || b.hasPNPMIndex() {
		p.layers = append(p.layers, guestCommand(Label{"install msb-seed", "prebake"}, "msb-seed", seedLists...))
	}
	return p
}

func (b builder) prebake(label Label, name string, set spec.Prebake) Step {
	file := func(key, name string) Source {
		return Source{Context: &Selection{Origin: label.Origin.Key(key), From: set.From, Path: path.Clean(name), Mode: 0o644, OneFile: true}}
	}
	dependencies := map[string]string{}
	if b.image.NeedsPluginSDK(set) {
		dependencies[spec.PluginSDK] = b.image.OpenCode.Version
	}
	maps.Copy(dependencies, set.Dependencies)
	manifest := manifestOf(dependencies)
	if set.PackageJSON != "" {
		manifest = file("package_json", set.PackageJSON)
	}
	run := b.npmInstall(manifest, prebakeDir+name, strconv.FormatBool(set.Scripts), "root")
	if set.Lockfile != "" {
		run.Mounts, run.LooksUp.Tree = append(run.Mounts, Mount{Target: lockfileMount, From: new(file("lockfile", set.Lockfile))}), ""
	}
	if files := projectOf(label.Origin, set); files != nil {
		run.Env = append(run.Env, "MSB_PROJECT="+files.Project.Dir)
		run.Mounts = append(run.Mounts, Mount{Target: scratchDir + "/project", From: &Source{Context: files}})
	}
	node, npm := b.toolNamed("node"), b.toolNamed("npm")
	if name != spec.OpenCodeSet && (node.programs != nil || set.Scripts) {
		run.Mounts = append(run.Mounts, scriptMount("npm-check.js", "check"))
	}
	switch {
	case set.Scripts:
	case name == spec.OpenCodeSet || node.programs == nil:
		// OpenCode has a runtime of its own.
		return layer(label, b.npmStage(), run)
	default:
		// npm leaves out an optional package that wants another node than the one that it runs on.
		return layer(label, slices.Concat(b.nodeStage(), npm.layers), run)
	}
	// Scripts compile against the node and the libraries that the image will have.
	if node.programs == nil {
		node.system = []Step{b.aptInstall(label.Origin, "nodejs", "npm")}
	}
	return layer(label, slices.Concat(b.baseSteps(), b.packages(node.system), node.layers, npm.layers), run)
}

// projectOf selects what npm reads beside a set's manifest and lockfile. It is nil if that can be nothing.
func projectOf(origin strict.Path, set spec.Prebake) *Selection {
	project := &Project{Manager: spec.NPMManager, Dir: path.Dir(path.Clean(set.PackageJSON)), Manifest: set.PackageJSON, Lockfile: set.Lockfile, Dependencies: set.Dependencies}
	wanted := set.PackageJSON != ""
	for _, version := range set.Dependencies {
		_, local := spec.LocalDependency(version)
		wanted = wanted || local
	}
	if !wanted {
		return nil
	}
	return &Selection{Origin: origin, From: set.From, Path: path.Clean(set.PackageJSON), Project: project}
}
