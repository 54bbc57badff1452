package recipe

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Where the package managers keep what they have fetched, for those that must be told.
const (
	pnpmStore  = spec.AgentHome + "/.local/share/pnpm/store"
	goStore    = spec.AgentHome + "/go/pkg/mod"
	cargoHome  = spec.AgentHome + "/.cargo"
	wheelhouse = spec.AgentHome + "/.local/share/wheels"
)

// storeOrder is the order of the managers' layers.
var storeOrder = []string{
	spec.PNPMManager, spec.UVManager, spec.GoManager, spec.NPMManager, spec.YarnManager, spec.BunManager, spec.PoetryManager, spec.PipManager, spec.CargoManager,
}

// storeHelpers are what a manager's script calls.
var storeHelpers = map[string][]string{spec.NPMManager: {"npm-steady.js"}, spec.UVManager: {"uv-steady.pl"}}

// stores gives each set that fills a store a layer of its own, so that a changed lockfile redoes no other set.
func (b builder) stores() (parts []part) {
	for _, manager := range storeOrder {
		var p part
		for _, name := range slices.Sorted(maps.Keys(b.image.Prebake)) {
			set := b.image.Prebake[name]
			if !set.FillsStore() || set.Manager() != manager {
				continue
			}
			label := Label{"prebake " + name, strict.Path("prebake").Key(name)}
			if p.layers == nil {
				p = b.storePart(manager, label.Origin)
			}
			filled, proof := b.fillStore(label, name, set, b.storeStage(set, p.system))
			p.layers, p.proofs = append(p.layers, filled), append(p.proofs, Mount{Target: scratchDir + "/proofs/" + name, From: proof})
		}
		if manager == spec.PNPMManager && b.hasPNPMIndex() {
			p.layers, p.packages = append(p.layers, b.joinIndexes(p.layers)), []string{"sqlite3"}
		}
		parts = append(parts, p)
	}
	return parts
}

// storePart is what an image needs to use a manager's store.
func (b builder) storePart(manager string, origin strict.Path) (p part) {
	_, hasPython := b.image.Tools["python"]
	agentEnv := func(name, value string) { p.env, p.othersEnv = map[string]string{name: value}, []string{name + "="} }
	switch manager {
	case spec.PNPMManager:
		// For a project on another file system, such as a mount, pnpm would start a store there. It reads the second file from version 11.
		p.home = texts(map[string]string{".config/pnpm/rc": "store-dir=" + pnpmStore + "\n", ".config/pnpm/config.yaml": "storeDir: " + pnpmStore + "\n"})
	case spec.UVManager:
		p.system = []Step{b.aptInstall(origin, "python3")}
	case spec.PoetryManager:
		// Poetry has no offline install, so its store is the environment itself, which it must not make anew in the project.
		if p.env = map[string]string{"POETRY_VIRTUALENVS_IN_PROJECT": "false"}; !hasPython {
			p.system = []Step{b.aptInstall(origin, "python3", "python-is-python3")}
		}
	case spec.PipManager:
		if p.env = map[string]string{"PIP_FIND_LINKS": wheelhouse}; !hasPython {
			p.system = []Step{b.aptInstall(origin, "python3-pip", "python3-venv")}
		}
	case spec.GoManager:
		agentEnv("GOMODCACHE", goStore)
	case spec.CargoManager:
		agentEnv("CARGO_HOME", cargoHome)
	}
	return p
}

// storeStage has the image's own toolchain, because that decides which files a manager takes. system is the manager's need of the distribution.
func (b builder) storeStage(set spec.Prebake, system []Step) []Step {
	manager, python := set.Manager(), b.toolNamed("python")
	switch manager {
	case spec.NPMManager, spec.PNPMManager, spec.YarnManager:
		stage := slices.Concat(b.nodeStage(), b.toolNamed(manager).layers)
		if manager == spec.PNPMManager && b.hasPNPMIndex() {
			stage = slices.Concat(b.indexStage(), stage[len(b.baseSteps()):])
		}
		return stage
	case spec.BunManager:
		return slices.Concat(b.baseSteps(), b.toolNamed("bun").layers)
	case spec.CargoManager:
		return slices.Concat(b.baseSteps(), b.toolNamed("rust").layers)
	case spec.GoManager:
		if own := b.toolNamed("go"); own.layers != nil {
			return slices.Concat(b.baseSteps(), own.layers)
		}
		return b.buildStage("golang-go")
	}
	stage := b.baseSteps()
	switch {
	case set.Scripts:
		stage = slices.Concat(b.baseSteps(), b.packages(system))
	case system != nil:
		stage = b.buildStage(system[0].Run.LooksUp.Install...)
	}
	return slices.Concat(stage, python.layers, b.toolNamed(manager).layers)
}

