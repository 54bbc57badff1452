package sandbox

import (
	"context"
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// convergeAnew is converge that also gets past a VM whose create was cut short.
func (a *applier) convergeAnew(ctx context.Context) (err error) {
	// Asking first keeps a half-formatted disk from being taken for the sandbox's. msb 0.7.12 and
	// 0.7.13 cannot be asked, and tell only as they refuse a start.
	if a.vm != nil && !isBooted(a.vm) {
		err = a.msb.CheckStorage(ctx, a.id.Name)
	}
	if !errors.Is(err, msb.ErrIncomplete) {
		err = a.converge(ctx)
	}
	if !errors.Is(err, msb.ErrIncomplete) || a.vm == nil || isBooted(a.vm) {
		return err
	}
	// The VM has either the kept disk, which outlives it, or a new disk that nothing has run on.
	if err := a.msb.RemoveSandbox(ctx, a.id.Name); err != nil {
		return err
	}
	a.vm, a.record.VM, a.freedImage = nil, nil, true
	if err := a.save(a.record); err != nil {
		return err
	}
	return a.converge(ctx)
}
