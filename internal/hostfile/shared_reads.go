package hostfile

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// answerLifetime is how long an answer is kept for callers whose question is older than their call.
const answerLifetime = time.Second

// Moment orders questions and runs within this process.
type Moment uint64

var clock atomic.Uint64

// Now is later than every Moment before it.
func Now() Moment { return Moment(clock.Add(1)) }

// Instant is a Moment that can be compared with the times of files.
type Instant struct {
	Moment
	time time.Time
}

// ThisInstant is Now as an Instant.
func ThisInstant() Instant { return Instant{Now(), time.Now()} }

// MayPrecede is false only if the file was last written before i. A file system's clock can be a second behind.
func (i Instant) MayPrecede(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.ModTime().After(i.time.Add(-time.Second))
}

type askedKey struct{}

// AskedAt dates the questions under ctx. The caller must know that nothing it has to see happened since.
func AskedAt(ctx context.Context, asked Moment) context.Context {
	return context.WithValue(ctx, askedKey{}, asked)
}

// SharedReads lets callers that read the same thing from the host at about the same time share one
// read. It gives each caller the result of a run that began after it asked, so an answer is never
// older than its question. With singleflight, a caller could join a run that has already read
// what that caller just changed.
type SharedReads[K comparable, V any] struct {
	mu     sync.Mutex
	queues map[K]*queue[V]
}

// queue lives only while it has members, and so does its answer.
type queue[V any] struct {
	members int
	turn    chan struct{}
	// begun is when the run that gave answer began.
	begun  Moment
	answer V
}

// Do calls run, or shares the result of another's call. A failure is never shared: it may be
// that of the other's context.
func (g *SharedReads[K, V]) Do(ctx context.Context, key K, run func() (V, error)) (V, error) {
	q := g.join(key)
	asked, dated := ctx.Value(askedKey{}).(Moment)
	if dated {
		defer time.AfterFunc(answerLifetime, func() { g.leave(key, q) })
	} else {
		asked = Now()
		defer g.leave(key, q)
	}
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return *new(V), context.Cause(ctx)
	}
	if q.begun > asked {
		return q.answer, nil
	}
	begun := Now()
	answer, err := run()
	if err == nil {
		q.begun, q.answer = begun, answer
	}
	return answer, err
}

func (g *SharedReads[K, V]) join(key K) *queue[V] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queues == nil {
		g.queues = map[K]*queue[V]{}
	}
	if g.queues[key] == nil {
		g.queues[key] = &queue[V]{turn: make(chan struct{}, 1)}
	}
	g.queues[key].members++
	return g.queues[key]
}

func (g *SharedReads[K, V]) leave(key K, q *queue[V]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(g.queues, key)
	}
}
