package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestAMountOfTheRootModuleIsRefusedUntilItIsExposed(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(`
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "a:1"
  enabled = false
  mounts  = [{ host = path.root, guest = "/workspace" }]
}`)
	assertAll(t, m.Fail("plan"), "mounts[0].host: The guest can read the root module", `add "." to the mount's expose`)
	m.edit(`guest = "/workspace"`, `guest = "/workspace", expose = ["."]`)
	assertAll(t, m.Apply(), "The sandbox dev exposes the host through", "terraform.tfvars", "its own policy")
	assert.NotContains(t, m.Run("plan"), "Warning: The sandbox")
	m.edit("enabled = false", "enabled = false\ncpus = 2")
	assert.NotContains(t, m.Run("plan"), "exposes the host")

	// That is how an earlier release left it. It can be planned while it is off, and destroyed.
	m.edit(`, expose = ["."]`, "")
	assert.Contains(t, m.Apply(), "cannot be enabled as things are")
	m.destroy()
}

func TestAMountCannotShowTheFileOfASecretThatIsNotApplied(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.Write("app/github", "one")
	m.Write("app/npm", "two")
	m.main(`
resource "msb_secret" "gh" {
  service   = "github"
  from_file = "app/github"
}
resource "msb_image" "agent" {
  name          = "agent"
  base          = %q
  build_secrets = { npm = { from_file = "app/npm" } }
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "a:1"
  enabled = false
  mounts  = [{ host = "app", guest = "/workspace", read_only = true }]
}`, "rootfs://"+testenv.SlimBase(t))
	assertAll(t, m.Fail("plan", "-target=msb_sandbox.dev"), "The guest can read the credentials in", `add "github", "npm" to the mount's expose`)
}

func TestAnImageCannotCopyASecretsFile(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.Write("gh.token", "real-value")
	const leak = `copies %s, which holds the value of the secret GH`
	configure := func(imageWaits, secretWaits string) {
		m.main(`
resource "msb_image" "agent" {
  name       = "agent"
  base       = %q
  steps      = [{ copy = ".", to = "/app" }]
  depends_on = [%s]
}
resource "msb_secret" "gh" {
  name       = "GH"
  hosts      = ["a.test"]
  from_file  = "gh.token"
  depends_on = [%s]
}`, testenv.Base(t), imageWaits, secretWaits)
	}
	want := fmt.Sprintf(leak, hostfile.Abbreviate(m.Path("gh.token")))
	configure("", "msb_image.agent")
	assert.Contains(t, m.Fail("plan"), want)
	configure("msb_secret.gh", "")
	assert.Contains(t, m.Fail("plan"), want)

	m.Run("apply", "-auto-approve", "-target=msb_secret.gh")
	assert.Contains(t, m.Fail("plan"), want)
	m.Write("spec.yaml", "base: "+testenv.Base(t)+"\nsteps: [{copy: ., to: /app}]\n")
	assert.Contains(t, m.CLI("build", "-f", "spec.yaml").Text(), want)
	m.Write(".dockerignore", "gh.token\n")
	assert.NotContains(t, m.Run("plan"), "gh.token, which")
}

func TestATargetDoesNotHideASecretsFile(t *testing.T) {
	t.Parallel()
	testenv.EachTerraform(t, func(t *testing.T, w *testenv.Workspace) {
		w.Write("app/token", "real-value")
		plan := func(other string) testenv.Result {
			w.Write("main.tf", fmt.Sprintf(`
resource "msb_image" "agent" {
  name  = "agent"
  base  = %q
  steps = [{ copy = "app", to = "/app" }]
}
%s`, "rootfs://"+testenv.SlimBase(t), other))
			return w.Try("plan", "-target=msb_image.agent")
		}
		for secret, other := range map[string]string{
			"secret GITHUB_TOKEN": "resource \"msb_secret\" \"gh\" {\nservice = \"github\"\nfrom_file = \"${path.module}/app/token\"\n}",
			"build secret npm":    "resource \"msb_image\" \"other\" {\nname = \"other\"\ncontext = \"app\"\nbuild_secrets = { npm = { from_file = \"token\" } }\n}",
		} {
			ended := plan(other)
			assert.Equal(t, 1, ended.Status)
			assert.Contains(t, ended.Text(), "app/token, which holds the value of the "+secret)
		}
		assert.Zero(t, plan("").Status, "what one run has declared is nothing to the next")
	})
}
