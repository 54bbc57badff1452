package sandbox_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestVMTheDailyCommands(t *testing.T) {
	testenv.OnlyInSoak(t, "it takes minutes under emulation")
	onEachVMHost(t, newest, func(m *vmModule) {
		t := m.t
		m.serveAptRegistry("registry.test")
		m.Write("token", mark)
		m.main(`
resource "msb_secret" "token" {
  name         = "TOKEN"
  hosts        = ["api.test"]
  from_command = ["cat", "token"]
}
resource "msb_egress_policy" "dev" {
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
  # pasted
}
resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = %q
  egress   = msb_egress_policy.dev.policy
  secrets  = [msb_secret.token.binding]
  ports    = [{ guest = 8000, host = 18000 }]
  on_start = [{ name = "hello", run = "echo >>~/boots; printf 'boot \\033[31m%%s\\n' $(wc -l <~/boots)", ready = "test -s ~/boots" }]
}
data "msb_sandbox" "dev" { name = msb_sandbox.dev.name }
output "blocked" { value = join(";", sort([for b in data.msb_sandbox.dev.blocked : "${b.host} ${coalesce(b.attribute, "none")}"])) }`, internet.DNS, m.Image)
		m.Apply()
		assert.Regexp(t, `\ndev +`+m.Image+` +\S.* +127.0.0.1:18000->8000/tcp +- +active\n$`, m.msbtf("ls"))
		assertAll(t, m.msbtf("logs", "dev"), "boot | tls: ", "hello | boot 1\n")

		m.step("an interactive shell")
		m.testInteractiveShell()

		m.step("an install is refused, and the lines that blocked prints let it through")
		const install = `echo 'deb [trusted=yes] http://registry.test/ ./' >/tmp/test.list
			apt() { sudo apt-get -o Dir::Etc::SourceList=/tmp/test.list -o Dir::Etc::SourceParts=- -o Acquire::Retries=0 "$@"; }
			apt update && apt install --yes sample && cat /usr/share/sample`
		m.guest("echo kept >~/work; getent hosts pypi.org any; true")
		followed := m.follow("blocked", "dev", "--follow")
		assertAll(t, followed("pypi.org"), `presets = ["pypi"]`)
		// The test's addresses are not public, so it takes a second round.
		for _, wanted := range []string{`allow = ["registry.test"]`, `internal_hosts = ["registry.test"]`} {
			require.NotZero(t, m.shell(m.dev().Shell, m.Dir, install).Status)
			followed(wanted)
			report := m.msbtf("blocked", "dev")
			require.Regexp(t, `\nregistry.test +\d+ +\d{4}-`, report)
			_, lines, _ := strings.Cut(report, "msb_egress_policy:\n")
			require.Contains(t, lines, wanted)
			m.edit("# pasted", "# pasted\n"+regexp.MustCompile(`.*registry.test.*`).FindString(lines))
			assert.Contains(t, m.Apply(), "its disk is kept")
		}
		assert.True(t, strings.HasSuffix(m.guest(install+"; cat ~/work"), "installed\nkept"))

		m.step("a cut request")
		m.guest(`curl -s https://api.test/key -H "X-Key: $TOKEN"; curl -s https://registry.test/ -d "$TOKEN"; true`)
		sent, _ := m.internet.Saw("/key")
		assert.Equal(t, mark, sent.Header.Get("X-Key"))
		var report struct{ Lines []string }
		require.NoError(t, json.Unmarshal([]byte(m.msbtf("blocked", "dev", "--json")), &report))
		assert.Equal(t, []string{`presets = ["pypi"]`, `passthrough_hosts = ["registry.test"] # in the msb_sandbox`}, report.Lines, "what earlier VMs were refused counts too")
		m.Apply()
		assert.Equal(t, "(not a host name) none;pypi.org presets;registry.test passthrough_hosts", m.Output("blocked"))
		assert.Empty(t, filesHolding(t, m.Store.Home, mark), "msb's debug log is there")

		m.step("a crash, while a secret cannot be read")
		m.guest("sync")
		require.NoError(t, os.Remove(m.Path("token")))
		m.killVM()
		require.Eventually(t, func() bool { return strings.Contains(m.CLI("ls").Stdout, "the secret TOKEN: ") }, 2*time.Minute, time.Second)
		m.requireRefusal(m.dev().Shell, "msbtf start dev")
		assert.Contains(t, m.CLI("start", "dev").Stderr, "the secret TOKEN: the value is not available")
		m.Write("token", mark)
		m.msbtf("start", "dev")
		m.msbtf("start", "dev")
		assert.Equal(t, "boot 4", m.follow("logs", "dev", "hello", "--follow")("boot"))
		m.RequireEmptyPlan()

		m.step("the log turned off")
		m.edit("on_start =", "log_blocked = false\non_start =")
		m.edit(`output "blocked"`, "#")
		assert.Contains(t, m.Apply(), "log_blocked becomes false")
		assert.Contains(t, m.CLI("blocked", "dev").Stderr, "Set log_blocked = true")
		assert.Empty(t, filesHolding(t, m.Store.Home+"/sandboxes", " DEBUG "))
		m.step("done")
	})
}

