package hostfile

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockRetry = 10 * time.Millisecond

// Lock waits, for as long as ctx allows, until no other goroutine or process holds path.
// The kernel drops the lock when its process dies, so it is never left stale.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(ctx, path, func(l *flock.Flock) (bool, error) { return l.TryLockContext(ctx, lockRetry) })
}

// LockShared is Lock for holders that exclude only Lock and TryLock, not each other.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return acquire(ctx, path, func(l *flock.Flock) (bool, error) { return l.TryRLockContext(ctx, lockRetry) })
}

// TryLock is Lock without the wait. unlock is nil when another holds path.
func TryLock(path string) (unlock func(), err error) {
	return acquire(context.Background(), path, (*flock.Flock).TryLock)
}

// Unlocked reports whether path exists and nobody holds it. It never makes the file.
func Unlocked(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	held, _ := lock.TryRLock()
	_ = lock.Unlock()
	return held
}

func acquire(ctx context.Context, path string, try func(*flock.Flock) (bool, error)) (func(), error) {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, Explain(err)
	}
	lock := flock.New(path, flock.SetPermissions(0o600))
	held, err := try(lock)
	if err != nil {
		return nil, Explain(fmt.Errorf("waiting for the lock %s: %w", path, cmp.Or(context.Cause(ctx), err)))
	}
	if !held {
		return nil, nil
	}
	return func() { _ = lock.Unlock() }, nil
}

// LockDir makes the caller the one writer of a directory of records, and clears what a killed one left.
func LockDir(ctx context.Context, dir string, timeout time.Duration) (unlock func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("another run has held it for %s: let that one end, and try again", timeout))
	defer cancel()
	if unlock, err = Lock(ctx, dir+".lock"); err == nil {
		Tidy(dir)
	}
	return unlock, err
}
