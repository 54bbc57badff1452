package sandbox_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// mark is in every secret's value, and must be found nowhere but at the server and in our record.
const mark = "mArKeD5ecret"

const agentModule = `
variable "token" {
  type      = string
  ephemeral = true
}
resource "msb_egress_policy" "dev" {
  dns_servers       = ["` + internet.DNS + `"]
  upstream_ca_certs = [file("ca.pem")]
  ` + allowList + `
}
resource "msb_secret" "token" {
  name     = "API_TOKEN"
  hosts    = ["vault.test"]
  value_wo = var.token
  %[3]s
}
resource "msb_secret" "extra" {
  name     = "EXTRA"
  hosts    = ["api.good.test"]
  from_env = "EXTRA_VALUE"
}
resource "msb_volume" "data" {
  name = "data"
  size = "128M"
}
resource "msb_sandbox" "dev" {
  name            = "dev"
  image           = %[1]q
  enabled         = true
  when_off        = "host"
  memory          = "512M"
  max_memory      = "1G"
  egress          = msb_egress_policy.dev.policy
  secrets         = [msb_secret.token.binding, msb_secret.extra.binding]
  env             = { TEXT = "it's $${HOME} \"a=b\"\n-x", PATH = "/opt/x/bin:$PATH" }
  env_passthrough = ["PASSED"]
  git             = { name = "An \"A\" Agent", email = "agent@example.test" }
  passthrough_hosts = ["api.good.test", "b.wild.test", "host"]
  labels          = { team = "tools" }
  mounts          = [{ host = "%[2]s/tree", guest = "/workspace", expose = [".git"] }, { host = "%[2]s/notes.txt", read_only = true }]
  volumes         = [{ name = msb_volume.data.name, guest = "/data" }]
  ports           = [{ guest = 7000, host = 17000 }]
  session         = { session_id = "s1", provider = "p", model = "m" }
  on_start = [{
    name    = "server"
    run     = "exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 7000, Listen => 5, Reuse => 1); while ($c = $s->accept) { print $c qq(hello from $ENV{PASSED}\\n); close $c }'"
    ready   = "exec 3</dev/tcp/127.0.0.1/7000 && read -r <&3"
    timeout = "5m"
  }]
}
data "msb_sandbox" "dev" {
  name       = "dev"
  depends_on = [msb_sandbox.dev]
}
`

