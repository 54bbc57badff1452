package mount

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/credential"
	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// The well-known places, as paths in the home directory and as variables that name others.
var (
	credentialVariables = []string{"AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "DOCKER_CONFIG", "GNUPGHOME"}
	startUpPaths        = []string{
		".profile", ".bash_profile", ".bashrc", ".zshenv", ".zprofile", ".zshrc", ".config/fish", ".gitconfig", ".config/git",
		".config/systemd/user", ".config/autostart", "Library/LaunchAgents",
	}
	pluginPaths     = []string{".terraform.d/plugins", ".terraform.d/plugin-cache", ".local/share/terraform/plugins", ".terraformrc", ".tofurc"}
	pluginVariables = []string{"TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR", "TF_CLI_CONFIG_FILE"}
)

// danger is one kind of harm that a mount can allow.
type danger struct {
	// words has a %s for the places.
	words string
	// byWriting is set when a read-only mount is safe.
	byWriting bool
}

const narrowOrReadOnly = " Set read_only = true, or mount a narrower path."

var (
	readsState       = danger{"The guest can read the root module %s, with what terraform.tfvars and the state hold. Keep the configuration outside the mount.", false}
	readsCredentials = danger{"The guest can read the credentials in %s. Mount a narrower path, and hand over a token as an msb_secret.", false}
	writesModule     = danger{"The guest can rewrite the configuration in %s, and so its own policy and what the next plan runs on the host. Keep the configuration outside the mount.", true}
	writesPath       = danger{"The guest can put programs on the host's PATH, in %s." + narrowOrReadOnly, true}
	writesMsb        = danger{"The guest can replace msb itself, %s." + narrowOrReadOnly, true}
	writesPlugins    = danger{"The guest can change the plugins that Terraform runs, through %s." + narrowOrReadOnly, true}
	writesStartUp    = danger{"The guest can change what the host's shell, session or git runs, in %s." + narrowOrReadOnly, true}
	writesCommand    = danger{"The guest can change what a secret's from_command runs on the host, in %s." + narrowOrReadOnly, true}
	writesGit        = danger{"The guest can write %s, whose settings can make the host's git run any program, even at `git status`. Hand the repository over with clones instead, or set read_only = true.", true}
	mayWriteGit      = danger{"%s has too many directories to be searched for repositories, through which the guest could run programs on the host." + narrowOrReadOnly, true}
)

// extent is how much of a place a mount must hold to be a danger.
type extent int

const (
	// anyFile counts a hard link too, which can take a search of the whole mount.
	anyFile extent = iota
	// anyPart is for programs, which their installers often hard-link.
	anyPart
	// itsTop is the directory itself or a file right in it, and nothing in a directory further down.
	itsTop
	// allOfIt is the directory itself.
	allOfIt
	// inRepository is for what repositoriesIn has found, which has no Place.
	inRepository
)

// hazard is a place on the host that a guest must not reach by accident.
type hazard struct {
	*hostfile.Place
	danger
	extent
	// written is the place's usual path, and shown the path by which messages and expose name it.
	written, shown string
}

// hazards lists the hazards of this machine. Terraform starts a provider in the root module, so that is the working directory.
func (g Guard) hazards() (all []hazard) {
	add := func(d danger, e extent, paths ...string) {
		for _, path := range paths {
			if filepath.IsAbs(path) {
				all = append(all, hazard{hostfile.Locate(path), d, e, path, path})
			}
		}
	}
	// The plan reports a damaged record and a missing msb itself.
	secretFiles, _ := g.Secrets.SourceFiles(false)
	commandFiles, _ := g.Secrets.CommandFiles()
	msbProgram, _ := g.Msb.Program()
	provider, _ := os.Executable()
	var root string
	if !g.Served {
		root, _ = os.Getwd()
		root = hostfile.Canonical(root)
	}

	add(readsState, allOfIt, root)
	add(writesModule, allOfIt, root)
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.Contains(name, ".tfstate") || strings.Contains(name, ".tfvars"):
			add(readsState, anyFile, filepath.Join(root, name))
			fallthrough
		case strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tf.json") || strings.HasSuffix(name, ".tofu"):
			add(writesModule, anyFile, filepath.Join(root, name))
		}
	}
	add(writesPlugins, anyPart, filepath.Join(root, ".terraform"))
	// Messages and expose name the root module, and not each of its files.
	for i := range all {
		all[i].shown = root
	}
	add(writesModule, allOfIt, localModules(root)...)
	add(readsCredentials, anyFile, existing(wellKnown(credential.InHome, credentialVariables))...)
	add(readsCredentials, anyFile, existing(slices.Collect(maps.Keys(secretFiles)))...)
	add(readsCredentials, anyFile, existing(slices.Collect(maps.Keys(declared.Secrets())))...)
	// A guest could create the places below, so they count even where they are missing.
	add(writesPath, itsTop, filepath.SplitList(os.Getenv("PATH"))...)
	add(writesMsb, anyPart, msbProgram)
	add(writesPlugins, anyPart, wellKnown(pluginPaths, pluginVariables)...)
	if !lexical.Within(provider, root) {
		add(writesPlugins, anyPart, provider)
	}
	add(writesStartUp, anyFile, wellKnown(startUpPaths, nil)...)
	add(writesCommand, anyFile, commandFiles...)
	return all
}

