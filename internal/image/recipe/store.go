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

// Where each package manager keeps what it has fetched.
const (
	pnpmStore = spec.AgentHome + "/.local/share/pnpm/store"
	goStore   = spec.AgentHome + "/go/pkg/mod"
)

// store fills one manager's store with all its sets. They are one layer, because a store has an index.
func (b builder) store(manager string) part {
	var names, args []string
	var mounts []Mount
	builds := false
	for _, name := range slices.Sorted(maps.Keys(b.image.Prebake)) {
		set := b.image.Prebake[name]
		if set.Manager() != manager {
			continue
		}
		lockfile := path.Clean(set.Lockfile)
		files := &Selection{Origin: strict.Path("prebake").Key(name).Key("lockfile"), Path: lockfile, Project: &Project{Manager: manager, Dir: path.Dir(lockfile), Lockfile: lockfile}}
		names, args, builds = append(names, name), append(args, name, path.Dir(lockfile), strconv.FormatBool(set.Scripts)), builds || set.Scripts
		mounts = append(mounts, Mount{Target: scratchDir + "/sets/" + name, From: &Source{Context: files}})
	}
	if names == nil {
		return part{}
	}
	label := Label{"prebake " + strings.Join(names, ", "), strict.Path("prebake").Key(names[0])}
	if len(names) > 1 {
		label.Origin = "prebake"
	}

	var p part
	var stage []Step
	run := withGit(b.online(script("fill-store.sh", append([]string{manager}, args...)...)))
	switch manager {
	case spec.PNPMManager:
		run, stage = withNPM(run, b.image.NPM), slices.Concat(b.nodeStage(), b.toolNamed("pnpm").layers)
		// For a project on another file system, such as a mount, pnpm would start a store there. It reads the second file from version 11.
		p.home = texts(map[string]string{".config/pnpm/rc": "store-dir=" + pnpmStore + "\n", ".config/pnpm/config.yaml": "storeDir: " + pnpmStore + "\n"})
		run.Env = append(run.Env, "MSB_STORE="+pnpmStore)
	case spec.UVManager:
		// Wheels are chosen for the Python that uv finds, so it must find the same in both.
		p.system, stage, run.ImageEnv = []Step{b.aptInstall(label.Origin, "python3")}, b.buildStage("python3"), true
		if builds {
			stage = slices.Concat(b.baseSteps(), b.packages(p.system))
		}
		stage = slices.Concat(stage, b.toolNamed("uv").layers)
	default:
		// The cache is the same whichever Go fills it.
		stage, run.ImageEnv = b.buildStage("golang-go"), true
		p.env, p.othersEnv = map[string]string{"GOMODCACHE": goStore}, []string{"GOMODCACHE="}
		run.Env = append(run.Env, "MSB_STORE="+goStore)
	}
	run.Mounts = append(run.Mounts, mounts...)
	p.layers = []Step{layer(label, stage, run)}
	return p
}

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
