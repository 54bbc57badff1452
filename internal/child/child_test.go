package child

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// victimVariable makes this program a run that is to be killed. Its value is the script that the run starts.
const victimVariable = "TEST_VICTIM"

// prelude has `stay NAME`, a process that writes its ID into the file NAME and never ends.
const prelude = `stay='echo $$ >"$0.tmp"; mv "$0.tmp" "$0"; exec sleep 600'; stay() { sh -c "$stay" "$1"; }; `

var prompt = Ending{Signal: syscall.SIGTERM, Grace: 200 * time.Millisecond}

func TestMain(m *testing.M) {
	script := os.Getenv(victimVariable)
	if script == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	_, _ = hostfile.Lock(ctx, "writer.lock")
	_, _ = hostfile.Lock(ctx, "marker")
	linger, _ := time.ParseDuration(os.Args[1])
	_ = Run(ctx, exec.CommandContext(ctx, "sh", "-c", prelude+script), Ending{Signal: syscall.SIGTERM, Grace: prompt.Grace, Linger: linger})
}

// scene is a directory for a script.
type scene struct {
	t   *testing.T
	dir string
}

func newScene(t *testing.T) scene {
	t.Parallel()
	return scene{t, t.TempDir()}
}

func (s scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s scene) start(ctx context.Context, script string, ending Ending) <-chan error {
	cmd := exec.CommandContext(ctx, "sh", "-c", prelude+script)
	cmd.Dir = s.dir
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, cmd, ending) }()
	return ended
}

// await gives the process of `stay NAME`.
func (s scene) await(name string) (id int) {
	require.Eventually(s.t, func() bool {
		text, _ := os.ReadFile(s.path(name))
		id, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return id != 0
	}, time.Minute, pollInterval, name)
	s.t.Cleanup(func() {
		if runs(id) {
			_ = syscall.Kill(id, syscall.SIGKILL)
		}
	})
	return id
}

func runs(id int) bool {
	return slices.ContainsFunc(processes(), func(p process) bool { return p.id == id })
}

// brood starts a child of each kind that a kill of the script alone would leave, and a daemon.
const brood = `(stay orphan &); (trap '' TERM; stay deaf) & env -i sh -c "$stay" bare & timeout 600 sh -c "$stay" grouped &
	setsid sh -c "$stay" daemon & stay piped | cat`

func (s scene) awaitBrood() (children map[string]int, daemon int) {
	children = map[string]int{}
	for _, name := range []string{"orphan", "deaf", "bare", "grouped", "piped"} {
		children[name] = s.await(name)
	}
	return children, s.await("daemon")
}

func TestACancelEndsAllButDaemonsAndBystanders(t *testing.T) {
	s := newScene(t)
	other := s.start(t.Context(), "stay bystander", prompt)
	t.Cleanup(func() { <-other })
	ctx, cancel := context.WithCancel(t.Context())
	ended := s.start(ctx, brood, prompt)
	children, daemon := s.awaitBrood()
	bystander := s.await("bystander")
	cancel()
	require.Error(t, <-ended)
	for name, id := range children {
		require.False(t, runs(id), name)
	}
	require.True(t, runs(daemon))
	require.True(t, runs(bystander))
}

func TestWhatAProgramLeavesStaysOnlyIfItEndedByItself(t *testing.T) {
	for end, stays := range map[string]bool{"exit 0": true, "kill -KILL $$": false} {
		t.Run(end, func(t *testing.T) {
			s := newScene(t)
			err := <-s.start(t.Context(), "stay agent & until [ -e agent ]; do sleep 0.01; done; "+end, prompt)
			require.Equal(t, stays, err == nil)
			require.Equal(t, stays, runs(s.await("agent")))
		})
	}
}

func TestAProgramThatRelaysIsSignalledAlone(t *testing.T) {
	s := newScene(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := s.start(ctx, `trap 'sleep 0.1; kill -0 $(cat worker) && : >spared; kill $(cat worker); exit' TERM; stay worker & wait`,
		Ending{Signal: syscall.SIGTERM, Grace: time.Minute, Relays: true})
	s.await("worker")
	cancel()
	require.Error(t, <-ended)
	require.FileExists(t, s.path("spared"))
}

func (s scene) startVictim(script string, linger time.Duration) (kill func()) {
	self, err := os.Executable()
	require.NoError(s.t, err)
	victim := exec.Command(self, linger.String())
	victim.Dir, victim.Env = s.dir, append(os.Environ(), victimVariable+"="+script)
	require.NoError(s.t, victim.Start())
	return func() {
		require.NoError(s.t, victim.Process.Kill())
		require.Error(s.t, victim.Wait())
	}
}

func (s scene) awaitLock() {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	unlock, err := hostfile.Lock(ctx, s.path("writer.lock"))
	require.NoError(s.t, err)
	unlock()
}

func TestAKillOfThisProcessEndsWhatItStarted(t *testing.T) {
	s := newScene(t)
	kill := s.startVictim(brood, 0)
	children, daemon := s.awaitBrood()
	kill()
	s.awaitLock()
	for name, id := range children {
		require.False(t, runs(id), name)
	}
	require.True(t, runs(daemon))
}

func TestAKilledWritersLocksAreHeldUntilItsProgramHasEnded(t *testing.T) {
	s := newScene(t)
	kill := s.startVictim("stay work; : >finished", time.Hour)
	work := s.await("work")
	kill()
	require.False(t, hostfile.Unlocked(s.path("writer.lock")))
	require.True(t, hostfile.Unlocked(s.path("marker")))
	require.NoError(t, syscall.Kill(work, syscall.SIGKILL))
	s.awaitLock()
	require.FileExists(t, s.path("finished"))
}

func TestAnUnlockIsNotHeldUpByARunningProgram(t *testing.T) {
	s := newScene(t)
	unlock, err := hostfile.Lock(t.Context(), s.path("writer.lock"))
	require.NoError(t, err)
	ended := s.start(t.Context(), "stay work", prompt)
	t.Cleanup(func() { <-ended })
	s.await("work")
	unlock()
	require.True(t, hostfile.Unlocked(s.path("writer.lock")))
}