// reachedBy reports whether a mount of dir would show the hazard.
func (h hazard) reachedBy(dir *hostfile.Place) bool {
	// The guest could repoint a link on the way.
	if h.In(dir) || (h.byWriting && h.LinkIn(dir) != "") {
		return true
	}
	switch h.extent {
	case anyFile:
		return h.Overlaps(dir) || h.HardLinksIn(dir) != nil
	case anyPart:
		return h.Overlaps(dir)
	case itsTop:
		info, err := os.Stat(dir.Path)
		return err == nil && !info.IsDir() && hostfile.Locate(filepath.Dir(dir.Path)).Is(h.Place)
	default:
		return false
	}
}

// mostSearched bounds the directories that a plan reads in one mount.
const mostSearched = 50_000

// repositoriesIn finds the repository's own directory that a writable mount lies in, or the first
// few in the mount. A mount of more than limit directories is taken to hold a repository.
func repositoriesIn(mount microvm.Mount, limit int) (found []hazard) {
	const enough = 3
	if mount.ReadOnly {
		return nil
	}
	add := func(d danger, path string) []hazard {
		return append(found, hazard{danger: d, extent: inRepository, shown: path})
	}
	has := func(dir string, names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { _, err := os.Lstat(filepath.Join(dir, name)); return err != nil })
	}
	isGitDir := func(dir string) bool { return has(dir, "HEAD", "objects", "refs") }
	for above := mount.Host; above != filepath.Dir(above); above = filepath.Dir(above) {
		if filepath.Base(above) == ".git" || isGitDir(above) {
			return add(writesGit, mount.Host)
		}
	}
	queue := []string{mount.Host}
	for ; len(queue) > 0 && len(found) < enough && limit > 0; queue, limit = queue[1:], limit-1 {
		switch next := queue[0]; {
		case has(next, ".git"):
			found = add(writesGit, filepath.Join(next, ".git"))
		case isGitDir(next):
			found = add(writesGit, next)
		default:
			entries, _ := os.ReadDir(next)
			for _, entry := range entries {
				if entry.IsDir() && entry.Name() != "node_modules" {
					queue = append(queue, filepath.Join(next, entry.Name()))
				}
			}
		}
	}
	if found == nil && len(queue) > 0 {
		return add(mayWriteGit, mount.Host)
	}
	return found
}

// localModules gives the directories outside root of the modules that `terraform init` has found.
func localModules(root string) (dirs []string) {
	var manifest struct{ Modules []struct{ Dir string } }
	text, _ := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
	_ = json.Unmarshal(text, &manifest) // A configuration with no modules has no such file.
	for _, module := range manifest.Modules {
		if dir := relativeTo(root, module.Dir); !lexical.Within(dir, root) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func existing(paths []string) (found []string) {
	for _, path := range paths {
		if _, exists := hostfile.Identify(path); exists {
			found = append(found, path)
		}
	}
	return found
}

func wellKnown(inHome, variables []string) (all []string) {
	for _, name := range inHome {
		if path, err := hostfile.Absolute("", "~/"+name); err == nil {
			all = append(all, path)
		}
	}
	for _, variable := range variables {
		for _, name := range filepath.SplitList(os.Getenv(variable)) {
			if path, err := filepath.Abs(name); err == nil && name != "" {
				all = append(all, path)
			}
		}
	}
	return all
}
