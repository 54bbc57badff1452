package sandbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Start brings a sandbox back to its last apply, after a reboot or a crash. It makes no VM. A
// failure does not count as that of an apply, so it can be tried again.
func (m *Manager) Start(ctx context.Context, name string) (Outcome, error) {
	if err := microvm.CheckObjectName(name); err != nil {
		return Outcome{}, err
	}
	unlock, err := m.lock(ctx, name)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	r, err := m.load(name)
	switch {
	case err != nil:
		return Outcome{}, err
	case r == nil:
		return Outcome{}, m.noRecord()
	case r.unapplied() != "":
		return Outcome{}, fmt.Errorf("%s. Run terraform apply", r.unapplied())
	case !r.Spec.Enabled:
		return Outcome{}, errDisabled
	}
	a := &applier{Manager: m, id: r.identity(), spec: r.Spec, record: r, policy: &r.Spec.Policy, accepted: Accepted{Restart: true}}
	if a.vm, err = m.settled(ctx, a.id, r); err != nil {
		return Outcome{}, err
	}
	if a.vm == nil || r.VM == nil || !a.id.owns(r, a.vm) {
		return Outcome{}, fmt.Errorf("%s. Run terraform apply", m.status(a.id, r, a.vm).Problem)
	}
	if e, err := a.assess(); err != nil {
		return Outcome{}, err
	} else if e.cost == Recreate {
		return Outcome{}, fmt.Errorf("it needs a new VM, because %s. Run terraform apply", e.Why())
	}
	if err := a.converge(ctx); err != nil {
		return a.outcome, err
	}
	err = a.commit(ctx)
	return a.outcome, err
}

var errDisabled = errors.New("it is disabled. Set enabled = true, and run terraform apply")

func (m *Manager) noRecord() error {
	return fmt.Errorf("%s has no record of it. Run terraform apply, or check the name with `msbtf ls`", m.msb.Home())
}
