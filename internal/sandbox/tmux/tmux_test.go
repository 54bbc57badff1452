package tmux

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatAttachMeans(t *testing.T) {
	session := func(name string, state State, line string) Session {
		return Session{name, state, "/app", strings.Fields(line)}
	}
	claude, web := session("claude", Runs, "claude --model opus"), session("web", Runs, "npm run dev")
	ended := func(line string) []Session { return []Session{session(strings.Fields(line)[0], Interrupted, line)} }
	shell := "shell: " + strings.Join(loginShell, " ")
	for _, c := range []struct {
		name, line string
		sessions   []Session
		want       string
	}{
		{"", "", nil, shell},
		{"", "/opt/my.tool -v", nil, "my-tool: /opt/my.tool -v"},
		{"", "claude", []Session{claude, web}, "claude:"},
		{"", "", []Session{claude, session("old", Interrupted, "codex")}, "claude:"},
		{"", "", []Session{claude, web}, "error: it has the sessions claude, web"},
		{"web", "npm test", []Session{web}, "error: the session web runs another command"},
		{"wbe", "", []Session{web}, "error: no session wbe runs"},
		{"npm", "", ended("npm start"), "error: no session npm runs"},
		{"a b", "", nil, "error: \"a b\" cannot name a session"},
		{"", "", ended("npm run deploy"), shell},
		{"", "npm start", ended("npm start"), "npm: npm start"},
		{"job", "", []Session{session("job", Finished, "make")}, "job:"},
		{"", "claude", []Session{session("claude", Finished, "claude")}, "claude: claude"},
		{"", "claude --verbose", ended("claude"), "claude: claude --continue --verbose in /app, or claude --verbose"},
		{"", "claude --resume 42", ended("claude"), "claude: claude --resume 42"},
		{"", "", ended("claude -p deploy"), shell},
		{"", "", ended("claude --model opus --verbose fix-it"), "claude: claude --continue --model opus --verbose in /app, or claude --model opus --verbose"},
		{"", "", ended("claude --continue"), "claude: claude --continue in /app, or claude --continue"},
		{"", "", ended("codex -m o9 fix-it"), "codex: codex resume --last -m o9 in /app, or codex -m o9"},
		{"", "", ended("gemini --yolo -i fix-it"), "gemini: gemini --resume latest --yolo in /app, or gemini --yolo"},
		{"", "", ended("opencode --prompt=fix-it"), "opencode: opencode --continue in /app, or opencode"},
	} {
		choice, err := Choose(Request{c.name, strings.Fields(c.line)}, c.sessions)
		if why, fails := strings.CutPrefix(c.want, "error: "); fails {
			assert.ErrorContains(t, err, why)
			continue
		}
		require.NoError(t, err)
		got := strings.Join(choice.Args, " ")
		if choice.Resume != nil {
			got = strings.Join(choice.Resume, " ") + " in " + choice.Dir + ", or " + got
		}
		assert.Equal(t, c.want, strings.TrimSpace(choice.Name+": "+got), "%+v", c)
	}
}

func TestAGuestsListIsChecked(t *testing.T) {
	sessions, err := Parse("\x1b[2J running AA==\nok running !\n\n$(id) running AA==\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"ok"}, namesOf(sessions, func(Session) bool { return true }))
	_, err = Choose(Request{}, []Session{{Name: "a", State: Interrupted}})
	assert.NoError(t, err)
}

// The scripts run on this machine, with the real tmux and a home of their own.
func TestASessionGetsItsWordsAsTheyAre(t *testing.T) {
	if testing.Short() {
		t.Skip("needs tmux")
	}
	home, name := t.TempDir(), "test-"+rand.Text()
	run := func(args []string, env ...string) (string, error) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = home, append(append(os.Environ(), "HOME="+home, "TERM=xterm-unheard-of"), env...)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	await := func(state State) (found Session) {
		require.Eventually(t, func() bool {
			list, _ := run(ListCommand())
			sessions, _ := Parse(list)
			found = append(sessions, Session{})[0]
			return found.State == state
		}, time.Minute, 20*time.Millisecond)
		return found
	}
	t.Cleanup(func() { _, _ = run([]string{"tmux", "-L", "msbtf-" + name, "kill-server"}) })

	args := []string{"sh", "-c", `printf '[%s]' "$@"; until [ -e go ]; do sleep 0.02; done; exit 3`, "sh", ";", "a;", "#(touch x)", "", "$HOME\n"}
	out, err := run(Choice{Name: name, Args: args, Resume: []string{"false"}}.Command(true))
	require.NoError(t, err, out)
	assert.Equal(t, Session{name, Runs, home, args}, await(Runs))
	require.NoError(t, os.WriteFile(home+"/go", nil, 0o600))
	await(Finished)
	out, err = run(Choice{Name: name}.Command(false))
	assert.EqualError(t, err, "exit status 3")
	assert.Equal(t, "[;][a;][#(touch x)][][$HOME\n]\n", out)

	out, err = run(Choice{Name: name, Args: []string{"sleep", "600"}}.Command(true))
	require.NoError(t, err, out)
	await(Runs)
	_, err = run([]string{"tmux", "-L", "msbtf-" + name, "kill-server"})
	require.NoError(t, err)
	await(Interrupted)

	list, _ := run(ListCommand(), "PATH=/nowhere")
	_, err = Parse(list)
	assert.ErrorContains(t, err, `Add "tmux" to the packages`)
}
