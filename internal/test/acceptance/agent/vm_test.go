package agent_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

type registered struct {
	Store     testenv.Msb
	Reference string
}

// sandbox is a running microVM.
type sandbox struct{ store testenv.Msb }

func (s sandbox) try(t *testing.T, script string) testenv.Result {
	t.Helper()
	cmd := exec.Command(s.store.Binary, "exec", "--quiet", "agent", "--", "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Env = append(os.Environ(), s.store.Env()...)
	return testenv.Run(t, cmd)
}

func (s sandbox) run(t *testing.T, script string) string {
	t.Helper()
	result := s.try(t, script)
	require.Zero(t, result.Status, "%s%s", result.Stdout, result.Stderr)
	return strings.TrimSpace(result.Stdout)
}

func TestInAMicroVM(t *testing.T) {
	testenv.OnlyInSoak(t, "it boots for minutes")
	t.Parallel()
	testenv.OnVMHost(t, func() registered {
		store := testenv.NewMsb(t, testenv.MsbVersions[0])
		// The emulated host takes minutes to copy the thousands of files of OpenCode's own set.
		return registered{store, build(t, testenv.NewWorkspace(t, store), `
  packages = ["git"]
  tools    = { docker = {} }
  prebake  = { small = { dependencies = { which = "2.0.2" }, seed_into = [".opencode"] } }`)}
	}, func(t *testing.T, image registered) {
		checkout, readOnly := newCheckout(t), newCheckout(t)
		image.Store.Run(t, "create", "--quiet", "--name", "agent", "--pull", "never", "--no-net", "--cpus", "1", "--memory", "2G",
			"--mount-dir", checkout+":/workspace", "--mount-dir", readOnly+":/read-only:ro",
			"--mount-owned", "/var/lib/docker:kind=disk,size=2G", image.Reference)
		t.Cleanup(func() { image.Store.Run(t, "rm", "--quiet", "--force", "agent") })
		vm := sandbox{image.Store}

		t.Run("a mounted checkout stays clean and usable", func(t *testing.T) { testMountedCheckout(t, vm, checkout) })
		t.Run("a read-only mount is skipped", func(t *testing.T) {
			require.Contains(t, vm.run(t, `msb-seed /read-only 2>&1`), "/read-only/.opencode is not writable")
		})
		t.Run("a project on the sandbox's own disk is linked", func(t *testing.T) {
			require.Equal(t, "/opt/msb/prebake/small/node_modules",
				vm.run(t, `mkdir -p ~/p/.opencode; msb-seed ~/p; readlink ~/p/.opencode/node_modules`))
		})
		t.Run("Docker", func(t *testing.T) { testDocker(t, vm) })
	})
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	result := testenv.Run(t, cmd)
	require.Zero(t, result.Status, result.Stderr)
	return result.Stdout
}

// newCheckout has a .gitignore of its own, so that seeding must also write below .git.
func newCheckout(t *testing.T) string {
	dir := testenv.Dir(t)
	testenv.WriteFiles(t, dir, map[string]string{".opencode/tool/greet.ts": customTool, ".opencode/.gitignore": "cache\n"})
	git(t, dir, "init", "--quiet")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "--quiet", "--message=Add a tool")
	return dir
}

func testMountedCheckout(t *testing.T, vm sandbox, checkout string) {
	require.Equal(t, 1, strings.Count(vm.run(t, `{ msb-seed & msb-seed; wait $!; } 2>&1`), "copying small into /workspace/.opencode"))
	require.Empty(t, vm.run(t, `msb-seed 2>&1; git status --porcelain`))
	require.Empty(t, git(t, checkout, "status", "--porcelain", "--untracked-files=all"))

	// OpenCode on the host will trust this tree without looking, so it must be whole there too.
	var files []string
	require.NoError(t, fs.WalkDir(os.DirFS(checkout+"/.opencode"), "node_modules", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files = append(files, fmt.Sprint(name, " ", info.Size()))
		}
		return err
	}))
	baked := strings.Split(vm.run(t, `cd /opt/msb/prebake/small; find node_modules ! -type d -printf '%p %s\n'`), "\n")
	slices.Sort(files)
	slices.Sort(baked)
	require.Equal(t, baked, files)
	data, err := os.ReadFile(filepath.Join(checkout, ".opencode/node_modules/which/package.json"))
	require.NoError(t, err)
	var manifest struct{ Version string }
	require.NoError(t, json.Unmarshal(data, &manifest))
	require.Equal(t, "2.0.2", manifest.Version)

	testenv.WriteFiles(t, checkout, map[string]string{"notes": "from the host"})
	git(t, checkout, "add", "--all")
	git(t, checkout, "commit", "--quiet", "--message=Add notes")
	require.Equal(t, ".opencode/.gitignore\n.opencode/tool/greet.ts\nnotes\n", git(t, checkout, "ls-files"))
}

func testDocker(t *testing.T, vm sandbox) {
	// This is how sudo fails where the agent has none.
	refused := vm.try(t, `mkdir /tmp/bin; ln -s /bin/false /tmp/bin/sudo; PATH=/tmp/bin:$PATH msb-start-docker`)
	require.Equal(t, 1, refused.Status, refused.Text())
	require.Contains(t, refused.Stderr, "only root can start it")

	broken := vm.try(t, `sudo mkdir -p /etc/docker
echo '{"no-such-option": true}' | sudo tee /etc/docker/daemon.json >/dev/null
msb-start-docker --timeout 600`)
	require.Equal(t, 1, broken.Status, broken.Text())
	require.Contains(t, broken.Stderr, "dockerd stopped before it answered")
	require.Contains(t, broken.Stderr, "no-such-option", "the daemon's log is shown")

	// This dockerd waits for its configuration for ever. The pid file is one that a restart left.
	slow := vm.try(t, `sudo rm /etc/docker/daemon.json
echo 1 | sudo tee /run/docker.pid >/dev/null
sudo mkfifo /etc/docker/daemon.json
msb-start-docker --timeout 2`)
	require.Equal(t, 1, slow.Status, slow.Text())
	require.Contains(t, slow.Stderr, "did not answer within 2 s")
	require.Equal(t, "the same daemon", vm.run(t, `first=$(cat /run/msb-start-docker.pid)
msb-start-docker --timeout 2 || true
test "$(cat /run/msb-start-docker.pid)" = "$first" && echo the same daemon
sudo bash -c 'kill -KILL "$0"' "$first"
sudo rm /etc/docker/daemon.json`))

	require.Equal(t, "1", vm.run(t, `msb-start-docker --timeout 600 & msb-start-docker --timeout 600
wait $!
msb-start-docker --timeout 600
{ cat /proc/[0-9]*/comm || true; } | grep -cx dockerd`))

	require.Equal(t, "overlay2\nfrom a container", vm.run(t, `docker info --format '{{.Driver}}'
tar --create --dereference --file /tmp/echo.tar /bin/echo $(ldd /bin/echo | grep -o '/[^ ]*')
docker import /tmp/echo.tar local/echo >/dev/null
docker run --rm local/echo /bin/echo from a container`))

	vm.run(t, `PATH=/tmp/bin:$PATH msb-start-docker --timeout 600`)
}
