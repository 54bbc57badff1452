package testenv

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Terminal is a user's terminal, which a tmux of this machine stands in for.
type Terminal struct {
	t      testing.TB
	w      *Workspace
	socket string
}

// Terminal runs the provider's command line in a new terminal, of a kind that no guest knows.
func (w *Workspace) Terminal(args ...string) *Terminal {
	terminal := &Terminal{w.t, w, filepath.Join(Dir(w.t), "tmux")}
	w.t.Cleanup(func() { _ = exec.Command("tmux", "-S", terminal.socket, "kill-server").Run() })
	terminal.Do(append([]string{"-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "40",
		"sh", "-c", `TERM=unheard-of COLORTERM=truecolor "$@"; echo "status $?"; exec sleep 3600`, "sh", Provider(w.t)}, args...)...)
	return terminal
}

// Do runs a command of tmux on the terminal, such as send-keys, or kill-server to close it.
func (t *Terminal) Do(args ...string) string {
	t.t.Helper()
	result := Run(t.t, t.w.Command("tmux", append([]string{"-u", "-S", t.socket}, args...)...))
	require.Zero(t.t, result.Status, result.Text())
	return result.Stdout
}

// Await waits until the screen, with its colours, holds the text.
func (t *Terminal) Await(text string) (screen string) {
	t.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Second) {
		if screen = t.Do("capture-pane", "-p", "-e"); strings.Contains(screen, text) {
			return screen
		}
		require.True(t.t, time.Now().Before(deadline) && !strings.Contains(screen, "\nstatus "), "the screen lacks %q:\n%s", text, screen)
	}
}
