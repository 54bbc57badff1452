package image_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestWeHearWhyMsbRefusesARemoval(t *testing.T) {
	t.Parallel()
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		client, err := msb.New(msb.Local(), store.Binary, store.Home)
		require.NoError(t, err)
		// What is gone already is no error, which we can tell only from msb's words.
		require.NoError(t, client.Images.Remove(t.Context(), "absent:v1"))
		require.NoError(t, client.Sandboxes.Remove(t.Context(), "absent"))
		require.NoError(t, client.Volumes.Remove(t.Context(), "absent"))
	})
}

func TestAnImageStaysUntilItsSnapshotIsGone(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image("")
	m.Apply()
	built, withoutKVM := m.References(), m.Store.WithoutKVM(t)
	require.Len(t, built, 1)
	require.Contains(t, testenv.Run(t, withoutKVM.Command("create", built[0], "--name=a", "--pull=never")).Stderr, "failed to start")
	withoutKVM.Run(t, "snapshot", "create", "backup", "--from-sandbox", "a")
	m.Store.Run(t, "rm", "a")

	m.Run("destroy", "-auto-approve")
	require.Equal(t, built, m.References())
	m.Store.Run(t, "snapshot", "rm", "a:backup")
	require.Equal(t, built[0]+"\n", m.CLI("prune").Stdout)
}
