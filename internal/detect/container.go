package detect

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect/devcontainer"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Container is what a sandbox can take of a dev container. File is empty if the repository has none.
type Container struct {
	File string
	// Image is in a registry. Dockerfile is relative to Context.
	Image, Dockerfile, Context string
	Build                      spec.Dockerfile

	Env   map[string]string
	Ports []devcontainer.Port
	CPUs  int
	// Memory and Storage are in bytes.
	Memory, Storage int64

	tools []string
}

// whyNot has the reason for each key that users would miss. Keys in carried need none.
var (
	whyNot = map[string]string{
		"initializeCommand": "it would run on the host",
		"mounts":            "a repository may not mount a path of the host",
		"workspaceMount":    "the sandbox works in its own clone",
		"runArgs":           "they are Docker's",
		"dockerComposeFile": "the sandbox has the usual base, and Docker with which to start the other services",
		"remoteUser":        "the user is agent",
		"containerUser":     "the user is agent",
		"customizations":    "they are an editor's",
	}
	carried = []string{
		"$schema", "name", "image", "build", "dockerFile", "context", "features", "containerEnv", "remoteEnv", "forwardPorts", "appPort", "hostRequirements", "service",
	}
	featurePackages = map[string][]string{"git": nil, "common-utils": nil, "git-lfs": {"git-lfs"}, "github-cli": {"gh"}}

	// withoutApt are the families of images that are known to have none.
	withoutApt = lexical.Pattern(`(?i)alpine|fedora|centos|rocky|alma|\bubi\d|archlinux|suse|wolfi|chainguard|amazonlinux|nixos|mariner|azurelinux`)
	fromLine   = lexical.Pattern(`(?im)^\s*FROM\s.*`)
)

func (r *repository) readContainer() {
	others, _ := filepath.Glob(filepath.Join(r.top, ".devcontainer", "*", "devcontainer.json"))
	for n, other := range others {
		others[n], _ = filepath.Rel(r.top, other)
	}
	for _, name := range append([]string{".devcontainer/devcontainer.json", ".devcontainer.json"}, others...) {
		text := r.text(name)
		if text == "" || !lexical.IsPlain(name) {
			continue
		}
		file, err := devcontainer.Parse(text)
		if err != nil {
			r.omit("%s %v.", name, err)
			return
		}
		r.Container = Container{File: name, Env: map[string]string{}, CPUs: file.HostRequirements.CPUs}
		r.Container.Memory, _ = units.RAMInBytes(file.HostRequirements.Memory) // Most files name none.
		r.Container.Storage, _ = units.RAMInBytes(file.HostRequirements.Storage)
		r.containerBase(file)
		r.containerFeatures(file)
		r.containerEnv(file)
		r.containerPorts(file)
		r.containerKeys(file)
		return
	}
}

func (r *repository) omitKey(what, why string) {
	r.omit("%s: %s is not carried over, because %s.", r.Container.File, what, why)
}

func (r *repository) containerKeys(file devcontainer.File) {
	for _, key := range file.Keys {
		switch {
		case key == "dockerComposeFile":
			r.Docker = r.Container.File
			r.omitKey(key, whyNot[key])
		case whyNot[key] != "":
			r.omitKey(key, whyNot[key])
		case strings.HasSuffix(key, "Command"):
			r.omitKey(key, "no command of the repository's is run unasked. Run it in the sandbox, or put it in on_start")
		case !slices.Contains(carried, key):
			r.omitKey(key, "a sandbox has no such setting")
		}
	}
}

func (r *repository) containerBase(file devcontainer.File) {
	if tool, _ := file.ImageTool(); tool != "" {
		r.Container.tools = append(r.Container.tools, tool)
	}
	switch base, err := spec.ParseBase(file.Image); {
	case file.Build.Dockerfile != "":
		r.containerDockerfile(file)
	case file.Image == "":
	case err != nil || base.Kind != spec.FromRegistry:
		r.omitKey("image", "it is not an image in a registry")
	case withoutApt().MatchString(file.Image):
		r.omitKey("image", "a base must have apt")
	default:
		r.Container.Image = file.Image
	}
}

