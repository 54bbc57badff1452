package sandbox_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestVMTheSessionModule(t *testing.T) {
	testenv.OnlyInSoak(t, "each boot takes a minute")
	t.Parallel()
	onVMHost(t, newest, withCurlAndGit, func(m *vmModule) {
		m.Copy("examples/modules")
		m.Write("checkout/file", "mounted")
		m.main(`
module "sessions" {
  source        = "./agent-session"
  image         = %q
  cpus          = 1
  memory        = "512M"
  secrets       = { TOKEN = { hosts = ["api.good.test"] } }
  secret_values = { TOKEN = "not-a-real-token" }
  sessions = {
    on  = { provider = "p", model = "m", checkout = "checkout" }
    off = { provider = "p", model = "m", enabled = false }
  }
}
output "shells" { value = module.sessions.shells }
output "config" { value = module.sessions.session_configs["on"] }`, m.Image)
		m.Run("get")
		m.Apply()
		var shells struct{ On, Off string }
		require.NoError(m.t, json.Unmarshal(m.stateFile().Outputs["shells"].Value, &shells))
		seen := func() string {
			result := m.shell(shells.On, m.Path("checkout"), `echo "$TOKEN $(cat file) $SESSION_CONFIG"; `+printBootID)
			require.Zero(m.t, result.Status, result.Text())
			return result.Stdout
		}
		first := seen()
		require.Contains(m.t, first, fmt.Sprintln("$MSB_TOKEN mounted", m.Output("config")))
		m.requireRefusal(shells.Off, "disabled")

		m.step("another session's change leaves it running")
		m.edit(`off = { provider = "p"`, `off = { provider = "q"`)
		require.Contains(m.t, m.Apply(), "0 added, 1 changed")
		require.Equal(m.t, first, seen())

		m.step("the toggle")
		m.edit(`checkout = "checkout"`, `checkout = "checkout", enabled = false`)
		m.Apply()
		m.requireRefusal(shells.On, "disabled")
	})
}
