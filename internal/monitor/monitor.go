// Package monitor does what must happen between applies: it renews tokens, keeps refusals, and starts a VM
// that has crashed. It follows the rule "Quiet between applies".
//
// All that it decides by is in the store's records, so a monitor that is killed loses nothing but the
// variables that it was handed.
package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
)

const (
	// Interval is the usual time between two rounds.
	Interval = 10 * time.Second
	// atOnce limits the boots, the reads and the rotations, each, so that fifty sandboxes do not all start together.
	atOnce = 4
	// jobTimeout is that of an apply.
	jobTimeout = 30 * time.Minute
)

// Monitor looks after one store.
type Monitor struct {
	// Open gives the store. Each job opens it anew, because msb may have been upgraded meanwhile.
	Open  func() (*host.Machine, error)
	Inbox *daemon.Inbox
	// Pause waits until the next round, or until there is news. In a test it also stands for a laptop's sleep.
	Pause func(ctx context.Context, news <-chan struct{})

	cursors map[string]host.LogCursor
	// lastRound is by the wall clock, and woke is when that clock last jumped.
	lastRound, woke time.Time
	lastFailure     string

	jobs                    jobs
	boots, reads, rotations chan struct{}
}

// Wait is the usual Pause.
func Wait(ctx context.Context, news <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-news:
	case <-time.After(Interval):
	}
}

// Run ends once no sandbox needs the monitor, a newer program has taken over, or ctx has ended.
func (m *Monitor) Run(ctx context.Context) error {
	h, err := m.Open()
	if err != nil {
		return err
	}
	m.boots, m.reads, m.rotations = make(chan struct{}, atOnce), make(chan struct{}, atOnce), make(chan struct{}, atOnce)
	ctx, cancel := context.WithCancel(ctx)
	defer m.jobs.Wait()
	defer cancel()
	for ctx.Err() == nil {
		// A job that ends during the survey may have made a sandbox need the monitor again.
		idle := m.jobs.idle()
		notice, open := m.Inbox.Read()
		if !open || (!m.round(ctx, h, notice) && idle && m.Inbox.CloseIfQuiet()) {
			break
		}
		m.Pause(ctx, m.Inbox.News)
	}
	return nil
}

// round starts what is due, and reports whether any sandbox needs the monitor.
func (m *Monitor) round(ctx context.Context, h *host.Machine, notice host.Notice) (needed bool) {
	now := time.Now().Round(0)
	if !m.lastRound.IsZero() && now.Sub(m.lastRound).Abs() > asleepAfter {
		m.woke = now
	}
	m.lastRound = now
	watched, err := h.Monitor.Survey(ctx, m.cursors, notice.AfterBoot)
	if err != nil {
		// One line for each cause keeps the log short.
		if err.Error() != m.lastFailure && ctx.Err() == nil {
			hclog.FromContext(ctx).Error("cannot look at the sandboxes", "error", err)
		}
		m.lastFailure = err.Error()
		return true
	}
	m.cursors, m.lastFailure = map[string]host.LogCursor{}, ""
	for _, w := range watched {
		if m.cursors[w.Name] = w.Cursor; w.Down || w.Restart || w.Paused {
			m.jobs.start(ctx, "sandbox "+w.Name, func(ctx context.Context) error { return m.bringBack(ctx, w, notice) })
		}
	}
	m.renewAll(ctx, h, watched, notice)
	m.forgetUnused(h, notice)
	return len(watched) > 0
}

// asleepAfter is more than a round can take, even with an msb that does not answer.
const asleepAfter = 5 * time.Minute

func (m *Monitor) forgetUnused(h *host.Machine, notice host.Notice) {
	if len(notice.Environments) == 0 {
		return
	}
	used, err := h.Monitor.Environments()
	for name := range notice.Environments {
		if err == nil && !slices.Contains(used, name) {
			m.Inbox.Forget(name)
		}
	}
}

// inTurn runs do once one of the slots is free.
func inTurn(ctx context.Context, slots chan struct{}, do func() error) error {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}
