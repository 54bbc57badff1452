package host

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDoctorFindsALogoutThatEndsTheVMs(t *testing.T) {
	t.Setenv("USER", "agents")
	for dropIn, want := range map[string]Verdict{
		"":                             Warned,
		"#KillUserProcesses=no":        Warned,
		"KillUserProcesses = no\r\n":   Passed,
		"KillExcludeUsers=root agents": Passed,
	} {
		root := t.TempDir()
		require.NoError(t, os.CopyFS(root, fstest.MapFS{
			"etc/systemd/logind.conf": {Data: []byte("[Login]\nKillUserProcesses=yes\n")}, "etc/systemd/logind.conf.d/a.conf": {Data: []byte(dropIn)},
		}))
		assert.Equal(t, want, checkLogout(root).Status, dropIn)
	}
	assert.Equal(t, Passed, checkLogout(t.TempDir()).Status)
}
