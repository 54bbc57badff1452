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
		require.NoError(t, client.RemoveImage(t.Context(), "absent:v1"))
		require.NoError(t, client.RemoveSandbox(t.Context(), "absent"))
		require.NoError(t, client.RemoveVolume(t.Context(), "absent"))
	})
}
