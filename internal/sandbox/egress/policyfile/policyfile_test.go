package policyfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress/policyfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestAPolicyFileIsKeptBehindItsLink(t *testing.T) {
	t.Chdir(t.TempDir())
	files, me := newFiles(t), claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: "a"}}
	require.NoError(t, os.Symlink("shared/net.yaml", "link"))
	previous := ""
	for _, step := range []struct{ path, host string }{{"link", "a.test"}, {"link", "b.test"}, {"shared/net.yaml", "c.test"}, {"link", "d.test"}} {
		require.NoError(t, files.Move(t.Context(), me, policy(t, egress.Config{Allow: []string{step.host}}), previous, step.path))
		require.Contains(t, testenv.ReadFile(t, "shared/net.yaml"), step.host)
		previous = step.path
	}
	require.NoError(t, files.Remove(me, "link"))
	require.NoFileExists(t, "shared/net.yaml")
	_, err := os.Readlink("link")
	require.NoError(t, err)

	require.NoError(t, os.WriteFile("shared/net.yaml", []byte("the user's own"), 0o600))
	require.ErrorContains(t, files.Move(t.Context(), me, policy(t, egress.Config{Allow: []string{"a.test"}}), "link", "link"), "no msb_egress_policy wrote it")
	require.NoError(t, files.Remove(me, "link"))
	require.Equal(t, "the user's own", testenv.ReadFile(t, "shared/net.yaml"))
}

func newFiles(t *testing.T) policyfile.Files {
	return policyfile.Files{Claims: &claim.Registry{Dir: t.TempDir(), Files: hostfile.OS{}}}
}

func TestAPolicyFileStaysItsHoldersAfterGitHasChangedItsLineEnds(t *testing.T) {
	files, p, path := newFiles(t), policy(t, egress.Config{Allow: []string{"a.test"}}), filepath.Join(t.TempDir(), "net.yaml")
	// A file from before holders has none in it, and neither has its resource's state.
	for _, holder := range []string{"a", claim.Unknown} {
		me, other := claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: holder}}, claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: "b"}}
		require.NoError(t, files.Move(t.Context(), me, p, "", path))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(testenv.ReadFile(t, path), "\n", "\r\n")), 0o600))
		assert.ErrorContains(t, files.Move(t.Context(), other, p, path, path), "is held by another resource")
		require.NoError(t, files.Remove(other, path))
		require.FileExists(t, path)
		require.NoError(t, files.Remove(me, path))
		require.NoFileExists(t, path)
	}
}

func TestThePolicyFileMovesSafely(t *testing.T) {
	t.Chdir(t.TempDir())
	p := policy(t, egress.Config{Allow: []string{"a.test"}})
	files, me := newFiles(t), claim.Claimant{Claim: claim.Claim{Owner: "me", Holder: "a"}}
	const path, killed, mine = "dossier é/net.yaml", "dossier é/" + hostfile.PartialPrefix + "5577006791", "dossier é/.net.yaml2"
	require.NoError(t, files.Move(t.Context(), me, p, "", path))
	require.NoError(t, os.WriteFile(killed, nil, 0o600))
	require.NoError(t, os.WriteFile(mine, nil, 0o600))
	require.NoError(t, files.Move(t.Context(), me, p, path, "./"+path))
	assert.FileExists(t, path, "another spelling of the same place")
	assert.NoFileExists(t, killed)
	assert.FileExists(t, mine)

	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	for _, target := range []string{"pipe", filepath.Dir(path)} {
		assert.ErrorContains(t, files.Move(t.Context(), me, p, path, target), "is not a plain file")
	}
	assert.FileExists(t, path)
}

func policy(t *testing.T, config egress.Config) egress.Policy {
	p, problems := config.Policy()
	require.Empty(t, problems)
	return p
}
