package recipe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// CondaForge is the channel of a tool that names no mirror.
const CondaForge = "https://prefix.dev/conda-forge"

// tool carries out an entry of the spec's table of tools.
func (b builder) tool(tool spec.Selected) part {
	origin, dir := strict.Path("tools").Key(tool.Name), spec.ToolsDir+"/"+tool.Name
	target := spec.Target{Version: tool.Options.Version, Platform: b.image.Platform}
	label := Label{"install " + tool.Name + " " + target.Version, origin}
	p := part{programs: tool.Programs, path: tool.Path, home: texts(tool.HomeFiles), env: map[string]string{}}
	maps.Copy(p.env, tool.Env)
	for _, name := range slices.Sorted(maps.Keys(tool.AgentEnv)) {
		p.env[name], p.othersEnv = tool.AgentEnv[name], append(p.othersEnv, name+"=")
	}

	packages, fromApt := tool.Packages, tool.FromApt(tool.Options)
	if tool.IsAgent {
		packages = slices.Concat(packages, b.forSessions())
	}
	switch {
	case fromApt:
		label.Name, packages = "install "+tool.Name, slices.Concat(tool.Apt, packages)
		if target.Version != "" {
			packages[0] += "=" + target.Version
		}
	case tool.NPM != nil:
		p.layers = []Step{b.fromNPM(label, tool.Options, tool.NPM(target), dir)}
	case tool.FromCondaForge(tool.Options):
		p.layers = []Step{b.fromCondaForge(label, tool.Options, *tool.Conda, dir)}
	default:
		archive := tool.Upstream(target)
		p.layers, packages = []Step{b.fromUpstream(label, tool.Options, tool.Site, archive, dir)}, slices.Concat(packages, archive.Libraries)
		p.libraries = archive.Libraries
	}

	if len(packages) > 0 {
		install := b.aptInstall(origin, packages...)
		if fromApt {
			install.Label = label
		}
		p.system = []Step{install}
	}
	if tool.Group != "" {
		p.groups = []string{tool.Group}
	}
	if len(tool.Files) > 0 && !fromApt {
		p.layers = append(p.layers, Step{Label: label, Layer: &Source{Texts: texts(tool.Files)}})
	}
	if tool.Script != "" {
		p.layers = append(p.layers, guestCommand(label, tool.Script))
	}
	return p
}

func texts(files map[string]string) []Text {
	var all []Text
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all = append(all, Text{Path: strings.TrimPrefix(name, "/"), Mode: 0o644, Content: files[name]})
	}
	return all
}

// linking runs a script that fetches a tool, and ends by putting its programs on PATH. The base alone is enough for that.
func (b builder) linking(name string, args ...string) *Run {
	run := b.fetching(script(name, args...))
	run.Mounts = append(run.Mounts, folderMount("build", "link", "archive.sh", "link.sh"))
	return run
}

// curlStage is a build stage that can ask a server, and read its answer. Its packages are a key of each lock that uses it.
func (b builder) curlStage() []Step { return b.buildStage("bzip2", "curl", "jq", "xz-utils") }

// fromUpstream installs an archive that is published with its checksum.
func (b builder) fromUpstream(label Label, options spec.ToolOptions, site string, archive spec.Archive, dir string) Step {
	site, pinned := mirrorOr(options.Mirror, site)+"/", ""
	if options.SHA256 != "" {
		pinned = sha256Of(options.SHA256).Encoded()
	}
	args := slices.Concat([]string{site + archive.Path, site + archive.Checksums, pinned, dir}, archive.Links)
	run := b.linking("release.sh", args...)
	run.LooksUp.Download = archive.Path
	if archive.Components != nil {
		run.Env = append(run.Env, "MSB_COMPONENTS="+strings.Join(archive.Components, " "))
	}
	return layer(label, nil, run)
}

// fromCondaForge installs a package and its libraries into a prefix of their own.
func (b builder) fromCondaForge(label Label, options spec.ToolOptions, pkg spec.Package, dir string) Step {
	wanted := pkg.Name + "==" + cmp.Or(pkg.Version, options.Version)
	run := b.linking("conda.sh", slices.Concat([]string{mirrorOr(options.Mirror, CondaForge), wanted, dir}, pkg.Links)...)
	run.LooksUp.Download, run.LooksUp.Conda = wanted, true
	// Node may be waiting for the cache that this tool has.
	run.Priority = nodePriority
	return layer(label, nil, b.withMicromamba(run, label, options.Mirror))
}

func (b builder) withMicromamba(run *Run, label Label, mirror string) *Run {
	target := spec.Target{Platform: b.image.Platform}
	installer := &Download{
		Label: Label{"download micromamba", label.Origin},
		URL:   mirrorOr(mirror, CondaForge) + "/" + target.Arch("linux-64", "linux-aarch64") + "/micromamba-2.9.0-0.tar.bz2",
		Digest: sha256Of(target.Arch(
			"8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd",
			"e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f")),
		Name: "micromamba.tar.bz2", Mode: 0o644,
	}
	run.Mounts = append(run.Mounts,
		scriptMount("micromamba.sh", "micromamba"),
		Mount{Target: scratchDir + "/in", From: &Source{Download: installer}},
		Mount{Target: scratchDir + "/conda", Cache: &Cache{ID: "conda", Wait: true}},
	)
	return run
}

func mirrorOr(mirror, standard string) string {
	return strings.TrimRight(cmp.Or(mirror, standard), "/")
}
