package program

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const (
	// A build goes after unusedFor, or once more than mostKept have been used since.
	unusedFor = 14 * 24 * time.Hour
	mostKept  = 3
	// startingFor keeps a build that a caller has only just found, or is still sending.
	startingFor = time.Hour
)

// Keep is for a build that a caller has put into a directory named by its digest. It marks that build as
// in use until release is called, and removes the builds beside it that nobody has run for a while.
func Keep(ctx context.Context, self string) (release func()) {
	own := filepath.Dir(self)
	if !IsDigest(filepath.Base(own)) {
		return func() {}
	}
	// A host whose disk is full must still be reached, to destroy something.
	release, err := hostfile.LockShared(ctx, filepath.Join(own, "in-use"))
	if err != nil {
		return func() {}
	}
	_ = os.Chtimes(own, time.Time{}, time.Now())
	entries, _ := os.ReadDir(filepath.Dir(own))
	var others []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && IsDigest(entry.Name()) && entry.Name() != filepath.Base(own) {
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for newer, other := range others {
		if age := time.Since(other.ModTime()); age > unusedFor || (newer+1 >= mostKept && age > startingFor) {
			removeUnused(filepath.Join(filepath.Dir(own), other.Name()))
		}
	}
	return release
}

func removeUnused(dir string) {
	if unlock, _ := hostfile.TryLock(filepath.Join(dir, "in-use")); unlock != nil {
		defer unlock()
		_ = os.RemoveAll(dir)
	}
}
