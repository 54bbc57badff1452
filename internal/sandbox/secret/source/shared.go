package source

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// sharedFor lets a secret and its sandboxes share one read, so that a password manager asks once.
const sharedFor = time.Minute

// lastRead is the result of one source's latest read.
type lastRead struct {
	// turn admits one caller at a time, which also keeps two password prompts from sharing the terminal.
	turn  chan struct{}
	value Value
	err   error
	ended time.Time
}

// lastReads holds a *lastRead for each source of this process.
var lastReads sync.Map

func readShared(ctx context.Context, s secret.Source) (Value, error) {
	key, _ := json.Marshal(s) // plain data cannot fail
	stored, _ := lastReads.LoadOrStore(string(key), &lastRead{turn: make(chan struct{}, 1)})
	last := stored.(*lastRead)
	select {
	case last.turn <- struct{}{}:
		defer func() { <-last.turn }()
	case <-ctx.Done():
		return Value{}, stopped(ctx)
	}
	if now := time.Now().Round(0); now.Sub(last.ended) > sharedFor || (!last.value.Due.IsZero() && now.After(last.value.Due)) {
		value, err := ReadIn(ctx, s, os.Environ())
		// A cancel is this caller's own, so the next caller reads the source again.
		if ctx.Err() != nil {
			return Value{}, stopped(ctx)
		}
		last.value, last.err, last.ended = value, err, time.Now()
	}
	return last.value, last.err
}

func stopped(ctx context.Context) error {
	return fmt.Errorf("reading the value was stopped: %w", context.Cause(ctx))
}
