package hostfile

import (
	"context"
	"os"
	"path/filepath"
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