// fillStore gives a set's layer, and an empty source that exists only if the set then installs with no network.
func (b builder) fillStore(label Label, name string, set spec.Prebake, stage []Step) (filled Step, proof *Source) {
	manager, lockfile := set.Manager(), path.Clean(set.Lockfile)
	files := &Source{Context: &Selection{
		Origin: label.Origin.Key("lockfile"), From: set.From, Path: lockfile,
		Project: &Project{Manager: manager, Dir: path.Dir(lockfile), Lockfile: lockfile, FillsStore: true},
	}}
	root := "/tmp/set"
	if manager == spec.PoetryManager {
		// Poetry names an environment after the place of its project.
		root = b.image.Workdir
	}
	phase := func(action string) *Run {
		run := script("store.sh", action, manager, root, lockfile, strconv.FormatBool(set.Scripts))
		run.Mounts = append(run.Mounts, folderMount("build/store", "manager", append([]string{manager + ".sh"}, storeHelpers[manager]...)...), Mount{Target: scratchDir + "/set", From: files})
		if run.ImageEnv = true; manager == spec.PNPMManager {
			run.Env = append(run.Env, "MSB_STORE="+pnpmStore)
		}
		return run
	}
	filled = layer(label, stage, b.withRegistry(withGit(b.fetching(phase("fetch"))), manager))
	if fetch := &filled.Layer.Output.Run; (manager == spec.NPMManager || manager == spec.CargoManager) && b.storeSets(manager) == 1 {
		fetch.Env = append(fetch.Env, "MSB_ALONE=true")
	}
	check := phase("check")
	check.Offline = true
	return filled, layer(Label{"check that the set " + name + " installs offline", label.Origin}, append(slices.Clip(stage), filled), check).Layer
}

// withRegistry tells a manager of the spec's private server for it.
func (b builder) withRegistry(run *Run, manager string) *Run {
	address, login := b.image.PyPI.Index, b.image.PyPI.Login
	switch manager {
	case spec.NPMManager:
		run.Mounts = append(run.Mounts, scriptMount("npm-shell.sh", "shell"))
		return withNPM(run, b.image.NPM)
	case spec.PNPMManager, spec.YarnManager, spec.BunManager:
		return withNPM(run, b.image.NPM)
	case spec.CargoManager:
		return run
	case spec.GoManager:
		address, login = b.image.Go.Proxy, b.image.Go.Login
	}
	if address != "" {
		run.Env = append(run.Env, "MSB_INDEX="+address)
	}
	if parsed, err := url.Parse(address); err == nil && login.TokenSecret != "" {
		run.Env = append(run.Env, "MSB_LOGIN_HOST="+parsed.Host, "MSB_LOGIN_NAME="+cmp.Or(login.Username, "__token__"))
		run.Mounts = append(run.Mounts, Mount{Target: "MSB_LOGIN_TOKEN", Secret: &Secret{ID: login.TokenSecret, AsEnv: true}})
	}
	return run
}

// storeSets counts the sets that fill a manager's store.
func (b builder) storeSets(manager string) (count int) {
	for _, set := range b.image.Prebake {
		if set.FillsStore() && set.Manager() == manager {
			count++
		}
	}
	return count
}

// hasPNPMIndex reports whether a set fills a store that has one index, as pnpm's has from version 11.
func (b builder) hasPNPMIndex() bool {
	return version.Major(b.image.Tools["pnpm"].Version) >= 11 && b.storeSets(spec.PNPMManager) > 0
}

// joinIndexes keeps the last set's index from hiding the others', and a kept home's from hiding them all.
func (b builder) joinIndexes(sets []Step) Step {
	run := script("pnpm-join.sh", pnpmStore)
	for n, set := range sets {
		run.Mounts = append(run.Mounts, Mount{Target: scratchDir + "/sets/" + strconv.Itoa(n), From: set.Layer})
	}
	return layer(Label{"join the indexes of pnpm's sets", "prebake"}, b.indexStage(), run)
}

// indexStage can rewrite pnpm's index.
func (b builder) indexStage() []Step { return b.buildStage("sqlite3") }

// toolNamed is empty for a tool that the image does not get.
func (b builder) toolNamed(name string) part {
	for _, tool := range b.image.SelectedTools() {
		if tool.Name == name {
			return b.tool(tool)
		}
	}
	return part{}
}

// withGit lets a script unpack git, which few projects need. It takes none of apt's caches, so as to wait for none.
func withGit(run *Run) *Run {
	run.Mounts = append(run.Mounts, scriptMount("apt-unpack.sh", "unpack"), scriptMount("apt-lists.sh", "lists"), scriptMount("apt-own.awk", "own"),
		Mount{Target: scratchDir + "/apt", Tmpfs: true})
	run.LooksUp.Unpack = []string{"git"}
	return run
}
