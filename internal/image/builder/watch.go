package builder

import (
	"context"
	"fmt"
	"time"
)

// startWatch closes the connection once the builder has been silent for timeout, which fails
// whatever waits for it. gRPC's own keep-alive would do, but buildkitd hangs up on one this frequent.
func (b *Builder) startWatch(ctx context.Context, timeout time.Duration) {
	b.watch, b.unwatch = context.WithCancelCause(context.WithoutCancel(ctx))
	if timeout == 0 {
		return
	}
	go func() {
		for {
			select {
			case <-b.watch.Done():
				return
			case <-time.After(timeout / 8):
			}
			probe, cancel := context.WithTimeout(b.watch, timeout)
			_, _ = b.client.ListWorkers(probe)
			silent := probe.Err() != nil
			if cancel(); silent {
				b.unwatch(fmt.Errorf("no answer in %s", timeout))
				_ = b.client.Close()
				return
			}
		}
	}()
}

// isGone tells a builder's own end from a step that failed, which it may look like.
func (b *Builder) isGone(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := b.client.ListWorkers(ctx)
	return err != nil
}
