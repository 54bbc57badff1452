package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// startedMark leads the line by which guest/attach.sh names its process group.
const startedMark = "msb-shell-started"

var relayedSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// attach joins this process's streams and signals to a command in the guest. It calls started
// once the command is under way.
func (m *Manager) attach(ctx context.Context, command msb.GuestCommand, started func()) (int, error) {
	// msb is tied to the life of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, len(relayedSignals))
	signal.Notify(signals, relayedSignals...)
	defer signal.Stop(signals)
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	// From here on a signal is the command's to act on.
	ctx, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		return m.attachTerminal(ctx, command, signals, started)
	}

	command.Args = guestScript(command.Sandbox, "attach", append([]string{startedMark}, command.Args...)...).Args
	cmd, err := m.msb.Attach(ctx, command, false)
	if err != nil {
		return 0, err
	}
	cmd.Stdout = os.Stdout
	if err := connectInput(cmd); err != nil {
		return 0, err
	}
	pipe, err := cmd.StderrPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	stderr := bufio.NewReader(pipe)
	group, complaint := awaitStart(stderr)
	started()
	if group == 0 {
		_ = cmd.Wait()
		return 0, fmt.Errorf("msb could not start the command in %s: %s", describeWorkdir(command), strings.TrimSpace(complaint))
	}
	go relay(ctx, signals, func(received syscall.Signal) {
		name := strings.TrimPrefix(unix.SignalName(received), "SIG")
		kill := msb.GuestCommand{Sandbox: command.Sandbox, Workdir: "/", Args: []string{"/bin/sh", "-c", fmt.Sprintf("kill -%s -%d", name, group)}}
		if _, err := m.msb.Exec(ctx, kill, answerPatience); err != nil && !errors.Is(err, context.Canceled) {
			if _, guestAnswered := errors.AsType[*msb.Error](err); !guestAnswered {
				_ = cmd.Process.Kill()
			}
		}
	})
	_, _ = io.Copy(os.Stderr, io.MultiReader(strings.NewReader(complaint), stderr))
	return exitStatus(cmd.Wait())
}

// attachTerminal leaves the keys that make signals to the guest's own terminal.
func (m *Manager) attachTerminal(ctx context.Context, command msb.GuestCommand, signals <-chan os.Signal, started func()) (int, error) {
	cmd, err := m.msb.Attach(ctx, command, true)
	if err != nil {
		return 0, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	started()
	go relay(ctx, signals, func(received syscall.Signal) { _ = cmd.Process.Signal(received) })
	return exitStatus(cmd.Wait())
}

func describeWorkdir(command msb.GuestCommand) string {
	if command.Workdir == "" {
		return "the sandbox's workdir"
	}
	return command.Workdir
}

// connectInput gives cmd our input, through a pipe if that is a terminal, which msb will not stream.
func connectInput(cmd *exec.Cmd) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		cmd.Stdin = os.Stdin
		return nil
	}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(pipe, os.Stdin)
			_ = pipe.Close()
		}()
	}
	return err
}

// awaitStart reads up to the mark. It gives the process group, or zero if msb ended first, and what msb said.
func awaitStart(stderr *bufio.Reader) (group int, said string) {
	for {
		line, err := stderr.ReadString('\n')
		if number, marked := strings.CutPrefix(line, startedMark+" "); marked {
			group, _ = strconv.Atoi(strings.TrimSpace(number))
			return group, said
		}
		if said += line; err != nil {
			return 0, said
		}
	}
}

func relay(ctx context.Context, signals <-chan os.Signal, send func(syscall.Signal)) {
	for {
		select {
		case received := <-signals:
			send(received.(syscall.Signal))
		case <-ctx.Done():
			return
		}
	}
}

func exitStatus(err error) (int, error) {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
