package sandbox_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// reporting has the real msb report another status for a running sandbox.
func reporting(t *testing.T, store testenv.Msb, status string) []string {
	return store.Behind(t, `if [ "$1" = inspect ]; then "$real" "$@" | sed 's/"Running"/"`+status+`"/'; exit; fi`).Env()
}

// This runs on the oldest msb and TestVMDockerAndRestarts on the newest, to keep the suite short.
func TestVMOwnershipAndFailures(t *testing.T) {
	testenv.OnlyInSoak(t, "it boots for minutes")
	t.Parallel()
	onVMHost(t, oldest, withCurlAndGit, func(m *vmModule) {
		t := m.t
		// This module goes on from the one that built the image.
		m.Dir = m.ModuleDir
		const sandbox = `
resource "msb_egress_policy" "dev" {
  allow       = ["api.good.test:80", "198.51.100.100/30:9000", "198.51.100.10"]
  deny        = ["198.51.100.10:8080"]
  dns_servers = ["` + internet.DNS + `"]
  path        = "net.yaml"
}
resource "msb_secret" "token" {
  name     = "API_TOKEN"
  hosts    = ["198.51.100.10.test"]
  from_env = "TOKEN_VALUE"
}
resource "msb_sandbox" "dev" {
  name   = "dev"
  image  = msb_image.agent.reference
  egress = msb_egress_policy.dev.policy
  %s
}`
		m.Env = append(m.Env, "TOKEN_VALUE="+mark)

		m.step("a failed first boot leaves only its log")
		for cause, reason := range map[string]string{
			`on_start = [{ run = "echo the reason; exit 3", ready = "false", timeout = "5m" }]`: "the reason",
			`docker = { disk_size = "128M" }`: "has no Docker",
		} {
			m.main(sandbox, cause)
			_, failure, _ := strings.Cut(m.Fail("apply", "-auto-approve"), "Error: Cannot create the sandbox dev")
			assert.Contains(t, failure, reason)
			log := regexp.MustCompile(`log is kept in (\S+)`).FindStringSubmatch(failure)
			require.NotNil(t, log, failure)
			assert.Contains(t, testenv.ReadFile(t, log[1]), reason)
			assert.Empty(t, m.listed("ls"))
			assert.Empty(t, m.listed("volume", "ls"))
		}
		assert.NotContains(t, m.Read("terraform.tfstate"), "msb_sandbox")

		m.step("a sandbox made by hand, from the policy's file, is left alone")
		m.Store.Run(t, "create", m.Image, "--name=dev", "--quiet", "--pull=never", "--memory=1G", "--no-dns-rebind-protection", "--net-conf", filepath.Join(m.Dir, "net.yaml"))
		byFile := verdicts{"api.good.test:80": true, "api.good.test:8080": false, "other.test:80": false, "198.51.100.10:80": true, "198.51.100.10:8080": false}
		assert.Equal(t, byFile, m.reach(byFile, func(script string) string { return m.Store.Run(t, "exec", "dev", "--", "sh", "-c", script) }))
		byHand := m.vm()
		m.main(sandbox, `secrets = [msb_secret.token.binding]`)
		assertAll(t, m.Fail("apply", "-auto-approve"), "was not made by Terraform", "left alone")
		assert.Equal(t, byHand, m.vm())

		m.step("until it is imported")
		m.Write("import.tf", "import {\n  to = msb_sandbox.dev\n  id = \"dev\"\n}\n")
		assertAll(t, m.Apply(), "will be restarted", "its disk is kept", "1 imported")
		m.Write("import.tf", "")
		m.requireActive()
		shell, ours, applied := m.dev().Shell, m.vm(), m.dev().AppliedRevision
		boot := m.guest(printBootID)

		m.step("another owner's sandbox of the same name")
		other := newModule(t, m.Store)
		other.main("resource \"msb_sandbox\" \"dev\" {\n  name = \"dev\"\n  image = %q\n  enabled = false\n}", m.Image)
		assertAll(t, other.Fail("apply", "-auto-approve"), "belongs to the owner", m.dev().Owner)

		m.step("terraform test in the same directory")
		m.Write("tests/a.tftest.hcl", "run \"a\" {\n  plan_options { target = [msb_sandbox.dev] }\n}")
		m.Write("path_override.tf", "resource \"msb_egress_policy\" \"dev\" { path = null }")
		assertAll(t, m.Fail("test"), `the sandbox "dev" is held by another resource`)
		m.Write("path_override.tf", "")
		assert.Equal(t, boot, m.guest(printBootID))

		m.step("a failed build")
		image := m.Read("image.tf")
		m.Write("image.tf", regexp.MustCompile(`packages = .*`).ReplaceAllString(image, `steps = [{ run = "false" }]`))
		m.Env = append(m.Env, "BUILDKIT_HOST=unix://"+filepath.Join(testenv.Dir(t), "none.sock"))
		assertAll(t, m.Fail("apply", "-auto-approve"), "will be recreated", "with msb_image.agent")
		m.Write("image.tf", image)
		m.requireActive()

		m.step("a failed rotation is not applied, and the next apply retries")
		env := slices.Concat(m.Env, []string{"TOKEN_VALUE=" + mark + "-2"})
		m.Env = slices.Concat(env, m.Store.Behind(t, `if [ "$1" = modify ]; then echo "error: cannot take $API_TOKEN" >&2; exit 1; fi`).Env())
		failure := m.Fail("apply", "-auto-approve")
		assert.Contains(t, failure, "cannot take $MSB_API_TOKEN")
		assert.NotContains(t, failure, mark)
		assert.False(t, m.dev().Active)
		assert.Equal(t, applied, m.dev().AppliedRevision)
		assert.NotEqual(t, applied, m.dev().DesiredRevision)
		m.requireRefusal(shell, "the last apply failed")
		m.Env = env
		assertAll(t, m.Apply(), "API_TOKEN is rotated")
		m.requireActive()

		m.step("an unknown status destroys nothing")
		m.Env = slices.Concat(env, reporting(t, m.Store, "Hibernating"))
		assertAll(t, m.Fail("destroy", "-auto-approve", "-target=msb_sandbox.dev"), `status "hibernating"`, "nothing was changed")
		m.Env = env
		assert.Equal(t, ours, m.vm())
		assert.Equal(t, boot, m.guest(printBootID))

		m.step("stopped by hand")
		m.Store.Run(t, "stop", "dev", "--quiet", "--force")
		m.requireRefusal(shell, "its VM's status is")
		plan := m.Try("plan", "-detailed-exitcode")
		assert.Equal(t, 2, plan.Status)
		assertAll(t, plan.Text(), "active = false ->", "its VM's status is")
		assert.NotEqual(t, "Running", m.vm().Status)

		m.step("recreated by hand with an open network")
		m.Store.Run(t, "create", m.Image, "--name=dev", "--quiet", "--pull=never", "--replace")
		byHand = m.vm()
		m.requireRefusal(shell, "not this configuration's")
		assertAll(t, m.destroy(), "was left alone")
		assert.Equal(t, byHand, m.vm())
		m.step("done")
	})
}
