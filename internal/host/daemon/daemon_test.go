package daemon

import (
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serve runs a monitor that only waits, and gives its inbox. That is nil if another monitor has taken its notice.
func serve(t *testing.T, dir Dir, first Notice) (inbox *Inbox, ended <-chan error) {
	started, result := make(chan *Inbox, 1), make(chan error, 1)
	go func() {
		defer close(started)
		result <- dir.Serve(t.Context(), first, func(inbox *Inbox) error {
			for started <- inbox; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				if _, open := inbox.Read(); !open {
					break
				}
			}
			return nil
		})
	}()
	return <-started, result
}

func notice(version, environment string) Notice {
	return Notice{Build: Build{Version: version}, Environments: map[string][]string{environment: {"TOKEN=marked"}}}
}

func names(inbox *Inbox) []string {
	all, _ := inbox.Read()
	return slices.Sorted(maps.Keys(all.Environments))
}

func TestOneMonitorRunsAndANewerProgramReplacesIt(t *testing.T) {
	dir := Dir(t.TempDir())
	old, oldEnded := serve(t, dir, notice("0.3.0", "a"))
	second, ended := serve(t, dir, notice("0.3.0", "b"))
	require.Nil(t, second)
	require.NoError(t, <-ended)
	require.NoError(t, Summon(t.Context(), Summons{Dir: dir, Notice: notice("0.2.9", "c")}), "an older program starts nothing")
	assert.Equal(t, []string{"a", "b", "c"}, names(old))

	newer, _ := serve(t, dir, notice("0.10.0", "d"))
	require.NoError(t, <-oldEnded)
	assert.Equal(t, []string{"a", "b", "c", "d"}, names(newer), "the variables are handed on")
	assert.True(t, Build{"0.3.0+dev.b", 1}.Replaces(Build{"0.3.0+dev.a", 1}))
}

func TestAMonitorDoesNotEndOverANoticeThatItHasNotRead(t *testing.T) {
	inbox := NewInbox(notice("1.0.0", "a"))
	inbox.Read()
	_, taken := inbox.Add(notice("1.0.0", "b"))
	inbox.Forget("b")
	require.True(t, taken)
	require.False(t, inbox.CloseIfQuiet())
	require.Equal(t, []string{"a", "b"}, names(inbox))
	require.True(t, inbox.CloseIfQuiet())
	next, taken := inbox.Add(notice("1.0.0", "c"))
	assert.False(t, taken)
	assert.Contains(t, next.Environments, "c")
}

func TestAValueReachesTheMonitorOnlyThroughItsInput(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("ANTHROPIC_API_KEY", "marked")
	require.NoError(t, Summon(t.Context(), Summons{Dir: Dir(dir), Notice: notice("1.0.0", "a"), Command: func() ([]string, error) {
		return []string{"sh", "-c", `cd "$0"; cat >input; cat /proc/$PPID/cmdline /proc/$PPID/environ >shown; touch done`, dir}, nil
	}}))
	require.Eventually(t, func() bool { _, err := os.Stat(dir + "/done"); return err == nil }, time.Minute, 5*time.Millisecond)
	input, err := os.ReadFile(dir + "/input")
	require.NoError(t, err)
	assert.Contains(t, string(input), "TOKEN=marked")
	shown, err := os.ReadFile(dir + "/shown")
	require.NoError(t, err)
	assert.Contains(t, string(shown), "PATH=")
	assert.NotContains(t, string(shown), "marked")
}
