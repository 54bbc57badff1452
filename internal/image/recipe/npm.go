package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// npmStage is nodeStage for packages that do not run on the image's node, whose npm may be too old for a lock's trees.
func (b builder) npmStage() []Step {
	const oldest = 16
	if node := b.image.Tools["node"].Version; node != "" && version.Major(node) < oldest {
		return b.buildStage("npm")
	}
	return b.nodeStage()
}

// nodeStage has the image's node, or else the distribution's, and none of the user's packages.
func (b builder) nodeStage() []Step {
	node := b.toolNamed("node")
	if node.layers == nil {
		return b.buildStage("npm")
	}
	return slices.Concat(b.buildStage(node.libraries...), node.layers)
}

// npmGlobals gives each package a layer and a tree of its own.
func (b builder) npmGlobals() (p part) {
	for _, text := range slices.Sorted(slices.Values(b.image.NPMGlobal)) {
		name, version := spec.SplitPackage(text)
		run := b.installing("npm-global.sh", manifestOf(map[string]string{name: version}), spec.ToolsDir+"/npm/"+name, name)
		run.Mounts = append(run.Mounts, scriptMount("npm-install.sh", "install"))
		origin := strict.Path("npm_global").Index(slices.Index(b.image.NPMGlobal, text))
		p.layers = append(p.layers, layer(Label{"install " + text, origin}, b.nodeStage(), run))
	}
	return p
}

// fromNPM unpacks one package, with no dependencies, into dir. npm's own registry has each file in a known place.
// Another may want a token, or keep its files anywhere, and that takes curl.
func (b builder) fromNPM(label Label, options spec.ToolOptions, pkg spec.Package, dir string) Step {
	wanted := pkg.Name + "@" + cmp.Or(pkg.Version, options.Version)
	run := b.withToolRegistry(b.linking("npm-unpack.sh", slices.Concat([]string{wanted, dir}, pkg.Links)...), options.Mirror)
	if run.LooksUp.Download = wanted; mirrorOr(options.Mirror, b.image.NPM.Registry) == "" {
		return layer(label, nil, run)
	}
	return layer(label, b.curlStage(), run)
}

// withToolRegistry gives a command npm-registry.sh. A tool comes from the main registry, so a scope's settings must not redo it.
func (b builder) withToolRegistry(run *Run, mirror string) *Run {
	registry := mirrorOr(mirror, b.image.NPM.Registry)
	run.Env = append(run.Env, "MSB_NPM_DEFAULT="+spec.DefaultNPMRegistry(), "MSB_NPM_REGISTRY="+registry)
	run.Mounts = append(run.Mounts, scriptMount("npm-registry.sh", "registry"))
	if token := b.image.NPM.TokenSecret; token != "" && registry != "" && registry == mirrorOr(b.image.NPM.Registry, "") {
		run.Mounts = append(run.Mounts, Mount{Target: "MSB_NPM_TOKEN", Secret: &Secret{ID: token, AsEnv: true}})
	}
	return run
}

// withNPM gives a command npm's cache and settings. Tokens reach it through the environment alone.
func withNPM(run *Run, npm spec.NPM) *Run {
	var npmrc strings.Builder
	npmrc.WriteString("cache=" + scratchDir + "/npm-cache\naudit=false\nfund=false\nupdate-notifier=false\nlogs-max=0\n")
	// The defaults of these differ between versions of npm.
	npmrc.WriteString("install-links=false\nallow-git=all\nallow-remote=all\n")
	add := func(key string, registry spec.NPMRegistry) {
		address := mirrorOr(registry.Registry, "") + "/"
		fmt.Fprintf(&npmrc, "%s=%s\n", key, address)
		if registry.TokenSecret != "" {
			variable := fmt.Sprintf("MSB_NPM_TOKEN_%d", len(run.Mounts))
			_, withoutScheme, _ := strings.Cut(address, ":")
			fmt.Fprintf(&npmrc, "%s:_authToken=${%s}\n", withoutScheme, variable)
			run.Mounts = append(run.Mounts, Mount{Target: variable, Secret: &Secret{ID: registry.TokenSecret, AsEnv: true}})
		}
	}
	if npm.Registry != "" {
		add("registry", npm.NPMRegistry)
	}
	for _, scope := range slices.Sorted(maps.Keys(npm.Scopes)) {
		add(scope+":registry", npm.Scopes[scope])
	}
	run.Env = append(run.Env, "NPM_CONFIG_USERCONFIG="+scratchDir+"/npm/npmrc")
	run.Mounts = append(run.Mounts,
		Mount{Target: scratchDir + "/npm", From: &Source{Texts: []Text{{Path: "npmrc", Mode: 0o644, Content: npmrc.String()}}}},
		Mount{Target: scratchDir + "/npm-cache", Cache: &Cache{ID: "npm"}},
	)
	return run
}

// npmInstall installs a manifest. args are those of npm-install.sh.
func (b builder) npmInstall(manifest Source, args ...string) *Run {
	return b.installing("npm-install.sh", manifest, args...)
}

// installing runs a script with all that npm-install.sh needs. The first argument is the tree's directory.
func (b builder) installing(name string, manifest Source, args ...string) *Run {
	run := withNPM(withGit(b.fetching(script(name, args...))), b.image.NPM)
	run.Mounts = append(run.Mounts, scriptMount("npm-shell.sh", "shell"), Mount{Target: scratchDir + "/manifest", From: &manifest})
	run.LooksUp.Tree, run.Priority = args[0], nodePriority
	return run
}

func manifestOf(dependencies map[string]string) Source {
	text := jsonText(struct {
		Private      bool              `json:"private"`
		Dependencies map[string]string `json:"dependencies"`
	}{true, dependencies})
	return Source{Texts: []Text{{Path: "package.json", Mode: 0o644, Content: text}}}
}

func jsonText[T any](value T) string {
	encoded, _ := json.MarshalIndent(value, "", "  ") // plain data always encodes
	return string(encoded) + "\n"
}
