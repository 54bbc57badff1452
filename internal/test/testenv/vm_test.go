package testenv_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestVMHostHasKVMThePreparedFilesAndNoNetwork(t *testing.T) {
	testenv.OnVMHost(t, func() string {
		dir := testenv.Dir(t)
		testenv.WriteFiles(t, dir, map[string]string{"note": "from outside"})
		return dir
	}, func(t *testing.T, dir string) {
		note, err := os.ReadFile(filepath.Join(dir, "note"))
		require.NoError(t, err)
		require.Equal(t, "from outside", string(note))
		require.NoError(t, os.Remove(filepath.Join(dir, "note")))
		require.FileExists(t, "/dev/kvm")
		interfaces, err := net.Interfaces()
		require.NoError(t, err)
		for _, found := range interfaces {
			require.True(t, found.Name == "lo" || found.Flags&net.FlagUp == 0, found.Name)
		}
	})
}
