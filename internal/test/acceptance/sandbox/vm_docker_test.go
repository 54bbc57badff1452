package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// The seeding command here is one that reports how it was called, and fails.
const dockerImage = `
  tools = { docker = {} }
  steps = [{
    user = "root"
    run  = "printf '#!/bin/sh\\necho \"seeding $* as $(id -un)\"; exit 1\\n' >/usr/local/bin/msb-seed && chmod 755 /usr/local/bin/msb-seed"
  }]`

func TestVMDockerAndRestarts(t *testing.T) {
	testenv.OnlyInSoak(t, "each boot takes a minute")
	t.Parallel()
	onVMHost(t, newest, dockerImage, func(m *vmModule) {
		t := m.t
		m.step("Docker on a disk of its own, and seeding that fails")
		m.main(`
resource "msb_sandbox" "dev" {
  name             = "dev"
  image            = %q
  docker           = { disk_size = "1G" }
  prevent_recreate = true
  timeouts { delete = "30m" }
}`, m.Image)
		assertAll(t, m.Apply(), "was not seeded", "seeding /workspace as agent")
		m.requireActive()
		assert.Len(t, m.listed("volume", "ls"), 1)
		assert.Equal(t, "/var/lib/docker ext4", m.guest(`echo "$(docker system info -f '{{.DockerRootDir}}' 2>/dev/null) $(findmnt -no FSTYPE /var/lib/docker)"`))

		m.step("a terminal")
		terminal := testenv.Run(t, m.Command("script", "--quiet", "--return", "--command", m.dev().Shell+" -c 'tty; exit 9'", "/dev/null"))
		assert.Equal(t, 9, terminal.Status)
		assert.Contains(t, terminal.Stdout, "/dev/pts/")

		m.step("prevent_recreate, and an image that may wait")
		m.edit(m.Image, "other:1")
		assertAll(t, m.Fail("plan"), "the image changes", "prevent_recreate forbids")
		m.edit("docker  ", "on_image_change = \"keep\"\ndocker  ", `"30m"`, `"40s"`)
		m.Apply()
		m.requireActive()
		assert.Equal(t, m.Image, m.dev().CurrentImage)

		m.step("restarted by hand, so without its daemon")
		m.Store.Run(t, "restart", "dev", "--quiet")
		plan := m.Try("plan", "-detailed-exitcode")
		assert.Equal(t, 2, plan.Status)
		assertAll(t, plan.Text(), "restarted outside Terraform", "will be restarted")

		m.step("stuck in starting, and then removed by hand")
		env := m.Env
		m.Env = append(m.Env, reporting(t, m.Store, "Starting")...)
		assertAll(t, m.Fail("destroy", "-auto-approve", "-refresh=false"), `stays in the status "starting"`, "msb stop --force dev")
		m.Env = env
		m.Store.Run(t, "rm", "--force", "dev")
		m.edit(`"40s"`, `"30m"`, "other:1", m.Image, "docker  ", "enabled = false\ndocker  ")
		assert.Contains(t, m.Apply(), "its VM has been removed")
		m.destroy()
		assert.Empty(t, m.listed("volume", "ls"))
		m.step("done")
	})
}
