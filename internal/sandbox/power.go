package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux"
)

// Own takes the place of the resource that holds the record, for a command that names a sandbox.
func (s *Sandbox) Own(ctx context.Context) error {
	if err := s.RequireRecord(); err != nil {
		return err
	}
	s.ID = s.Record.Identity()
	if err := s.Settle(ctx, s.ID); err != nil || s.VM == nil || s.HasVMOf(s.ID) {
		return err
	}
	return errors.New(s.Status(s.ID).Problem + ", so nothing was changed")
}

// Stop shuts the VM down until start or the next apply. It names the sessions that it has ended.
func (s *Sandbox) Stop(ctx context.Context) (sessions []string, err error) {
	if err := s.Own(ctx); err != nil || s.VM == nil {
		return nil, err
	}
	if s.VM.Status == microvm.StatusRunning {
		sessions = tmux.Running(ctx, s.Msb, s.Entry)
	}
	return sessions, s.halt(ctx, "by msbtf stop")
}

// Halt is Stop for a cause that is not a user's command.
func (s *Sandbox) Halt(ctx context.Context, why string) error {
	if err := s.Own(ctx); err != nil || s.VM == nil {
		return err
	}
	return s.halt(ctx, why)
}

// Wake has the monitor start a VM that is off, if the last apply left it running.
func (s *Sandbox) Wake(ctx context.Context) error {
	if err := s.Own(ctx); err != nil {
		return err
	}
	if r := s.Record; s.RequireApplied() == nil && r.Spec.Enabled && r.VM != nil && s.VM != nil && s.VM.Halted() {
		if r.VM.Boot != nil {
			s.Journal().Note(journal.Crash, "its pod ended with no warning")
			s.keepRefusals(ctx)
		}
		r.VM.Boot, r.Stopped, r.Paused, r.Recovery = nil, false, false, state.Recovery{}.Crashed(time.Now())
		return s.SaveNotes()
	}
	return nil
}

// halt is on record first, so that the monitor does not take it for a crash. A full disk must not keep the VM running.
func (s *Sandbox) halt(ctx context.Context, why string) error {
	r := s.Record
	if r.Stopped, r.Paused, r.Recovery = true, false, (state.Recovery{}); r.VM != nil {
		r.VM.Boot = nil
	}
	saved := s.SaveNotes()
	if !s.VM.Booted() {
		return saved
	}
	if err := s.Msb.Sandboxes.Stop(ctx, s.Name); err != nil {
		return err
	}
	s.Journal().Note(journal.Stop, "%s", why)
	s.keepRefusals(ctx)
	return errors.Join(saved, s.Settle(ctx, s.ID))
}

// NoteDown records why a VM that should run is off, and whether the monitor is to start it.
func (s *Sandbox) NoteDown(ctx context.Context) error {
	if err := errors.Join(s.RequireRecord(), s.Inspect(ctx)); err != nil {
		return err
	}
	r, now := s.Record, time.Now()
	if r.VM == nil || r.VM.Boot == nil || !s.HasVMOf(r.Identity()) || !s.VM.Halted() {
		return nil
	}
	switch {
	case s.VM.Status == microvm.StatusStopped && !s.Msb.Sandboxes.FellOver(s.Name):
		r.Stopped, r.Recovery = true, state.Recovery{}
		s.Journal().Note(journal.Stop, "from inside the guest, or with msb")
	case r.HostBoot != "" && r.HostBoot != s.HostBoot:
		r.Recovery = state.Recovery{}.Crashed(now)
		s.Journal().Note(journal.Stop, "the host was restarted")
	default:
		r.Recovery = r.Recovery.Crashed(now)
		s.Journal().Note(journal.Crash, "%s", cmp.Or(r.Recovery.Failure, "the VM ended, and nobody had stopped it"))
	}
	if r.VM.Boot, r.Paused = nil, false; s.RequireApplied() != nil {
		r.Recovery = state.Recovery{}
	}
	s.keepRefusals(ctx)
	return s.SaveNotes()
}

// NoteUnreadable records that a VM stays off for the sake of a secret. With a negative wait no try follows.
func (s *Sandbox) NoteUnreadable(why string, wait time.Duration) error {
	if s.Record == nil || !s.Record.Recovery.Pending() {
		return nil
	}
	if why != s.Record.Recovery.Failure {
		s.Journal().NoteFailure(journal.Boot, "%s", why)
	}
	s.Record.Recovery = s.Record.Recovery.Unreadable(time.Now(), why, wait)
	return s.SaveNotes()
}

// Recover counts one try of the monitor's to bring the VM back. restart makes that try.
func (s *Sandbox) Recover(ctx context.Context, restart func() error) error {
	if s.Record == nil || !s.Record.Recovery.Pending() {
		return nil
	}
	before := s.Record.Recovery
	s.Record.Recovery = before.Begun(time.Now())
	if err := s.SaveNotes(); err != nil {
		return err
	}
	err := restart()
	if err == nil {
		return nil
	}
	// A guest that is not set up must not pass for one that is.
	if s.Record.VM != nil {
		s.Record.VM.Boot = nil
	}
	// A try that had to give way says nothing about the VM.
	if ctx.Err() != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.Record.Recovery = before
		return errors.Join(context.Cause(ctx), s.SaveNotes())
	}
	s.Record.Recovery = s.Record.Recovery.Failed(time.Now(), state.FirstLine(err))
	s.Journal().NoteFailure(journal.Boot, "%s", s.Record.Recovery.Failure)
	return errors.Join(err, s.SaveNotes())
}
