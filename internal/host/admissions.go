package host

import (
	"context"
	"errors"
	"sync"
)

// admissions lets a caller's programs into a VM while a change waits for that caller's answer. msb's exec boots a
// stopped VM, so none of them may be under way once the change goes on, as it does when the connection is lost.
type admissions struct {
	mu   sync.Mutex
	byVM map[string]*admission
}

type admission struct {
	needs    int
	ended    context.Context
	end      func()
	programs sync.WaitGroup
}

var errNotAdmitted = errors.New("the operation that it serves has gone on without it")

// open admits programs to a VM. Its result ends those that still run, and waits for them.
func (a *admissions) open(vm string) (shut func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	to := a.byVM[vm]
	if to == nil {
		to = &admission{}
		to.ended, to.end = context.WithCancel(context.Background())
		a.byVM[vm] = to
	}
	to.needs++
	return func() {
		a.mu.Lock()
		to.needs--
		last := to.needs == 0
		if last {
			delete(a.byVM, vm)
		}
		a.mu.Unlock()
		if last {
			to.end()
			to.programs.Wait()
		}
	}
}

func (a *admissions) run(ctx context.Context, vm string, program func(context.Context) error) error {
	a.mu.Lock()
	to := a.byVM[vm]
	if to == nil {
		a.mu.Unlock()
		return errNotAdmitted
	}
	to.programs.Add(1)
	a.mu.Unlock()
	defer to.programs.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(to.ended, func() { cancel(errNotAdmitted) })()
	return program(ctx)
}
