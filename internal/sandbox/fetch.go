package sandbox

import (
	"context"
	"errors"
	"fmt"
)

// FetchStopped fetches the clones of a sandbox whose VM is off. A helper VM borrows the disk, with no network
// and no secret, and the sandbox's own VM can start afterwards as if nothing had happened.
func (s *Sandbox) FetchStopped(ctx context.Context) (err error) {
	root, err := s.disk().Inspect(s.VM)
	switch {
	case err != nil:
		return err
	case !root.Exists():
		return errNoDisk
	case root.Obstacle != "":
		return fmt.Errorf("no other VM can have its disk, because %s. Start the sandbox, and fetch again", root.Obstacle)
	}
	if err := s.Msb.CheckHypervisor(); err != nil {
		return err
	}
	r := &rescuer{Sandbox: s, record: s.Record}
	helper, err := r.helperOn(ctx, root)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
		defer cancel()
		err = errors.Join(err, s.disk().RemoveHelper(ctx))
	}()
	name, err := s.disk().Lend(ctx, s.VM, helper)
	if err != nil {
		return fmt.Errorf("no VM could be started from its disk: %w", err)
	}
	s.NoteFetch(s.Ask(Need{Fetch: s.FetchFrom(ctx, name)}).Fetched)
	return nil
}

// FetchFrom asks for all the clones, from a VM that runs on the sandbox's disk.
func (s *Sandbox) FetchFrom(ctx context.Context, vm string) *Fetch {
	return &Fetch{VM: vm, Namespace: s.Name, Clones: s.destinations(s.Record), Limit: 2 * halfTheTime(ctx)}
}
