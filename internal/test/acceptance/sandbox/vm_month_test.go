package sandbox_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// lived is a sandbox that a person lives in, and that person's home.
type lived struct {
	*vmModule
	home   string
	tokens *task.Tokens
}

func TestVMBetweenApplies(t *testing.T) {
	testenv.OnlyInSoak(t, "it waits for two renewals, and boots several times")
	onEachVMHostWith(t, newest, `packages = ["ca-certificates", "curl", "git", "netcat-openbsd", "tmux"]`, func(module *vmModule) {
		m := lived{module, testenv.Dir(module.t), &task.Tokens{Life: time.Minute}}
		m.moveIn()
		m.step("a session works on while its token is renewed twice, and its terminal is closed")
		m.testSession()
		m.step("ssh, scp, cp and forward")
		m.testWaysIn("dev.msb")
		m.step("a crash")
		m.testCrash()
		m.step("stop, fetch and backup")
		file := m.testStop()
		m.step("a restore under another name")
		m.testRestore(file)
		tokens, _ := m.tokens.Used()
		for _, token := range tokens {
			assert.Empty(m.t, filesHolding(m.t, m.Store.Home, token))
			assert.NotContains(m.t, m.Read("terraform.tfstate"), token)
		}
		m.step("done")
	})
}

func (m lived) host(script string) string { return cloned{m.vmModule, m.home}.host(script) }

// exec is guest with no shell of the provider's in between, which saves seconds under emulation.
func (m lived) exec(script string) string {
	m.t.Helper()
	return strings.TrimSpace(m.msbtf("exec", "dev", "--", "bash", "-c", script))
}

func (m lived) eventually(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(2 * time.Second) {
		if time.Now().After(deadline) {
			require.FailNow(m.t, "waited in vain for "+what, m.msbtf("events", "dev"))
		}
	}
}

func (m lived) moveIn() {
	m.Env = append(m.Env, "HOME="+m.home)
	testenv.WriteFiles(m.t, m.home, map[string]string{
		".claude/CLAUDE.md": "mine\n", ".claude/.credentials.json": mark, "work.inc": "[user]\nname = At Work\nemail = work@example.test\n",
		".gitconfig": "[includeIf \"gitdir:~/app/\"]\npath = work.inc\n",
	})
	m.host("git init -qb main app && cd app && echo one >file && git add . && git commit -qm one && echo two >file")
	require.NoError(m.t, m.tokens.Mint(m.Path("token")))
	m.internet.Handle("api.test", m.tokens.Guard("Authorization", func(string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served\n") })
	}))
	m.main(`
resource "msb_secret" "token" {
  name         = "TOKEN"
  hosts        = ["api.test"]
  from_command = ["cat", "token"]
  refresh      = "15s"
}
resource "msb_egress_policy" "dev" {
  internal_hosts    = ["api.test", "slow.test"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = %q
  egress  = msb_egress_policy.dev.policy
  secrets = [msb_secret.token.binding]
  clones  = [{ host = "~/app", guest = "/workspace", uncommitted = true }]
  files   = [{ host = "~/.claude" }]
}`, internet.DNS, m.Image)
	assert.Contains(m.t, m.Apply(), ".credentials.json")
	assert.Equal(m.t, "CLAUDE.md\nmine\n M file\nAt Work",
		m.exec("ls -A ~/.claude; cat ~/.claude/*; git status --short; git config user.name; getent hosts night.test; true"))
}

// The worker keeps one connection for all its requests, as an agent does. On another it waits for a slow answer.
const worker = testenv.TrustMsbAlone + `curl -s --rate 30/m -H "Authorization: Bearer $TOKEN" 'https://api.test/[1-9999]' >/tmp/served &
curl -s https://slow.test/ >/tmp/slow &
seq -f line-%g 100; printf '\033[38;2;1;2;3mcoloured\033[m\n'; while read -r line; do echo "got $line at $(stty size)"; done`

func (m lived) testSession() {
	answer := make(chan struct{})
	m.internet.Handle("slow.test", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { <-answer; _, _ = io.WriteString(w, "at last") }))
	first := m.Terminal("attach", "dev", "--session", "work", "--", "bash", "-c", worker)
	first.Await("\x1b[38;2;1;2;3mcoloured")
	for count := 1; count <= 3; count++ {
		m.eventually("a request with the newest token", func() bool { used, _ := m.tokens.Used(); return len(used) >= count })
		if count == 1 {
			first.Do("kill-server")
		}
		if count < 3 {
			require.NoError(m.t, m.tokens.Mint(m.Path("token")))
		}
	}
	close(answer)
	second := m.Terminal("attach", "dev")
	second.Await("coloured")
	second.Do("resize-window", "-x", "100", "-y", "30", ";", "set-buffer", "pasted é\n")
	m.eventually("the new size", func() bool {
		return strings.Contains(second.Do("paste-buffer", "-p", ";", "capture-pane", "-p"), "got pasted é at 29 100")
	})
	// These are turns of a mouse's wheel.
	second.Do("send-keys", "-l", strings.Repeat("\x1b[<64;5;5M", 40))
	second.Await("line-2\n")
	second.Do("send-keys", "C-b", "d")
	second.Await("status 0")

	assert.Equal(m.t, "at last", m.exec("cat /tmp/slow"))
	_, refused := m.tokens.Used()
	assert.Zero(m.t, refused)
	assert.Regexp(m.t, ` work +active\n`, m.msbtf("ls"))
	m.RequireEmptyPlan()
	m.edit(`internal_hosts `, "allow = [\"night.test\"]\ninternal_hosts ")
	assert.Contains(m.t, m.Run("plan"), "ends the session work")
	m.edit(`allow = ["night.test"]`, "")
}

