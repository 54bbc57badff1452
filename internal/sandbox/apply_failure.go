package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Fail records an apply that failed before it could begin, and stops a VM that has more than spec. Its error adds to cause.
func (m *Manager) Fail(ctx context.Context, id Identity, spec Spec, cause error) error {
	unlock, err := m.lock(ctx, id.Name)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := m.load(id.Name)
	if err != nil {
		return err
	}
	note := m.noteFailure(id, cause)
	vm, err := m.msb.InspectSandbox(ctx, id.Name)
	return errors.Join(note, err, m.shutOff(ctx, id, stored, spec, vm))
}

func (m *Manager) noteFailure(id Identity, cause error) error {
	stored, err := m.load(id.Name)
	if stored == nil || (!id.holds(stored) && !id.Inherits(stored.Claim)) {
		return err
	}
	stored.Failure = firstLine(cause)
	return m.save(stored)
}

// fail records cause, and after a first apply removes what that made. Its error adds to cause.
func (a *applier) fail(ctx context.Context, cause error, first bool) error {
	a.record.Failure = firstLine(cause)
	// A full disk must not stop the removal that would free it.
	note := a.save(a.record)
	vm, err := a.msb.InspectSandbox(ctx, a.id.Name)
	if err != nil {
		return errors.Join(note, err, a.shutOff(ctx, a.id, a.record, a.spec, a.vm))
	}
	off := a.shutOff(ctx, a.id, a.record, a.spec, vm)
	if errors.Is(off, errShutOff) {
		vm.Status = microvm.StatusStopped
	} else if a.stoppedFirst && (vm == nil || !isBooted(vm)) {
		off = errShutOff
	}
	// One that cannot be removed now is on record for the next apply.
	if note = errors.Join(note, off); vm == nil {
		_ = a.disk(a.id).RemoveHelper(ctx)
		if err := a.clearLeftovers(a.id, a.record); err != nil {
			return errors.Join(note, err)
		}
	}
	a.outcome.Status = a.status(a.id, a.record, vm)
	if !first || a.found {
		a.outcome.Warnings = append(a.outcome.Warnings, a.sweepFreedImage(ctx)...)
		return note
	}
	if vm != nil && a.madeVM && a.id.owns(a.record, vm) {
		note = errors.Join(note, a.keepLog(cause))
		if err := errors.Join(checkStatusKnown(vm), ctx.Err()); err != nil {
			return errors.Join(note, err)
		}
		// Only a command of on_start can have been at work in a clone.
		if a.vm = vm; len(a.spec.OnStart) > 0 {
			if err := a.saveWork(ctx); err != nil {
				return errors.Join(note, err)
			}
		}
		if err := a.discard(ctx, a.id, a.vm); err != nil {
			return errors.Join(note, fmt.Errorf("the failed VM could not be removed, and the next apply takes it over: %w", err))
		}
	}
	warnings, err := a.forget(ctx, a.id, false)
	a.outcome.Warnings = append(a.outcome.Warnings, warnings...)
	return errors.Join(note, err)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Sprintf("%.1000s", line)
}
