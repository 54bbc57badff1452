// Package sandbox carries out a plan for one microVM, step by step, and reports how the VM stands. It
// changes only its owner's sandboxes, and when in doubt it destroys nothing.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/volumestore"
)

// CleanupTimeout is for the work that must follow a failure even when time has run out.
const CleanupTimeout = 5 * time.Minute

// Stores are the parts of one msb store that a sandbox draws on.
type Stores struct {
	Msb     *msb.Client
	Records state.Store
	Secrets secretstore.Store
	Volumes volumestore.Store
	// HostBoot names this boot of the store's machine.
	HostBoot string
}

// Sandbox is one sandbox that has been opened for one operation.
type Sandbox struct {
	Stores
	*state.Entry
	ID state.Identity
	// Ask is how a change gets what only the caller's machine has.
	Ask func(Need) Answer
	// Outcome grows as the operation goes on.
	Outcome Outcome
	// read describes the secrets' values that this operation has read.
	read map[string]secret.Delivery
}

// Outcome is what a change left, whether or not it succeeded.
type Outcome struct {
	Report
	// Summary is that of the plan.
	Summary  string
	Warnings []string
	// Saved says where the work of a clone is on the host, after its last fetch.
	Saved []string
}

// Warn adds to the Outcome. It drops an empty warning.
func (s *Sandbox) Warn(warnings ...string) {
	s.Outcome.Warnings = append(s.Outcome.Warnings, slices.DeleteFunc(warnings, func(text string) bool { return text == "" })...)
}

func (s *Sandbox) disk() disk.Store {
	return disk.Store{Msb: s.Msb, Sandbox: s.Name, Owner: s.ID.Owner}
}

func (s *Sandbox) guest() guest.Guest { return guest.Guest{Msb: s.Msb, Name: s.Name} }

func (s *Sandbox) shell(owner string) shell.Script {
	return shell.Script{Msb: s.Msb, Sandbox: s.Name, Owner: owner}
}

// retireEarlierShell ends the shell of the owner that a sandbox has been taken from.
func (s *Sandbox) retireEarlierShell(ctx context.Context, earlier *state.Record) error {
	if earlier == nil || earlier.Owner == s.ID.Owner {
		return nil
	}
	return s.shell(earlier.Owner).Retire(ctx)
}

// checkKeptDisk is state.Entry.Acquire for a kept disk that has neither a record nor a VM.
func (s *Sandbox) checkKeptDisk(id state.Identity, kept plan.Disk, creating bool) error {
	if !kept.Exists() || (!creating && (kept.Owner == id.Owner || id.Adopt != "")) {
		return nil
	}
	if err := id.Acquire(state.Object(s.Name), claim.Claim{Owner: kept.Owner, Holder: claim.Unknown}); err != nil {
		return fmt.Errorf("%w\n\nAll that is left of it is its root disk. That may hold an agent's work. To start with an empty disk, move %s away", err, s.disk().Dir())
	}
	return nil
}

// clearLeftovers removes the directory of a VM that msb began to make for id, and does not list.
func (s *Sandbox) clearLeftovers(id state.Identity) error {
	if s.VM != nil || !s.HasRecordOf(id) || !s.Record.Creating {
		return nil
	}
	return os.RemoveAll(s.Msb.Sandboxes.Dir(s.Name))
}

// destroyVM removes the VM, if there is one. It first shuts the guest down in good order, for the volumes' sake.
func (s *Sandbox) destroyVM(ctx context.Context) error {
	if s.VM == nil {
		return nil
	}
	if !s.VM.Halted() {
		if err := s.Msb.Sandboxes.Stop(ctx, s.Name); err != nil {
			return err
		}
	}
	return s.Msb.Sandboxes.Remove(ctx, s.Name)
}

// keepRefusals comes before msb's log goes, or is emptied by a boot.
func (s *Sandbox) keepRefusals(ctx context.Context) {
	if _, err := (blocked.Keeper{Msb: s.Msb, Sandbox: s.Name, VM: s.Record.CreatedAt()}).Keep(ctx); err != nil {
		s.Warn(fmt.Sprintf("`msbtf blocked` may lack what the last VM was refused: %v", err))
	}
}

// shutOff follows an apply that has failed. It gives plan.ErrShutOff if it stopped the VM.
func (s *Sandbox) shutOff(ctx context.Context, goal plan.Goal) error {
	if !s.HasVMOf(s.ID) || !goal.Narrows(s.VM) {
		return nil
	}
	if err := s.Msb.Sandboxes.Stop(ctx, s.Name); err != nil {
		return fmt.Errorf("the VM may still run with more than was asked for (%w). Stop it with: msb stop --force %s", err, s.Name)
	}
	s.VM.Status = microvm.StatusStopped
	s.Journal().Note(journal.Stop, "an apply that takes access away has failed")
	return plan.ErrShutOff
}

// Fail records an apply that failed before it could begin, and stops a VM that has more than wanted. Its error adds to cause.
func (s *Sandbox) Fail(ctx context.Context, wanted spec.Spec, cause error) error {
	return errors.Join(s.noteFailure(cause), s.Inspect(ctx), s.shutOff(ctx, s.Records.Goal(wanted, s.ID.Owner)))
}

// noteFailure also marks the record of a create that was killed, since that spec is no longer what is asked for.
func (s *Sandbox) noteFailure(cause error) error {
	if s.Record == nil || (!s.HasRecordOf(s.ID) && !s.ID.Inherits(s.Record.Claim)) {
		return nil
	}
	s.Record.Failure = state.FirstLine(cause)
	s.Journal().NoteFailure(journal.Apply, "%s", s.Record.Failure)
	return s.Save()
}
