package msb

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

func TestAnMsbThatNeverStopsPrintingIsEnded(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	client := withCommands(&Client{system: Local(), home: t.TempDir(), binary: "/bin/sh"})
	_, err := client.run(t.Context(), call{args: []string{"-c", `echo $$ >"$0"; exec yes`, pidFile}})
	require.ErrorContains(t, err, "it printed more than 32 MiB")
	text, err := os.ReadFile(pidFile)
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

func TestAnMsbThatHasJustStartedIsNotSignalled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := withCommands(&Client{system: Local(), home: t.TempDir(), binary: "/bin/sh"})
	// Its output cancels the call, as an interrupt would while msb holds the lease.
	released := filepath.Join(t.TempDir(), "released")
	_, err := client.run(ctx, call{args: []string{"-c", `echo; i=0; while [ $((i += 1)) -lt 3000 ]; do :; done; : >"$0"; exec sleep 60`, released}, stdout: cancelling(cancel)})
	require.ErrorIs(t, err, context.Canceled)
	assert.FileExists(t, released)
}

type cancelling context.CancelFunc

func (cancel cancelling) Write(data []byte) (int, error) {
	cancel()
	return len(data), nil
}

func TestNoPartOfASecretIsInAnError(t *testing.T) {
	values := SecretValues{"SHORT": "marked", "LONG": "marked-and-more", "SPACED": "other-value "}
	client, ctx := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		_, err := fmt.Fprint(cmd.Stderr, "error: ", values["LONG"], " ", values["SHORT"], " ", values["SPACED"])
		return 1, err
	})
	assert.EqualError(t, client.Sandboxes.Start(ctx, "a", values), "`msb start` exited with status 1: error: $MSB_LONG $MSB_SHORT $MSB_SPACED")
}

func TestAWarningDoesNotHideWhyAChangeWasRefused(t *testing.T) {
	client, ctx := answering(t, func(_ context.Context, cmd *exec.Cmd) (int, error) {
		_, _ = fmt.Fprint(cmd.Stderr, "warn: an unknown key")
		_, err := fmt.Fprint(cmd.Stdout, `{"changes":[{"field":"secret","disposition":"requires restart"}]}`)
		return 1, err
	})
	assert.True(t, NeedsRestart(client.Sandboxes.Modify(ctx, "a", microvm.Modification{RemoveSecrets: []string{"TOK"}}, nil)))
}
