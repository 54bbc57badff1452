package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
)

// Fetch brings the work in a running sandbox's clones to the host.
func (m *Manager) Fetch(ctx context.Context, sandbox string, maxBytes int64) ([]clone.Report, error) {
	guest := sharedGuest{m, sandbox}
	r, err := guest.record(ctx)
	if err != nil {
		return nil, err
	}
	return clone.Fetch(ctx, guest, sandbox, r.destinations(ctx), maxBytes), nil
}

// Offer gives a running sandbox's clones the host's newer commits. ref is empty for each clone's
// own, and path for all the clones.
func (m *Manager) Offer(ctx context.Context, sandbox, path, ref string) (offers []clone.Offered, err error) {
	guest := sharedGuest{m, sandbox}
	r, err := guest.record(ctx)
	if err != nil {
		return nil, err
	}
	// A clone that is no longer asked for stays on record only to be fetched.
	clones := slices.DeleteFunc(r.destinations(ctx), func(c clone.Spec) bool { return !slices.ContainsFunc(r.Spec.Clones, samePlaces(c)) })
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

// sharedGuest is that of a sandbox which an apply may stop at any time.
type sharedGuest struct {
	*Manager
	sandbox string
}

func (g sharedGuest) Run(ctx context.Context, command clone.Command) error {
	return g.whileRunning(ctx, g.sandbox, func() error { return runningGuest{g.msb, g.sandbox}.Run(ctx, command) })
}

// record is that of a sandbox which runs with clones.
func (g sharedGuest) record(ctx context.Context) (*record, error) {
	if r, err := g.load(g.sandbox); err == nil && r != nil && len(r.Clones)+len(r.Spec.Clones) == 0 {
		return nil, errors.New("it has no clones. Add one to its msb_sandbox, and run terraform apply")
	}
	r, unlock, err := g.hold(ctx, g.sandbox)
	if err != nil {
		return nil, err
	}
	if unlock(); len(r.Clones) == 0 {
		return nil, errors.New("it is not running with its clones. Run terraform apply")
	}
	return r, nil
}
