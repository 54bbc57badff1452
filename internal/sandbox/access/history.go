package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Events gives a sandbox's events from since on. With follow it goes on until ctx ends.
func (s Store) Events(ctx context.Context, name string, since time.Time, follow bool, each func(journal.Event)) error {
	e, err := s.Open(ctx, name, state.Unlocked)
	if err == nil {
		err = e.RequireRecord()
	}
	if err != nil {
		return err
	}
	var last journal.Event
	return poll(ctx, follow, func() error {
		events, err := e.Journal().Events()
		for _, event := range events[slices.Index(events, last)+1:] {
			if last = event; !event.Time.Before(since) {
				each(event)
			}
		}
		return err
	})
}

// Refusals are what a sandbox has been refused and still would be, the latest first.
type Refusals struct {
	// Since is the time from which the list goes.
	Since   time.Time
	Entries []blocked.Entry
	// Gaps counts the times that msb had dropped a part of its log before it was read.
	Gaps int
}

// Blocked gives what a sandbox has been refused from since on. With follow, each is given every entry whose count has risen, until ctx ends.
func (s Store) Blocked(ctx context.Context, name string, since time.Time, follow bool, each func(blocked.Entry)) (found Refusals, err error) {
	e, err := s.open(ctx, name, state.Unlocked)
	if err != nil {
		return found, err
	}
	if bool(e.Record.Spec.Unlogged) || (e.VM != nil && !e.VM.DebugLog) {
		return found, errors.New("its VM does not log what it refuses. Set log_blocked = true, and run terraform apply")
	}
	// An msb before 0.7 cuts a request whatever passthrough_hosts says.
	hasPassthrough := e.VM == nil || e.VM.SecretOptions
	err = poll(ctx, follow, func() error {
		// An apply may have changed the policy meanwhile.
		e, err := s.Open(ctx, name, state.Unlocked)
		if err != nil || e.Record == nil {
			return cmp.Or(err, errors.New("it has been destroyed"))
		}
		keeper := blocked.Keeper{Msb: s.Msb, Sandbox: name, VM: e.Record.CreatedAt()}
		ledger, err := keeper.Read()
		if err != nil {
			return err
		}
		before := found.Entries
		found = Refusals{ledger.Since, ledger.Entries(blocked.Access{Policy: e.Record.Spec.Policy, Secrets: e.Record.Spec.SecretsFor(hasPassthrough), VM: keeper.VM}, since), ledger.Gaps}
		for _, entry := range slices.Backward(found.Entries) {
			if follow && !slices.Contains(before, entry) {
				each(entry)
			}
		}
		return nil
	})
	if since.After(found.Since) {
		found.Since = since
	}
	return found, err
}