func TestVMAgentSandbox(t *testing.T) {
	testenv.OnlyInSoak(t, "it takes ten minutes under emulation")
	onEachVMHost(t, newest, func(m *vmModule) {
		t := m.t
		host, logs := testenv.Dir(t), testenv.Dir(t)
		testenv.WriteFiles(t, host, map[string]string{"repo/sub/file": "one\n", "notes.txt": "notes\n"})
		git(t, host+"/repo", "init -q && git add . && git commit -qm first && git worktree add -q ../tree")
		m.Env = append(m.Env, m.Store.Behind(t, `printf '%s\n' "$*" >>'`+logs+`/argv'`).Env()...)
		m.Env = append(m.Env, "TF_VAR_token="+mark+"-first", "EXTRA_VALUE="+mark+"-extra", "PASSED=passed-value")
		// traced keeps all that terraform says, to search it for the mark.
		traced := func(args ...string) string {
			env := m.Env
			defer func() { m.Env = env }()
			m.Env = append(m.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+logs+"/trace")
			text := m.Run(args...)
			assert.NotContains(t, text, mark)
			return text
		}
		hasOptions, options := msb.FeaturesOf(m.version).SecretOptions, ""
		if hasOptions {
			options = "substitution = { query = true }\n  passthrough_hosts = [\"a.wild.test\"]"
		}
		assertDelivered := func(path, value string) {
			t.Helper()
			query := ""
			if hasOptions {
				query = "?key=$API_TOKEN"
			}
			m.guest(`curl -sS -H "Authorization: Bearer $API_TOKEN" "https://vault.test` + path + query + `"`)
			seen, _ := m.internet.Saw(path)
			assert.Equal(t, "Bearer "+value, seen.Header.Get("Authorization"))
			assert.Equal(t, strings.ReplaceAll(strings.TrimPrefix(query, "?"), "$API_TOKEN", value), seen.Query)
		}

		m.step("one apply")
		m.main(agentModule, m.Image, host, options)
		cases := with(allowListVerdicts, verdicts{"vault.test:443": true, "vault.test:80": false, "sub.vault.test:443": false})
		m.askEgressAllows(cases)
		assert.Equal(t, !hasOptions, strings.Contains(traced("apply", "-auto-approve"), "cuts a request that carries the placeholder of API_TOKEN"))
		m.requireActive()
		shell := m.dev().Shell
		observed := m.dev()
		observed.LastChange = "" // Only a resource has made one.
		assert.Equal(t, observed, m.state("data.msb_sandbox.dev"))

		m.step("egress with TLS interception, and the published port")
		m.assertVerdicts(cases)
		assert.Equal(t, "hello from passed-value", fetch(t, "127.0.0.1:17000"))

		m.step("the server gets the secret, and the guest the placeholder")
		assertDelivered("/first", mark+"-first")
		assert.Equal(t, `$MSB_API_TOKEN|it's ${HOME} "a=b"`+"\n"+`-x|{"session_id":"s1","provider":"p","model":"m","repo_owner":null,"repo_name":null}`,
			m.guest(`curl -s -H "Authorization: $API_TOKEN" https://secure.test/astray https://a.wild.test/passed >/dev/null
				curl -s -H "Authorization: $EXTRA" https://api.good.test/extra >/dev/null
				echo "$API_TOKEN|$TEXT|$SESSION_CONFIG"`))
		_, arrived := m.internet.Saw("/astray")
		assert.False(t, arrived, "a placeholder on its way to another host")
		extra, _ := m.internet.Saw("/extra")
		assert.Equal(t, mark+"-extra", extra.Header.Get("Authorization"))
		if passed, _ := m.internet.Saw("/passed"); hasOptions {
			assert.Equal(t, "$MSB_API_TOKEN", passed.Header.Get("Authorization"))
		}

		m.step("an agent's history reaches its model as it is")
		assertHistoryArrives(m, hasOptions)

		m.step("mounts and the shell")
		assertShellReturns(m)
		assertCheckoutWorksOnBothSides(m, host)
		assertShellIsTransparent(m, host+"/tree/sub")
		boot := m.guest("echo kept >~/root-disk && echo kept >/data/volume && " + printBootID)

		m.step("a rotation, more memory and a secret less, all live")
		m.Env = append(m.Env, "TF_VAR_token="+mark+"-second")
		m.edit(`memory          = "512M"`, `memory          = "768M"`, "agent@example.test", "other@example.test", ", msb_secret.extra.binding", "",
			"resource \"msb_secret\" \"extra\" {\n  name     = \"EXTRA\"\n  hosts    = [\"api.good.test\"]\n  from_env = \"EXTRA_VALUE\"\n}", "")
		assertAll(t, traced("plan", "-out="+logs+"/plan.zip"), "will be changed live", "API_TOKEN is rotated", "EXTRA is removed", "memory goes from 512M to 768M")
		traced("apply", logs+"/plan.zip")
		m.requireActive()
		assertDelivered("/second", mark+"-second")
		assert.Equal(t, boot+"\nAn \"A\" Agent <other@example.test>", m.guest(printBootID+`; git var GIT_AUTHOR_IDENT | sed 's/>.*/>/'`))

		if msb.FeaturesOf(m.version).Resume {
			m.step("a pause")
			m.Store.Run(t, "pause", "dev")
			m.requireRefusal(shell, "msb resume dev")
			assert.Contains(t, m.Apply(), "will be resumed")
			assert.Equal(t, boot, m.guest(printBootID))
		}

		m.step("the mark is nowhere else")
		assert.NotContains(t, planContent(t, logs+"/plan.zip"), mark)
		assertAll(t, testenv.ReadFile(t, logs+"/argv"), "--secret=API_TOKEN", "--env=PASSED")
		assert.NotContains(t, testenv.ReadFile(t, logs+"/argv"), "passed-value")
		assert.Contains(t, testenv.ReadFile(t, logs+"/trace"), "ran msb")
		assert.Empty(t, filesHolding(t, logs, mark))
		assert.Empty(t, filesHolding(t, m.Dir, mark))
		assert.Empty(t, filesHolding(t, m.Dir, "passed-value"))
		assertNoCommandLineHolds(t, mark)
		assert.Equal(t, "/home/agent/planted", strings.TrimSpace(m.Store.Run(t, "exec", "dev", "--user=root", "--", "sh", "-c", fmt.Sprintf(
			`m=%s; m=${m}%s; echo "$m" >/home/agent/planted; grep -rlsF "$m" /proc/[0-9]*/environ /proc/cmdline /.msb /run /tmp /var/tmp /var/log /etc /root /home /data; true`, mark[:4], mark[4:]))))
		stored := filesHolding(t, m.Store.Home, mark)
		require.Len(t, stored, 1)
		assert.Equal(t, filepath.Join(m.Store.Home, "terraform", "secrets"), filepath.Dir(stored[0]))

		m.step("other passthrough hosts take a restart")
		m.edit(`"b.wild.test", "host"]`, `"c.wild.test"]`)
		assert.Equal(t, hasOptions, strings.Contains(m.Apply(), "will be restarted"))
		m.guest(`curl -s -d "$API_TOKEN" https://b.wild.test/removed https://c.wild.test/added >/dev/null; true`)
		_, arrived = m.internet.Saw("/removed")
		assert.False(t, arrived, "a passthrough host that was removed")
		_, arrived = m.internet.Saw("/added")
		assert.Equal(t, hasOptions, arrived, "a passthrough host that was added")

		m.step("off, from a pause where msb has one")
		m.guest("echo unsynced >~/last-write")
		if msb.FeaturesOf(m.version).Resume {
			m.Store.Run(t, "pause", "dev")
		}
		m.edit("enabled         = true", "enabled         = false")
		m.Apply()
		assert.False(t, m.dev().Active)
		assert.Equal(t, m.dev().DesiredRevision, m.dev().AppliedRevision)
		assert.Equal(t, testenv.ReadFile(t, "/proc/sys/kernel/random/boot_id"), m.guest(printBootID)+"\n", "when_off = host")
		assert.Equal(t, "Stopped", m.vm().Status)

		m.step("on again, with its disk, and with another variable")
		m.edit("enabled         = false", "enabled         = true", "TEXT =", "OTHER =")
		m.Apply()
		m.requireActive()
		assert.Equal(t, "kept\nkept\nunsynced\nunset it's", m.guest(`cat ~/root-disk /data/volume ~/last-write; echo "${TEXT-unset} ${OTHER%% *}"`))
		assert.Equal(t, "hello from passed-value", fetch(t, "127.0.0.1:17000"))
		assertDelivered("/third", mark+"-second")

		m.step("a runtime that has died is not active")
		m.guest(`kill -- -"$(cat ~/.local/state/on-start/server.pid)"`)
		plan := m.Try("plan", "-detailed-exitcode")
		assert.Equal(t, 2, plan.Status)
		assertAll(t, plan.Text(), "active = false ->", "is not ready", "will be restarted")

		m.step("the volume, the secret and the policy go with their use, in one apply")
		m.main(`resource "msb_sandbox" "dev" {
  name  = "dev"
  image = %q
}`, m.Image)
		nothing := verdicts{"api.good.test:443": false, "vault.test:443": false, "198.51.100.10:80": false, "198.51.100.10:443": false}
		m.askEgressAllows(nothing)
		assertAll(t, m.Apply(), "The volume data is still in use", "The secret API_TOKEN is still in use")
		m.assertVerdicts(nothing)
		assert.Empty(t, m.listed("volume", "ls"))
		assert.Empty(t, filesHolding(t, m.Store.Home, mark))

		m.step("destroy")
		m.destroy()
		assert.Empty(t, m.listed("ls"))
		m.requireRefusal(shell, "does not exist")
		m.step("done")
	})
}

