package sandbox

import (
	"context"
	"maps"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

// Observation is all that decides what a change costs. A refresh leaves one in Terraform's
// state, so that a saved plan says the same when it is applied, whatever has happened since.
type Observation struct {
	// VM and Known are both nil while there is no VM.
	VM    *microvm.Sandbox `json:"vm,omitempty"`
	Known *vmRecord        `json:"known,omitempty"`
	Disk  disk.Facts       `json:"disk"`
	// Digests has the references in the store that bear on the disk.
	Digests imageDigests `json:"digests,omitempty"`
	// Policy is that of the last apply, unless the VM is still under another.
	Policy *egress.Policy `json:"policy,omitempty"`
	Clones []string       `json:"clones,omitempty"`
	// Unready means that the guest has said that what we started in it is not ready.
	Unready bool `json:"unready,omitempty"`
}

// observe looks at the disk. r and vm may each be nil.
func (m *Manager) observe(id Identity, r *record, known *vmRecord, vm *microvm.Sandbox) (seen Observation, err error) {
	if vm != nil {
		seen.VM, seen.Known = vm, known
	}
	if r != nil {
		seen.Clones = Spec{Clones: r.Clones}.ClonePaths()
	}
	seen.Policy = m.policyOf(r, vm)
	seen.Disk, err = m.disk(id).Inspect(vm)
	return seen, err
}

// policyOf is nil when vm is under another policy than that of its record.
func (m *Manager) policyOf(r *record, vm *microvm.Sandbox) *egress.Policy {
	if r == nil || (vm != nil && !sameNetwork(m.machine(r.Spec).Network, vm.Network)) {
		return nil
	}
	return &r.Spec.Policy
}

// storable is the observation of a sandbox that id holds, fit for Terraform's state. It is nil if there can be none.
func (m *Manager) storable(ctx context.Context, id Identity, r *record, vm *microvm.Sandbox) *Observation {
	if r == nil || r.Holder != id.Holder || (vm != nil && (r.VM == nil || !id.owns(r, vm))) {
		return nil
	}
	seen, err := m.observe(id, r, r.VM, vm)
	if err == nil {
		seen.Digests, err = m.digestsFor(ctx, r.Spec.Image, seen.Disk)
	}
	if err != nil {
		return nil // A plan that needs the disk reports this.
	}
	if vm != nil {
		seen.VM, seen.Known = new(*vm), new(*r.VM)
		seen.VM.Env, seen.Known.Defaults.Env = redact(r.Spec.Env, vm.Env, r.VM.Defaults.Env)
	}
	return &seen
}

// redact hides the values that the configuration did not give, since a passed variable may be a
// credential. It leaves which of them are equal, in marks that no real value can be.
func redact(configured, env, defaults map[string]string) (hiddenEnv, hiddenDefaults map[string]string) {
	const inherited, other = "\x00", "\x00\x00"
	hiddenEnv, hiddenDefaults = maps.Clone(env), maps.Clone(defaults)
	for name := range defaults {
		if name != "PATH" {
			hiddenDefaults[name] = inherited
		}
	}
	for name, value := range env {
		fallback, hasDefault := defaults[name]
		switch given, isGiven := configured[name]; {
		case name == "PATH" || (isGiven && given == value):
		case hasDefault && fallback == value:
			hiddenEnv[name] = inherited
		default:
			hiddenEnv[name] = other
		}
	}
	return hiddenEnv, hiddenDefaults
}
