package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// Spec is a checked Config, in one canonical form. It is stored and hashed: a new field must be
// left out of the JSON while it is unused, or an upgrade changes every revision.
type Spec struct {
	Name        string `json:"name"`
	Enabled     bool   `json:"enabled"`
	HostWhenOff bool   `json:"host_when_off,omitempty"`
	Image       string `json:"image"`
	Pull        bool   `json:"pull,omitempty"`
	KeepImage   bool   `json:"keep_image,omitempty"`
	// Keep is nil for the default, and empty for nothing.
	Keep            []string          `json:"keep,omitzero"`
	PreventRecreate bool              `json:"prevent_recreate,omitempty"`
	ForceDestroy    bool              `json:"force_destroy,omitempty"`
	CPUs            int               `json:"cpus"`
	MaxCPUs         int               `json:"max_cpus"`
	Memory          microvm.MiB       `json:"memory_mib"`
	MaxMemory       microvm.MiB       `json:"max_memory_mib"`
	RootDisk        microvm.MiB       `json:"root_disk_mib,omitempty"`
	Workdir         string            `json:"workdir,omitempty"`
	Env             map[string]string `json:"env,omitempty"`
	Passthrough     []string          `json:"env_passthrough,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	// Policy includes the secrets' hosts.
	Policy   egress.Policy    `json:"policy"`
	Secrets  []secret.Binding `json:"secrets,omitempty"`
	Unlogged Off              `json:"log_blocked,omitempty"`
	// PassthroughHosts may receive every secret's placeholder.
	PassthroughHosts []string     `json:"passthrough_hosts,omitempty"`
	Git              *GitIdentity `json:"git,omitempty"`
	Clones           []Clone      `json:"clones,omitempty"`
	Files            []File       `json:"files,omitempty"`
	// Mounts are the host paths, what git needs beside them, and the volumes.
	Mounts     []microvm.Mount `json:"mounts,omitempty"`
	Ports      []microvm.Port  `json:"ports,omitempty"`
	DockerDisk microvm.MiB     `json:"docker_disk_mib,omitempty"`
	OnStart    []StartCommand  `json:"on_start,omitempty"`
}

// Off is a setting that is on by default, and has been turned off. Its JSON is the setting's own value,
// which is left out while it is the default.
type Off bool

// MarshalJSON writes the setting's value.
func (o Off) MarshalJSON() ([]byte, error) { return json.Marshal(!bool(o)) }

// UnmarshalJSON reads the setting's value.
func (o *Off) UnmarshalJSON(text []byte) error {
	*o = string(text) == "false"
	return nil
}

// StartCommand is a checked StartConfig.
type StartCommand struct {
	Name    string `json:"name"`
	Run     string `json:"run"`
	User    string `json:"user,omitempty"`
	Ready   string `json:"ready,omitempty"`
	Seconds int    `json:"timeout_seconds,omitempty"`
}

// Revision names everything that s asks for.
func (s Spec) Revision() string {
	text, _ := json.Marshal(s) // plain data cannot fail
	return lexical.Key(string(text))
}

// Shape is Revision without the secrets' revisions, which can differ in each apply.
func (s Spec) Shape() string {
	s.Secrets = slices.Clone(s.Secrets)
	for i := range s.Secrets {
		s.Secrets[i].Revision = ""
	}
	return s.Revision()
}

// Portable reports whether Revision is the same for any owner, in any directory and home.
func (s Spec) Portable() bool {
	return s.DockerDisk == 0 && len(s.Clones)+len(s.Files) == 0 && !s.SharesHostPaths()
}

// Environment gives the guest's variables, from those of its image. As in an image, $PATH in PATH stands for the inherited value.
func (s Spec) Environment(image map[string]string) map[string]string {
	env := Merged(image, s.Env)
	if path, set := s.Env["PATH"]; set {
		dirs := strings.Split(path, ":")
		for i, dir := range dirs {
			if dir == "$PATH" || dir == "${PATH}" {
				dirs[i] = cmp.Or(image["PATH"], "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
			}
		}
		env["PATH"] = strings.Join(dirs, ":")
	}
	return env
}

// Merged has the entries of both maps. Those of over win.
func Merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}
