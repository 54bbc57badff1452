package hostfile

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockRetry = 10 * time.Millisecond

// Lock waits, for as long as ctx allows, until no other goroutine or process holds path.
// The kernel drops the lock when its process dies, so it is never left stale.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(path, func(l *flock.Flock) (bool, error) { return l.TryLockContext(ctx, lockRetry) })
}

// LockShared is Lock for holders that exclude only Lock and TryLock, not each other.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(path, func(l *flock.Flock) (bool, error) { return l.TryRLockContext(ctx, lockRetry) })
}

// TryLock is Lock without the wait. unlock is nil when another holds path.
func TryLock(path string) (unlock func(), err error) {
	return acquire(path, (*flock.Flock).TryLock)
}

func acquire(path string, try func(*flock.Flock) (bool, error)) (func(), error) {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, Explain(err)
	}
	lock := flock.New(path, flock.SetPermissions(0o600))
	held, err := try(lock)
	if err != nil {
		return nil, Explain(fmt.Errorf("waiting for the lock %s: %w", path, err))
	}
	if !held {
		return nil, nil
	}
	return func() { _ = lock.Unlock() }, nil
}
