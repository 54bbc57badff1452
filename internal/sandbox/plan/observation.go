package plan

import (
	"maps"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// StatusAbsent is the status of a sandbox that has no VM.
const StatusAbsent = "absent"

// Observation is all that decides what a change costs. A refresh leaves one in Terraform's
// state, so that a saved plan says the same when it is applied, whatever has happened since.
type Observation struct {
	// VM and Known are both nil while there is no VM.
	VM    *microvm.Sandbox `json:"vm,omitempty"`
	Known *VMRecord        `json:"known,omitempty"`
	Disk  Disk             `json:"disk"`
	// Digests has the references in the store that bear on the disk. Without them, a tag that has moved is overlooked.
	Digests ImageDigests `json:"digests,omitempty"`
	// Policy is that of the last apply, and nil if the VM is still under another policy.
	Policy *egress.Policy `json:"policy,omitempty"`
	// Clones are the guest paths of the clones on record, and CloneVolumes the volumes that hold any of them.
	Clones       []string        `json:"clones,omitempty"`
	CloneVolumes []microvm.Mount `json:"clone_volumes,omitempty"`
	// UnsettledClones means that placing a clone, or its last fetch, has not ended well.
	UnsettledClones bool `json:"unsettled_clones,omitempty"`
	// Unready means that the guest has said that what was started in it is not ready.
	Unready bool `json:"unready,omitempty"`
	// Sessions name those that run in the guest.
	Sessions []string `json:"sessions,omitempty"`
	// Pod is nil unless the sandbox is in one.
	Pod *Pod `json:"pod,omitempty"`

	Findings `json:"findings,omitzero"`
}

// Pod is what decides whether a sandbox on a cluster needs another pod, and so a restart.
type Pod struct {
	// Outdated is why it is replaced, whatever the goal is.
	Outdated string `json:"outdated,omitempty"`
	// Secrets are the keys of Kubernetes Secrets that it has.
	Secrets []secret.KubernetesKey `json:"secrets,omitempty"`
}

// Findings are what only an apply learns, as it asks msb and the guest for more than a refresh does.
type Findings struct {
	// Ready means that the guest has passed its checks.
	Ready bool
	// Pulled means that the image has been asked of its registry.
	Pulled bool
	// Incomplete means that the VM's create was cut short, and HalfRemoved that its removal was.
	Incomplete, HalfRemoved bool
	// Unbootable is why msb would not start a stopped VM, and DiskError why the disk cannot be described.
	Unbootable, DiskError string
}

// VMRecord is what msb cannot tell about a VM, and so what a sandbox's record keeps.
type VMRecord struct {
	CreatedAt   string                `json:"created_at"`
	Defaults    microvm.ImageDefaults `json:"defaults"`
	Passthrough []string              `json:"env_passthrough,omitempty"`
	// Outdated is the creation time of a VM that stays for Plan.KeepsOutdatedVM.
	Outdated string `json:"spared,omitempty"`
	// Boot is nil unless the provider booted the VM, and all that follows a boot succeeded.
	Boot *BootRecord `json:"boot,omitempty"`
}

// DropPassthrough forgets the names that the goal no longer passes, and reports whether there were any. It must
// come before the VM loses their values, or a name that is put back would count as passed.
func (r *VMRecord) DropPassthrough(goal Goal) bool {
	had := len(r.Passthrough)
	r.Passthrough = slices.DeleteFunc(slices.Clone(r.Passthrough), func(name string) bool { return !slices.Contains(goal.Passthrough, name) })
	return len(r.Passthrough) < had
}

// Settle records that the last plan of an apply has been carried out on vm.
func (r *VMRecord) Settle(goal Goal, done Plan, vm *microvm.Sandbox) {
	if r.Outdated = ""; done.KeepsOutdatedVM {
		r.Outdated = vm.CreatedAt
	} else {
		r.DropPassthrough(goal)
	}
	if r.Boot != nil {
		r.Boot.RestartFor = ""
	}
}

// BootRecord is what a running guest has been given.
type BootRecord struct {
	ID      string                     `json:"id"`
	Memory  microvm.MiB                `json:"memory_mib"`
	Secrets map[string]secret.Revision `json:"secrets,omitempty"`
	// Git is the revision of git's settings in the guest.
	Git     string              `json:"git,omitempty"`
	OnStart []spec.StartCommand `json:"on_start,omitempty"`
	Clones  []spec.Clone        `json:"clones,omitempty"`
	Files   []spec.File         `json:"files,omitempty"`
	// RestartFor is the shape of a spec that an apply could not reach without a restart, which its plan had not shown.
	RestartFor string `json:"restart_for,omitempty"`
}

// Redacted is o as Terraform's state may hold it. A variable that was passed through may be a credential, so
// each value that the configuration did not give is replaced. The marks keep which values are equal,
// and no real value can hold a NUL.
func (o Observation) Redacted(configured map[string]string) Observation {
	const inherited, other = "\x00", "\x00\x00"
	if o.VM == nil {
		return o
	}
	env, defaults := o.VM.Env, o.Known.Defaults.Env
	o.VM, o.Known = new(*o.VM), new(*o.Known)
	o.VM.Env, o.Known.Defaults.Env = maps.Clone(env), maps.Clone(defaults)
	for name := range defaults {
		if name != "PATH" {
			o.Known.Defaults.Env[name] = inherited
		}
	}
	for name, value := range env {
		fallback, hasDefault := defaults[name]
		switch given, isGiven := configured[name]; {
		case name == "PATH" || (isGiven && given == value):
		case hasDefault && fallback == value:
			o.VM.Env[name] = inherited
		default:
			o.VM.Env[name] = other
		}
	}
	return o
}
