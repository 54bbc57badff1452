package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const disabledModule = `
resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = "missing:1"
  enabled  = false
  when_off = "refuse"
  mounts   = [{ host = "src" }]
}`

func TestShellReachesTheHostOnlyWhenToldTo(t *testing.T) {
	m := bootless(t, newest)
	m.Write("src/file", "")
	m.main(disabledModule)
	// Terraform's own copy of the provider is about to go, as it does with .terraform.
	plugins := testenv.Dir(t)
	require.Zero(t, testenv.Run(t, m.Command("cp", testenv.Provider(t), plugins)).Status)
	m.Write("terraformrc", `provider_installation {
  dev_overrides { "registry.terraform.io/msb-terraform/msb" = "`+plugins+`" }
}`)
	env := m.Env
	m.Env = append(m.Env, "TF_CLI_CONFIG_FILE="+filepath.Join(m.Dir, "terraformrc"))
	m.Apply()
	m.Env = env
	require.NoError(t, os.RemoveAll(plugins))
	dev := m.state("msb_sandbox.dev")
	assert.Equal(t, "absent", dev.Status)
	assert.False(t, dev.Active)
	m.requireRefusal(dev.Shell, "it is disabled")

	m.edit(`"refuse"`, `"host"`)
	onHost := func() {
		t.Helper()
		m.Apply()
		cmd := m.Command(dev.Shell, "-c", "pwd; cat; exit 3")
		cmd.Env, cmd.Stdin = append(cmd.Env, "SHELL="+dev.Shell), strings.NewReader("input")
		require.Equal(t, testenv.Result{Stdout: m.Dir + "\ninput", Status: 3}, testenv.Run(t, cmd))
	}
	onHost()

	record := filepath.Join(m.Store.Home, "terraform", "sandboxes", "dev.json")
	require.NoError(t, os.WriteFile(record, []byte(testenv.ReadFile(t, record)[:40]), 0o600))
	m.requireRefusal(dev.Shell, "is damaged")
	assert.Contains(t, m.Fail("destroy", "-auto-approve"), "is damaged")
	require.NoError(t, os.Remove(record))
	m.requireRefusal(dev.Shell, "no record")
	onHost()

	// msb's answer is unreadable, but only while an apply holds the sandbox's lock.
	m.edit(`"missing:1"`, `"missing:2"`)
	m.Env = append(m.Env, m.Store.Behind(t, `if [ "$1" = inspect ] && ! flock -ns "$MSB_HOME/terraform/sandboxes/dev.lock" true; then echo '{'; exit; fi`).Env()...)
	assert.Contains(t, m.Fail("apply", "-auto-approve"), "cannot read the output of `msb inspect dev`")
	m.requireRefusal(dev.Shell, "the last apply failed")
	m.Env = env
	m.edit(`"missing:2"`, `"missing:1"`)
	onHost()

	require.NoError(t, os.Remove(dev.Shell))
	onHost()

	require.NoError(t, os.RemoveAll(filepath.Join(m.Dir, "src")))
	m.destroy()
	m.requireRefusal(dev.Shell, "does not exist")
}

func TestMovedCheckoutAndRenamedResourceKeepTheirSandbox(t *testing.T) {
	m := bootless(t, newest)
	m.Write("src/file", "")
	m.main(disabledModule)
	m.Apply()
	other := newModule(t, m.Store)
	other.Write("src/file", "")
	other.main(disabledModule)
	assert.Contains(t, other.Fail("apply", "-auto-approve"), "belongs to the owner")

	m.edit(`"msb_sandbox" "dev"`, `"msb_sandbox" "renamed"`, `[{ host = "src" }]`, "null")
	m.Apply()
	before := m.state("msb_sandbox.renamed")
	m.requireRefusal(before.Shell, "it is disabled")

	require.NoError(t, os.Rename(m.Dir, m.Dir+" moved"))
	m.Dir += " moved"
	m.RequireEmptyPlan()
	m.destroy()
	m.requireRefusal(before.Shell, "does not exist")
}
