package sandbox_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestBadInputFailsThePlan(t *testing.T) {
	m := bootless(t, newest)
	const token = "resource \"msb_secret\" \"s\" {\n name = \"TOKEN\"\n hosts = [\"a.test\"]\n value_wo = \"v\"\n}\n"
	sandbox := func(arguments string) string {
		return "resource \"msb_sandbox\" \"x\" {\n name = \"x\"\n image = \"a:1\"\n enabled = false\n" + arguments + "\n}\n"
	}
	for config, wanted := range map[string][]string{
		`resource "msb_egress_policy" "x" { allow = ["https://a.test/v1", "*.com", "a.test,b.test", "allow@any", "", "a.test:70000", null] }`: {
			"is a URL", "whole top-level domain", "holds a comma", "holds an @", `"" is empty`, "bad port", "give it a value or remove it"},
		`resource "msb_egress_policy" "x" { rate_limit = { uplaod = "1M" } }`:                  {`Did you mean "upload"`},
		"resource \"msb_secret\" \"x\" {\n name = \"PATH\"\n hosts = []\n value_wo = \"v\"\n}": {"how msb itself runs", "hosts: is empty"},
		"resource \"msb_secret\" \"x\" {\n name = \"A\"\n hosts = [\"a.test\"]\n}":             {"Exactly one of"},
		"resource \"msb_volume\" \"x\" {\n name = \"../x\"\n kind = \"disk\"\n}":               {"not a name that msb accepts", "a disk needs one"},
		token + `resource "msb_egress_policy" "p" { deny = ["*.a.test"] }` + "\n" +
			sandbox("egress = msb_egress_policy.p.policy\nsecrets = [msb_secret.s.binding]"): {`a.test is denied by the policy's rule "*.a.test"`},
		token + sandbox("secrets = [msb_secret.s.binding, msb_secret.s.binding]"):          {"two secrets are named TOKEN"},
		sandbox(`mounts = [{ host = ".", guest = "/w" }, { host = "..", guest = "/w/" }]`): {"/w is also the target of mounts[0]"},
		sandbox(`mounts = [{ host = "nowhere" }]`):                                         {"mounts[0].host:", "nowhere does not exist"},
		sandbox(`mounts = [{ host = ".", readonly = true }]`):                              {`Did you mean "read_only"`},
		sandbox(`egress = "*"`): {"egress: is not a policy"},
	} {
		m.Write("main.tf", config)
		assertAll(t, m.Fail("plan"), wanted...)
	}
	assert.Empty(t, m.stateFile().Resources)
}

func TestNoKVMFailsThePlan(t *testing.T) {
	m := bootless(t, newest)
	m.main("resource \"msb_sandbox\" \"x\" {\n name = \"x\"\n image = \"a:1\"\n}")
	cmd := m.Command(testenv.Terraform(t), "plan")
	if _, err := os.Stat("/dev/kvm"); err == nil {
		// Only this command's own view of the device is covered.
		cmd = m.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind main.tf /dev/kvm && exec "$@"`, "sh", cmd.Path, "plan")
	}
	result := testenv.Run(t, cmd)
	assert.Equal(t, 1, result.Status)
	assert.Contains(t, result.Text(), "this machine has no KVM")
}

func TestEveryArgumentMayBeUnknownOrNull(t *testing.T) {
	m := bootless(t, newest)
	m.Write("token", "value\n")
	m.main(`
resource "terraform_data" "later" {
  input = { text = "a", host = "a.test", size = "256M", number = 2, no = false, dir = "/w", file = "token", map = { A = "b" }, hosts = ["b.test"] }
}
locals { v = terraform_data.later.output }
resource "msb_egress_policy" "x" {
  name           = local.v.text
  allow          = [local.v.host, "c.test"]
  deny           = local.v.hosts
  include        = null
  internal_hosts = local.v.hosts
  strict         = local.v.no
  rate_limit     = { upload = local.v.size, connections = local.v.number, download = null }
  path           = local.v.text
}
resource "msb_secret" "file" {
  name         = upper(local.v.text)
  hosts        = [local.v.host]
  from_file    = local.v.file
  substitution = { query = local.v.no }
}
resource "msb_secret" "value" {
  name             = "B"
  hosts            = ["a.test"]
  value_wo         = local.v.text
  value_wo_version = local.v.number
}
resource "msb_volume" "x" {
  name = local.v.text
  size = local.v.size
}
resource "msb_sandbox" "parts" {
  name       = local.v.text
  image      = local.v.text
  enabled    = local.v.no
  cpus       = local.v.number
  max_cpus   = local.v.number
  memory     = local.v.size
  max_memory = local.v.size
  root_disk  = local.v.size
  workdir    = local.v.dir
  env        = { TEXT = local.v.text, NONE = null }
  labels     = local.v.map
  egress     = msb_egress_policy.x.policy
  secrets    = [msb_secret.file.binding, msb_secret.value.binding]
  mounts     = [{ host = local.v.text, guest = local.v.dir, read_only = local.v.no, quota = null }]
  volumes    = [{ name = msb_volume.x.name, guest = "${local.v.dir}2" }]
  ports      = [{ guest = local.v.number }, { guest = 80, host = local.v.number + 1 }]
  docker     = { disk_size = local.v.size }
  on_start   = [{ run = local.v.text, ready = local.v.text, timeout = "1m" }]
  session = {
    session_id  = local.v.text, provider = "p", model = "m"
    mcp_servers = [{ id = "i", name = "n", type = "remote", url = "https://${local.v.host}", headers = { Authorization = msb_secret.file.placeholder } }]
  }
}
resource "msb_sandbox" "wholes" {
  name            = "wholes"
  image           = "a:1"
  enabled         = false
  when_off        = local.v.no ? "host" : null
  env_passthrough = keys(local.v.map)
  secrets         = local.v.no ? [msb_secret.value.binding] : []
  mounts          = local.v.no ? null : [{ host = ".", expose = [local.v.no ? "." : "./", "token"] }]
  docker          = local.v.no ? {} : null
  ports           = null
}`)
	assert.NotContains(t, m.Apply(), "looks like a real credential")
	m.RequireEmptyPlan()
	assert.Contains(t, m.state("msb_sandbox.parts").EffectivePolicy, `"a.test"`)
	m.edit("msb_secret.file.placeholder", `"Bearer 0123456789abcdef0123"`)
	assertAll(t, m.Run("plan"), "looks like a real credential", "session.mcp_servers[0].headers.Authorization")
	m.destroy()
	assert.Empty(t, m.listed("volume", "ls"))
}
