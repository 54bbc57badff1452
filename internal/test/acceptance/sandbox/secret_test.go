package sandbox_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestWriteOnlySecret(t *testing.T) {
	m := bootless(t, newest)
	m.main(`
variable "token" { ephemeral = true }
resource "msb_secret" "s" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  value_wo = var.token
}`)
	apply := func(value string) string {
		m.Env = append(m.Env, "TF_VAR_token="+mark+value)
		m.Apply()
		return m.state("msb_secret.s").Revision
	}
	first := apply("1")
	assert.Equal(t, "$MSB_TOKEN", m.state("msb_secret.s").Placeholder)
	m.RequireEmptyPlan()
	stored := filesHolding(t, m.Store.Home, mark+"1")
	require.Len(t, stored, 1)
	info, err := os.Stat(stored[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Empty(t, filesHolding(t, m.Dir, fmt.Sprintf("%.5x", sha256.Sum256([]byte(mark+"1")))))

	m.edit(`"a.test"`, `"b.test"`)
	assert.Equal(t, first, apply("1"), "other hosts, the same value")
	second := apply("2")
	assert.NotEqual(t, first, second)
	assert.Empty(t, filesHolding(t, m.Store.Home, mark+"1"))

	m.edit("value_wo =", "value_wo_version = 1\nvalue_wo =")
	pinned := apply("3")
	m.edit(`"b.test"`, `"c.test"`)
	assert.Equal(t, pinned, apply("4"), "the version alone decides")
	m.RequireEmptyPlan()
	assert.Len(t, filesHolding(t, m.Store.Home, mark+"3"), 1)
	m.edit("value_wo_version = 1", "value_wo_version = 2")
	assert.NotEqual(t, pinned, apply("4"))

	require.NoError(t, os.RemoveAll(m.Store.Home))
	assertAll(t, m.Fail("destroy", "-auto-approve"), "empty or another store", "take_over")
	m.Write("take_over.tf", `provider "msb" { take_over = true }`)
	apply("4")
	assert.Len(t, filesHolding(t, m.Store.Home, mark+"4"), 1, "a new host gets the value again")
	m.destroy()
	assert.Empty(t, filesHolding(t, m.Store.Home, mark))
	assert.Empty(t, filesHolding(t, m.Dir, mark))
}

func TestSecretsFromTheEnvironmentAndAFile(t *testing.T) {
	m := bootless(t, newest)
	m.main(`
resource "msb_secret" "env" {
  name     = "ONE"
  hosts    = ["a.test"]
  from_env = "TEST_TOKEN"
}
resource "msb_secret" "file" {
  name      = "TWO"
  hosts     = ["a.test"]
  from_file = "token"
}`)
	assertAll(t, m.Run("plan"), "Cannot read the secret ONE", "Cannot read the secret TWO", "2 to add")
	assertAll(t, m.Fail("apply", "-auto-approve"), "TEST_TOKEN is not set", "no such file")

	m.Env = append(m.Env, "TEST_TOKEN="+mark)
	m.Write("token", mark+"\n")
	m.Apply()
	assert.Empty(t, filesHolding(t, m.Store.Home, mark))
	m.Write("token", mark)
	m.RequireEmptyPlan()
	m.Write("token", mark+"-2\r\n")
	assertAll(t, m.Run("plan"), "msb_secret.file will be updated", `" -> (known after apply)`, "1 to change")

	m.Env = append(m.Env, "TEST_TOKEN=")
	require.NoError(t, os.Remove(filepath.Join(m.Dir, "token")))
	assertAll(t, m.Run("plan", "-detailed-exitcode"), "Cannot read the secret ONE", "Cannot read the secret TWO")
	m.destroy()
}

func TestAServiceAndACommand(t *testing.T) {
	m := bootless(t, newest)
	m.Write("token", mark+"\n")
	m.main(`
resource "terraform_data" "service" { input = "gitlab" }
resource "msb_secret" "s" {
  service      = terraform_data.service.output
  from_command = ["sh", "-c", "cat token; cat token >&2; test ! -e locked"]
}
output "use" { value = "${msb_secret.s.name} ${join(",", msb_secret.s.hosts)} ${join(",", msb_secret.s.binding.hosts)}" }`)
	logs := testenv.Dir(t)
	m.Env = append(m.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+logs+"/trace.log")
	var seen string
	for _, c := range []struct{ from, to, use string }{
		{"", "", "GITLAB_TOKEN gitlab.com gitlab.com"},
		{"terraform_data.service.output", `"github"`, "GITHUB_TOKEN api.github.com,github.com api.github.com,github.com"},
		{"from_command", "name = \"GH_TOKEN\"\nhosts = [\"Git.Corp.Test\"]\nfrom_command", "GH_TOKEN Git.Corp.Test git.corp.test"},
		{"name = \"GH_TOKEN\"\nhosts = [\"Git.Corp.Test\"]", "", "GITHUB_TOKEN api.github.com,github.com api.github.com,github.com"},
	} {
		m.edit(c.from, c.to)
		seen += m.Apply()
		assert.Equal(t, c.use, m.Output("use"))
		m.RequireEmptyPlan()
	}
	first := m.state("msb_secret.s").Revision
	m.Write("token", mark+"-2\n")
	seen += m.Apply()
	assert.NotEqual(t, first, m.state("msb_secret.s").Revision)
	m.Write("locked", "")
	seen += m.Run("plan", "-detailed-exitcode")
	assertAll(t, seen, "Cannot read the secret GITHUB_TOKEN", "from_command ended with exit status 1")
	assert.NotContains(t, seen, mark)
	assert.Equal(t, []string{m.Path("token")}, slices.Concat(filesHolding(t, m.Dir, mark), filesHolding(t, m.Store.Home, mark), filesHolding(t, logs, mark)))

	m.edit(`"github"`, `"gihtub"`)
	m.Write("policy.tf", `resource "msb_egress_policy" "p" { presets = ["cartes", "npm"] }`)
	assertAll(t, m.Fail("plan"), `Did you mean "github"?`, `Did you mean "crates"?`, "msbtf hosts REFERENCE")
}
