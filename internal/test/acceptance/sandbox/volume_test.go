package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestVolumes(t *testing.T) {
	for _, version := range testenv.MsbVersions {
		t.Run("msb-"+version, func(t *testing.T) {
			m := bootless(t, version)
			m.main(`
resource "msb_volume" "many" {
  count = 10
  name  = "dir${count.index}"
}
resource "msb_volume" "disk" {
  name = "disk"
  size = "128M"
}`)
			m.Apply()
			assert.Len(t, m.listed("volume", "ls"), 11, "ten at once on a new store")
			assert.Equal(t, "disk", m.state("msb_volume.disk").Kind)
			assert.DirExists(t, m.state("msb_volume.many").Path)
			m.edit("count = 10", "count = 1", "128M", "128MiB")
			assert.Contains(t, m.Apply(), "0 added, 1 changed, 9 destroyed")
			m.edit("128MiB", "100M")
			assert.Contains(t, m.Fail("plan"), "size: is too small to format")
			m.edit("100M", "256M")
			assert.Contains(t, m.Apply(), "1 added, 0 changed, 1 destroyed")

			other := newModule(t, m.Store)
			other.main(`resource "msb_volume" "v" { name = "dir0" }`)
			assert.Contains(t, other.Fail("apply", "-auto-approve"), "belongs to the owner")
			other.main("resource \"msb_sandbox\" \"x\" {\n name = \"x\"\n image = \"a:1\"\n enabled = false\n volumes = [{ name = \"dir0\", guest = \"/v\" }]\n}")
			other.Apply()
			assert.Contains(t, m.Fail("destroy", "-auto-approve", "-target=msb_volume.many"), `is used by the sandbox "x"`)
			other.destroy()

			m.Store.Run(t, "volume", "rm", "disk")
			m.Store.Run(t, "volume", "create", "disk", "--kind=disk", "--size=256M")
			assert.Contains(t, m.Run("destroy", "-auto-approve", "-refresh=false"), "no longer this resource's")
			assert.Equal(t, []string{"disk"}, m.listed("volume", "ls"))
			assert.Contains(t, m.Fail("apply", "-auto-approve"), "was not made by Terraform")
			m.Run("import", "msb_volume.disk", "disk")
			m.RequireEmptyPlan()
			m.destroy()
			assert.Empty(t, m.listed("volume", "ls"))
		})
	}
}
