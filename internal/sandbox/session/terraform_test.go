package session_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestThePlanWarnsAndExtraMayBeUnknown(t *testing.T) {
	w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
	w.Write("main.tf", `
resource "terraform_data" "later" { input = 0.1 }
locals {
  session = {
    session_id  = "s", provider = "p", model = "m", base_sha = "2790f52"
    mcp_servers = [{ id = "a", name = "a", type = "local", command = ["a"], enabled = false }]
    extra       = { later = [terraform_data.later.output, null], big = 12345678901234567890, api_key = "0123456789abcdef" }
  }
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "a:1"
  enabled = false
  session = local.session
}
output "json" { value = provider::msb::session_config(local.session) }`)
	testenv.RequireAll(t, w.Run("plan"), "misread session.base_sha", "misread session.mcp_servers[0].enabled", "session.extra.api_key looks like a real credential")
	w.Apply()
	require.Contains(t, w.Output("json"), `,"api_key":"0123456789abcdef","big":12345678901234567890,"later":[0.1,null]}`)
	w.RequireEmptyPlan()
}
