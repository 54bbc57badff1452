// Package spec is what a user asks of a sandbox: a Config as it is written, and the Spec that a check
// makes of it. It touches no file, process or clock.
package spec

import (
	"reflect"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Config is a sandbox as a user writes it.
type Config struct {
	Name             string            `yaml:"name" doc:"The sandbox's name in msb. Another name replaces it."`
	Enabled          *bool             `yaml:"enabled" doc:"‹false› stops the VM and keeps its disk. Default: true."`
	WhenOff          *string           `yaml:"when_off" doc:"What ‹shell› does while the sandbox is disabled: ‹refuse›, or run the command on the ‹host›. Default: ‹refuse›."`
	Image            string            `yaml:"image" doc:"An image in msb's store, usually an ‹msb_image›'s ‹reference›."`
	Pull             bool              `yaml:"pull" doc:"Pull the image from its registry if the store lacks it. Off by default, so that a missing local image is never replaced by a stranger's of the same name."`
	OnImageChange    *string           `yaml:"on_image_change" doc:"‹recreate› the VM for a new image, or ‹keep› it on the old one for as long as it has its disk. Default: ‹recreate›."`
	Keep             []string          `yaml:"keep" doc:"The guest paths that survive a new image. ‹~› is the guest user's home, and the clones are kept too. ‹[]› gives a clean disk with each image. Default: the home and the workdir."`
	PreventRecreate  bool              `yaml:"prevent_recreate" doc:"Make an error of each change that loses some of the root disk, as a new image does, or Docker's disk."`
	ForceDestroy     bool              `yaml:"force_destroy" doc:"Give up the work in the clones when the disk goes, without fetching it. By default the disk stays until all of it is on the host. A destroy sees only the state, so apply this first."`
	CPUs             *int              `yaml:"cpus" doc:"Virtual processors. Default: 1."`
	MaxCPUs          *int              `yaml:"max_cpus" doc:"Up to this, ‹cpus› changes without a restart."`
	Memory           *string           `yaml:"memory" doc:"Memory, such as ‹512M› or ‹4G›. Default: ‹1G›."`
	MaxMemory        *string           `yaml:"max_memory" doc:"Up to this, ‹memory› grows without a restart."`
	RootDisk         *string           `yaml:"root_disk" doc:"The size of the writable root disk. Growing it restarts the VM, and shrinking it loses the disk. Default: msb's, ‹4G›."`
	Workdir          *string           `yaml:"workdir" doc:"The guest directory in which commands start. Default: the image's."`
	Env              map[string]string `yaml:"env" doc:"Environment variables. They are in Terraform's state and readable in the guest: use ‹secrets› for credentials. In ‹PATH›, the entry ‹$PATH› stands for the image's, and nothing else is expanded."`
	EnvPassthrough   []string          `yaml:"env_passthrough" doc:"Names of variables to copy from Terraform's environment when the VM is created. Their values stay out of the state and of command lines, but msb stores them and the guest reads them. ‹shell› and ‹exec› pass on their caller's newer values."`
	Labels           map[string]string `yaml:"labels" doc:"Labels for msb's listings and metrics."`
	Egress           *string           `yaml:"egress" doc:"An ‹msb_egress_policy›'s ‹policy›. Without one the sandbox reaches its secrets' hosts and nothing else."`
	LogBlocked       *bool             `yaml:"log_blocked" doc:"Have msb write its debug log, from which ‹msbtf blocked› reads what the policy refused. A change restarts the VM. Default: true."`
	Secrets          []secret.Binding  `yaml:"secrets" doc:"The ‹binding› of each ‹msb_secret› to use."`
	PassthroughHosts []string          `yaml:"passthrough_hosts" doc:"More hosts that may receive the secrets' placeholders as they are, such as a model that needs no key. The hosts of all the sandbox's secrets always may, and msb cuts such a request to any other. This opens no host, and gives none a real value. ‹host› is the machine that the sandbox runs on."`
	Git              *GitConfig        `yaml:"git" doc:"Who commits in the guest."`
	Clones           []CloneConfig     `yaml:"clones" doc:"Repositories of the host, of which the guest gets its own clone. The command ‹fetch› and a destroy bring its work back. The image needs git."`
	Files            []FileConfig      `yaml:"files" doc:"Files and directories of yours to copy into the guest, such as an agent's settings. An edit on the host applies with no restart. Files of credentials stay behind."`
	Mounts           []MountConfig     `yaml:"mounts" doc:"Host directories and files to share with the guest."`
	Volumes          []VolumeConfig    `yaml:"volumes" doc:"Volumes to attach."`
	Ports            []PortConfig      `yaml:"ports" doc:"Guest ports to publish on the host."`
	Docker           *DockerConfig     `yaml:"docker" doc:"Run a Docker daemon in the guest, on a disk of its own that goes with the sandbox. The image needs ‹tools = { docker = {} }›."`
	OnStart          []StartConfig     `yaml:"on_start" doc:"Commands to start in the background, in order, after each boot."`
	Session          *session.Config   `yaml:"session" doc:"Becomes ‹SESSION_CONFIG› in the guest's environment."`

	// Unknown lists the values that only the apply will know. Their fields are zero.
	Unknown []strict.Path
}

// GitConfig is the author of the guest's commits.
type GitConfig struct {
	Name  *string `yaml:"name" doc:"Default: the ‹user.name› of the user who runs Terraform, at each boot."`
	Email *string `yaml:"email" doc:"Default: that user's ‹user.email›."`
}

// MountConfig is one host path.
type MountConfig struct {
	Host          string   `yaml:"host" doc:"The path on the host, which must exist. ‹~› is the home directory. Required."`
	Guest         *string  `yaml:"guest" doc:"The absolute path in the guest. Default: the host's, with symbolic links resolved."`
	ReadOnly      bool     `yaml:"read_only" doc:"The guest cannot change it."`
	Expose        []string `yaml:"expose" doc:"The dangerous places that the mount may open to the guest, such as credentials or the root module. The plan refuses any other, and says what to write here. Each is a path on the host, absolute or relative to ‹host›. ‹.git› stands for every repository in the mount, through which the guest can run programs on the host."`
	WritableHooks bool     `yaml:"writable_hooks" doc:"Let the guest write a git repository's hooks, which the host's git runs. It counts as ‹.git› in ‹expose›."`
	Quota         *string  `yaml:"quota" doc:"How much the guest may add to it. Default: msb's, ‹4G›."`
}

// VolumeConfig is one attached volume.
type VolumeConfig struct {
	Name     string `yaml:"name" doc:"An ‹msb_volume›'s ‹name›. Required."`
	Guest    string `yaml:"guest" doc:"The absolute path in the guest. Required."`
	ReadOnly bool   `yaml:"read_only" doc:"The guest cannot change it."`
}

// PortConfig is one published port.
type PortConfig struct {
	Guest    int     `yaml:"guest" doc:"The port in the guest, where the server must listen on all addresses. Required."`
	Host     *int    `yaml:"host" doc:"The port on the host. Default: the guest's."`
	Address  *string `yaml:"address" doc:"The host address to listen on. Default: ‹127.0.0.1›."`
	Protocol *string `yaml:"protocol" doc:"‹tcp› or ‹udp›. Default: ‹tcp›."`
}

// DockerConfig is the guest's Docker daemon.
type DockerConfig struct {
	DiskSize *string `yaml:"disk_size" doc:"The size of ‹/var/lib/docker›. Another size starts with an empty disk. Default: ‹20G›."`
}

// StartConfig is one command that runs after each boot.
type StartConfig struct {
	Run     string  `yaml:"run" doc:"A shell command. It starts in ‹workdir›. Required."`
	Name    *string `yaml:"name" doc:"Names its log, ‹~/.local/state/on-start/NAME.log› in the guest. Default: its index in the list."`
	User    *string `yaml:"user" doc:"The guest user, by name. Default: the image's."`
	Ready   *string `yaml:"ready" doc:"A shell command that succeeds once it is ready. The apply waits for that, and each refresh checks it again for ‹active›."`
	Timeout *string `yaml:"timeout" doc:"How long to wait for ‹ready›, such as ‹90s›. Default: ‹2m›."`
}

// CloneConfig is one repository.
type CloneConfig struct {
	Host        string  `yaml:"host" doc:"The top of a checkout on the host, or a bare repository. ‹~› is the home directory. Required."`
	Guest       string  `yaml:"guest" doc:"The absolute path in the guest, usually the image's workdir. Required."`
	Ref         *string `yaml:"ref" doc:"The branch, tag or commit at which the clone starts. Default: the host's current branch."`
	Uncommitted bool    `yaml:"uncommitted" doc:"Also bring the checkout's edited and untracked files, as changes that are not committed, when the clone is made. Ignored files and files of credentials stay behind."`
}

// FileConfig is one file or directory to copy.
type FileConfig struct {
	Host  string  `yaml:"host" doc:"The path on the host. ‹~› is the home directory. Symbolic links are followed. Required."`
	Guest *string `yaml:"guest" doc:"The path of the copy, which the guest's user must be able to write. ‹~› is that user's home. Default: the same place in that home as ‹host› has in yours."`
}

// Standing sets apart the problems of arguments that the last apply had too, such as a mounted directory
// that has since moved. The host has caused those problems, and they must not keep a VM from stopping.
func (c Config) Standing(earlier Config, problems strict.Problems) (standing, others strict.Problems) {
	sameMount := func(a, b MountConfig) bool { return a.Host == b.Host && reflect.DeepEqual(a.Guest, b.Guest) }
	unchanged := map[string]bool{
		"mounts":          isSubset(c.Mounts, earlier.Mounts, sameMount),
		"clones":          isSubset(c.Clones, earlier.Clones, func(a, b CloneConfig) bool { return reflect.DeepEqual(a, b) }),
		"files":           isSubset(c.Files, earlier.Files, func(a, b FileConfig) bool { return reflect.DeepEqual(a, b) }),
		"env_passthrough": isSubset(c.EnvPassthrough, earlier.EnvPassthrough, func(a, b string) bool { return a == b }),
	}
	for _, problem := range problems {
		if unchanged[problem.Path.Root()] {
			standing = append(standing, problem)
		} else {
			others = append(others, problem)
		}
	}
	return standing, others
}

func isSubset[T any](part, whole []T, same func(T, T) bool) bool {
	return !slices.ContainsFunc(part, func(a T) bool { return !slices.ContainsFunc(whole, func(b T) bool { return same(a, b) }) })
}
