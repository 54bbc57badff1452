package host

import (
	"context"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Backups are the operations on a sandbox's disk and volumes as a whole.
type Backups interface {
	// Write streams a backup. A VM that runs is paused meanwhile.
	Write(ctx context.Context, name string, to io.Writer) (warnings []string, err error)
	// Restore gives a sandbox the disk and the volumes of a backup, once it has read and checked all of that. Without
	// replace it refuses a sandbox that has any data. The sandbox is left with no VM, for the next apply to make.
	Restore(ctx context.Context, name string, from io.Reader, replace bool) *Change
}

type backups struct{ store *store }

func (b backups) Write(ctx context.Context, name string, to io.Writer) (warnings []string, err error) {
	outcome, err := sandboxes(b).change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) error { return box.Backup(ctx, to) })
	return outcome.Warnings, err
}

func (b backups) Restore(ctx context.Context, name string, from io.Reader, replace bool) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		return sandboxes(b).change(ctx, name, state.Identity{}, ask, func(box *sandbox.Sandbox) error { return box.Restore(ctx, from, replace) })
	})
}
