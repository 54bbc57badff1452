package model_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// spoilDisk puts dir and its files on a file system that is full or read-only, until mend is called.
func (w *world) spoilDisk(dir string, readOnly bool) (mend func()) {
	check(os.MkdirAll(dir, 0o700))
	files := w.files()
	require.NoError(w.t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=256k,mode=700"), "this test needs root")
	w.t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	for _, f := range files {
		if strings.HasPrefix(f.path, dir+"/") {
			f.create()
		}
	}
	filler := filepath.Join(dir, "filler")
	if readOnly {
		check(unix.Mount("", dir, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	} else {
		require.ErrorIs(w.t, os.WriteFile(filler, make([]byte, 1<<20), 0o600), unix.ENOSPC)
	}
	return func() {
		check(unix.Mount("", dir, "", unix.MS_REMOUNT, ""))
		_ = os.Remove(filler)
	}
}

func TestAFullOrReadOnlyDirectory(t *testing.T) {
	if testing.Short() {
		t.Skip("mounts file systems")
	}
	from := everything().with(func(m *module) { m.Volume = false })
	to := everything().with(func(m *module) { m.Stored, m.Image = mark+"stored-2", "base:2" })
	for readOnly, fix := range map[bool]string{false: "Free some space there", true: "Make that directory writable"} {
		for _, kind := range []string{"sandboxes", "secrets", "volumes", "shells"} {
			inWorld(t, func(w *world) {
				w.converge(from)
				before := w.snapshot()
				mend := w.spoilDisk(w.records(kind), readOnly)
				err := w.apply(w.configure(to))
				require.ErrorContains(w.t, err, w.records(kind))
				require.ErrorContains(w.t, err, fix)
				w.requireIntact(before)
				if readOnly && kind == "sandboxes" {
					w.verdict = before.verdict // Nothing can note the failure, so the last apply stands.
				}
				w.checkRules()
				mend()
				w.converge(to)
				w.requireNoOrphans()
			})
		}
		inWorld(t, func(w *world) {
			dir := filepath.Join(w.msb.Home, "conf")
			policy := func(path, host string) []block {
				return []block{declare("msb_egress_policy.file", `{"path": %q, "allow": [%q]}`, path, host)}
			}
			for _, old := range []string{filepath.Join(dir, "net.yaml"), filepath.Join(w.dir, "net.yaml")} {
				require.NoError(w.t, w.apply(policy(old, "a.test")))
				if old != filepath.Join(dir, "net.yaml") {
					dir += "2"
				}
				mend := w.spoilDisk(dir, readOnly)
				require.ErrorContains(w.t, w.apply(policy(filepath.Join(dir, "net.yaml"), "b.test")), fix)
				require.Contains(w.t, string(must(os.ReadFile(old))), "a.test")
				mend()
			}
		})
	}
}

func TestADestroyNeedsNoSpaceForRecords(t *testing.T) {
	if testing.Short() {
		t.Skip("mounts file systems")
	}
	inWorld(t, func(w *world) {
		w.converge(everything())
		mends := []func(){w.spoilDisk(w.records("sandboxes"), false), w.spoilDisk(w.records("secrets"), false), w.spoilDisk(w.records("volumes"), false)}
		w.converge(module{})
		for _, mend := range mends {
			mend()
		}
		w.requireNoOrphans()
	})
}
