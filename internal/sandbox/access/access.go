// Package access reaches into a sandbox between applies: commands, logs, and what its policy has refused.
package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const (
	// startGrace is long enough for msb to have reached the guest.
	startGrace = 10 * time.Second
	// answerTimeout is for a guest command that does next to nothing.
	answerTimeout = 3 * time.Minute
)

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

// openActive is for a user's own way in, which must lead only to what the last apply asked for.
func (s Store) openActive(ctx context.Context, name string) (*state.Entry, error) {
	e, err := s.Open(ctx, name, state.ForCommand)
	if err != nil {
		return nil, err
	}
	if err = e.RequireApplied(); err == nil {
		err = requireActive(ctx, e)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func requireActive(ctx context.Context, e *state.Entry) error {
	if !e.Record.Spec.Enabled {
		return state.ErrDisabled
	}
	if err := e.Inspect(ctx); err != nil {
		return err
	}
	switch status := e.Status(e.Record.Identity()); {
	case status.VMStatus == microvm.StatusPaused:
		return fmt.Errorf("it is paused. Run terraform apply, or: msb resume %s", e.Name)
	case !status.Active:
		return fmt.Errorf("%s. %s", status.Problem, e.Record.Advice())
	}
	return nil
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