func git(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-c", "git "+script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_SYSTEM=/dev/null",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.test", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.test")
	result := testenv.Run(t, cmd)
	require.Zero(t, result.Status, result.Text())
	return strings.TrimSpace(result.Stdout)
}

func fetch(t *testing.T, address string) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	answer, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(answer)
}

func assertNoCommandLineHolds(t *testing.T, text string) {
	paths, err := filepath.Glob("/proc/[0-9]*/cmdline")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		line, _ := os.ReadFile(path) // The process may have ended.
		assert.NotContains(t, string(line), text)
	}
}

func assertCheckoutWorksOnBothSides(m *vmModule, host string) {
	t := m.t
	assert.Equal(t, "notes", m.guest(fmt.Sprintf(`set -e
		echo 'echo hi' >tool.sh; chmod 755 tool.sh; ln -s sub/file link
		git add .; git commit -qm 'from the guest'
		if touch %s/repo/.git/hooks/pre-commit || echo more >>%[1]s/notes.txt; then exit 1; fi
		cat %[1]s/notes.txt`, host)))
	assert.Equal(t, "from the guest", git(t, host+"/tree", "log -1 --format=%s"))
	assert.Empty(t, git(t, host+"/tree", "status --porcelain"))
	target, err := os.Readlink(host + "/tree/link")
	require.NoError(t, err)
	assert.Equal(t, "sub/file", target)
}

