package autostart

import (
	"encoding/xml"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

var awkward = []string{`--msb-home=/my store/100%/$HOME/"a"\b`, "--msb-path=/a&b/<msb>;"}

func TestSystemdReadsTheUnitAsItIsMeant(t *testing.T) {
	if testing.Short() {
		t.Skip("needs systemd-analyze")
	}
	dir := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", dir)
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("SYSTEMD_LOG_LEVEL", "debug")
	service := Service{OS: "linux", Store: "/store", Command: append([]string{"/bin/true"}, awkward...), Env: []string{"PATH=/my bin:/100%"}}
	path, err := service.Path()
	require.NoError(t, err)
	require.NoError(t, hostfile.WriteUserFile(path, []byte(service.Text()), 0o600))
	out, err := exec.Command("systemd-analyze", "--user", "verify", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	// systemd prints the words in quotes again, and turns $$ into $ only as it starts the command.
	assert.Contains(t, string(out), `Command Line: /bin/true "--msb-home=/my store/100%/\$\$HOME/\"a\"\\b" "--msb-path=/a&b/<msb>;"`)
	assert.Contains(t, string(out), "Environment: PATH=/my bin:/100%\n")
	assert.Contains(t, string(out), "KillMode: process")
}

func TestTheAgentOfLaunchdHasEachWordAsText(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	service := Service{OS: "darwin", Store: "/store", Command: awkward}
	_, err := service.Install(t.Context())
	require.NoError(t, err)
	path, err := service.Path()
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var plist struct {
		Words []string `xml:"dict>array>string"`
	}
	require.NoError(t, xml.Unmarshal(text, &plist))
	assert.Equal(t, awkward, plist.Words)
	for _, wanted := range []bool{true, false} {
		existed, err := service.Remove(t.Context())
		require.NoError(t, err)
		assert.Equal(t, wanted, existed)
	}
}

func TestWithoutSystemdNothingIsLeft(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("PATH", "")
	service := Service{OS: "linux", Store: "/store", Command: []string{"msbtf", "monitor"}}
	_, err := service.Install(t.Context())
	assert.ErrorContains(t, err, "have your system run this after a boot: msbtf monitor")
	path, _ := service.Path()
	assert.NoFileExists(t, path)
}
