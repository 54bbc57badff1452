package agent_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// inSession attaches as msbtf does, and gives the screen once it has the script's greeting. It presses no key, so any
// question would keep that from coming. Then all processes end at once, as in a crash of the VM.
func inSession(t *testing.T, root testenv.RootFS, request tmux.Request, env ...string) (screen string) {
	run := func(args []string, then string) string {
		testenv.WriteFiles(t, root.Dir, map[string]string{"args": strings.Join(args, "\x00")})
		result := root.Run(t, "xargs -0 -a /args env || exit\n"+then, env...)
		require.Zero(t, result.Status, result.Text())
		return result.Stdout
	}
	sessions, err := tmux.Parse(run(tmux.ListCommand(), ""))
	require.NoError(t, err)
	choice, err := tmux.Choose(request, sessions)
	require.NoError(t, err)
	return run(choice.Command(true), fmt.Sprintf(`screen() { tmux -L msbtf-%s capture-pane -p; }
for try in {1..600}; do screen | grep -q '%s' && break; sleep 0.2; done
sleep 2; screen`, choice.Name, task.Greeting))
}

// assertComesBack needs a session of that name which has had its greeting.
func assertComesBack(t *testing.T, root testenv.RootFS, outside *internet.Internet, name string, env ...string) {
	before := len(outside.Requests())
	assert.Contains(t, inSession(t, root, tmux.Request{Name: name}, env...), task.Greeting)
	for _, request := range outside.Requests()[before:] {
		assert.NotContains(t, request.Body, firstPrompt, "the greeting must come from the agent's own history")
	}
}

const firstPrompt = "Marmalade"

func TestOpenCodeComesBackInItsConversation(t *testing.T) {
	testenv.OnlyInSoak(t, "it builds OpenCode into one more image")
	t.Parallel()
	testenv.Offline(t, func() testenv.RootFS {
		store := testenv.NewMsb(t, testenv.MsbVersions[0])
		return store.Unpack(t, build(t, testenv.NewWorkspace(t, store), fmt.Sprintf("opencode = { version = %q }", task.OpenCodeVersion)))
	}, func(t *testing.T, root testenv.RootFS) {
		outside, claude := offlineWorld(t, root), task.Agents[0]
		outside.Handle(claude.Host, claude.API("key"))
		env := []string{claude.KeyVariable + "=key", "NODE_EXTRA_CA_CERTS=/ca.pem"}
		request := tmux.Request{Args: []string{"opencode", "--model", "anthropic/" + task.ModelName, "--prompt", firstPrompt}}
		require.Contains(t, inSession(t, root, request, env...), task.Greeting)
		assertComesBack(t, root, outside, "opencode", env...)
	})
}

// assertCloudRecipes gives Claude Code the variables of the guide's recipes, and looks for the token at the secret's host.
func assertCloudRecipes(t *testing.T, root testenv.RootFS, outside *internet.Internet) {
	recipes := regexp.MustCompile(`name += "(\w+)"\n +hosts += \["([^"]+)".*\n.*\n.*\n}\n# In the sandbox: env = {(.*)}`).FindAllStringSubmatch(repositoryFile(t, "docs/guides/secrets.md"), -1)
	require.Len(t, recipes, 2)
	for _, recipe := range recipes {
		env := strings.Split(strings.NewReplacer(" ", "", `"`, "").Replace(recipe[3]), ",")
		outside.Handle(recipe[2], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) }))
		result := root.Run(t, "timeout 60 claude --print hello </dev/null", append(env, recipe[1]+"=placeholder", "NODE_EXTRA_CA_CERTS=/ca.pem")...)
		var logins []string
		for _, request := range outside.Requests() {
			if request.Host == recipe[2] {
				logins = append(logins, request.Header.Get("Authorization"))
			}
		}
		assert.Contains(t, logins, "Bearer placeholder", "%s: %s", recipe[1], result.Text())
	}
}

func TestClaudeCodeLivesThroughRenewalsAndARestart(t *testing.T) {
	testenv.OnlyInSoak(t, "each turn takes minutes under emulation")
	t.Parallel()
	claude := task.Agents[0]
	testenv.OnVMHost(t, func() registered {
		store := testenv.NewMsb(t, testenv.MsbVersions[0])
		return registered{store, build(t, testenv.NewWorkspace(t, store), fmt.Sprintf("tools = { claude = { version = %q } }", claude.Version))}
	}, func(t *testing.T, image registered) {
		outside, err := internet.Start()
		require.NoError(t, err)
		defer outside.Close()
		w, tokens, step := newOnVMHost(t, image.Store, "dev"), &task.Tokens{Life: 40 * time.Second}, stopwatch(t)
		require.NoError(t, tokens.Mint(w.Path("key")))
		outside.Handle(claude.Host, tokens.Guard("X-Api-Key", claude.API))
		w.Write("ca.pem", outside.CA)
		w.Write("main.tf", fmt.Sprintf(`
variable "allow" {
  type    = list(string)
  default = []
}
resource "msb_secret" "key" {
  service   = "anthropic"
  from_file = "key"
  refresh   = "10s"
}
resource "msb_egress_policy" "test" {
  allow             = var.allow
  internal_hosts    = [for host in msb_secret.key.hosts : "${host}:tcp:443"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = %q
  memory  = "2G"
  egress  = msb_egress_policy.test.policy
  secrets = [msb_secret.key.binding]
}`, internet.DNS, image.Reference))
		w.Apply()
		terminal := w.Terminal("attach", "dev", "--", "claude", firstPrompt)
		terminal.Await(task.Greeting)
		for round := 2; round <= 3; round++ {
			step("the token expires, and the terminal is closed")
			require.NoError(t, tokens.Mint(w.Path("key")))
			terminal.Do("kill-server")
			time.Sleep(tokens.Life)
			terminal = w.Terminal("attach", "dev", "--", "claude")
			terminal.Await(firstPrompt)
			terminal.Do("send-keys", "-l", fmt.Sprint("Round", round))
			terminal.Await(fmt.Sprint("Round", round))
			terminal.Do("send-keys", "Enter")
			require.Eventually(t, func() bool { used, refused := tokens.Used(); return len(used) == round || refused > 0 }, 5*time.Minute, time.Second)
		}
		_, refused := tokens.Used()
		assert.Zero(t, refused)

		step("one more host")
		assert.Contains(t, w.Run("apply", "-auto-approve", `-var=allow=["a.test"]`), "ends the session claude")
		assert.Contains(t, w.Terminal("attach", "dev").Await("Round2"), task.Greeting)
		step("done")
	})
}
