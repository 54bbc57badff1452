package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const (
	scratchPrefix = "msbtf"
	// scratchLock is held for as long as the tests that use its directory run.
	scratchLock = "tests.lock"
)

// newScratch makes the directory for all that one package's tests write.
func newScratch(parent string) (dir string, release func(), err error) {
	if dir, err = os.MkdirTemp(parent, scratchPrefix); err != nil {
		return "", nil, err
	}
	// The lock gets its name once it is held, so that no other package finds it free.
	unnamed := filepath.Join(dir, "new.lock")
	unlock, err := hostfile.TryLock(unnamed)
	if err != nil {
		return "", nil, err
	}
	release = func() {
		removeScratch(dir)
		unlock()
	}
	return dir, release, os.Rename(unnamed, filepath.Join(dir, scratchLock))
}

// removeAbandonedScratch frees what interrupted runs have left, which can be many gigabytes each.
func removeAbandonedScratch(parent string) {
	paths, _ := filepath.Glob(filepath.Join(parent, scratchPrefix+"*", scratchLock))
	for _, path := range paths {
		if hostfile.Unlocked(path) {
			removeScratch(filepath.Dir(path))
		}
	}
}

// removeScratch also undoes the mounts of a builder that was killed.
func removeScratch(dir string) {
	mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, mount := range slices.Backward(mounts) {
		if exec.Command("umount", "--lazy", mount.Mountpoint).Run() != nil {
			return // What is still mounted there is not ours to delete.
		}
	}
	_ = os.RemoveAll(dir)
}
