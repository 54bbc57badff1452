package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Remove deletes id's VM, disk and record, and whatever only they kept. Another's VM of the same
// name is left alone, with a warning.
func (m *Manager) Remove(ctx context.Context, id Identity) (warnings []string, err error) {
	unlock, err := m.lock(ctx, id.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored, err := m.load(id.Name)
	if err != nil {
		return nil, err
	}
	if stored != nil && !id.holds(stored) {
		return []string{fmt.Sprintf("The sandbox %q was left alone, because another resource holds it now.", id.Name)}, nil
	}
	vm, err := m.settled(ctx, id, stored)
	if err != nil {
		return nil, err
	}
	kept, err := m.disk(id).Inspect(nil)
	if err == nil && (vm == nil || id.owns(stored, vm)) {
		warnings, vm, err = m.rescue(ctx, id, stored, vm)
	}
	switch {
	case err != nil:
		return nil, err
	case vm == nil:
		if err := m.clearLeftovers(id, stored); err != nil {
			return nil, err
		}
	case !id.owns(stored, vm):
		warnings = append(warnings, fmt.Sprintf("The sandbox %q in msb was left alone, because it is not the one that this configuration made.", id.Name))
	default:
		if err := m.destroy(ctx, vm); err != nil {
			return nil, err
		}
	}
	if stored != nil || kept.Owner == id.Owner || id.Adopt != "" || (vm != nil && id.owns(stored, vm)) {
		if err := m.disk(id).Remove(ctx); err != nil {
			return warnings, err
		}
	}
	if stored != nil && stored.Owner != id.Owner {
		if err := m.Shell(stored.identity()).Retire(ctx); err != nil {
			return warnings, err
		}
	}
	more, err := m.forget(ctx, id, stored != nil && stored.Spec.keepsAnything())
	return append(warnings, more...), err
}

func (s Spec) keepsAnything() bool {
	return len(s.Secrets) > 0 || slices.ContainsFunc(s.Mounts, func(m msb.Mount) bool { return m.Volume != "" })
}

// destroy shuts a VM down in good order, for its volumes' sake, and removes it.
func (m *Manager) destroy(ctx context.Context, vm *msb.Sandbox) error {
	if vm.Status != msb.StatusStopped && vm.Status != msb.StatusCrashed {
		if err := m.msb.StopSandbox(ctx, vm.Name); err != nil {
			return err
		}
	}
	return m.msb.RemoveSandbox(ctx, vm.Name)
}

// clearLeftovers removes the directory of a VM that msb began to make for us, and does not list.
func (m *Manager) clearLeftovers(id Identity, r *record) error {
	if !id.holds(r) || !r.Creating {
		return nil
	}
	return os.RemoveAll(m.msb.SandboxDir(id.Name))
}

// forget removes the record last, because without it Terraform takes the destroy for finished.
// With insist, it stays until the secrets and volumes that only it kept are gone.
func (m *Manager) forget(ctx context.Context, id Identity, insist bool) (warnings []string, err error) {
	if insist {
		others := New(m.msb)
		others.leaving = id.Name
		if err := others.sweep(ctx, id.Owner); err != nil {
			return nil, fmt.Errorf("its VM is gone, but a secret or volume that goes with it is not: %w", err)
		}
	}
	warnings = m.sweepImages(ctx)
	if err := m.Shell(id).Retire(ctx); err != nil {
		return warnings, err
	}
	if err := m.msb.Files().Remove(m.recordPath(id.Name)); err != nil {
		return warnings, err
	}
	// Two sandboxes that go at once may each have left something for the other's sake.
	return append(warnings, unswept(m.sweep(ctx, id.Owner))...), nil
}
