package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Docker is a real Docker engine for one test. It changes nothing in the machine's network.
type Docker struct {
	// Host is a value for DOCKER_HOST.
	Host string
	// Program is the docker command of the same release.
	Program string
}

// NewDocker starts the system's engine, with no bridge.
func NewDocker(t testing.TB) Docker {
	t.Helper()
	programs := Tool(t, "docker/usr")
	return startDocker(t, []string{programs + "/bin", programs + "/sbin"}, `{"deprecated-key-path": "`+Dir(t)+`/key.json", "bridge": "none"}`, "dockerd")
}

// NewCurrentDocker starts the engine of a later Debian suite, which only `make soak` installs. It has
// a bridge, in a network namespace from which nothing can be reached.
func NewCurrentDocker(t testing.TB, suite string, containerdStore bool) Docker {
	t.Helper()
	settings := fmt.Sprintf(`{"ip6tables": false, "features": {"containerd-snapshotter": %t}}`, containerdStore)
	return startDocker(t, []string{Tool(t, "docker-"+suite)}, settings, "unshare", "--net", "dockerd")
}

// startDocker starts an engine on a containerd of its own. The first of programs has the docker command.
func startDocker(t testing.TB, programs []string, settings string, dockerd ...string) Docker {
	t.Helper()
	require.Zero(t, os.Geteuid(), "dockerd needs root")
	dir, path := Dir(t), "PATH="+strings.Join(programs, ":")+":"+os.Getenv("PATH")+":/usr/sbin:/sbin"
	file := func(name string) string { return filepath.Join(dir, name) }
	WriteFiles(t, dir, map[string]string{
		"daemon.json":     settings,
		"containerd.toml": "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\", \"io.containerd.internal.v1.opt\"]\n",
	})
	start := func(socket string, args ...string) {
		stop, err := startDaemon(exec.Command("env", append([]string{path}, args...)...), socket)
		require.NoError(t, err)
		t.Cleanup(stop)
	}
	start(file("containerd.sock"), "containerd", "--config", file("containerd.toml"), "--address", file("containerd.sock"), "--root", file("c-root"), "--state", file("c-state"))
	start(file("docker.sock"), append(dockerd, "--config-file", file("daemon.json"), "--host", "unix://"+file("docker.sock"), "--containerd", file("containerd.sock"),
		"--data-root", file("data"), "--exec-root", file("exec"), "--pidfile", file("pid"),
		"--iptables=false", "--ip-forward=false", "--ip-masq=false")...)
	docker := Docker{Host: "unix://" + file("docker.sock"), Program: programs[0] + "/docker"}
	// The socket is open before the engine answers on it.
	require.Zero(t, Run(t, exec.Command(docker.Program, "--host", docker.Host, "version")).Status)
	return docker
}
