package testenv

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// RootFS is an unpacked image. Unlike RunInImage, it runs in the test's own network namespace.
type RootFS struct {
	Dir    string
	Config ImageConfig
}

// Unpack writes an image of the store into a directory.
func (m Msb) Unpack(t testing.TB, reference string) RootFS {
	t.Helper()
	layout, root := m.SaveLayout(t, reference)
	defer os.RemoveAll(layout)
	image, err := oci.OpenLayout(t.Context(), layout, digest.Digest(root))
	require.NoError(t, err)
	files, err := image.Flatten(t.Context())
	require.NoError(t, err)
	defer files.Close()
	unpacked := RootFS{Dir(t), m.Config(t, reference)}
	require.NoError(t, os.Chmod(unpacked.Dir, 0o755))
	tar := exec.Command("tar", "--extract", "--numeric-owner", "--directory", unpacked.Dir)
	tar.Stdin = files
	result := Run(t, tar)
	require.Zero(t, result.Status, result.Stderr)
	return unpacked
}

// Run runs a bash script as the agent, and ends all that it leaves running.
func (r RootFS) Run(t testing.TB, script string, env ...string) Result {
	t.Helper()
	const enter = `PATH=$PATH:/usr/sbin; mkdir -p "$0/dev" "$0/proc" && mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot --userspec=1000:1000 "$0" "$@"`
	return Run(t, exec.Command("unshare", slices.Concat(
		[]string{"--mount", "--pid", "--fork", "sh", "-c", enter, r.Dir, "env", "-i", "-C", r.Config.Workdir, "HOME=/home/agent", "SHELL=/bin/bash"},
		r.Config.Env, env, []string{"/bin/bash", "-c", script})...))
}
