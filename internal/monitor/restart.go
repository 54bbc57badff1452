package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

// bringBack is the job for a sandbox that does not run as it should.
func (m *Monitor) bringBack(ctx context.Context, w host.Watched, notice host.Notice) error {
	h, err := m.Open()
	switch {
	case err != nil:
		return err
	case w.Down:
		if due, err := h.Monitor.NoteDown(ctx, w.Name); !due {
			return err
		}
	case w.Paused:
		return h.Monitor.Resume(ctx, w.Name)
	}
	return m.restart(ctx, h, w.Name, notice)
}

// restart reads the secrets before it takes the sandbox's lock, because a command may take a minute.
func (m *Monitor) restart(ctx context.Context, h *host.Machine, name string, notice host.Notice) error {
	supplies, err := h.Monitor.Supplies(ctx, name)
	if err != nil {
		return err
	}
	values := make([]source.Value, len(supplies))
	for i, supply := range supplies {
		if values[i], err = m.read(ctx, supply, notice); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			wait := caller.RenewalOf(supply, values[i], err).Wait
			if errors.Is(err, caller.ErrNeedsUser) || supply.Obstacle != "" {
				wait = -1
			}
			return errors.Join(err, h.Monitor.NoteUnreadable(ctx, name, fmt.Sprintf("the secret %s: %v", supply.Binding.Name, err), wait))
		}
	}
	return inTurn(ctx, m.boots, func() error {
		_, err := caller.FinishWith(ctx, h, name, h.Monitor.Recover(ctx, name), func(from secret.Source) (source.Value, secret.Reader, error) {
			at := slices.IndexFunc(supplies, func(supply host.Supply) bool { return supply.Source.Same(from) })
			if at < 0 {
				return source.Value{}, secret.Reader{}, errors.New("it has changed since it was read")
			}
			return values[at], supplies[at].Reader, nil
		})
		return err
	})
}
