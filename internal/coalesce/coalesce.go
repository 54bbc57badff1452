// Package coalesce lets callers that ask the same question at about the same time share one answer.
package coalesce

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Group gives each caller the result of a run that began after it asked, so an answer is never
// older than its question. With singleflight, a caller could join a run that has already read
// what that caller just changed.
type Group[K comparable, V any] struct {
	mu     sync.Mutex
	queues map[K]*queue[V]
	// linger is how long the next run waits for company. It is zero unless the last one had some.
	linger atomic.Int64
}

// maxLinger lets the resources that Terraform has started together reach the same question.
const maxLinger = 100 * time.Millisecond

// queue lives while someone waits in it, so no result is kept beyond that.
type queue[V any] struct {
	members int
	turn    chan struct{}
	begun   atomic.Uint64
	// answered is the number of the run that gave answer.
	answered uint64
	answer   V
}

// Do calls run, or shares the result of another's call. A failure is never shared: it may be
// that of the other's context.
func (g *Group[K, V]) Do(ctx context.Context, key K, run func() (V, error)) (V, error) {
	q, tooOld := g.join(key)
	defer g.leave(key, q)
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return *new(V), context.Cause(ctx)
	}
	if q.answered > tooOld {
		return q.answer, nil
	}
	time.Sleep(time.Duration(g.linger.Swap(0)))
	number, started := q.begun.Add(1), time.Now()
	answer, err := run()
	if g.crowded(q) {
		g.linger.Store(int64(min(time.Since(started), maxLinger)))
	}
	if err == nil {
		q.answered, q.answer = number, answer
	}
	return answer, err
}

func (g *Group[K, V]) join(key K) (q *queue[V], begun uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queues == nil {
		g.queues = map[K]*queue[V]{}
	}
	if q = g.queues[key]; q == nil {
		q = &queue[V]{turn: make(chan struct{}, 1)}
		g.queues[key] = q
	}
	q.members++
	return q, q.begun.Load()
}

func (g *Group[K, V]) crowded(q *queue[V]) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return q.members > 1
}

func (g *Group[K, V]) leave(key K, q *queue[V]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(g.queues, key)
	}
}
