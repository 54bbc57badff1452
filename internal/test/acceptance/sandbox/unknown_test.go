package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// internal/test/model tries each key of each resource. These are the parts that Terraform itself decides.
func TestTheDataSourceAndFunctionsTakeUnknownAndNull(t *testing.T) {
	m := bootless(t, newest)
	m.main(`
resource "terraform_data" "later" {
  input = { name = "dev", host = "a.test", port = 443, protocol = "udp", time = "5m", servers = [] }
}
locals { v = terraform_data.later.output }
resource "msb_egress_policy" "p" { allow = [local.v.host] }
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "a:1"
  enabled = false
  ports   = [{ guest = 53, protocol = local.v.protocol }, { guest = 53 }]
  timeouts {
    create = local.v.time
    delete = null
  }
}
data "msb_sandbox" "dev" {
  name       = local.v.name
  depends_on = [msb_sandbox.dev]
}
output "allowed" { value = provider::msb::egress_allows(msb_egress_policy.p.policy, local.v.host, local.v.port) }
output "session" { value = provider::msb::session_config({ session_id = "s", provider = "p", model = "m", mcp_servers = local.v.servers }) }`)
	m.Apply()
	m.RequireEmptyPlan()
	assert.Equal(t, m.state("msb_sandbox.dev").Shell, m.state("data.msb_sandbox.dev").Shell)
	assert.Equal(t, "true", m.Output("allowed"))
	assert.Contains(t, m.Output("session"), `"mcp_servers":[]`)

	for config, wanted := range map[string]string{
		`data "msb_sandbox" "x" { name = null }`:                                   "Must set a configuration value for the name attribute",
		`output "x" { value = provider::msb::egress_allows(null, "a.test", 443) }`: `"policy" parameter: argument must not be null`,
		`output "x" { value = provider::msb::session_config(null) }`:               `"session" parameter: argument must not be null`,
	} {
		m.Write("null.tf", config)
		assert.Contains(t, m.Fail("plan"), wanted)
	}
}