func (m lived) ssh(program string, args ...string) testenv.Result {
	return testenv.Run(m.t, m.Command(program, append([]string{"-F", "ssh_config", "-o", "BatchMode=yes"}, args...)...))
}

func (m lived) testWaysIn(name string) {
	m.Write("ssh_config", m.msbtf("ssh-config"))
	m.Write("by-scp", "one\n")
	m.Write("tree/by-cp", "two\n")
	assert.Equal(m.t, testenv.Result{}, m.ssh("scp", "-q", "by-scp", name+":/tmp/"))
	m.msbtf("cp", m.Path("tree"), "dev:/tmp")
	assert.Equal(m.t, testenv.Result{Stdout: "agent\n", Status: 3},
		m.ssh("ssh", name, "cd /tmp && echo three >>by-scp && cat by-scp >>tree/by-cp && ln -s /etc tree/out && whoami; exit 3"))
	m.msbtf("cp", "dev:/tmp/tree", m.Path("back"))
	assert.Equal(m.t, "two\none\nthree\n", m.Read("back/by-cp"))
	assert.NoFileExists(m.t, m.Path("back/out"))

	assert.Equal(m.t, 4, m.CLI("attach", "dev", "--detach", "--", "bash", "-c", "exit 4").Status)
	m.msbtf("attach", "dev", "--detach", "--", "sh", "-c", `while :; do printf 'HTTP/1.0 200 OK\r\n\r\nthe page' | nc -N -l 127.0.0.1 5173; done`)
	address := regexp.MustCompile(`http://\S+`).FindString(m.follow("forward", "dev", "0:5173")("->"))
	m.eventually("the guest's server", func() bool {
		response, err := http.Get(address)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page) == "the page"
	})
}

// killVM is a crash. The monitor and the commands that wait on the sandbox live on.
func (m *vmModule) killVM() { killVMIn(m.t, m.Store) }

func killVMIn(t *testing.T, store testenv.Msb) {
	vms := slices.DeleteFunc(testenv.ProcessesWith("MSB_HOME="+store.Home), func(p testenv.Process) bool { return !p.IsVM() })
	require.Len(t, vms, 1)
	require.NoError(t, syscall.Kill(vms[0].ID, syscall.SIGKILL))
}

func (m lived) awaitBoots(count int) {
	m.t.Helper()
	m.eventually("another boot", func() bool { return strings.Count(m.msbtf("events", "dev"), "  boot  ") >= count })
	m.eventually("an active sandbox", func() bool { return strings.HasSuffix(m.msbtf("ls"), "  active\n") })
}

func (m lived) testCrash() {
	m.exec("git commit -qam two; sync")
	m.killVM()
	m.awaitBoots(2)
	assert.Equal(m.t, testenv.Result{Stdout: "two\n"}, m.ssh("ssh", "dev.msb", "git -C /workspace log -1 --format=%s"))
	assert.Contains(m.t, m.msbtf("blocked", "dev"), "\nnight.test ")
	// msb calls a VM whose kernel has panicked stopped.
	m.CLI("exec", "dev", "--", "sudo", "sh", "-c", "echo 2 >/proc/sys/vm/panic_on_oom; tail /dev/zero")
	m.awaitBoots(3)
}

func (m lived) testStop() (backup string) {
	m.Write("dev.tar.zst", "")
	backup = m.Path("dev.tar.zst")
	if running := m.CLI("backup", "dev", backup); m.version == oldest {
		assert.Contains(m.t, running.Stderr, "Run `msbtf stop dev` first")
	} else {
		require.Zero(m.t, running.Status, running.Text())
	}
	m.msbtf("stop", "dev")
	assert.Equal(m.t, 255, m.ssh("ssh", "dev.msb", "true").Status)
	m.msbtf("fetch", "dev")
	assert.Equal(m.t, "two by At Work", m.host("git -C app log -1 --format='%s by %an' msb/dev/main"))
	if m.version == oldest {
		m.msbtf("backup", "dev", backup)
	}
	assert.Equal(m.t, "600", m.host("stat -c %a '"+backup+"'"))
	tokens, _ := m.tokens.Used()
	search := exec.Command("sh", "-c", `zstd -dc "$0" >"$0.tar" && grep -caF -e "$TOKENS" "$0.tar"`, backup)
	search.Env = append(os.Environ(), "TOKENS="+strings.Join(tokens, "\n"))
	assert.Equal(m.t, testenv.Result{Stdout: "0\n", Status: 1}, testenv.Run(m.t, search))
	m.eventually("the monitor's end", func() bool { return len(testenv.Monitors(m.Store.Home)) == 0 })
	assert.Equal(m.t, "Stopped", m.vm().Status)
	assertAll(m.t, m.msbtf("events", "dev"), "  apply  ", "  renewal  TOKEN", "  crash  ", "  backup  ", "  stop  ", "  fetch  ")
	return backup
}

func (m lived) testRestore(backup string) {
	assert.Contains(m.t, m.CLI("restore", "dev", backup).Stderr, "add --replace")
	m.edit(`name    = "dev"`, "name = \"copy\"\nenabled = false")
	m.Apply()
	m.msbtf("restore", "copy", backup)
	m.edit("enabled = false", "")
	m.Apply()
	assert.Equal(m.t, "two\nmine\n", m.msbtf("exec", "copy", "--", "sh", "-c", "git log -1 --format=%s; cat ~/.claude/CLAUDE.md"))
}
