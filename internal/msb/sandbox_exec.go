package msb

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// GuestCommand is a program to run in a sandbox. The caller must know that the sandbox is
// running, because msb boots a stopped one.
type GuestCommand struct {
	Sandbox string
	Args    []string
	User    string // empty for the image's
	Workdir string // empty for the sandbox's
	// Passthrough names variables to take from our own environment.
	Passthrough []string
	// Input is what Exec gives the program to read.
	Input string
}

func (g GuestCommand) args(mode string) []string {
	args := []string{"exec", g.Sandbox, "--quiet", mode}
	if g.User != "" {
		args = append(args, "--user="+g.User)
	}
	if g.Workdir != "" {
		args = append(args, "--workdir="+g.Workdir)
	}
	for _, name := range g.Passthrough {
		args = append(args, "--env="+name)
	}
	return slices.Concat(args, []string{"--"}, g.Args)
}

// Exec runs a command to its end and returns its standard output. A failure carries all its output.
func (s Sandboxes) Exec(ctx context.Context, command GuestCommand, timeout time.Duration) (string, error) {
	// With a standard input the call is never repeated, whatever the guest's program prints.
	out, err := s.msb.run(ctx, call{args: command.args("--no-tty"), stdin: strings.NewReader(command.Input), timeout: timeout})
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Stderr = clip(plainText(string(failure.Stdout) + failure.Stderr))
	}
	return string(out), err
}

// Stream runs a command until it ends or ctx does, and carries its streams byte for byte. stdin must not be nil.
func (s Sandboxes) Stream(ctx context.Context, command GuestCommand, stdin io.Reader, stdout, stderr io.Writer) error {
	_, err := s.msb.run(ctx, call{args: command.args("--stream"), stdin: stdin, stdout: stdout, stderr: stderr, timeout: math.MaxInt64})
	return err
}

// Attach prepares a command whose streams the caller connects, and which runs for as long as its
// user wants. msb answers a signal by killing the guest's program, so without a terminal it is
// made to ignore those that the caller should pass on instead.
func (s Sandboxes) Attach(ctx context.Context, command GuestCommand, terminal bool) (*exec.Cmd, error) {
	binary, _, err := s.msb.Check(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, command.args("--tty")...)
	if !terminal {
		ignoring := []string{"-c", `trap "" HUP INT QUIT TERM USR1 USR2; exec "$@"`, "sh", binary}
		cmd = exec.Command("/bin/sh", append(ignoring, command.args("--stream")...)...)
	}
	cmd.Env = slices.Concat(os.Environ(), localBackend, []string{"MSB_HOME=" + s.msb.home})
	cmd.SysProcAttr = endsWithUs()
	return cmd, nil
}
