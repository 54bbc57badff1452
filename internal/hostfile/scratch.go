package hostfile

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Scratch makes a directory for large temporary files below parent. It first removes those
// that a killed process left there.
func Scratch(ctx context.Context, parent string) (dir string, remove func(), err error) {
	unlockParent, err := Lock(ctx, filepath.Join(parent, "scratch.lock"))
	if err != nil {
		return "", nil, err
	}
	defer unlockParent()
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if left := filepath.Join(parent, entry.Name()); entry.IsDir() {
			if unlock, _ := TryLock(filepath.Join(left, "in-use.lock")); unlock != nil {
				_ = os.RemoveAll(left)
				unlock()
			}
		}
	}
	if dir, err = os.MkdirTemp(parent, ""); err != nil {
		return "", nil, err
	}
	unlock, err := Lock(ctx, filepath.Join(dir, "in-use.lock"))
	if err != nil {
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir)
		unlock()
	}, nil
}

// TempDir is Scratch for a few small files where no cache may be writable. The directory is in the
// system's, and its name starts with prefix.
func TempDir(ctx context.Context, prefix string) (dir string, remove func(), err error) {
	const inUse = "in-use"
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		left := filepath.Join(os.TempDir(), entry.Name())
		if info, err := entry.Info(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && Unlocked(filepath.Join(left, inUse)) {
			_ = os.RemoveAll(left)
		}
	}
	if dir, err = os.MkdirTemp("", prefix); err != nil {
		return "", nil, err
	}
	// The marker gets its name only once it is locked, or another run could take the directory for a leftover.
	unlock, err := Lock(ctx, filepath.Join(dir, "new"))
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	_ = os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, inUse)) // without it, the directory stays after a kill
	return dir, func() {
		_ = os.RemoveAll(dir)
		unlock()
	}, nil
}
