// Package spec is what a user may say about an image, in Terraform or in a YAML file:
// its keys, their defaults and their rules.
package spec

import (
	"cmp"
	"path"
	"runtime"
	"slices"
	"strings"
)

// The account that every image has.
const (
	Agent     = "agent"
	AgentID   = 1000
	AgentHome = "/home/agent"
)

// Defaults for keys that are left out.
const (
	DefaultBase    = "ubuntu:24.04"
	DefaultWorkdir = "/workspace"
)

// LabelPrefix starts the labels that we put on an image ourselves.
const LabelPrefix = "dev.msb-terraform."

// Image describes one image.
type Image struct {
	Base         string                 `yaml:"base" doc:"What to build on: an image reference, ‹dockerfile://FILE›, ‹msb://REFERENCE› for an image in msb, ‹oci-layout://DIR[:TAG]› or ‹rootfs://FILE.tar›. It must be apt-based. A path is relative to the context. Default: ‹ubuntu:24.04›."`
	Dockerfile   Dockerfile             `yaml:"dockerfile" doc:"With a ‹dockerfile://› base: how it is built."`
	Platform     string                 `yaml:"platform" doc:"‹linux/amd64› or ‹linux/arm64›. Default: the architecture of the provider's ‹host›, which is usually this machine."`
	LockFile     string                 `yaml:"lock_file" doc:"A file in the context that fixes the base's digest and every deb, tool and npm package, so that the image is the same whenever it is built. ‹msbtf lock› writes it. It may be a symbolic link to a shared lock. Images can share one only if they have the same base, packages and tools."`
	Packages     []string               `yaml:"packages" doc:"apt packages, installed without their recommendations. ‹NAME=VERSION› pins one. Order does not matter."`
	Apt          Apt                    `yaml:"apt" doc:"Where packages come from. It stays in the image, so apt in the sandbox uses the same."`
	Tools        Tools                  `yaml:"tools" doc:"Programs, each in a layer of its own."`
	NPMGlobal    []string               `yaml:"npm_global" doc:"npm packages whose programs go on ‹PATH›, such as MCP servers and linters, each as ‹NAME@VERSION›. Each is a layer with a tree of its own in ‹/opt/msb/npm›. Their install scripts run with the image's node, but with none of ‹packages› and no registry's token, so install one that needs a compiler in a ‹run› step. It brings node if ‹tools.node› is not set. Order does not matter."`
	OpenCode     *OpenCode              `yaml:"opencode" doc:"OpenCode, ready to answer its first request with the network shut. It comes with ripgrep, and fetches no models, updates or language servers. To turn those on again, set ‹OPENCODE_DISABLE_MODELS_FETCH›, ‹OPENCODE_DISABLE_AUTOUPDATE› or ‹OPENCODE_DISABLE_LSP_DOWNLOAD› to ‹0› in ‹env›."`
	Prebake      map[string]Prebake     `yaml:"prebake" doc:"Sets of dependencies, by a name of your choice. A lockfile alone is fetched into its package manager's store. npm packages can also be installed at build time, for ‹msb-seed› to put in place."`
	NPM          NPM                    `yaml:"npm" doc:"Where the build gets npm packages. It does not stay in the image."`
	PyPI         PyPI                   `yaml:"pypi" doc:"A private index for the prebaked sets of Python. It does not stay in the image."`
	Go           GoProxy                `yaml:"go" doc:"A private proxy for the prebaked sets of Go. It does not stay in the image."`
	BuildSecrets map[string]BuildSecret `yaml:"build_secrets" doc:"Secrets for ‹run› steps and registries, by a name of your choice. A value reaches neither the image nor the hash, and is masked in the log."`
	Contexts     map[string]string      `yaml:"contexts" doc:"More directories to read from, by a name of your choice. A path is relative to the context, and may lead out of it. Each has its own ‹.dockerignore›."`
	Steps        []Step                 `yaml:"steps" doc:"What to do after the packages and tools, in order. Each step has exactly one of ‹copy›, ‹content›, ‹run› and ‹download›."`
	Checks       []string               `yaml:"checks" doc:"Scripts for ‹bash -e -o pipefail› that must pass before the image is registered or pushed. Each runs as ‹agent› in the workdir of the finished image, with no network but loopback, and what it writes is dropped. They are in the hash, so a reference stands for an image that has passed them, and a new check gives its sandboxes a new image."`
	Env          map[string]string      `yaml:"env" doc:"The image's environment, which ‹run› steps see too. Values are plain text, except that ‹$PATH› in ‹PATH› stands for the default. Not for secrets."`
	Labels       map[string]string      `yaml:"labels" doc:"The image's labels."`
	Workdir      string                 `yaml:"workdir" doc:"The working directory, which belongs to the user ‹agent›. Default: ‹/workspace›."`
	Sudo         *bool                  `yaml:"sudo" doc:"Whether ‹agent› has passwordless sudo. Default: true."`
	Triggers     map[string]string      `yaml:"triggers" doc:"Any change here rebuilds the image and reruns its commands, for what the hash cannot see, such as new apt versions. While a value is unknown, the files are read only during the apply."`
}

