package host

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// The messages of a change to a sandbox.
type (
	Need    = sandbox.Need
	Answer  = sandbox.Answer
	Fetched = sandbox.Fetched
	Outcome = sandbox.Outcome
	Change  = Exchange[Need, Answer, Outcome]
)

// CleanupTimeout limits a Need that is part of a cleanup.
const CleanupTimeout = sandbox.CleanupTimeout

// SandboxRequest asks that a sandbox be brought to a spec.
type SandboxRequest struct {
	Ref
	// Create is for a new resource, whose claim is in the Outcome.
	Create   bool
	Spec     spec.Spec
	Accepted plan.Accepted
	// Loans are those of its secrets whose records are in another store.
	Loans []Loan
}

func (s sandboxes) Apply(ctx context.Context, request SandboxRequest) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		apply := func(id state.Identity) (Outcome, error) {
			return s.change(ctx, request.Name, id, ask, func(box *sandbox.Sandbox) error { return s.apply(ctx, box, request) })
		}
		if !request.Create {
			return apply(s.identity(request.Ref))
		}
		var outcome Outcome
		held, err := s.store.claims.Create(ctx, claim.Creation{
			Object: state.Object(request.Name), Owner: request.Owner,
			Make: func(who claim.Claimant, _ []string) (err error) {
				outcome, err = apply(state.Identity{Claimant: who})
				return err
			},
			Left: func(who claim.Claimant) bool {
				entry, err := s.store.Records.Open(ctx, request.Name, state.Unlocked)
				return err != nil || entry.HasRecordOf(state.Identity{Claimant: who})
			},
		})
		if err != nil {
			return outcome, err
		}
		if err := s.store.Secrets.ReleaseLost(ctx, s.store.claims.Claimant(held, ""), request.Spec.Secrets); err != nil {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("A secret that the state has lost could not be removed: %v", err))
		}
		return outcome, nil
	})
}

// change makes do the one writer of a sandbox.
func (s sandboxes) change(ctx context.Context, name string, id state.Identity, ask func(Need, io.Writer) Answer, do func(*sandbox.Sandbox) error) (Outcome, error) {
	return s.changeAs(ctx, name, id, state.ForChange, ask, do)
}

func (s sandboxes) changeAs(ctx context.Context, name string, id state.Identity, access state.Access, ask func(Need, io.Writer) Answer, do func(*sandbox.Sandbox) error) (Outcome, error) {
	box, err := s.open(ctx, name, id, access)
	if err != nil {
		return Outcome{}, err
	}
	defer box.Close()
	box.Ask = func(need Need) Answer {
		if need.Fetch != nil {
			defer s.store.admissions.open(need.Fetch.VM)()
		} else if need.Place != nil || need.Files != nil {
			defer s.store.admissions.open(name)()
		}
		return ask(need, nil)
	}
	err = do(box)
	return box.Outcome, err
}

func (s sandboxes) apply(ctx context.Context, box *sandbox.Sandbox, request SandboxRequest) error {
	apply := box.Apply(request.Spec)
	cause := apply.Begin(ctx, request.Create)
	if cause == nil {
		cause = s.store.Secrets.Borrow(ctx, request.Loans)
	}
	if cause == nil {
		cause = s.finish(ctx, apply, request.Accepted)
	}
	if cause == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
	defer cancel()
	undone, err := apply.Fail(ctx, cause, request.Create)
	if undone {
		err = errors.Join(err, s.forget(ctx, box))
	} else if apply.MayHaveFreedImage() {
		box.Warn(s.store.tidyImages(ctx))
	}
	return errors.Join(cause, err)
}

// finish collects before it commits, because once the record says done, no later plan would come back for what is left.
func (s sandboxes) finish(ctx context.Context, apply *sandbox.Apply, accepted plan.Accepted) error {
	if err := apply.Converge(ctx, accepted); err != nil {
		return err
	}
	if apply.Warn(s.store.tidyAttachments(ctx, apply.ID.Owner)); apply.MayHaveFreedImage() {
		apply.Warn(s.store.tidyImages(ctx))
	}
	return apply.Commit(ctx)
}

func (s sandboxes) Fail(ctx context.Context, request SandboxRequest, cause string) error {
	_, err := s.change(ctx, request.Name, s.identity(request.Ref), nil, func(box *sandbox.Sandbox) error {
		return box.Fail(ctx, request.Spec, errors.New(cause))
	})
	return err
}

func (s sandboxes) Start(ctx context.Context, name string) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		return s.change(ctx, name, state.Identity{}, ask, func(box *sandbox.Sandbox) error {
			// A user's start begins the count of crashes anew.
			if box.Record != nil {
				box.Record.Recovery = state.Recovery{}
			}
			err := s.reapply(ctx, box)
			if err != nil && box.Record != nil {
				box.Journal().NoteFailure(journal.Boot, "%s", state.FirstLine(err))
			}
			return err
		})
	})
}

func (s sandboxes) reapply(ctx context.Context, box *sandbox.Sandbox) error {
	apply, err := box.Reapply(ctx)
	if err != nil {
		return err
	}
	return s.finish(ctx, apply, plan.Accepted{Restart: true})
}

func (s sandboxes) Stop(ctx context.Context, name string) (sessions []string, err error) {
	_, err = s.change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) (err error) {
		sessions, err = box.Stop(ctx)
		return err
	})
	return sessions, err
}

func (s sandboxes) Remove(ctx context.Context, ref Ref, last spec.Spec) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		return s.change(ctx, ref.Name, s.identity(ref), ask, func(box *sandbox.Sandbox) error {
			if box.Record != nil && !box.HasRecordOf(box.ID) {
				box.Warn(fmt.Sprintf("The sandbox %q was left alone, because another resource holds it now.", ref.Name))
				return nil
			}
			if err := box.Remove(ctx, last); err != nil {
				return err
			}
			// The record stays until the secrets and volumes that only it kept are gone, so that a second destroy comes back for them.
			if box.Record != nil && box.Record.Spec.HasAttachments() {
				if err := s.store.collectAttachments(ctx, ref.Owner, ref.Name); err != nil {
					return fmt.Errorf("its VM is gone, but a secret or volume that goes with it is not: %w", err)
				}
			}
			return s.forget(ctx, box)
		})
	})
}

func (s sandboxes) forget(ctx context.Context, box *sandbox.Sandbox) error {
	box.Warn(s.store.tidyImages(ctx))
	if err := box.Forget(ctx); err != nil {
		return err
	}
	// Two sandboxes that go at once may each have left something for the other's sake.
	box.Warn(s.store.tidyAttachments(ctx, box.ID.Owner))
	return nil
}
