package image_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestThePrivateBuilderIsSharedKeptAndStopped(t *testing.T) {
	t.Parallel()
	// Too long for a socket's path.
	cache := filepath.Join(testenv.Dir(t), strings.Repeat("long", 25))
	daemon := filepath.Join(cache, "terraform-provider-msb", "buildkit")
	private := func() *module {
		m := newModule(t)
		m.Env = append(m.Env, "BUILDKIT_HOST=private", "XDG_CACHE_HOME="+cache, "PATH="+testenv.Tool(t, "bin")+":"+os.Getenv("PATH"))
		m.Write("provider.tf", `provider "msb" { buildkit_idle_timeout = "1s" }`)
		m.image(`sudo = false` + "\n" + `steps = [{ name = "run date", run = "date >/built" }]`)
		return m
	}
	requireStops := func() {
		require.Eventually(t, func() bool {
			unlock, _ := hostfile.TryLock(filepath.Join(daemon, "running.lock"))
			if unlock != nil {
				unlock()
			}
			return unlock != nil
		}, 2*time.Minute, 100*time.Millisecond)
	}

	var applies sync.WaitGroup
	for _, m := range []*module{private(), private()} {
		applies.Go(func() {
			result := m.Try("apply", "-auto-approve")
			assert.Zero(t, result.Status, result.Stderr)
		})
	}
	applies.Wait()
	require.FileExists(t, filepath.Join(daemon, "buildkitd.log"))
	requireStops()

	later := private()
	later.Apply()
	require.False(t, later.ran("run date"), "the cache outlives the daemon")
	requireStops()
}

func TestTheSearchForABuilder(t *testing.T) {
	running, absent := testenv.BuildKit(t), filepath.Join(testenv.Dir(t), "absent.sock")
	t.Setenv("PATH", testenv.Dir(t))
	t.Setenv("DOCKER_CONFIG", testenv.Dir(t))
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	connect := func(setting string, sockets ...string) (string, error) {
		finder := builder.NewFinder(setting, testenv.Dir(t), outbound.Network{})
		finder.Sockets, finder.DockerSockets = sockets, nil
		found, err := finder.Connect(t.Context())
		if err != nil {
			return "", err
		}
		found.Close()
		return found.Address, nil
	}
	socket := strings.TrimPrefix(running, "unix://")

	t.Setenv("BUILDKIT_HOST", "unix://"+absent)
	address, err := connect(running)
	require.NoError(t, err, "the setting comes first")
	require.Equal(t, running, address)
	_, err = connect("", socket)
	require.ErrorContains(t, err, "no BuildKit answers at unix://"+absent, "a chosen builder has no fallback")

	t.Setenv("BUILDKIT_HOST", "")
	address, err = connect("", absent, socket)
	require.NoError(t, err)
	require.Equal(t, running, address)
	_, err = connect("", absent)
	require.ErrorContains(t, err, "buildkitd is not on PATH")
	require.ErrorContains(t, err, "export BUILDKIT_HOST=")
}

// A test cannot take the CPU controller from every kind of cgroup, so this runc refuses each command that asks for a share.
func TestABuilderThatCannotRaiseAPriorityStillBuilds(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	runc := filepath.Join(dir, "runc")
	require.NoError(t, os.WriteFile(runc, []byte(`#!/bin/sh
for word; do
  if [ "$last" = --bundle ] && grep -q '"shares"' "$word/config.json"; then
    echo refused >>"$0.log"
    echo "cannot set cpu limit: container could not join or create cgroup" >&2
    exit 1
  fi
  last=$word
done
exec runc "$@"
`), 0o755))
	m := newModule(t)
	m.Env = append(m.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(t, "--oci-worker-binary", runc))
	m.image(`steps = [{ run = "sudo echo installed; exit 3" }]`)
	testenv.RequireAll(t, m.failApply(), "steps[0]: the step", "installed", "exit code: 3")
	if os.Geteuid() == 0 { // a rootless builder drops the share itself
		require.Equal(t, "refused\n", testenv.ReadFile(t, runc+".log"))
	}
}
