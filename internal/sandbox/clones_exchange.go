package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// startGrace is long enough for msb to have reached the guest.
const startGrace = 10 * time.Second

// Fetch brings the branches of a running sandbox's clones to the host.
func (m *Manager) Fetch(ctx context.Context, sandbox string, maxBytes int64) ([]clone.Report, error) {
	guest := sharedGuest{m, sandbox}
	clones, err := guest.clones(ctx)
	if err != nil {
		return nil, err
	}
	return clone.Fetch(ctx, guest, sandbox, clones, maxBytes), nil
}

// Offer gives a running sandbox's clones the host's newer commits. ref is empty for each clone's
// own, and path for all the clones.
func (m *Manager) Offer(ctx context.Context, sandbox, path, ref string) (offers []clone.Offered, err error) {
	guest := sharedGuest{m, sandbox}
	clones, err := guest.clones(ctx)
	if err != nil {
		return nil, err
	}
	if paths := (Spec{Clones: clones}).ClonePaths(); path != "" && !slices.Contains(paths, path) {
		return nil, fmt.Errorf("it has no clone at %s: choose one of %q", path, paths)
	}
	for _, c := range clones {
		if path != "" && c.Guest != path {
			continue
		}
		more, failure := c.Offer(ctx, guest, ref)
		if offers = append(offers, more...); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", c.Guest, failure))
		}
	}
	return offers, err
}

// sharedGuest is that of a sandbox which an apply may stop at any time. msb would boot it again
// for a command, so each starts under the lock. None keeps it, since turning off waits for no guest.
type sharedGuest struct {
	*Manager
	sandbox string
}

func (g sharedGuest) Run(ctx context.Context, command clone.Command) error {
	_, unlock, err := g.hold(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer time.AfterFunc(startGrace, unlock).Stop()
	return runningGuest{g.msb, g.sandbox}.Run(ctx, command)
}

func (g sharedGuest) clones(ctx context.Context) ([]clone.Spec, error) {
	r, unlock, err := g.hold(ctx)
	if err != nil {
		return nil, err
	}
	unlock()
	return r.Clones, nil
}

// hold asks only that the VM runs: work must be saved from one whose last apply failed too.
func (g sharedGuest) hold(ctx context.Context) (r *record, unlock func(), err error) {
	if err := msb.CheckObjectName(g.sandbox); err != nil {
		return nil, nil, err
	}
	waiting, cancel := context.WithTimeoutCause(ctx, applyTimeout, errors.New("an apply is changing it"))
	defer cancel()
	if unlock, err = hostfile.LockShared(waiting, g.lockPath(g.sandbox)); err != nil {
		return nil, nil, cmp.Or(context.Cause(waiting), err)
	}
	var vm *msb.Sandbox
	if r, err = g.load(g.sandbox); r != nil {
		vm, err = g.msb.InspectSandbox(ctx, g.sandbox)
	}
	switch {
	case err != nil:
	case r == nil:
		err = fmt.Errorf("%s has no record of it. Check the name, or run terraform apply", g.msb.Home())
	case len(r.Clones)+len(r.Spec.Clones) == 0:
		err = errors.New("it has no clones. Add one to its msb_sandbox, and run terraform apply")
	case !r.Spec.Enabled:
		err = errors.New("it is disabled. Set enabled = true, and run terraform apply")
	case vm == nil || !r.identity().owns(r, vm) || vm.Status != msb.StatusRunning || len(r.Clones) == 0:
		err = errors.New("it is not running with its clones. Run terraform apply")
	default:
		return r, sync.OnceFunc(unlock), nil
	}
	unlock()
	return nil, nil, err
}