// msbtf runs a command that must succeed, away from the module's directory.
func (m *vmModule) msbtf(args ...string) string {
	m.t.Helper()
	cmd := m.Command(testenv.Provider(m.t), args...)
	cmd.Dir = "/"
	result := testenv.Run(m.t, cmd)
	require.Zero(m.t, result.Status, result.Text())
	return result.Stdout
}

// watch starts cmd, and gives a function that waits for its next line that holds a text.
func (m *vmModule) watch(cmd *exec.Cmd) func(text string) string {
	output, err := cmd.StdoutPipe()
	require.NoError(m.t, err)
	require.NoError(m.t, cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	lines := bufio.NewScanner(output)
	return func(text string) string {
		m.t.Helper()
		defer time.AfterFunc(3*time.Minute, func() { _ = output.Close() }).Stop()
		var seen []string
		for lines.Scan() {
			if seen = append(seen, lines.Text()); strings.Contains(lines.Text(), text) {
				return lines.Text()
			}
		}
		require.FailNow(m.t, "no line holds "+text, "%q", seen)
		return ""
	}
}

func (m *vmModule) follow(args ...string) func(text string) string {
	return m.watch(m.Command(testenv.Provider(m.t), args...))
}

func (m *vmModule) testInteractiveShell() {
	terminal := m.Command("script", "--quiet", "--return", "--command", `tty >tty; stty rows 30 cols 90; exec "$MSBTF" shell dev`, "/dev/null")
	terminal.Env = append(terminal.Env, "MSBTF="+testenv.Provider(m.t), "TERM=xterm")
	keys, err := terminal.StdinPipe()
	require.NoError(m.t, err)
	await := m.watch(terminal)
	press := func(text string) {
		_, err := io.WriteString(keys, text)
		require.NoError(m.t, err)
	}
	press("echo size-$(stty size)-$TERM\n")
	await("size-30 90-xterm")
	require.NoError(m.t, exec.Command("stty", "-F", strings.TrimSpace(m.Read("tty")), "cols", "120").Run())
	press("until stty size | grep 120; do sleep 1; done; sh -c 'echo $((6 * 7))-asleep; exec sleep 900'\n")
	await("42-asleep")
	press("\x03")
	await("^C")
	press("echo status-$?; exit 7\n")
	await("status-130")
	exit, _ := errors.AsType[*exec.ExitError](terminal.Wait())
	require.NotNil(m.t, exit)
	assert.Equal(m.t, 7, exit.ExitCode())
}

// serveAptRegistry has the package sample.
func (m *vmModule) serveAptRegistry(host string) {
	const control = "Package: sample\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.test>\nDescription: a sample\n"
	dir := testenv.Dir(m.t)
	testenv.WriteFiles(m.t, dir, map[string]string{"sample/DEBIAN/control": control, "sample/usr/share/sample": "installed\n"})
	built := testenv.Run(m.t, exec.Command("dpkg-deb", "--nocheck", "-Zgzip", "--build", dir+"/sample", dir+"/sample.deb"))
	require.Zero(m.t, built.Status, built.Text())
	deb := testenv.ReadFile(m.t, dir+"/sample.deb")
	testenv.WriteFiles(m.t, dir, map[string]string{"Packages": fmt.Sprintf("%sFilename: ./sample.deb\nSize: %d\nSHA256: %x\n", control, len(deb), sha256.Sum256([]byte(deb)))})
	m.internet.Handle(host, http.FileServer(http.Dir(dir)))
}
