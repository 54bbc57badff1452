package sandbox_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// oneOfEach needs no VM and no builder. Its resources do not depend on each other, so that each meets its own obstacle.
const oneOfEach = `
resource "msb_volume" "data" { name = "data" }
resource "msb_egress_policy" "net" { path = "net.yaml" }
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  value_wo = "value"
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "absent:1"
  enabled = false
}
`

// fill gives the path of a file in the volume.
func (m *module) fill() string {
	dir := m.state("msb_volume.data").Path
	testenv.WriteFiles(m.t, dir, map[string]string{"work": "a week of it"})
	return filepath.Join(dir, "work")
}

func TestASecondStateInTheSameDirectoryTakesNothing(t *testing.T) {
	t.Parallel()
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		m := &module{w, t}
		m.main(oneOfEach)
		m.Apply()
		work := m.fill()
		m.Write("tests/a.tftest.hcl", `run "a" {}`)
		assertAll(t, m.Fail("test"), `the volume "data" is held by another resource`, `the sandbox "dev" is held`, `net.yaml" is held`)
		assert.FileExists(t, work)
		m.RequireEmptyPlan()
	})
}

func TestALostStateIsRecoveredOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(oneOfEach)
	m.Apply()
	work := m.fill()
	lose := func() { require.NoError(t, os.Remove(m.Path("terraform.tfstate"))) }

	lose()
	require.NoError(t, os.Remove(m.Path("net.yaml")))
	refusal := m.Try("apply", "-auto-approve")
	assert.Contains(t, refusal.Text(), "take_over = true")
	blocks := regexp.MustCompile(`(?s)import \{.*?\}`).FindAllString(refusal.Stderr, -1)
	require.Len(t, blocks, 2, refusal.Stderr)
	m.Write("import.tf", strings.Join(blocks, "\n"))
	assert.Contains(t, m.Apply(), "2 imported")
	m.Write("tests/a.tftest.hcl", `run "a" {}`)
	assertAll(t, m.Fail("test"), `the volume "data" has been imported before`, `the sandbox "dev" has been imported before`, "Remove the import block")
	assert.FileExists(t, work)
	m.RequireEmptyPlan()

	lose()
	m.Write("import.tf", `provider "msb" { take_over = true }`)
	m.Apply()
	m.Write("import.tf", "")
	m.RequireEmptyPlan()
	assert.FileExists(t, work)
	m.destroy()
	assert.NoFileExists(t, work)
	assert.NoFileExists(t, m.Path("net.yaml"))
}

func TestTwoResourcesWithOneNameClash(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(`resource "msb_volume" "data" { name = "data" }`)
	m.Write("second.tf", `resource "msb_volume" "second" {
  name       = "data"
  depends_on = [msb_volume.data]
}`)
	assert.Contains(t, m.Fail("apply", "-auto-approve"), `the volume "data" is declared twice`)
	work := m.fill()
	assert.Contains(t, m.Fail("apply", "-auto-approve"), "is held by another resource")
	m.Write("second.tf", "")
	m.RequireEmptyPlan()
	assert.FileExists(t, work)
}

func TestTheStateKnowsItsStore(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(oneOfEach)
	m.Apply()
	work, home := m.fill(), m.Env
	m.Env = append(m.Env, "MSB_HOME="+testenv.NewMsb(t, newest).Home)
	where := []string{"The volume data is in another msb store", "The sandbox dev is in another msb store", "The secret TOKEN is in another msb store", m.Store.Home}
	assertAll(t, m.Run("plan", "-detailed-exitcode"), where...)
	_, errors, _ := strings.Cut(m.Fail("destroy", "-auto-approve"), "Error: ")
	assertAll(t, errors, where...)
	assert.FileExists(t, work)
	m.Env = home
	assert.Contains(t, m.destroy(), "3 destroyed")
	assert.NoFileExists(t, work)
}

func TestASavedPlanAppliesInAnotherDirectoryAndHome(t *testing.T) {
	t.Parallel()
	planner, applier := bootless(t, newest), bootless(t, newest)
	for _, m := range []*module{planner, applier} {
		m.main(oneOfEach)
		m.edit("enabled = false", "enabled = false\ndocker = {}\nmounts = [{ host = \"src\", guest = \"/src\" }]")
		m.Write("src/file", "")
	}
	planner.Run("plan", "-out", applier.Path("plan"))
	applier.Run("apply", "plan")
	applier.RequireEmptyPlan()
	assert.Contains(t, applier.state("msb_sandbox.dev").Shell, applier.Store.Home)
}

func TestWhatIsIgnoredIsNotApplied(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(`
resource "msb_volume" "v" {
  name = "v"
  size = "128M"
  kind = "disk"
  lifecycle { ignore_changes = [size] }
}
resource "msb_egress_policy" "ignoring" {
  name  = "before"
  allow = ["narrow.test"]
  lifecycle { ignore_changes = [allow] }
}
resource "msb_egress_policy" "p" { allow = ["narrow.test"] }
resource "msb_secret" "s" {
  name              = "TOKEN"
  hosts             = ["narrow.test"]
  passthrough_hosts = ["before.test"]
  value_wo          = "narrow"
  lifecycle { ignore_changes = [hosts] }
}
resource "msb_secret" "all" {
  name     = "OTHER"
  hosts    = ["narrow.test"]
  value_wo = "narrow"
  lifecycle { ignore_changes = all }
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "absent:1"
  enabled = false
  egress  = msb_egress_policy.p.policy
  secrets = [msb_secret.s.binding]
  env     = { MODE = "before" }
  lifecycle { ignore_changes = [egress] }
}`)
	m.Apply()
	m.Write("main.tf", strings.NewReplacer("narrow", "wide", "before", "after", "128M", "256M").Replace(m.Read("main.tf")))
	assert.Contains(t, m.Apply(), "0 added, 4 changed, 0 destroyed")
	assert.Contains(t, m.state("msb_egress_policy.p").Policy, "wide.test")
	assert.NotContains(t, m.state("msb_egress_policy.ignoring").Policy+m.state("msb_sandbox.dev").EffectivePolicy, "wide.test")
	assert.Empty(t, filesHolding(t, m.Store.Home, "wide.test"))
	m.RequireEmptyPlan()
}
