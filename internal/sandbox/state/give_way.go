package state

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const (
	// Whoever waits for a sandbox's lock shares a lock on this file, since a lock does not tell its holder who waits.
	waitingFile = ".waiting"
	waitingPoll = 100 * time.Millisecond
)

// ErrGaveWay ends the monitor's work on a sandbox that a user wants.
var ErrGaveWay = errors.New("the monitor gave way to an apply")

// GiveWayAfter gives a context that ends once grace has passed, and an apply or a plan waits for the sandbox.
func (e *Entry) GiveWayAfter(ctx context.Context, grace time.Duration) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for wait := grace; ; wait = waitingPoll {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			if unlock, err := hostfile.TryLock(e.path(waitingFile)); unlock != nil {
				unlock()
			} else if err == nil {
				cancel(ErrGaveWay)
			}
		}
	}()
	return ctx, func() { cancel(nil); <-ended }
}

// announce tells the monitor that someone waits, until stop is called. The file exists once the monitor has had long work on the sandbox.
func (e *Entry) announce(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(waitingPoll):
			}
			if _, err := os.Stat(e.path(waitingFile)); err != nil {
				continue
			}
			if unlock, err := hostfile.LockShared(ctx, e.path(waitingFile)); err == nil {
				<-ctx.Done()
				unlock()
			}
		}
	}()
	return func() { cancel(); <-ended }
}
