package msb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"
)

const (
	// defaultTimeout is for calls that only read or change msb's database.
	defaultTimeout = 2 * time.Minute
	busyPatience   = 30 * time.Second
	stopGrace      = 5 * time.Second
)

// call is one run of msb. args are logged; env never is.
type call struct {
	args         []string
	env          []string
	stdin        io.Reader
	timeout      time.Duration
	usersBackend bool
}

// Error is a run of msb that exited with a failure.
type Error struct {
	Command  string
	ExitCode int
	Stdout   []byte
	Stderr   string
}

func (e *Error) Error() string {
	return fmt.Sprintf("`msb %s` exited with status %d: %s", e.Command, e.ExitCode, e.Stderr)
}

// said reports whether err is msb's own refusal with this text, as opposed to a crash or a time-out.
// With --quiet, the commands that remove or start something do not say why they refuse.
func said(err error, text string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.ExitCode == 1 && strings.Contains(failure.Stderr, text)
}

// run returns msb's standard output. It tries again while another process holds msb's database.
func (c *Client) run(ctx context.Context, request call) ([]byte, error) {
	binary, _, err := c.Check(ctx)
	if err != nil {
		return nil, err
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, 2*time.Second
	return backoff.Retry(ctx, func() ([]byte, error) {
		out, err := c.runOnce(ctx, binary, request)
		if err != nil && (request.stdin != nil || !said(err, "database is locked")) {
			return out, backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(busyPatience))
}

func (c *Client) runOnce(ctx context.Context, binary string, request call) ([]byte, error) {
	command := request.args[0]
	if (command == "image" || command == "volume") && len(request.args) > 1 {
		command += " " + request.args[1]
	}
	timeout := cmp.Or(request.timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, request.args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = request.stdin, &stdout, &stderr
	cmd.Env = append(append(os.Environ(), request.env...), "MSB_HOME="+c.home, "NO_COLOR=1")
	if !request.usersBackend {
		cmd.Env = append(cmd.Env, "MSB_BACKEND=local", "MSB_PROFILE=")
	}
	// In its own group, msb gets no Ctrl-C from the terminal: we decide when it may be cut short.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace

	started := time.Now()
	err := cmd.Run()
	hclog.FromContext(ctx).Debug("ran msb", "args", request.args, "took", time.Since(started), "error", err)
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`msb %s` was stopped: %w", command, context.Cause(ctx))
	case exited:
		return nil, &Error{Command: command, ExitCode: exit.ExitCode(), Stdout: stdout.Bytes(), Stderr: plainText(stderr.String())}
	default:
		return nil, fmt.Errorf("running `msb %s`: %w", command, err)
	}
}

func parseJSON[T any](command string, out []byte) (T, error) {
	var value T
	if err := json.Unmarshal(out, &value); err != nil {
		return value, fmt.Errorf("cannot read the output of `msb %s`: %w", command, err)
	}
	return value, nil
}

// msb draws spinners even when there is no terminal.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]|\r`)

func plainText(output string) string {
	return strings.TrimSpace(terminalCodes.ReplaceAllString(output, ""))
}
