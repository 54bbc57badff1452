package host

import (
	"context"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Backups are the operations on a sandbox's disk and volumes as a whole.
type Backups struct{ store *store }

// Write streams a backup. A VM that runs is paused meanwhile.
func (b Backups) Write(ctx context.Context, name string, to io.Writer) (warnings []string, err error) {
	outcome, err := Sandboxes(b).change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) error { return box.Backup(ctx, to) })
	return outcome.Warnings, err
}

// Restore gives a sandbox the disk and the volumes of a backup, once it has read and checked all of that. Without
// replace it refuses a sandbox that has any data. The sandbox is left with no VM, for the next apply to make.
func (b Backups) Restore(ctx context.Context, name string, from io.Reader, replace bool) *Change {
	return begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		return Sandboxes(b).change(ctx, name, state.Identity{}, ask, func(box *sandbox.Sandbox) error { return box.Restore(ctx, from, replace) })
	})
}
