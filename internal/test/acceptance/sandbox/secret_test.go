package sandbox_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
