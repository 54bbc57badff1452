package shell

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The guest's side runs on this machine here. Like msb, each test waits for the end of its output.
func relayed(t *testing.T, mode, script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	args := wrapped(mode, []string{"bash", "-c", script})
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = t.TempDir(), &syscall.SysProcAttr{Setsid: true}, 30*time.Second
	cmd.Env = append(os.Environ(), "LC_ALL=", "LANG=xx_YY.UTF-8", "PERL_UNICODE=SD")
	return cmd
}

func finish(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, status int) {
	var out, marked, plain bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &marked
	status, err := exitStatus(cmd.Run())
	require.NoError(t, err)
	reader, ends := bufio.NewReader(&marked), 0
	group, said := awaitStart(reader)
	require.Equal(t, cmd.Process.Pid, group, said)
	copyErrors(&plain, reader, func() { ends++ })
	require.Equal(t, 1, ends)
	return out.String(), said + plain.String(), status
}

// server writes more than a pipe holds once it is told to, and then says that it lived.
const server = `{ until [ -e go ]; do [ -d "$PWD" ] || exit; sleep 0.02; done; seq 100000 && seq 100000 >&2 && touch lived; } &`

func requireServerLives(t *testing.T, dir string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(dir, "lived")); return err == nil }, time.Minute, 10*time.Millisecond)
}

func TestTheCommandEndsWithItsShellAndItsServerLivesOn(t *testing.T) {
	t.Parallel()
	cmd := relayed(t, "pipes", server+` cat; printf 'no line end' >/dev/stderr; exit 3`)
	input := make([]byte, 3<<20)
	_, _ = rand.Read(input)
	cmd.Stdin = bytes.NewReader(append([]byte("  \n"), input...))
	stdout, stderr, status := finish(t, cmd)
	assert.True(t, stdout == string(input), "the output differs from the input")
	assert.Equal(t, "no line end", stderr)
	assert.Equal(t, 3, status)
	requireServerLives(t, cmd.Dir)
}

// head stands for an msb that could not start the command, and says so once its read returns.
func TestAFailedStartIsHeardWhileTheInputIsOpen(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "head -c 1 >/dev/null; echo failed >&2")
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	endPadding := pad(input)
	group, said := awaitStart(bufio.NewReader(stderr))
	endPadding()
	require.NoError(t, cmd.Wait())
	assert.Zero(t, group)
	assert.Equal(t, "failed\n", said)
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	for script, wanted := range map[string]int{
		"true": 0, "exit 255": 255, "kill -TERM $$": 143, "kill -KILL $$": 137, "exec >&- 2>&-; sleep 0.05; exit 4": 4,
		`trap 'exit 7' INT; kill -INT 0; sleep 60`: 7, `test -z "${PERL_BADLANG+set}"`: 0,
		`timeout 20 yes & sleep 0.05`: 0,
	} {
		cmd := relayed(t, "pipes", script)
		_, stderr, status := finish(t, cmd)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		assert.Equal(t, wanted, status, script)
		assert.Empty(t, stderr, script)
	}
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil && testing.Short() {
		t.Skip("needs script")
	}
	inner := relayed(t, "terminal", server+` stty size; test -t 0 -a -t 2 && : </dev/tty && echo ready; read -r line; echo "got $line"; trap 'exit 9' INT; echo waiting; read -r`)
	// The arguments reach script's shell as variables.
	cmd, words := relayed(t, "", ""), ""
	cmd.Dir, cmd.Env = inner.Dir, append(cmd.Env, "SHELL=/bin/sh")
	for i, arg := range inner.Args {
		cmd.Env, words = append(cmd.Env, "ARG"+strconv.Itoa(i)+"="+arg), words+` "$ARG`+strconv.Itoa(i)+`"`
	}
	cmd.Args = []string{"sh", "-c", `exec script -qec "$0" /dev/null`, "stty rows 31 cols 97; exec" + words}
	keys, err := cmd.StdinPipe()
	require.NoError(t, err)
	pipe, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	screen := bufio.NewReader(pipe)
	for _, step := range []struct{ shown, typed string }{{"31 97", ""}, {"ready", "hi\r"}, {"hi", ""}, {"got hi", ""}, {"waiting", "\x03"}} {
		line, err := screen.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, step.shown+"\r\n", line)
		_, _ = io.WriteString(keys, step.typed)
	}
	status, err := exitStatus(cmd.Wait())
	require.NoError(t, err)
	assert.Equal(t, 9, status)
	requireServerLives(t, cmd.Dir)
}

func TestOnlyTheMarkIsTakenFromTheErrors(t *testing.T) {
	for _, text := range []string{"", "a\x00", "\x00\x00msb-shell", "a\x00msb-shell-ended?\n"} {
		for _, reader := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			var copied strings.Builder
			ends := 0
			copyErrors(&copied, reader(strings.NewReader(text+endedMark+text)), func() { ends++ })
			assert.Equal(t, text+text, copied.String())
			assert.Equal(t, 1, ends)
		}
	}
}
