package testenv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	// PinnedMsb is the newest release that scripts/tools always installs.
	PinnedMsb = "0.7.2"
	// msbVariable names a later release for scripts/tools to install, and for the tests to run in its place.
	msbVariable = "MSB_TEST_VERSION"
)

// MsbVersions are the releases that the acceptance tests run, newest first.
var MsbVersions = []string{cmp.Or(os.Getenv(msbVariable), PinnedMsb), "0.6.18"}

// Msb is a real msb with an empty store of its own.
type Msb struct {
	Binary string
	Home   string
}

// NewMsb makes a store for the given version, PinnedMsb or one of MsbVersions.
func NewMsb(t testing.TB, version string) Msb {
	t.Helper()
	return Msb{Binary: Tool(t, "msb-"+version+"/bin/msb"), Home: filepath.Join(Dir(t), "msb")}
}

// EachMsb runs test once for each of MsbVersions.
func EachMsb(t *testing.T, test func(*testing.T, Msb)) {
	for _, version := range MsbVersions {
		t.Run("msb-"+version, func(t *testing.T) { test(t, NewMsb(t, version)) })
	}
}

// Env points msb, and the provider, at this program and store.
func (m Msb) Env() []string { return []string{"MSB_PATH=" + m.Binary, "MSB_HOME=" + m.Home} }

// Command prepares a run of msb on this store.
func (m Msb) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.Binary, args...)
	cmd.Env = append(os.Environ(), m.Env()...)
	return cmd
}

// Run runs msb, which must succeed, and returns its standard output.
func (m Msb) Run(t testing.TB, args ...string) string {
	t.Helper()
	result := Run(t, m.Command(args...))
	require.Zero(t, result.Status, "msb %v: %s", args, result.Stderr)
	return result.Stdout
}

// Images maps each reference in the store to its digest.
func (m Msb) Images(t testing.TB) map[string]string {
	t.Helper()
	var listed []struct{ Reference, Digest string }
	require.NoError(t, json.Unmarshal([]byte(m.Run(t, "images", "--format", "json")), &listed))
	images := map[string]string{}
	for _, image := range listed {
		images[image.Reference] = image.Digest
	}
	return images
}

// Behind is the same store behind a shell fragment that runs before the real msb, which it finds in $real.
func (m Msb) Behind(t testing.TB, fragment string) Msb {
	t.Helper()
	script := filepath.Join(Dir(t), "msb")
	WriteFiles(t, filepath.Dir(script), map[string]string{"msb.txt": fmt.Sprintf("#!/bin/sh\nreal='%s'\nexport MSB_PATH=\"$real\"\n%s\nexec \"$real\" \"$@\"\n", m.Binary, fragment)})
	// A file that this process had open for writing could be busy when a parallel test forks.
	require.Zero(t, Run(t, exec.Command("install", script+".txt", script)).Status)
	return Msb{Binary: script, Home: m.Home}
}

// Bootless is the same store behind a guard: it cannot boot a VM, whatever it is asked.
func (m Msb) Bootless(t testing.TB) Msb {
	return m.Behind(t, `case $1 in create | start | restart | run | exec) echo "error: this test may not boot a VM" >&2; exit 1 ;; esac`)
}

// WithoutKVM is the same store behind an msb that finds /dev/null in the place of /dev/kvm. Its
// create records the sandbox and then fails to boot it, which leaves a stopped one to inspect and modify.
func (m Msb) WithoutKVM(t testing.TB) Msb {
	return m.Behind(t, `[ ! -e /dev/kvm ] ||
  exec unshare --map-root-user --mount sh -c 'mount --bind /dev/null /dev/kvm && exec "$@"' sh "$real" "$@"`)
}
