package survival_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// hang is a script that never ends, and has a child.
const hang = "sleep 3600 | cat"

func commandSecret(script string) string {
	return fmt.Sprintf(`
resource "msb_secret" "token" {
  name            = "TOKEN"
  hosts           = ["api.test"]
  from_command    = ["sh", "-c", %q]
  command_timeout = "1h"
}`, script)
}

func TestNothingOutlivesARunThatIsCancelledOrKilled(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		hung, victim   string
		signal         syscall.Signal
		lock, applying bool
	}{
		{hung: "from_command", victim: terraform, signal: syscall.SIGTERM},
		{hung: "from_command", victim: terraform, signal: syscall.SIGTERM, applying: true},
		{hung: "from_command", victim: provider, signal: syscall.SIGKILL},
		{hung: "from_command", signal: syscall.SIGKILL, lock: true},
		{hung: msbProgram, victim: provider, signal: syscall.SIGKILL, applying: true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			store, module := testenv.NewMsb(t, testenv.MsbVersions[0]), commandSecret("[ -e planning ] && echo value || "+hang)
			if c.hung == msbProgram {
				store, module = store.Behind(t, `[ "$1 $2" != "volume create" ] || `+hang), `resource "msb_volume" "v" { name = "data" }`
			}
			k := newKiller(t, store, 0)
			k.Write("main.tf", module)
			// While an apply is still planning, Terraform tells no provider of a cancel.
			run := k.Command(k.Terraform, "plan")
			switch {
			case c.lock:
				run = k.Command(testenv.Provider(t), "lock", "--terraform", k.Terraform)
			case c.applying:
				k.Write("planning", "")
				k.Run("plan", "-out=saved")
				require.NoError(t, os.Remove(k.Path("planning")))
				run = k.Command(k.Terraform, "apply", "saved")
			}
			require.NoError(t, run.Start())
			require.Eventually(t, func() bool {
				return slices.ContainsFunc(testenv.ProcessesWith(k.mark), func(p testenv.Process) bool { return p.Program() == "sleep" })
			}, k.exitTimeout, 20*time.Millisecond)
			if c.victim == provider {
				require.True(t, k.kill(provider))
			} else {
				require.NoError(t, run.Process.Signal(c.signal))
			}
			k.requireNoProcessLeft()
			require.Error(t, run.Wait())
		})
	}
}

func TestASecretsCommandCanAskOnTheTerminal(t *testing.T) {
	t.Parallel()
	k := newKiller(t, testenv.NewMsb(t, testenv.MsbVersions[0]), 0)
	k.Write("main.tf", commandSecret("stty -echo </dev/tty && read -r typed </dev/tty && echo $typed | tee answer"))
	plan := k.Command("script", "--quiet", "--return", "--command", "timeout --foreground 120 '"+k.Terraform+"' plan", "/dev/null")
	plan.Stdin = strings.NewReader("typed\n")
	ended := testenv.Run(t, plan)
	require.Zero(t, ended.Status, ended.Text())
	require.Equal(t, "typed\n", k.Read("answer"))
}

func TestAFullCacheIsNotTheArchivesFault(t *testing.T) {
	t.Parallel()
	m := &module{Workspace: testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0])), t: t, cache: testenv.Dir(t)}
	m.Env = append(m.Env, "XDG_CACHE_HOME="+m.cache)
	archive := filepath.Join(testenv.Dir(t), "image.tar")
	require.NoError(t, os.WriteFile(archive, testenv.Tar(t, map[string]string{"oci-layout": "{}", "blobs/layer": strings.Repeat("x", 1<<20)}), 0o600))
	ended := m.onBadDisk(full, m.cache, testenv.Provider(t), "sbom", archive)
	require.Equal(t, 1, ended.Status)
	testenv.RequireAll(t, ended.Stderr, "no space left on device", "XDG_CACHE_HOME")
	require.NotContains(t, ended.Stderr, "no archive")
}

func TestALaterInterruptEndsACommandThatIsStuckInTheKernel(t *testing.T) {
	t.Parallel()
	k := newKiller(t, testenv.NewMsb(t, testenv.MsbVersions[0]), 0)
	// No context ends the opening of a pipe that has no writer.
	require.NoError(t, syscall.Mkfifo(k.Path("pipe"), 0o600))
	sbom := k.Command(testenv.Provider(t), "sbom", "pipe")
	require.NoError(t, sbom.Start())
	require.Eventually(t, func() bool {
		begun, _ := filepath.Glob(filepath.Join(k.cache, "*", "scratch", "*", "in-use.lock"))
		return len(begun) > 0
	}, k.exitTimeout, 20*time.Millisecond)
	require.Eventually(t, func() bool {
		_ = sbom.Process.Signal(syscall.SIGTERM)
		return len(testenv.ProcessesWith(k.mark)) == 0
	}, k.exitTimeout, 200*time.Millisecond)
	require.Error(t, sbom.Wait())
}
