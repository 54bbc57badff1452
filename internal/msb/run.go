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
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	// defaultTimeout is for calls that only read or change msb's database.
	defaultTimeout = 2 * time.Minute
	busyTimeout    = 30 * time.Second
	// removalTimeout outlasts a VM's last process, which msb refuses to remove files under.
	removalTimeout = 10 * time.Second
	stopGrace      = 5 * time.Second
	// startGrace outlasts the lease that msb takes on its store as it starts.
	startGrace = 500 * time.Millisecond

	maxOutput = 32 << 20
	maxQuoted = 16 << 10
)

// call is one run of msb. args are logged; env never is.
type call struct {
	args  []string
	env   []string
	stdin io.Reader
	// stdout and stderr, when set, get the output as it comes, and must bound it themselves.
	stdout, stderr io.Writer
	timeout        time.Duration
	usersBackend   bool
}

func (c call) command() string {
	if (c.args[0] == "image" || c.args[0] == "volume") && len(c.args) > 1 {
		return c.args[0] + " " + c.args[1]
	}
	return c.args[0]
}

// retryTimeout is for how long the call is worth repeating after err.
func (c call) retryTimeout(err error) time.Duration {
	_, exited := errors.AsType[*Error](err)
	removal := c.command() == "rm" || strings.HasSuffix(c.command(), " rm")
	switch {
	case c.stdin != nil:
	case said(err, "database is locked"), isLeased(err):
		return busyTimeout
	case removal && exited && !said(err, "not found") && !said(err, "image in use"):
		return removalTimeout
	}
	return 0
}

// isLeased tells that msb refuses every command, because another one holds the store's lease or died with it.
func isLeased(err error) bool {
	return said(err, "install operation in progress") || said(err, "install operation is in progress")
}

// Error is a run of msb that exited with a failure.
type Error struct {
	Command  string
	ExitCode int
	Stdout   []byte
	Stderr   string
}

func (e *Error) Error() string {
	if e.ExitCode < 0 {
		return strings.TrimSpace(fmt.Sprintf("`msb %s` was killed by a signal. %s", e.Command, clip(e.Stderr)))
	}
	return fmt.Sprintf("`msb %s` exited with status %d: %s", e.Command, e.ExitCode, clip(withoutRuinousAdvice(e.Stderr)))
}

// clip keeps the start and the end of a text that is too long for a message.
func clip(text string) string {
	if len(text) > maxQuoted {
		text = text[:maxQuoted/2] + "\n...\n" + text[len(text)-maxQuoted/2:]
	}
	return strings.ToValidUTF8(text, "?")
}

// output is one stream of msb, which may be a guest's. It ends the call before it fills the memory.
type output struct {
	content []byte
	stop    context.CancelCauseFunc
}

func (o *output) Write(data []byte) (int, error) {
	if len(o.content)+len(data) > maxOutput {
		err := fmt.Errorf("it printed more than %d MiB", maxOutput>>20)
		o.stop(err)
		return 0, err
	}
	o.content = append(o.content, data...)
	return len(data), nil
}

// said reports whether err is msb's own refusal with this text, as opposed to a crash or a time-out.
// With --quiet, the commands that remove or start something do not say why they refuse.
func said(err error, text string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.ExitCode == 1 && strings.Contains(failure.Stderr, text)
}

// run returns msb's standard output. It tries again while another process holds msb's database,
// and after a removal that failed.
func (c *Client) run(ctx context.Context, request call) ([]byte, error) {
	binary, _, err := c.Check(ctx)
	if err != nil {
		return nil, err
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, 2*time.Second
	started := time.Now()
	out, err := backoff.Retry(ctx, func() ([]byte, error) {
		out, err := c.runOnce(ctx, binary, request)
		if err != nil && time.Since(started) >= request.retryTimeout(err) {
			return out, backoff.Permanent(err)
		}
		return out, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0))
	if isLeased(err) {
		err = fmt.Errorf("%w\n\nIf msb is not being upgraded, one of its commands was killed as it started, and left its store locked. "+
			"Wait until that time, which is in UTC, or end the lock as the Troubleshooting guide says", err)
	}
	return out, err
}

// localBackend keeps msb on this host, whatever profile the user has chosen.
var localBackend = []string{"MSB_BACKEND=local", "MSB_PROFILE="}

func (c *Client) runOnce(ctx context.Context, binary string, request call) ([]byte, error) {
	command, timeout := request.command(), cmp.Or(request.timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	stdout, stderr := output{stop: stop}, output{stop: stop}
	cmd := exec.CommandContext(ctx, binary, request.args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = request.stdin, cmp.Or[io.Writer](request.stdout, &stdout), cmp.Or[io.Writer](request.stderr, &stderr)
	cmd.Env = append(append(os.Environ(), request.env...), "MSB_HOME="+c.home, "NO_COLOR=1")
	if !request.usersBackend {
		cmd.Env = append(cmd.Env, localBackend...)
	}
	// In its own group, msb gets no Ctrl-C from the terminal: we decide when it may be cut short.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = stopGrace

	started := time.Now()
	status, err := c.system.Runner.Run(ctx, cmd)
	hclog.FromContext(ctx).Debug("ran msb", "args", request.args, "took", time.Since(started), "status", status, "error", err)
	switch {
	case err == nil && status == 0:
		return stdout.content, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("`msb %s` was stopped: %w", command, context.Cause(ctx))
	case err == nil:
		return nil, &Error{Command: command, ExitCode: status, Stdout: stdout.content, Stderr: plainText(string(stderr.content))}
	default:
		return nil, fmt.Errorf("running `msb %s`: %w", command, err)
	}
}

func parseJSON[T any](command string, out []byte) (T, error) {
	var value T
	if err := json.Unmarshal(out, &value); err != nil {
		return value, fmt.Errorf("cannot read the output of `msb %s`: %w", command, err)
	}
	// That would read as an empty list, and so as proof that nothing exists.
	if string(bytes.TrimSpace(out)) == "null" {
		return value, fmt.Errorf("cannot read the output of `msb %s`: it is null", command)
	}
	return value, nil
}

// plainText drops the spinners that msb draws even when there is no terminal.
func plainText(output string) string {
	return strings.TrimSpace(strings.ReplaceAll(lexical.PlainText(output), "\r", ""))
}
