package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

const (
	// outputLifetime lets a secret and its sandboxes share one run, so that a password manager asks once.
	outputLifetime = time.Minute
)

// lastRun is the result of one command's latest run.
type lastRun struct {
	// turn admits one caller at a time, which also keeps two password prompts from sharing the terminal.
	turn   chan struct{}
	output []byte
	err    error
	ended  time.Time
}

// lastRuns holds a *lastRun for each command of this process.
var lastRuns sync.Map

// outputOf fails with ErrUnavailable, or with the cause of ctx's end.
func outputOf(ctx context.Context, c *secret.Command) ([]byte, error) {
	stored, _ := lastRuns.LoadOrStore(fmt.Sprintf("%q %q", c.Dir, c.Args), &lastRun{turn: make(chan struct{}, 1)})
	last := stored.(*lastRun)
	select {
	case last.turn <- struct{}{}:
		defer func() { <-last.turn }()
	case <-ctx.Done():
		return nil, stopped(ctx)
	}
	if time.Since(last.ended) > outputLifetime {
		output, err := run(ctx, c)
		// A cancel is this caller's own, so the next caller runs the command again.
		if ctx.Err() != nil {
			return nil, stopped(ctx)
		}
		last.output, last.err, last.ended = output, err, time.Now()
	}
	if last.err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, last.err)
	}
	return last.output, nil
}

func stopped(ctx context.Context) error {
	return fmt.Errorf("from_command was stopped: %w", context.Cause(ctx))
}

// ending lets a password manager restore the terminal that it was asking on.
var ending = child.Ending{Signal: syscall.SIGTERM, Grace: time.Second}

// run drops the standard error, and names no argument, because either may hold the value.
func run(ctx context.Context, c *secret.Command) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	// A sandbox outlives the checkout that applied it. If that directory is gone, a program whose path is not relative runs in / instead.
	if _, err := os.Stat(c.Dir); err == nil || strings.Contains(c.Args[0], "/") && !strings.HasPrefix(c.Args[0], "/") {
		cmd.Dir = c.Dir
	} else {
		cmd.Dir = "/"
	}
	output := cappedOutput{stop: cancel}
	// A password manager may leave an agent behind, which keeps the output open.
	cmd.Stdout, cmd.WaitDelay = &output, time.Second
	err := child.Run(ctx, cmd, ending)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay) || len(output.content) > maxFileBytes:
		return output.content, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("from_command did not end within %s. It gets no input, so log in first, or raise command_timeout", c.Timeout)
	case exited:
		return nil, fmt.Errorf("from_command ended with %s. What it printed may be secret, so run it yourself to see why", exit.ProcessState)
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the program of from_command was not found. Install it, or give its whole path")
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