// assertHistoryArrives sends what ends up in a conversation: build output, colours and the environment.
func assertHistoryArrives(m *vmModule, hasPassthrough bool) {
	t, key := m.t, "Bearer "+mark+"-first"
	cases := []struct {
		url, body, authorization string
		arrives                  bool
	}{
		{"https://vault.test/percent", "100%25 %s", key, true},
		{"https://vault.test/colour", `"\u001b[31m"`, key, true},
		{"https://vault.test/own", "API_TOKEN=$MSB_API_TOKEN", key, true},
		{"https://vault.test/other", "EXTRA=$MSB_EXTRA", key, hasPassthrough},
		{"https://api.good.test/foreign", "$MSB_EXTRA", "Bearer $MSB_API_TOKEN", hasPassthrough},
		{"https://b.wild.test/keyless", "$MSB_EXTRA 100%25", "Bearer $MSB_API_TOKEN", hasPassthrough},
		{"http://host.microsandbox.internal:8080/local", "$MSB_EXTRA 100%25", "Bearer $MSB_API_TOKEN", hasPassthrough},
		{"https://d.wild.test/unlisted", "$MSB_EXTRA", "", false},
	}
	script := "curl --version"
	for _, c := range cases {
		script += fmt.Sprintf("\ncurl -s --max-time 60 -H \"Authorization: Bearer $API_TOKEN\" --data-raw '%s' %s", c.body, c.url)
	}
	m.guest(script + "; true")
	for _, c := range cases {
		seen, arrived := m.internet.Saw(c.url[strings.LastIndex(c.url, "/"):])
		if assert.Equal(t, c.arrives, arrived, c.url) && arrived {
			assert.Equal(t, c.body, seen.Body, c.url)
			assert.Equal(t, c.authorization, seen.Header.Get("Authorization"), c.url)
		}
	}
}

// assertShellReturns has a server hold the shell's output, and its caller hold the input.
func assertShellReturns(m *vmModule) {
	t := m.t
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	run := func(program string, args ...string) testenv.Result {
		cmd := m.Command("timeout", append([]string{"--signal=KILL", "300", program}, args...)...)
		cmd.Stdin, cmd.Env = reader, append(cmd.Env, "AGENT_SHELL="+m.dev().Shell, "SHELL=/bin/sh")
		return testenv.Run(t, cmd)
	}
	const server = `{ until [ -e /tmp/go ]; do sleep 1; done; seq 20000 && echo >>/tmp/lived; } & echo started`
	started := run(m.dev().Shell, "-c", server)
	assert.Zero(t, started.Status, started.Text())
	assert.Equal(t, "started\n", started.Stdout)
	started = run("script", "-qec", `"$AGENT_SHELL" -c 'test -t 0 || exit; `+server+`'`, "/dev/null")
	assert.Zero(t, started.Status, started.Text())
	assert.Contains(t, started.Stdout, "started\r\n")
	assert.Equal(t, 125, run(testenv.Provider(t), "exec", "--workdir=/missing", "dev", "--", "true").Status)

	paths := strings.Fields(m.guest(`touch /tmp/go; for i in {1..120}; do [ "$(cat /tmp/lived | wc -l)" = 2 ] && break; sleep 1; done 2>/dev/null
		wc -l </tmp/lived; echo "$PATH"; bash -lc 'echo "$PATH"'`))
	require.Len(t, paths, 3)
	assert.Equal(t, "2", paths[0], "both servers lived on")
	assert.Contains(t, paths[1], "/opt/x/bin:/usr/local/sbin:")
	assert.Equal(t, paths[1], paths[2], "in a login shell")
}

func assertShellIsTransparent(m *vmModule, dir string) {
	t, shell := m.t, m.dev().Shell
	cmd := m.Command(testenv.Provider(t), "exec", "dev", "--", "sh", "-c", `pwd; id -un; cat; echo "$1" >&2; exit 42`, "sh", "two 'words'")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader("in\x00put\r\n")
	counted := m.Store.Behind(t, `echo "$1" >>"$0.calls"`)
	cmd.Env = append(cmd.Env, counted.Env()...)
	assert.Equal(t, testenv.Result{Stdout: "/workspace/sub\nagent\nin\x00put\r\n", Stderr: "two 'words'\n", Status: 42}, testenv.Run(t, cmd))
	assert.Equal(t, "inspect\nexec\n", testenv.ReadFile(t, counted.Binary+".calls"))

	// The signal goes to the whole process group, as an agent sends it.
	signalled := func(script string, signal syscall.Signal) (string, int) {
		cmd := m.Command(shell, "-c", script)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
		pipe, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		output := bufio.NewReader(pipe)
		_, err = output.ReadString('\n')
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(-cmd.Process.Pid, signal))
		rest, _ := io.ReadAll(output)
		_ = cmd.Wait()
		return string(rest), cmd.ProcessState.ExitCode()
	}
	output, status := signalled(`trap 'echo caught; exit 7' INT; echo started; for i in {1..300}; do sleep 1; done`, syscall.SIGINT)
	assert.Equal(t, "caught\n", output)
	assert.Equal(t, 7, status)
	_, status = signalled(`echo started; exec sleep 300`, syscall.SIGTERM)
	assert.Equal(t, 128+int(syscall.SIGTERM), status)
	signalled(`echo $$ >/tmp/killed; echo started; exec sleep 900`, syscall.SIGKILL)
	m.guest(`for i in {1..120}; do kill -0 "$(cat /tmp/killed)" || exit 0; sleep 1; done; exit 1`)
}
