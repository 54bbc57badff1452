package host

import (
	"context"
	"errors"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/access"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Clones are the repositories of a sandbox.
type Clones struct {
	// Given are in the guest, and Wanted in the last apply's spec.
	Given, Wanted []spec.Clone
}

func (s sandboxes) Clones(ctx context.Context, name string) (Clones, error) {
	if e, err := s.store.Records.Open(ctx, name, state.Unlocked); err == nil && e.Record != nil && len(e.Record.Clones)+len(e.Record.Spec.Clones) == 0 {
		return Clones{}, errNoClones
	}
	e, err := access.Store{Store: s.store.Records}.OpenRunning(ctx, name)
	if err != nil {
		return Clones{}, err
	}
	if e.Close(); len(e.Record.Clones) == 0 {
		return Clones{}, errors.New("it is not running with its clones. Run terraform apply")
	}
	return Clones{Given: e.Record.Clones, Wanted: e.Record.Spec.Clones}, nil
}

var errNoClones = errors.New("it has no clones. Add one to its msb_sandbox, and run terraform apply")

func (s sandboxes) Fetch(ctx context.Context, name string) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		var fromRunning *sandbox.Fetch
		_, err := s.change(ctx, name, state.Identity{}, ask, func(box *sandbox.Sandbox) error {
			switch err := box.Own(ctx); {
			case err != nil:
				return err
			case len(box.Record.Clones)+len(box.Record.Spec.Clones) == 0:
				return errNoClones
			case len(box.Record.Clones) == 0:
				return errors.New("its clones have not been made yet. Enable it, and run terraform apply")
			case box.VM == nil || box.VM.Halted():
				return box.FetchStopped(ctx)
			}
			fromRunning = box.FetchFrom(ctx, name)
			return nil
		})
		if err != nil || fromRunning == nil {
			return Outcome{}, err
		}
		// Turning off waits for no guest, so this fetch goes without the lock.
		fromRunning.Unlocked = true
		answer := ask(Need{Fetch: fromRunning}, nil)
		if box, err := s.open(ctx, name, state.Identity{}, state.ForList); err == nil {
			box.NoteFetch(answer.Fetched)
			box.Close()
		}
		return Outcome{}, nil
	})
}