// Dockerfile is the options of a base that is a Dockerfile.
type Dockerfile struct {
	Args   map[string]string `yaml:"args" doc:"Values for its ‹ARG› instructions. Not for secrets."`
	Target string            `yaml:"target" doc:"The stage to build. Default: the last."`
	From   string            `yaml:"from" doc:"The name of one of ‹contexts›, which is then the Dockerfile's context, and what its path is relative to."`
}

// Apt says where packages come from.
type Apt struct {
	Mirror   string               `yaml:"mirror" doc:"URL that replaces the distribution's own archive, such as ‹https://mirror.example.com/ubuntu›. A third party's line in ‹sources.list› stays as it is."`
	Snapshot string               `yaml:"snapshot" doc:"With ‹lock_file›: URL of the archive's snapshots, for the versions that the archive has dropped. Each snapshot is a directory below it, such as ‹20260101T000000Z›. For Debian's security suite, ‹-security› is added to the URL. Default: on Ubuntu ‹https://snapshot.ubuntu.com/ubuntu›, which keeps them for at least two years, and else none."`
	Sources  map[string]AptSource `yaml:"sources" doc:"Extra repositories, by a name of your choice."`
}

// AptSource is one extra repository. It is trusted only under its own key.
type AptSource struct {
	URL        string   `yaml:"url" doc:"The repository's URL. Required."`
	Suites     []string `yaml:"suites" doc:"Such as ‹[\"noble\"]›, or ‹[\"./\"]› for a flat repository. Required."`
	Components []string `yaml:"components" doc:"Default: ‹[\"main\"]›, or none for a flat repository."`
	Key        string   `yaml:"key" doc:"Its signing key, as ASCII-armoured text. Give exactly one of ‹key›, ‹key_file› and ‹key_url›."`
	KeyFile    string   `yaml:"key_file" doc:"A file in the context that holds the key, armoured or binary."`
	KeyURL     string   `yaml:"key_url" doc:"Where to download the key."`
	KeySHA256  string   `yaml:"key_sha256" doc:"The checksum of ‹key_url›. Required with it."`
}

