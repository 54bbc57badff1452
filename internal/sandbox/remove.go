package sandbox

import (
	"context"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Remove deletes id's VM and record, and whatever only they kept. Another's VM of the same
// name is left alone, with a warning.
func (m *Manager) Remove(ctx context.Context, id Identity) (warnings []string, err error) {
	unlock, err := hostfile.Lock(ctx, m.lockPath(id.Name))
	if err != nil {
		return nil, err
	}
	defer unlock()
	stored, err := m.load(id.Name)
	if err != nil {
		return nil, err
	}
	if id.ownsRecord(stored) && stored.Holder != id.Holder {
		return []string{fmt.Sprintf("The sandbox %q was left alone, because another msb_sandbox of the same name and owner has taken it over.", id.Name)}, nil
	}
	vm, err := m.settled(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case vm == nil:
	case !id.owns(vm):
		warnings = append(warnings, fmt.Sprintf("The sandbox %q in msb was left alone, because it is not the one that this configuration made.", id.Name))
	default:
		if err := m.destroy(ctx, vm); err != nil {
			return nil, err
		}
	}
	if stored != nil && !id.ownsRecord(stored) && (vm == nil || !id.owns(vm)) {
		return warnings, m.retireShell(id)
	}
	more, err := m.forget(ctx, id)
	return append(warnings, more...), err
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

func (m *Manager) forget(ctx context.Context, id Identity) (warnings []string, err error) {
	if err := hostfile.Remove(m.recordPath(id.Name)); err != nil {
		return nil, err
	}
	return m.sweep(ctx, id.Owner), m.retireShell(id)
}
