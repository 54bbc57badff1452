package testenv

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Text is all the output on one line, so that a test can match a sentence that Terraform wrapped.
func (r Result) Text() string { return strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ") }

// Run runs cmd to its end. Only a failure to start it fails the test.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

// RequireAll fails the test unless text holds each of parts.
func RequireAll(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		require.Contains(t, text, part)
	}
}
