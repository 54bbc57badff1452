package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Fail records the cause of a failed apply, and stops a VM that has more than the goal gives. After a
// create it also removes what that create has made, but never a VM or a disk that it took over. undone
// says that only the record is left. The error adds to cause.
func (a *Apply) Fail(ctx context.Context, cause error, creating bool) (undone bool, err error) {
	ask := a.Ask
	a.Ask = func(need Need) Answer { need.Cleanup = true; return ask(need) }
	if !a.HasRecordOf(a.ID) {
		if creating {
			_ = a.noteFailure(cause) // Save marks its own failure, and the cause is what the user must read.
		}
		return false, nil
	}
	a.Record.Failure = state.FirstLine(cause)
	a.Journal().NoteFailure(journal.Apply, "%s", a.Record.Failure)
	// A full disk must not stop the removal that would free it, so the rest follows a failed write too.
	saved, inspected := a.Save(), a.Inspect(ctx)
	off := a.shutOff(ctx, a.goal)
	if inspected != nil {
		return false, errors.Join(saved, inspected, off)
	}
	// A failed save of the work has its own words for the stop, and a deleted disk is not kept.
	if a.began(plan.ShutOff) && !a.began(plan.SaveWork, plan.SaveVolumes, plan.DeleteDisk) && (a.VM == nil || !a.VM.Booted()) {
		off = plan.ErrShutOff
	}
	if a.VM == nil {
		_ = a.disk().RemoveHelper(ctx) // A helper that cannot be removed now is on record for the next apply.
	}
	if err := a.clearLeftovers(a.ID); err != nil {
		return false, errors.Join(saved, off, err)
	}
	a.Outcome.Status = a.Status(a.ID)
	switch {
	case !creating || a.found.storage:
		return false, errors.Join(saved, off)
	case !a.began(plan.CreateVM) || !a.HasVMOf(a.ID):
		return true, errors.Join(saved, off)
	}
	logged := keepLog(a.Msb, a.Name, cause)
	err = a.undoCreate(ctx)
	return err == nil, errors.Join(saved, off, logged, err)
}

func (a *Apply) undoCreate(ctx context.Context) error {
	if err := errors.Join(a.CheckStatusKnown(), ctx.Err()); err != nil {
		return err
	}
	// Only a command of on_start can have been at work in a clone.
	if len(a.goal.OnStart) > 0 && !a.goal.ForceDestroy {
		if err := a.rescue(ctx, a.Record); err != nil {
			return err
		}
	}
	if err := a.discard(ctx); err != nil {
		return fmt.Errorf("the failed VM could not be removed, and the next apply takes it over: %w", err)
	}
	return nil
}

// keepLog saves what explains a failed first boot before the VM goes. Its error says where the log is.
func keepLog(client *msb.Client, name string, cause error) error {
	const tailBytes = 256 << 10
	log := bytes.NewBufferString(cause.Error() + "\n")
	dir := client.Sandboxes.LogDir(name)
	entries, _ := os.ReadDir(dir) // A VM that failed early has no logs.
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
			fmt.Fprintf(log, "\n==> %s <==\n%s", entry.Name(), content[max(0, len(content)-tailBytes):])
		}
	}
	path := filepath.Join(client.RecordsDir(), "logs", "sandbox-"+name+".log")
	if err := client.Files().Write(path, log.Bytes(), 0o600); err != nil {
		return fmt.Errorf("the VM's log could not be kept: %w", err)
	}
	return fmt.Errorf("the failed VM's log is kept in %s", path)
}
