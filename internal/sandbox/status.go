package sandbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// The statuses that are ours, beside msb's.
const (
	// StatusAbsent is that of a sandbox with no VM.
	StatusAbsent = "absent"
	// StatusForeign is that of a sandbox whose name another's VM has taken.
	StatusForeign = "foreign"
)

// Status is how a sandbox stands.
type Status struct {
	Status string
	// Active means that commands run in the VM, under the configuration that was last asked for.
	Active bool
	// Problem says how the sandbox differs from that configuration. A disabled one can have none.
	Problem string
	// Seen is nil unless the sandbox is held and on record.
	Seen *Observation

	DesiredRevision, AppliedRevision string
	// VM is nil unless there is one and it is ours.
	VM *microvm.Sandbox
	// Policy is the encoded policy of the last apply, unless the VM is still under another.
	Policy string
	// Spec is nil unless the host has our record.
	Spec *Spec
	// Disk is set for a kept disk that is all that is left of the sandbox.
	Disk disk.Facts
}

// Status reads how id's sandbox stands now, once no apply is under way.
func (m *Manager) Status(ctx context.Context, id Identity) (Status, error) {
	_, status, err := m.read(ctx, id.Name, func(*record, *microvm.Sandbox) Identity { return id })
	return status, err
}

// Lookup is Status for whoever has the name. The owner is empty for a sandbox made by hand.
func (m *Manager) Lookup(ctx context.Context, name string) (Identity, Status, error) {
	return m.read(ctx, name, func(r *record, vm *microvm.Sandbox) Identity {
		id := Identity{Name: name}
		if vm != nil {
			id.Owner, id.Adopt = vm.Labels[ownerLabel], vm.CreatedAt
		}
		if r != nil && (vm == nil || r.identity().owns(r, vm)) {
			id.Claim = r.Claim
		}
		return id
	})
}

func (m *Manager) read(ctx context.Context, name string, identify func(*record, *microvm.Sandbox) Identity) (Identity, Status, error) {
	if err := microvm.CheckObjectName(name); err != nil {
		return Identity{}, Status{}, err
	}
	unlock, err := hostfile.LockShared(ctx, m.lockPath(name))
	if err != nil {
		return Identity{}, Status{}, err
	}
	defer unlock()
	stored, err := m.load(name)
	if err != nil {
		return Identity{}, Status{}, err
	}
	vm, err := m.msb.InspectSandbox(ctx, name)
	if err != nil {
		return Identity{}, Status{}, err
	}
	id := identify(stored, vm)
	if id.Holder == "" {
		stored = nil // It is the record of an earlier VM of this name.
	}
	status := m.status(id, stored, vm)
	status.Seen = m.storable(ctx, id, stored, vm)
	if stored == nil && vm == nil {
		if status.Disk, err = m.disk(id).Inspect(nil); err != nil {
			return Identity{}, Status{}, err
		}
	}
	// A plan must show the restart of a guest that is not ready, also after an apply that failed.
	if status.Active || (status.Seen != nil && status.Status == microvm.StatusRunning && stored.VM.Boot != nil) {
		booted := stored.Spec
		booted.OnStart = stored.VM.Boot.OnStart
		if err := m.probe(ctx, booted, stored.VM.Boot); err != nil {
			if status.Active, status.Problem = false, cmp.Or(status.Problem, firstLine(err)); status.Seen != nil {
				status.Seen.Unready = isUnready(err)
			}
		}
	}
	return id, status, ctx.Err()
}

// status is the one place that decides whether a sandbox is active.
func (m *Manager) status(id Identity, r *record, vm *microvm.Sandbox) Status {
	s := Status{Status: StatusAbsent}
	if id.holds(r) {
		s.DesiredRevision, s.AppliedRevision, s.Spec = r.DesiredRevision, r.AppliedRevision, &r.Spec
	}
	if vm != nil && id.owns(r, vm) {
		s.Status, s.VM = vm.Status, vm
	}
	if s.Spec != nil && m.policyOf(r, s.VM) != nil {
		s.Policy = r.Spec.Policy.Encode()
	}
	switch {
	case vm != nil && s.VM == nil:
		s.Status, s.Problem = StatusForeign, "a VM that is not this configuration's has its name"
	case s.Spec == nil:
		s.Problem = "this host has no record of an apply"
	case r.Holder != id.Holder:
		s.Problem = "it has been imported, and no apply has taken it over yet"
	default:
		s.Problem = cmp.Or(r.unapplied(), m.drift(r, vm))
		s.Active = s.Problem == "" && r.Spec.Enabled
	}
	return s
}

func (m *Manager) drift(r *record, vm *microvm.Sandbox) string {
	switch {
	case vm == nil && r.Spec.Enabled:
		return "its VM has been removed"
	case vm == nil:
		return ""
	case r.VM == nil:
		return "its VM was made outside Terraform"
	case r.Spec.Enabled && vm.Status == microvm.StatusPaused:
		return "its VM is paused, which an apply or `msb resume " + vm.Name + "` ends"
	case r.Spec.Enabled && vm.Status != microvm.StatusRunning,
		!r.Spec.Enabled && vm.Status != microvm.StatusStopped && vm.Status != microvm.StatusCrashed:
		return fmt.Sprintf("its VM's status is %s", vm.Status)
	case !r.Spec.Enabled && r.VM.Spared == vm.CreatedAt:
		return ""
	}
	c := m.compare(r.Spec, r.Owner, r.VM, vm)
	return c.why()
}