// Step is a copy, a text, a command or a download.
type Step struct {
	Name     string `yaml:"name" doc:"What logs and errors call the step. It is not part of the hash."`
	Platform string `yaml:"platform" doc:"‹linux/amd64› or ‹linux/arm64›: the other platform leaves this step out of its image and its hash."`

	Content *string `yaml:"content" doc:"The text of a small file, which is written at ‹to›. CRLF line ends become LF. Not for secrets."`

	Copy    string   `yaml:"copy" doc:"A file, a directory (its contents) or a pattern such as ‹*.json›, in the context."`
	From    string   `yaml:"from" doc:"With ‹copy›: the name of one of ‹contexts›, to copy from there."`
	Exclude []string `yaml:"exclude" doc:"With ‹copy›: patterns to leave out, written as in ‹.dockerignore›, relative to what is copied."`

	Download        string `yaml:"download" doc:"An http or https URL."`
	SHA256          string `yaml:"sha256" doc:"With ‹download›: its checksum. Required."`
	Unpack          bool   `yaml:"unpack" doc:"With ‹download›: unpack this tar or zip archive into the directory ‹to›."`
	StripComponents int    `yaml:"strip_components" doc:"With ‹unpack›: how many leading directories to drop from each path."`

	To    string `yaml:"to" doc:"With ‹copy›, ‹content› or ‹download›: the destination, absolute or relative to the workdir. End it with ‹/› to put a single file into a directory. Required."`
	Owner string `yaml:"owner" doc:"With ‹copy›, ‹content› or ‹download›: ‹USER[:GROUP]›, by name or number. Default: ‹agent› if ‹to› is under the workdir or ‹/home/agent›, and else ‹root›."`
	Mode  string `yaml:"mode" doc:"With ‹copy›, ‹content› or ‹download›: the files' permissions in octal, such as ‹\"0600\"›. Default: ‹0755› for an executable file and ‹0644› for any other. Directories are ‹0755›."`

	Run     string            `yaml:"run" doc:"A script for ‹bash -e -o pipefail›."`
	User    string            `yaml:"user" doc:"With ‹run›: ‹USER[:GROUP]›. Default: ‹root›."`
	Workdir string            `yaml:"workdir" doc:"With ‹run›: its directory. Default: the image's workdir."`
	Env     map[string]string `yaml:"env" doc:"With ‹run›: variables for this step alone. Not for secrets."`
	Cache   []string          `yaml:"cache" doc:"With ‹run›: directories that are kept between builds and left out of the image."`

	Secrets   []string          `yaml:"secrets" doc:"With ‹run›: build secrets, each as the file ‹/run/secrets/NAME›."`
	SecretEnv map[string]string `yaml:"secret_env" doc:"With ‹run›: variables, each set to the build secret that it names."`
}

// WithDefaults fills in the keys that were left out.
func (i Image) WithDefaults() Image {
	i.Base = cmp.Or(i.Base, DefaultBase)
	i.Platform = cmp.Or(PlatformName(i.Platform), i.Platform, "linux/"+runtime.GOARCH)
	i.Workdir = path.Clean(cmp.Or(i.Workdir, DefaultWorkdir))
	if i.Sudo == nil {
		i.Sudo = new(true)
	}
	return i
}

// WithUnixLineEnds is for a heredoc in a file with CRLF line ends, which has a carriage return on each line.
func (i Image) WithUnixLineEnds() Image {
	unix := strings.NewReplacer("\r\n", "\n").Replace
	i.Steps, i.Checks = slices.Clone(i.Steps), slices.Clone(i.Checks)
	for n, step := range i.Steps {
		if i.Steps[n].Run = unix(step.Run); step.Content != nil {
			i.Steps[n].Content = new(unix(*step.Content))
		}
	}
	for n, script := range i.Checks {
		i.Checks[n] = unix(script)
	}
	return i
}

var platformNames = map[string]string{
	"linux/amd64": "linux/amd64", "linux/x86_64": "linux/amd64", "amd64": "linux/amd64",
	"linux/arm64": "linux/arm64", "linux/arm64/v8": "linux/arm64", "linux/aarch64": "linux/arm64", "arm64": "linux/arm64",
}

// PlatformName is the usual spelling of a platform, or empty if msb cannot run it.
func PlatformName(platform string) string { return platformNames[platform] }

// GuestPath makes a path in the image absolute. It keeps a final slash, which marks a directory.
func (i Image) GuestPath(p string) string {
	directory := strings.HasSuffix(p, "/") || path.Base(p) == "." || path.Base(p) == ".."
	switch {
	case p == "~" || strings.HasPrefix(p, "~/"):
		directory = directory || p == "~"
		p = path.Join(AgentHome, p[1:])
	case !path.IsAbs(p):
		p = path.Join(i.Workdir, p)
	}
	if p = path.Clean(p); directory && p != "/" {
		p += "/"
	}
	return p
}

// IsWhiteout says why no image can hold a path for which HasWhiteout is true.
const IsWhiteout = "has a name that starts with .wh., which in an image's layer is an order to delete a file"

// HasWhiteout reports whether a part of the path p means something to the image format.
func HasWhiteout(p string) bool { return strings.HasPrefix(p, ".wh.") || strings.Contains(p, "/.wh.") }

// RelativePath is p as seen from the root of an image or a context, which ".." cannot leave. The root is ".".
func RelativePath(p string) string { return cmp.Or(path.Join("/", p)[1:], ".") }

// Below reports whether the guest path p is dir or lies in dir.
func Below(p, dir string) bool {
	return strings.HasPrefix(path.Clean(p)+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
}
