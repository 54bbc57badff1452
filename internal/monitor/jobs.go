package monitor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// jobs run beside the rounds, so that one slow command or boot delays no other sandbox.
type jobs struct {
	sync.WaitGroup
	mu      sync.Mutex
	running map[string]bool
	// failed has the jobs whose last run failed. The records have a back-off too, but a full disk keeps them from being written.
	failed map[string]failure
}

type failure struct {
	count int
	at    time.Time
}

// start does nothing while a job of that name runs, or has failed only just now.
func (j *jobs) start(ctx context.Context, name string, do func(context.Context) error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running == nil {
		j.running, j.failed = map[string]bool{}, map[string]failure{}
	}
	last, now := j.failed[name], time.Now().Round(0)
	maps.DeleteFunc(j.failed, func(_ string, f failure) bool { return now.Sub(f.at).Abs() > time.Hour })
	if j.running[name] || (last.count > 0 && now.Sub(last.at).Abs() < secret.RetryAfter(last.count)) {
		return
	}
	j.running[name] = true
	j.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, jobTimeout)
		defer cancel()
		// The sandbox's own events say why a job has failed.
		err := do(ctx)
		hclog.FromContext(ctx).Debug("a job has ended", "job", name, "error", err)
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.running, name)
		if delete(j.failed, name); err != nil && !errors.Is(err, host.ErrBusy) {
			j.failed[name] = failure{last.count + 1, now}
		}
	})
}

func (j *jobs) idle() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.running) == 0
}
