package sandbox_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheInstalledProgram(t *testing.T) {
	m := bootless(t, newest)
	prefix := testenv.Dir(t)
	installed := m.CLI("install", "--prefix", prefix)
	require.Zero(t, installed.Status, installed.Stderr)
	assert.Contains(t, installed.Stderr, "is not on PATH")
	msbtf := func(args ...string) testenv.Result {
		cmd := m.Command(prefix+"/bin/msbtf", args...)
		cmd.Dir = "/"
		return testenv.Run(t, cmd)
	}
	assert.Equal(t, "[]\n", msbtf("ls", "--json").Stdout)

	m.main(`
resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = "agent:1"
  enabled  = false
  when_off = "host"
}`)
	m.Apply()
	assert.Regexp(t, `\ndev +agent:1 +\S.* +- +not active: it is disabled\n$`, msbtf("ls").Stdout)
	assert.Contains(t, msbtf("__complete", "logs", "").Stdout, "dev\n")
	completion := testenv.Run(t, exec.Command("bash", "-c", `. "$0" && complete -p msbtf`, prefix+"/share/bash-completion/completions/msbtf"))
	assert.Zero(t, completion.Status, completion.Text())
	for _, c := range []struct {
		args   []string
		status int
		wanted string
	}{
		{[]string{"start", "dev"}, 1, "it is disabled"},
		{[]string{"shell", "dev"}, 125, "it is disabled"},
		{[]string{"blocked", "other"}, 1, "has no record of it"},
		{[]string{"logs", "dev", "boto"}, 1, `Did you mean "boot"?`},
		{[]string{"start", "other"}, 1, "has no record of it"},
		{[]string{"logs", "../dev"}, 1, "name"},
		{[]string{"start"}, 2, "See: msbtf start --help"},
	} {
		result := msbtf(c.args...)
		assert.Equal(t, c.status, result.Status, c.args)
		assert.Contains(t, result.Stderr, c.wanted)
	}

	m.edit("enabled  = false", "")
	m.Fail("apply", "-auto-approve")
	assert.Contains(t, msbtf("start", "dev").Stderr, "the last apply failed")
	assert.Contains(t, msbtf("ls").Stdout, "not active: the last apply failed")
}
