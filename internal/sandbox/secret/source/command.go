package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// outputOf fails with ErrUnavailable, or with the cause of ctx's end.
func outputOf(ctx context.Context, c *secret.Command, env []string) (string, error) {
	output, err := run(ctx, c, env)
	switch {
	case ctx.Err() != nil:
		return "", stopped(ctx)
	case err != nil:
		return "", fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return strings.TrimSpace(string(output)), nil
}

var errNoProgram = errors.New("the program of from_command was not found. Install it, or give its whole path")

// findProgram searches the PATH of env, where exec would search that of this process.
func findProgram(name string, env []string) (string, error) {
	if strings.HasPrefix(name, "~/") {
		return hostfile.Absolute("", name)
	}
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(lookUp(env, "PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", errNoProgram
}

// ending lets a password manager restore the terminal that it was asking on.
var ending = child.Ending{Signal: syscall.SIGTERM, Grace: time.Second}

// run drops the standard error, and names no argument, because either may hold the value.
func run(ctx context.Context, c *secret.Command, env []string) ([]byte, error) {
	program, err := findProgram(c.Args[0], env)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, c.Args[1:]...)
	// A sandbox outlives the checkout that applied it. If that directory is gone, a program whose path is not relative runs in / instead.
	if _, err := os.Stat(c.Dir); err == nil || !filepath.IsAbs(program) {
		cmd.Dir = c.Dir
	} else {
		cmd.Dir = "/"
	}
	output := cappedOutput{stop: cancel}
	// A password manager may leave an agent behind, which keeps the output open.
	cmd.Stdout, cmd.WaitDelay = &output, time.Second
	cmd.Env = append(slices.Clip(env), "PWD="+cmd.Dir)
	err = child.Run(ctx, cmd, ending)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay) || len(output.content) > maxFileBytes:
		return output.content, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("from_command did not end within %s. It gets no input, so log in first, or raise command_timeout", c.Timeout)
	case exited:
		return nil, fmt.Errorf("from_command ended with %s. What it printed may be secret, so run it yourself to see why", exit.ProcessState)
	case errors.Is(err, fs.ErrNotExist):
		return nil, errNoProgram
	}
	return nil, errors.New("the program of from_command could not be started. Check that it is executable")
}

// cappedOutput ends a command that prints more than a value can be.
type cappedOutput struct {
	content []byte
	stop    context.CancelFunc
}

func (o *cappedOutput) Write(data []byte) (int, error) {
	if o.content = append(o.content, data...); len(o.content) > maxFileBytes {
		o.stop()
		return 0, errors.New("too much output")
	}
	return len(data), nil
}
