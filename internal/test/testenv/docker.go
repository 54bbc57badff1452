package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Docker is a real Docker engine for one test. It changes nothing in the machine's network, so
// it has no bridge.
type Docker struct {
	// Host is a value for DOCKER_HOST.
	Host string
	// Program is the docker command of the same release.
	Program string
}

// NewDocker starts the engine on a containerd of its own.
func NewDocker(t testing.TB) Docker {
	t.Helper()
	programs, dir := Tool(t, "docker/usr"), Dir(t)
	require.Zero(t, os.Geteuid(), "dockerd needs root")
	path := "PATH=" + programs + "/bin:" + programs + "/sbin:" + os.Getenv("PATH") + ":/usr/sbin:/sbin"
	file := func(name string) string { return filepath.Join(dir, name) }
	WriteFiles(t, dir, map[string]string{
		"daemon.json":     `{"deprecated-key-path": "` + file("key.json") + `"}`,
		"containerd.toml": "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\", \"io.containerd.internal.v1.opt\"]\n",
	})
	start := func(socket string, args ...string) {
		stop, err := startDaemon(exec.Command("env", append([]string{path}, args...)...), socket)
		require.NoError(t, err)
		t.Cleanup(stop)
	}
	start(file("containerd.sock"), "containerd", "--config", file("containerd.toml"), "--address", file("containerd.sock"), "--root", file("c-root"), "--state", file("c-state"))
	start(file("docker.sock"), "dockerd", "--config-file", file("daemon.json"), "--host", "unix://"+file("docker.sock"), "--containerd", file("containerd.sock"),
		"--data-root", file("data"), "--exec-root", file("exec"), "--pidfile", file("pid"),
		"--iptables=false", "--ip-forward=false", "--ip-masq=false", "--bridge=none")
	docker := Docker{Host: "unix://" + file("docker.sock"), Program: programs + "/bin/docker"}
	// The socket is open before the engine answers on it.
	require.Zero(t, Run(t, exec.Command(docker.Program, "--host", docker.Host, "version")).Status)
	return docker
}
