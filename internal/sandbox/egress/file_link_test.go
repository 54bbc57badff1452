package egress_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func TestAPolicyFileIsKeptBehindItsLink(t *testing.T) {
	t.Chdir(t.TempDir())
	files, me := newFiles(t), claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: "a"}}
	require.NoError(t, os.Symlink("shared/net.yaml", "link"))
	previous := ""
	for _, step := range []struct{ path, host string }{{"link", "a.test"}, {"link", "b.test"}, {"shared/net.yaml", "c.test"}, {"link", "d.test"}} {
		require.NoError(t, files.Move(t.Context(), me, policy(t, egress.Config{Allow: []string{step.host}}), previous, step.path))
		require.Contains(t, read(t, "shared/net.yaml"), step.host)
		previous = step.path
	}
	require.NoError(t, files.Remove(me, "link"))
	require.NoFileExists(t, "shared/net.yaml")
	_, err := os.Readlink("link")
	require.NoError(t, err)

	require.NoError(t, os.WriteFile("shared/net.yaml", []byte("the user's own"), 0o600))
	require.ErrorContains(t, files.Move(t.Context(), me, policy(t, egress.Config{Allow: []string{"a.test"}}), "link", "link"), "no msb_egress_policy wrote it")
	require.NoError(t, files.Remove(me, "link"))
	require.Equal(t, "the user's own", read(t, "shared/net.yaml"))
}