func (r *repository) containerDockerfile(file devcontainer.File) {
	dir := path.Dir(r.Container.File)
	name, context := path.Join(dir, file.Build.Dockerfile), path.Join(dir, file.Build.Context)
	top, _ := hostfile.RealPath(r.top)
	resolved, err := hostfile.RealPath(filepath.Join(top, context))
	if info, _ := os.Stat(resolved); err != nil || info == nil || !info.IsDir() || !lexical.Within(resolved, top) ||
		path.IsAbs(file.Build.Context) || path.IsAbs(file.Build.Dockerfile) || !filepath.IsLocal(name) || !lexical.IsPlain(name+context) {
		r.omitKey("build", "its Dockerfile and its context must be in the repository")
		return
	}
	switch stages := fromLine().FindAllString(r.text(name), -1); {
	case stages == nil:
		r.omitKey("build", name+" is missing, or is no Dockerfile")
		return
	case withoutApt().MatchString(stages[len(stages)-1]) && file.Build.Target == "":
		r.omitKey("build", "a base must have apt")
		return
	}
	r.Container.Context, r.Container.Build.Target = context, file.Build.Target
	r.Container.Dockerfile, _ = filepath.Rel(context, name)
	r.Container.Build.Args = r.literals("build.args", file.Build.Args)
}

func (r *repository) containerFeatures(file devcontainer.File) {
	for _, feature := range slices.Sorted(maps.Keys(file.Features)) {
		name := devcontainer.Official(feature)
		packages, isPackage := featurePackages[name]
		switch {
		case isPackage:
			r.Packages = append(r.Packages, packages...)
		case slices.Contains([]string{"node", "python", "go", "rust"}, name):
			r.Container.tools = append(r.Container.tools, name)
		case strings.HasPrefix(name, "docker-"):
			r.Docker = r.Container.File
		case name == "sshd":
			r.omitKey("the Feature "+feature, "`msbtf ssh-config` needs no server in the image")
		default:
			r.omitKey("the Feature "+feature, "no tool stands for it")
		}
	}
}

func (r *repository) containerEnv(file devcontainer.File) {
	add := func(key string, env map[string]*string) {
		values := map[string]string{}
		for name, value := range env {
			if delete(r.Container.Env, name); value != nil {
				values[name] = *value
			}
		}
		maps.Copy(r.Container.Env, r.literals(key, values))
	}
	add("containerEnv", file.ContainerEnv)
	add("remoteEnv", file.RemoteEnv)
}

var (
	variableName = lexical.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// A default is what a variable of the host gives where it is not set.
	localDefault = lexical.Pattern(`\$\{(?:localEnv|env):\w+:([^${}]*)\}`)
)

// literals fills in the variables that need nothing of the host, and leaves out each value that has another.
func (r *repository) literals(key string, values map[string]string) map[string]string {
	kept := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := strings.ReplaceAll(localDefault().ReplaceAllString(values[name], "$1"), "${containerWorkspaceFolder}", spec.DefaultWorkdir)
		if name == "PATH" {
			value = strings.NewReplacer("${containerEnv:PATH}", "$PATH", "${PATH}", "$PATH").Replace(value)
		}
		switch {
		case !variableName().MatchString(name) || strings.ContainsRune(value, 0):
			r.omitKey(key+"."+name, "it cannot be a variable")
		case strings.Contains(value, "${localEnv:") || strings.Contains(value, "${env:") || strings.Contains(value, "${localWorkspace"):
			r.omitKey(key+"."+name, "a repository may not read the host's variables or paths. For a token, add an msb_secret")
		case strings.Contains(value, "${containerEnv:") || strings.Contains(value, "${containerWorkspace") || strings.Contains(value, "${devcontainerId"):
			r.omitKey(key+"."+name, "it depends on another variable")
		case strict.Redact(value) != value:
			r.omitKey(key+"."+name, "it may hold a credential, which would be in the state")
		default:
			kept[name] = value
		}
	}
	return kept
}

func (r *repository) containerPorts(file devcontainer.File) {
	const firstUnprivileged = 1024
	ports, others := file.Ports()
	for _, other := range others {
		r.omitKey("the port "+cmp.Or(other, `""`), "it is not a port of this container")
	}
	for _, port := range ports {
		if port.Host < firstUnprivileged {
			r.omit("%s: the port %d is not carried over, because only root can listen on it. Use `msbtf forward`.", r.Container.File, port.Host)
		} else {
			r.Container.Ports = append(r.Container.Ports, port)
		}
	}
}
