// Package shell is the way from the host into a guest: it joins a caller to a command there, and
// keeps the executable that an agent uses as its shell.
package shell

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// signalTimeout is for the guest's kill, which does next to nothing.
const signalTimeout = 3 * time.Minute

var (
	//go:embed attach.sh
	attachScript string
	//go:embed relay.pl
	relayScript string
)

// wrapped runs args below our relay. mode is pipes or terminal.
func wrapped(mode string, args []string) []string {
	return append([]string{"/bin/sh", "-c", attachScript, "attach", relayScript, mode}, args...)
}

// InTerminal runs args below our relay, for a caller that gives them a terminal in the guest by other means than Attach.
func InTerminal(args []string) []string { return wrapped("terminal", args) }

var relayedSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// Attach joins this process's streams and signals to a command in the guest. It calls started
// once the command is under way.
func Attach(ctx context.Context, client *msb.Client, command msb.GuestCommand, started func()) (int, error) {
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
		return attachTerminal(ctx, client, command, signals, started)
	}

	command.Args = wrapped("pipes", command.Args)
	cmd, err := client.Sandboxes.Attach(ctx, command, false)
	if err != nil {
		return 0, err
	}
	cmd.Stdout = os.Stdout
	// msb does not exit while its input is open, so it gets a pipe that we can close.
	input, err := cmd.StdinPipe()
	if err != nil {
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
	endPadding := pad(input)
	interruption := killOnSignal(cmd.Process, signals)
	group, complaint := awaitStart(stderr)
	endPadding()
	if received := interruption(); received != 0 {
		_ = cmd.Wait()
		return 128 + int(received), nil
	}
	if group == 0 {
		_ = cmd.Wait()
		return 0, fmt.Errorf("msb could not start the command in %s: %s", describeWorkdir(command), strings.TrimSpace(complaint))
	}
	started()
	go func() {
		_, _ = io.Copy(input, os.Stdin)
		_ = input.Close()
	}()
	go relay(ctx, signals, func(received syscall.Signal) {
		name := strings.TrimPrefix(unix.SignalName(received), "SIG")
		kill := msb.GuestCommand{Sandbox: command.Sandbox, Workdir: "/", Args: []string{"/bin/sh", "-c", fmt.Sprintf("kill -%s -%d", name, group)}}
		if _, err := client.Sandboxes.Exec(ctx, kill, signalTimeout); err != nil && !errors.Is(err, context.Canceled) {
			if _, guestAnswered := errors.AsType[*msb.Error](err); !guestAnswered {
				_ = cmd.Process.Kill()
			}
		}
	})
	copyErrors(os.Stderr, io.MultiReader(strings.NewReader(complaint), stderr), func() { _ = input.Close() })
	return exitStatus(cmd.Wait())
}

// killOnSignal lets a signal end the wait for a guest that hangs, since no command is there to act
// on it. end stops the watch, and gives the signal or zero.
func killOnSignal(process *os.Process, signals <-chan os.Signal) (end func() syscall.Signal) {
	stop, result := make(chan struct{}), make(chan syscall.Signal)
	go func() {
		select {
		case received := <-signals:
			_ = process.Kill()
			result <- received.(syscall.Signal)
		case <-stop:
			result <- 0
		}
	}()
	return func() syscall.Signal {
		close(stop)
		return <-result
	}
}

// attachTerminal leaves the keys that make signals to the guest's own terminal.
func attachTerminal(ctx context.Context, client *msb.Client, command msb.GuestCommand, signals <-chan os.Signal, started func()) (int, error) {
	command.Args = wrapped("terminal", command.Args)
	cmd, err := client.Sandboxes.Attach(ctx, command, true)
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
