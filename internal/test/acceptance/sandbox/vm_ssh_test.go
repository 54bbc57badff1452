package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestVMOnAnotherMachine(t *testing.T) {
	onEachVMHostWith(t, newest, `packages = ["ca-certificates", "curl", "git", "netcat-openbsd", "tmux"]`, func(module *vmModule) {
		m, ssh := lived{vmModule: module, home: testenv.Dir(module.t)}, testenv.NewLoopbackSSHClient(module.t)
		t, big := m.t, ssh.NewHost("big")
		big.Store.Binary = m.Store.Binary
		big.SetMsb(big.Store)
		// Copying the image takes minutes under emulation, so the short run gives the host the store that has it.
		address, host := big.Address(), fmt.Sprintf("%q", big.Address())
		if !testenv.Soak() {
			address, host, big.Store = address+m.Store.Home, "null", m.Store
			m.Write("provider.tf", fmt.Sprintf(`provider "msb" { host = %q }`, address))
			m.Env = append(m.Env, "MSB_PATH=/no/msb", "MSB_HOME="+m.home+"/.microsandbox")
		}
		m.Env = append(append(m.Env, ssh.Env()...), "HOME="+m.home, "TOKEN="+mark)
		testenv.WriteFiles(t, m.home, map[string]string{".gitconfig": "[user]\nname = Near\nemail = near@example.test\n", "notes": "mine\n"})
		testenv.WriteFiles(t, big.Home, map[string]string{"key": "first-key"})
		m.host("git init -qb main app && cd app && echo one >file && git add . && git commit -qm one")
		m.main(`
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["api.test"]
  from_env = "TOKEN"
}
resource "msb_secret" "key" {
  name      = "KEY"
  hosts     = ["api.test"]
  from_file = "~/key"
  on_host   = true
}
resource "msb_egress_policy" "dev" {
  internal_hosts    = ["api.test"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  host    = %s
  name    = "dev"
  image   = %q
  egress  = msb_egress_policy.dev.policy
  secrets = [msb_secret.token.binding, msb_secret.key.binding]
  clones  = [{ host = "~/app", guest = "/workspace" }]
  files   = [{ host = "~/notes" }]
}`, internet.DNS, host, m.Image)
		assert.NotContains(t, m.Apply(), "needs attention")
		m.requireActive()
		requireSecrets := func(key string) {
			t.Helper()
			assert.Equal(t, "answered\nmine", m.guest(`curl -s https://api.test/both -H "X-Both: $TOKEN $KEY"; cat ~/notes; getent hosts night.test; git commit -qm work --allow-empty; sync`))
			sent, _ := m.internet.Saw("/both")
			assert.Equal(t, mark+" "+key, sent.Header.Get("X-Both"))
		}
		m.step("the guest has the image, both secrets, the file and the clone")
		requireSecrets("first-key")
		assert.Empty(t, append(filesHolding(t, big.Home, mark), filesHolding(t, big.Store.Home, mark)...))
		m.RequireEmptyPlan()

		m.step("the commands")
		planned := m.Env
		m.Env = append(slices.Clip(m.Env), "MSBTF_HOST="+address)
		piped := m.Command(testenv.Provider(t), "exec", "dev", "--", "sh", "-c", "cat; echo said >&2; exit 3")
		piped.Stdin = strings.NewReader("typed")
		assert.Equal(t, testenv.Result{Stdout: "typed", Stderr: "said\n", Status: 3}, testenv.Run(t, piped))
		m.testFarSession()
		assert.Contains(t, m.msbtf("fetch", "dev"), "msb/dev/main")
		if testenv.Soak() {
			m.testWaysIn("dev.msb-big")
			m.testInteractiveShell()
			assert.Contains(t, m.msbtf("blocked", "dev"), "\nnight.test ")
			assert.Contains(t, m.msbtf("logs", "dev"), "boot | ")
			assert.Contains(t, m.host("cd app && git commit -qm newer --allow-empty && echo $(git rev-parse HEAD)"), m.msbtf("offer", "dev")[:12])

			m.step("a renewal and a crash, with no caller")
			testenv.WriteFiles(t, big.Home, map[string]string{"key": "second-key"})
			m.msbtf("refresh", "dev")
			killVMIn(t, big.Store)
			m.awaitBoots(2)
			requireSecrets("second-key")

			m.step("stop, backup, restore and start")
			m.msbtf("stop", "dev")
			m.msbtf("backup", "dev", m.Path("dev.tar.zst"))
			m.msbtf("start", "dev")
			m.msbtf("restore", "--replace", "dev", m.Path("dev.tar.zst"))
			m.Env = planned
			m.Apply()
		}

		m.step("a destroy gets the work back, and leaves nothing")
		m.Env = planned
		m.guest("echo draft >draft")
		assert.Contains(t, m.destroy(), "The work in /workspace is saved")
		assert.Equal(t, "work by Near\ndraft", m.host("cd app && git log -1 --format='%s by %an' msb/dev/main && git show msb/dev/@uncommitted:draft"))
		assert.Empty(t, big.Store.Run(t, "ls", "--quiet"))
		assert.Equal(t, testenv.Soak(), len(big.Store.Images(t)) == 0, "only a copy of the image goes with the sandbox")
		m.step("done")
	})
}

func (m lived) testFarSession() {
	terminal := m.Terminal("attach", "dev", "--session", "work", "--", "bash", "-c", `echo ready; while read -r line; do echo "got $line at $(stty size)"; done`)
	terminal.Await("ready")
	terminal.Do("resize-window", "-x", "100", "-y", "30")
	m.eventually("the new size", func() bool {
		return strings.Contains(terminal.Do("send-keys", "é", "Enter", ";", "capture-pane", "-p"), "got é at 29 100")
	})
	terminal.Do("kill-server")
	assert.Regexp(m.t, ` work +active\n`, m.msbtf("ls"))
}
