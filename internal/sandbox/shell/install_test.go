package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

func TestTheStoreHasOneCopyOfEachVersionThatIsInUse(t *testing.T) {
	system, self := msb.Local(), filepath.Join(t.TempDir(), "provider")
	system.Executable = func() (string, error) { return self, nil }
	system.Runner = msb.RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (int, error) {
		_, err := fmt.Fprint(cmd.Stdout, map[string]string{"--version": "msb 0.7.2", "context": `{"kind": "local"}`}[cmd.Args[1]])
		return 0, err
	})
	client, err := msb.New(system, "/bin/sh", t.TempDir())
	require.NoError(t, err)
	script := func(i int) Script { return Script{Msb: client, Sandbox: fmt.Sprint("s", i), Owner: "me"} }
	copies := func() (versions []string) {
		paths, err := filepath.Glob(script(0).programsDir() + "/*/*")
		require.NoError(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			versions = append(versions, string(content))
		}
		return versions
	}

	require.NoError(t, os.WriteFile(self, []byte("old"), 0o600))
	for i := range 6 {
		require.NoError(t, script(i).Install(t.Context()))
	}
	require.Equal(t, []string{"old"}, copies())
	require.NoError(t, os.WriteFile(self, []byte("new"), 0o600))
	require.NoError(t, script(0).Install(t.Context()))
	for i := 1; i < 6; i++ {
		require.ElementsMatch(t, []string{"old", "new"}, copies())
		require.True(t, script(i).Installed())
		require.NoError(t, script(i).Retire(t.Context()))
	}
	require.Equal(t, []string{"new"}, copies())
	require.Equal(t, client.Home(), filepath.Join(script(0).Path(), "../../../.."), "the upgrade of a state finds the home so")
	require.NoError(t, script(0).Retire(t.Context()))
	require.Empty(t, copies())
}
