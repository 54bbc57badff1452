package images_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// Every change that can be seen is a rename, so this kills a refresh before each of them in turn.
func TestKilledSeedingNeverLooksCompleteAndIsRepaired(t *testing.T) {
	testenv.NotInShort(t)
	g := newGuest(t)
	g.seed("--copy")
	// The global directory becomes the project's, so that every rename counted is one of the project's.
	g.env = append(g.env, "XDG_CONFIG_HOME="+g.dir+"/xdg")
	g.mkdir(g.dir + "/xdg")
	require.NoError(t, os.Symlink(g.dotOpenCode, g.dir+"/xdg/opencode"))
	incomplete := 0
	for renames := 0; ; renames++ {
		old, id := g.items(g.dotOpenCode), "after"+strconv.Itoa(renames)
		g.bake("opencode", id, "")
		g.intercept("mv", `echo >>"$0.calls"; if (($(wc -l <"$0.calls") > `+strconv.Itoa(renames)+`)); then kill -KILL 0; fi; exec "$real" "$@"`)
		if g.try("msb-seed", "--copy").Status == 0 {
			break
		}
		if _, err := os.Lstat(g.dotOpenCode + "/node_modules"); err == nil {
			require.Equal(t, old, g.items(g.dotOpenCode))
		} else {
			incomplete++
		}
		require.Empty(t, g.status())
		g.stopIntercepting()
		g.seed("--copy")
		g.requireSeeded(g.dotOpenCode, "opencode", id)
		requireNoStage(t, g.dotOpenCode)
	}
	require.GreaterOrEqual(t, incomplete, 3)
}

func TestFailedCopyLeavesNothing(t *testing.T) {
	g := newGuest(t)
	g.intercept("cp", `"$real" "$@"; if [[ $1 == --recursive ]]; then echo "No space left on device" >&2; exit 1; fi`)
	result := g.try("msb-seed", "--copy")
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Text(), "No space left on device msb-seed: could not seed "+g.dotOpenCode)
	g.requireUnseeded(g.dotOpenCode)
	requireNoStage(t, g.dotOpenCode)
}

func TestManifestThatAppearsDuringACopyIsKept(t *testing.T) {
	g := newGuest(t)
	g.intercept("cp", `printf mine >package.json; exec "$real" "$@"`)
	result := g.try("msb-seed", "--copy")
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, "appeared during seeding")
	require.Equal(t, map[string]string{"package.json": "mine"}, g.items(g.dotOpenCode))
}

func TestConcurrentSeedingsAllSucceedAndCopyOnce(t *testing.T) {
	g := newGuest(t)
	g.intercept("cp", `if [[ $1 == --recursive ]]; then echo "$PWD" >>"$HOME/copies"; sleep 0.2; fi; exec "$real" "$@"`)
	var running []*exec.Cmd
	for range 8 {
		cmd := g.command("msb-seed", "--copy")
		cmd.Stderr = t.Output()
		require.NoError(t, cmd.Start())
		running = append(running, cmd)
	}
	for _, cmd := range running {
		require.NoError(t, cmd.Wait())
	}
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
	copies, err := os.ReadFile(g.home + "/copies")
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(copies), g.dotOpenCode))
}

func requireNoStage(t *testing.T, dir string) {
	t.Helper()
	stages, err := filepath.Glob(dir + "/.msb-seed/stage.*")
	require.NoError(t, err)
	require.Empty(t, stages)
}
