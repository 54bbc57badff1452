package monitor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

// busyPoll is how often a new value is offered to a sandbox that an apply or a backup has.
const busyPoll = 5 * time.Second

// renewAll starts a job for each secret that is due in any sandbox. One read serves all the sandboxes
// that share the secret, because a new token may end the old one.
func (m *Monitor) renewAll(ctx context.Context, h *host.Machine, watched []host.Watched, notice host.Notice) {
	watched = slices.DeleteFunc(slices.Clone(watched), func(w host.Watched) bool { return !w.Running })
	due := map[secret.Revision]bool{}
	for _, w := range watched {
		for _, d := range w.Deliveries {
			// How long a token lasts is not known, so after a sleep each counts as old.
			if d.IsDue(m.lastRound) || (!d.Due.IsZero() && d.Failures == 0 && d.At.Before(m.woke)) {
				due[d.Revision] = true
			}
		}
	}
	groups := map[string][]host.Supply{}
	for _, w := range watched {
		if !slices.ContainsFunc(slices.Collect(maps.Values(w.Deliveries)), func(d secret.Delivery) bool { return due[d.Revision] }) {
			continue
		}
		supplies, _ := h.Monitor.Supplies(ctx, w.Name) // The sandbox may have been destroyed just now.
		for _, supply := range supplies {
			if due[w.Deliveries[supply.Binding.Name].Revision] {
				groups[caller.SameRead(supply)] = append(groups[caller.SameRead(supply)], supply)
			}
		}
	}
	for name, group := range groups {
		m.jobs.start(ctx, "secret "+name, func(ctx context.Context) error { return m.renew(ctx, group, notice) })
	}
}

func (m *Monitor) renew(ctx context.Context, group []host.Supply, notice host.Notice) error {
	h, err := m.Open()
	if err != nil {
		return err
	}
	// Any of the group's readers finds the same account, so one whose variables are still at hand reads for all.
	reader := group[max(slices.IndexFunc(group, func(s host.Supply) bool { return notice.Environments[s.Reader.Environment] != nil }), 0)]
	value, readErr := m.read(ctx, reader, notice)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failures := make([]error, len(group))
	var all sync.WaitGroup
	for i, supply := range group {
		all.Go(func() { failures[i] = m.deliver(ctx, h, supply.Sandbox, caller.RenewalOf(supply, value, readErr)) })
	}
	all.Wait()
	if readErr != nil {
		return readErr
	}
	return errors.Join(failures...)
}

func (m *Monitor) read(ctx context.Context, supply host.Supply, notice host.Notice) (value source.Value, err error) {
	err = inTurn(ctx, m.reads, func() (err error) {
		value, _, err = caller.ReadAgain(ctx, supply, notice.Environments[supply.Reader.Environment])
		return err
	})
	return value, err
}

// deliver waits for a busy sandbox for as long as the value is good, so that a long apply does not have a token minted in each round.
func (m *Monitor) deliver(ctx context.Context, h *host.Machine, sandbox string, renewal host.Renewal) error {
	for {
		err := inTurn(ctx, m.rotations, func() error { return h.Monitor.Renew(ctx, sandbox, renewal) })
		if !errors.Is(err, host.ErrBusy) || time.Now().Add(busyPoll).After(renewal.Delivery.Due) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(busyPoll):
		}
	}
}
