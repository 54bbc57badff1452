package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestOnlyThePlanThatAddsAMountWarnsOfIt(t *testing.T) {
	t.Parallel()
	m := bootless(t, newest)
	m.main(`
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = "a:1"
  enabled = false
  mounts  = [{ host = path.root, guest = "/workspace" }]
}`)
	assertAll(t, m.Apply(), "The sandbox dev exposes the host through", "terraform.tfvars", "its own policy")
	assert.NotContains(t, m.Run("plan"), "Warning: The sandbox")
	m.edit("enabled = false", "enabled = false\ncpus = 2")
	assert.NotContains(t, m.Run("plan"), "exposes the host")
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
