package hostfile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const lockRetry = 10 * time.Millisecond

// writerLocks are the *.lock files that this process holds with Lock. The usual libraries hide a lock's file.
var writerLocks = struct {
	sync.RWMutex
	files map[*os.File]bool
}{files: map[*os.File]bool{}}

// Lock waits, for as long as ctx allows, until no other goroutine or process holds path.
// The kernel drops the lock when its process dies, so it is never left stale.
//
// A file named *.lock guards changes, and WithLocks hands it on. Any other file is a marker, which
// tells whether this process lives.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	file, err := acquire(path, func(file *os.File) error { return waitForLock(ctx, file, unix.LOCK_EX) })
	if err != nil || filepath.Ext(path) != ".lock" {
		return unlocker(file, err)
	}
	writerLocks.Lock()
	defer writerLocks.Unlock()
	writerLocks.files[file] = true
	return sync.OnceFunc(func() {
		writerLocks.Lock()
		defer writerLocks.Unlock()
		delete(writerLocks.files, file)
		unlockAndClose(file)
	}), nil
}

// WithLocks gives start the *.lock files that Lock holds. A process that inherits those files
// keeps the locks if this process is killed. An unlock still frees a lock at once.
func WithLocks(start func(locks []*os.File) error) error {
	writerLocks.RLock()
	defer writerLocks.RUnlock()
	return start(slices.Collect(maps.Keys(writerLocks.files)))
}

// LockShared is Lock for holders that exclude only Lock and TryLock, not each other.
func LockShared(ctx context.Context, path string) (unlock func(), err error) {
	return unlocker(acquire(path, func(file *os.File) error { return waitForLock(ctx, file, unix.LOCK_SH) }))
}

// TryLock is Lock without the wait. unlock is nil when another holds path.
func TryLock(path string) (unlock func(), err error) {
	unlock, err = unlocker(acquire(path, func(file *os.File) error { return tryLock(file, unix.LOCK_EX) }))
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return unlock, err
}

// Unlocked reports whether path exists and nobody holds it. It never makes the file.
func Unlocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer unlockAndClose(file)
	return tryLock(file, unix.LOCK_SH) == nil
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

func acquire(path string, lock func(*os.File) error) (*os.File, error) {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return nil, Explain(err)
	}
	try := func(access int) (*os.File, error) {
		file, err := os.OpenFile(path, access|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err := lock(file); err != nil {
			_ = file.Close()
			return nil, err
		}
		return file, nil
	}
	// A plan must work in a read-only store, and NFS locks only a file that is open for writing.
	file, err := try(os.O_RDONLY)
	if errors.Is(err, unix.EBADF) || errors.Is(err, unix.EIO) {
		file, err = try(os.O_RDWR)
	}
	if err != nil {
		return nil, Explain(fmt.Errorf("waiting for the lock %s: %w", path, err))
	}
	return file, nil
}

func unlocker(file *os.File, err error) (func(), error) {
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { unlockAndClose(file) }), nil
}

func tryLock(file *os.File, how int) error { return unix.Flock(int(file.Fd()), how|unix.LOCK_NB) }

func waitForLock(ctx context.Context, file *os.File, how int) error {
	for ctx.Err() == nil {
		if err := tryLock(file, how); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(lockRetry):
		}
	}
	return context.Cause(ctx)
}

// unlockAndClose unlocks first, because a child of this process may share the file.
func unlockAndClose(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}
