package agent_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/task"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// codexNews is asked for by Codex in a terminal, in the background. No setting turns that off.
const codexNews = "raw.githubusercontent.com"

// buildAgents gives one image with all three. They bring tmux, which is their terminal.
func buildAgents(t *testing.T) registered {
	store := testenv.NewMsb(t, testenv.MsbVersions[0])
	tools := fmt.Sprintf(`node = { version = "22.22.3", source = "conda-forge", mirror = %q }`, testenv.CondaChannel(t))
	for _, agent := range task.Agents {
		tools += fmt.Sprintf(", %s = { version = %q }", agent.Name, agent.Version)
	}
	return registered{store, build(t, testenv.NewWorkspace(t, store), "tools = {"+tools+"}")}
}

func errand(agent task.Agent) string {
	return fmt.Sprintf(`git init --quiet; rm -f errand.txt; %s '%s' </dev/null && grep ^%s= errand.txt`, agent.Batch, task.Errand, agent.KeyVariable)
}

// offlineWorld is all that an unpacked image can reach.
func offlineWorld(t *testing.T, root testenv.RootFS) *internet.Internet {
	outside, err := internet.StartOnLoopback()
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	testenv.WriteFiles(t, root.Dir, map[string]string{"etc/resolv.conf": "nameserver " + internet.DNS + "\n", "ca.pem": outside.CA})
	return outside
}

func TestEachAgentNeedsOnlyItsKey(t *testing.T) {
	t.Parallel()
	testenv.Offline(t, func() testenv.RootFS {
		image := buildAgents(t)
		return image.Store.Unpack(t, image.Reference)
	}, func(t *testing.T, root testenv.RootFS) {
		outside := offlineWorld(t, root)
		for _, agent := range task.Agents {
			t.Run(agent.Name, func(t *testing.T) {
				// No msb is in between, so the API takes what a guest would send.
				key := microvm.Placeholder(agent.KeyVariable)
				outside.Handle(agent.Host, agent.API(key))
				env, known := []string{agent.KeyVariable + "=" + key, "SSL_CERT_FILE=/ca.pem", "NODE_EXTRA_CA_CERTS=/ca.pem"}, len(outside.Names())
				assert.Contains(t, inSession(t, root, tmux.Request{Args: append(strings.Fields(agent.Interactive), firstPrompt)}, env...), task.Greeting)
				assertComesBack(t, root, outside, agent.Name, env...)
				names := outside.Names()[known:]
				if agent.Name == "codex" {
					assert.Subset(t, []string{agent.Host, codexNews}, names)
				} else {
					assert.Equal(t, []string{agent.Host}, names)
				}

				requests := len(outside.Requests())
				result := root.Run(t, errand(agent), env...)
				require.Zero(t, result.Status, result.Text())
				testenv.RequireAll(t, result.Stdout, task.ErrandDone, agent.KeyVariable+"="+key)
				assert.Equal(t, names, outside.Names()[known:])
				for _, request := range outside.Requests()[requests:] {
					assert.Equal(t, agent.Host, request.Host)
				}
			})
		}

		t.Run("Bedrock and Vertex", func(t *testing.T) { assertCloudRecipes(t, root, outside) })

		t.Run("the user's own settings stay", func(t *testing.T) {
			result := root.Run(t, `echo '{"theme": "light"}' >~/.claude.json; claude --version >&2; cat ~/.claude.json
				echo 'model_provider = "theirs"' >~/.codex/config.toml; codex exec hello 2>&1 </dev/null`)
			testenv.RequireAll(t, result.Stdout, `{"theme": "light"}`, "theirs")
		})
	})
}

func TestEachAgentFinishesAnErrandInAMicroVM(t *testing.T) {
	testenv.OnlyInSoak(t, "each turn takes minutes under emulation")
	t.Parallel()
	testenv.OnVMHost(t, func() registered { return buildAgents(t) }, func(t *testing.T, image registered) {
		outside, err := internet.Start()
		require.NoError(t, err)
		defer outside.Close()
		for _, agent := range task.Agents {
			t.Run(agent.Name, func(t *testing.T) {
				key := rand.Text()
				outside.Handle(agent.Host, agent.API(key))
				w := newOnVMHost(t, image.Store, agent.Name)
				w.Env = append(w.Env, "KEY="+key)
				w.Write("ca.pem", outside.CA)
				// The policy opens nothing more. It only leads msb to the test's servers, whose addresses are not public.
				w.Write("main.tf", fmt.Sprintf(`
resource "msb_secret" "key" {
  service      = %q
  from_command = ["printenv", "KEY"]
}
resource "msb_egress_policy" "test" {
  internal_hosts    = [for host in msb_secret.key.hosts : "${host}:tcp:443"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  name    = %q
  image   = %q
  memory  = "2G"
  egress  = msb_egress_policy.test.policy
  secrets = [msb_secret.key.binding]
}`, agent.Service, internet.DNS, agent.Name, image.Reference))
				w.Apply()
				result := w.CLI("exec", agent.Name, "--", "bash", "-c", `export SSL_CERT_FILE=$NODE_EXTRA_CA_CERTS; `+errand(agent))
				require.Zero(t, result.Status, result.Text())
				testenv.RequireAll(t, result.Stdout, task.ErrandDone, agent.KeyVariable+"="+microvm.Placeholder(agent.KeyVariable))
				refused := w.CLI("blocked", agent.Name)
				assert.True(t, strings.HasPrefix(refused.Stdout, "Nothing was refused"), refused.Text())
			})
		}
	})
}
