package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/stretchr/testify/require"
)

var sharedBuildKit struct {
	once    sync.Once
	address string
	err     error
}

// BuildKit is the address of a real buildkitd that the package's tests share, with its warm cache.
func BuildKit(t testing.TB) string {
	t.Helper()
	program := Tool(t, "bin/buildkitd")
	sharedBuildKit.once.Do(func() {
		var stop func()
		// BuildKit's own garbage collection would take what a test expects to be cached.
		if sharedBuildKit.address, stop, sharedBuildKit.err = startBuildKit([]string{program}, filepath.Join(shared.dir, "buildkit"), "--oci-worker-gc=false"); stop != nil {
			atExit(stop)
		}
	})
	require.NoError(t, sharedBuildKit.err)
	t.Cleanup(func() { trimCache(t, sharedBuildKit.address) })
	return sharedBuildKit.address
}

// trimCache keeps a package's images from adding up to tens of gigabytes. It runs as a test ends,
// and spares what was used last, which a test beside it may still count on.
func trimCache(t testing.TB, address string) {
	const recent, size = 2 * time.Minute, 4 << 30
	c, err := client.New(context.Background(), address)
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.Prune(context.Background(), nil, client.PruneAll, client.WithKeepOpt(recent, size, size, 0)))
}

// NewBuildKit is the address of a buildkitd for this test alone, with an empty cache.
func NewBuildKit(t testing.TB, flags ...string) string {
	t.Helper()
	return NewBuildKitThrough(t, nil, flags...)
}

// NewBuildKitThrough is NewBuildKit, started by a command such as unshare.
func NewBuildKitThrough(t testing.TB, command []string, flags ...string) string {
	t.Helper()
	address, stop, err := startBuildKit(append(command, Tool(t, "bin/buildkitd")), Dir(t), flags...)
	require.NoError(t, err)
	t.Cleanup(stop)
	return address
}

func startBuildKit(command []string, dir string, flags ...string) (address string, stop func(), err error) {
	socket := filepath.Join(dir, "buildkitd.sock")
	args := slices.Concat(command, []string{"--root", filepath.Join(dir, "root"), "--addr", "unix://" + socket,
		"--otel-socket-path", filepath.Join(dir, "otel.sock"), "--containerd-worker=false", "--oci-worker-net=host"}, flags)
	if os.Geteuid() != 0 {
		args = append([]string{"env", "XDG_RUNTIME_DIR=" + dir, "rootlesskit"}, args...)
	}
	stop, err = startDaemon(exec.Command(args[0], args[1:]...), socket)
	return "unix://" + socket, stop, err
}

// startDaemon starts cmd and waits until it listens on socket.
func startDaemon(cmd *exec.Cmd, socket string) (stop func(), err error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	log, err := os.Create(socket + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket); err == nil {
			return stop, conn.Close()
		}
	}
	stop()
	output, _ := os.ReadFile(log.Name())
	return nil, fmt.Errorf("%s did not start:\n%s", cmd.Path, output)
}
