package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const ownMountsVariable = "MSB_TEST_OWN_MOUNTS"

// WithOwnMounts repeats a top-level test in a second process, where body may mount what it likes. It
// needs root, because ntfs-3g does not start in a user namespace.
func WithOwnMounts(t *testing.T, body func()) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the real programs")
	}
	if os.Getenv(ownMountsVariable) != "" {
		body()
		return
	}
	program, err := os.Executable()
	require.NoError(t, err)
	// The PID namespace ends a file system's daemon with the test.
	cmd := exec.Command("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", program, "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), ownMountsVariable+"=1", "PATH="+os.Getenv("PATH")+":/usr/sbin")
	output, err := relayTest(t, cmd)
	require.NoError(t, err, "the test failed in its own namespace: see its output above")
	require.Contains(t, output, "--- PASS: "+t.Name()+" (")
}

// Bind shows the file or directory from at the path to as well. It is for WithOwnMounts.
func Bind(t *testing.T, from, to string) {
	t.Helper()
	mount(t, to, `[ -e "$1" ] || mkdir -p "$1"; mount --bind "$2" "$1"`, from)
}

// IgnoreCase puts at dir an empty disk that ignores case, as that of a Mac does. It is for
// WithOwnMounts. The disk is NTFS, because FUSE needs nothing of the kernel's configuration.
func IgnoreCase(t *testing.T, dir string) {
	t.Helper()
	mount(t, dir, `mkdir -p "$1" && truncate -s 8M "$2" && mkntfs --fast --force --quiet "$2" && lowntfs-3g -o ignore_case "$2" "$1"`, filepath.Join(t.TempDir(), "disk"))
}

func mount(t *testing.T, point, script, source string) {
	t.Helper()
	ended := Run(t, exec.Command("sh", "-ec", script, "sh", point, source))
	require.Zero(t, ended.Status, ended.Stderr)
	t.Cleanup(func() { require.NoError(t, exec.Command("umount", "--lazy", point).Run()) })
}
