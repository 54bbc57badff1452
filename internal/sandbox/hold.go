package sandbox

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// startGrace is long enough for msb to have reached the guest.
const startGrace = 10 * time.Second

// whileRunning starts a guest command under the lock, because msb would boot a VM that an apply has
// just stopped. It does not keep the lock, since turning off waits for no guest.
func (m *Manager) whileRunning(ctx context.Context, name string, run func() error) error {
	_, unlock, err := m.hold(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	defer time.AfterFunc(startGrace, unlock).Stop()
	return run()
}

// hold asks only that the VM runs: work and logs are wanted from one whose last apply failed too.
func (m *Manager) hold(ctx context.Context, name string) (r *record, unlock func(), err error) {
	if err := microvm.CheckObjectName(name); err != nil {
		return nil, nil, err
	}
	waiting, cancel := context.WithTimeoutCause(ctx, applyTimeout, errors.New("an apply is changing it"))
	defer cancel()
	if unlock, err = hostfile.LockShared(waiting, m.lockPath(name)); err != nil {
		return nil, nil, cmp.Or(context.Cause(waiting), err)
	}
	r, vm, err := m.recorded(ctx, name)
	switch {
	case err != nil:
	case !r.Spec.Enabled:
		err = errDisabled
	case vm == nil || vm.Status != microvm.StatusRunning:
		err = errors.New("it is not running. " + r.remedy())
	default:
		return r, sync.OnceFunc(unlock), nil
	}
	unlock()
	return nil, nil, err
}
