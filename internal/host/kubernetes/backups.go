package kubernetes

import (
	"context"
	"errors"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

type backups struct{ *Cluster }

func (c backups) Write(ctx context.Context, name string, to io.Writer) (warnings []string, err error) {
	err = c.visitDisk(ctx, name, askNobody, func(pod *connection) (err error) {
		warnings, err = pod.Backups.Write(ctx, name, to)
		return err
	})
	return warnings, err
}

// Restore makes the claim of a sandbox that has none.
func (c backups) Restore(ctx context.Context, name string, from io.Reader, replace bool) *host.Change {
	return host.Begin(func(ask ask) (outcome host.Outcome, err error) {
		b, err := c.require(ctx, name)
		if err != nil {
			return outcome, err
		}
		err = b.visit(ctx, ask, func(pod *connection) (err error) {
			// The disk may have any of the clones, even if this is cut short.
			b.record.addClones()
			if err := b.commit(ctx); err != nil {
				return err
			}
			outcome, err = host.Serve(pod.Backups.Restore(ctx, name, from, replace), ask)
			ctx, cancel := cleanup(ctx)
			defer cancel()
			_, unseen := b.look(ctx)
			b.record.keepUnsaved()
			return errors.Join(err, unseen, b.commit(ctx))
		})
		return outcome, err
	})
}
