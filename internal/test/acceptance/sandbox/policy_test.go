package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var newest, oldest = testenv.MsbVersions[0], testenv.MsbVersions[len(testenv.MsbVersions)-1]

func TestPolicyIgnoresOrderAndKeepsItsFile(t *testing.T) {
	m := bootless(t, newest)
	m.main(`
resource "msb_egress_policy" "base" {
  deny = ["gist.github.com"]
}
resource "msb_egress_policy" "agent" {
  name    = "agent"
  allow   = ["*.github.com", "api.example.com:443", "gist.github.com"]
  include = [msb_egress_policy.base.policy]
  path    = "conf/net.yaml"
}
output "gist" { value = provider::msb::egress_allows(msb_egress_policy.agent.policy, "gist.github.com", 443) }
output "api" { value = provider::msb::egress_allows(msb_egress_policy.agent.policy, "api.github.com", 443) }`)
	assert.Contains(t, m.Apply(), `The allowed "gist.github.com" can never match`)
	assert.Equal(t, "false", m.Output("gist"))
	assert.Equal(t, "true", m.Output("api"))
	m.edit(`"*.github.com", "api.example.com:443"`, `"api.example.com:443", "*.github.com", "*.github.com"`)
	m.RequireEmptyPlan()

	file := filepath.Join(m.Dir, "conf", "net.yaml")
	written := testenv.ReadFile(t, file)
	for _, drift := range []func(){func() { m.Write("conf/net.yaml", "policy: open\n") }, func() { require.NoError(t, os.Remove(file)) }} {
		drift()
		assert.Contains(t, m.Apply(), "1 changed")
		assert.Equal(t, written, testenv.ReadFile(t, file))
	}

	m.Write("mine.yaml", "mine")
	m.edit("conf/net.yaml", "mine.yaml")
	assert.Contains(t, m.Fail("apply", "-auto-approve"), "no msb_egress_policy wrote it")
	m.destroy()
	assert.NoFileExists(t, file)
	assert.Equal(t, "mine", m.Read("mine.yaml"))
}

func TestSessionConfigFunction(t *testing.T) {
	m := bootless(t, newest)
	m.main(`
resource "terraform_data" "id" { input = "s1" }
output "json" {
  value = provider::msb::session_config({ session_id = terraform_data.id.output, provider = "p", model = "m", branch = null, mcp_servers = [] })
}`)
	m.Apply()
	assert.JSONEq(t, `{"session_id":"s1","provider":"p","model":"m","repo_owner":null,"repo_name":null,"mcp_servers":[]}`, m.Output("json"))
	m.edit("mcp_servers", "mcp_server")
	assertAll(t, m.Fail("plan"), "mcp_server: unknown key", `Did you mean "mcp_servers"`)
}
