package builder

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// SuperviseCommand is the hidden command, `COMMAND DIR IDLE`, with which this program runs Supervise.
const SuperviseCommand = "supervise-buildkitd"

const stopTimeout = 30 * time.Second

// Supervise runs the private buildkitd until no build has used it for the idle time, or ctx ends.
func Supervise(ctx context.Context, path string, idle time.Duration) error {
	dir := daemonDir(path)
	unlock, err := hostfile.Lock(ctx, dir.file("running.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	programs, err := daemonPrograms()
	if err != nil {
		return err
	}
	sockets, err := dir.socketDir()
	if err != nil {
		return err
	}
	if sockets != path {
		defer os.RemoveAll(sockets)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(ctx, programs[0], append(programs[1:],
		"--root", dir.file("root"), "--addr", socketAddress(sockets), "--otel-socket-path", filepath.Join(sockets, "otel.sock"),
		"--containerd-worker=false", "--oci-worker=true", "--oci-worker-net=host")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if os.Geteuid() != 0 {
		// runc keeps its state there. The user's own may not exist, and goes when they log out.
		cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+sockets)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopTimeout
	cmd.SysProcAttr = diesWithParent()
	runtime.LockOSThread() // "parent" means the thread that starts it
	if err := cmd.Start(); err != nil {
		return err
	}

	idled := make(chan func(), 1)
	go func() {
		idled <- dir.waitUntilIdle(ctx, idle)
		stop()
	}()
	err = cmd.Wait()
	asked := ctx.Err() != nil
	stop()
	(<-idled)()
	if !asked && err != nil {
		return fmt.Errorf("buildkitd ended: %w", err)
	}
	return nil
}

// waitUntilIdle returns with new builds locked out, so that none connects to a daemon that is stopping.
func (d daemonDir) waitUntilIdle(ctx context.Context, idle time.Duration) (unlock func()) {
	lastUsed := time.Now()
	for {
		select {
		case <-ctx.Done():
			return func() {}
		case <-time.After(min(max(idle/4, 100*time.Millisecond), 5*time.Second)):
		}
		info, err := os.Stat(d.file("users.lock"))
		if err != nil {
			return func() {} // the cache was deleted under the daemon
		}
		unlock, _ := hostfile.TryLock(d.file("users.lock"))
		switch {
		case unlock == nil:
			lastUsed = time.Now()
		case time.Since(lastUsed) >= idle && time.Since(info.ModTime()) >= idle:
			return unlock
		default:
			unlock()
		}
	}
}
