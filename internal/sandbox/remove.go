package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Remove deletes id's VM, disk and record, and whatever only they kept. Unless spec has
// ForceDestroy, it first saves the work in the clones, and fails if it cannot. spec is what
// Terraform's state holds. Another's VM of the same name is left alone, with a warning.
func (m *Manager) Remove(ctx context.Context, id Identity, spec Spec) (outcome Outcome, err error) {
	unlock, err := m.lock(ctx, id.Name)
	if err != nil {
		return outcome, err
	}
	defer unlock()
	stored, err := m.load(id.Name)
	if err != nil {
		return outcome, err
	}
	if stored != nil && !id.holds(stored) {
		return Outcome{Warnings: []string{fmt.Sprintf("The sandbox %q was left alone, because another resource holds it now.", id.Name)}}, nil
	}
	vm, err := m.settled(ctx, id, stored)
	if err != nil {
		return outcome, err
	}
	kept, err := m.disk(id).Inspect(nil)
	if err != nil {
		return outcome, err
	}
	if vm == nil {
		if err := m.clearLeftovers(id, stored); err != nil {
			return outcome, err
		}
	} else if !id.owns(stored, vm) {
		vm, outcome.Warnings = nil, []string{fmt.Sprintf("The sandbox %q in msb was left alone, because it is not the one that this configuration made.", id.Name)}
	}
	if stored != nil || kept.Owner == id.Owner || id.Adopt != "" || vm != nil {
		if !spec.ForceDestroy {
			outcome.Saved, vm, err = m.saveForRemoval(ctx, id, stored, spec, vm)
		}
		if err == nil {
			err = m.discard(ctx, id, vm)
		}
		if err != nil {
			return outcome, err
		}
	}
	if stored != nil && stored.Owner != id.Owner {
		if err := m.Shell(stored.identity()).Retire(ctx); err != nil {
			return outcome, err
		}
	}
	more, err := m.forget(ctx, id, stored != nil && stored.Spec.keepsAnything())
	outcome.Warnings = append(outcome.Warnings, more...)
	return outcome, err
}

// saveForRemoval is rescue for a destroy. stored is nil if the record is lost, and the state's clones then stand in.
func (m *Manager) saveForRemoval(ctx context.Context, id Identity, stored *record, spec Spec, vm *microvm.Sandbox) (notes []string, after *microvm.Sandbox, err error) {
	if stored == nil {
		return m.rescue(ctx, id, &record{Claim: id.Claim, Spec: spec, Clones: spec.Clones}, vm)
	}
	if notes, after, err = m.rescue(ctx, id, stored, vm); err == nil && len(stored.Clones) > 0 {
		// A removal that is cut short can leave a disk that no VM boots from.
		stored.Clones = nil
		_ = m.save(stored) // A full disk must not keep a destroy from freeing it.
	}
	return notes, after, err
}

// discard removes a VM, which may be nil, and the sandbox's kept disk.
func (m *Manager) discard(ctx context.Context, id Identity, vm *microvm.Sandbox) error {
	if vm != nil {
		if err := m.destroy(ctx, vm); err != nil {
			return err
		}
	}
	return m.disk(id).Remove(ctx)
}

func (s Spec) keepsAnything() bool {
	return len(s.Secrets) > 0 || slices.ContainsFunc(s.Mounts, func(m microvm.Mount) bool { return m.Volume != "" })
}

// destroy shuts a VM down in good order, for its volumes' sake, and removes it.
func (m *Manager) destroy(ctx context.Context, vm *microvm.Sandbox) error {
	if !isHalted(vm) {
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
