// Package access reaches into a sandbox between applies: commands, logs, and what its policy has refused.
package access

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// startGrace is long enough for msb to have reached the guest.
const startGrace = 10 * time.Second

// Store is the sandboxes of one msb store.
type Store struct{ state.Store }

// open gives a sandbox that has a record. Its VM is nil unless that VM is the record's.
func (s Store) open(ctx context.Context, name string, access state.Access) (*state.Entry, error) {
	e, err := s.Open(ctx, name, access)
	if err != nil {
		return nil, err
	}
	if err = e.RequireRecord(); err == nil {
		err = e.Inspect(ctx)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	if !e.HasVMOf(e.Record.Identity()) {
		e.VM = nil
	}
	return e, nil
}

// OpenRunning asks only that the VM runs, because work and logs are also wanted from a sandbox whose last apply failed.
func (s Store) OpenRunning(ctx context.Context, name string) (*state.Entry, error) {
	e, err := s.open(ctx, name, state.ForCommand)
	switch {
	case err != nil:
		return nil, err
	case !e.Record.Spec.Enabled:
		err = state.ErrDisabled
	case e.VM == nil || e.VM.Status != microvm.StatusRunning:
		err = errors.New("it is not running. " + e.Record.Advice())
	default:
		return e, nil
	}
	e.Close()
	return nil, err
}

// Stream runs a command in a running sandbox. msb would boot a VM that an apply has just stopped, so the
// command starts under the lock. It does not keep the lock, since turning off waits for no guest.
func (s Store) Stream(ctx context.Context, command msb.GuestCommand, stdin io.Reader, stdout, stderr io.Writer) error {
	e, err := s.OpenRunning(ctx, command.Sandbox)
	if err != nil {
		return err
	}
	defer e.Close()
	defer time.AfterFunc(startGrace, e.Close).Stop()
	return s.Msb.Sandboxes.Stream(ctx, command, stdin, stdout, stderr)
}
