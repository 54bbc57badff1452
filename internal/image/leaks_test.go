package image

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func TestASecretsFileIsRefusedInEitherOrder(t *testing.T) {
	h := newHost(t)
	h.write("spec.yaml", "base: rootfs://base.tar\nsteps: [{copy: ., to: /src}]\n")
	h.write("gh.token", "value")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(h.dir, "gh.token"), link))
	leak := `the image "agent" copies ` + link + ", which holds the value of the secret GH"
	diff := func(prior State) (*Change, error) {
		return h.Diff(t.Context(), h.source(), prior, Desired{Name: "agent"})
	}

	first, err := diff(State{})
	require.NoError(t, err)
	require.ErrorContains(t, h.KeepOut(link, "GH"), leak)
	built := first.Next
	built.Digest = "sha256:1"

	h.restart(t.TempDir())
	require.NoError(t, h.KeepOut(link, "GH"))
	_, err = diff(built)
	require.ErrorContains(t, err, leak)

	// Both were applied by an earlier release. A destroy must get past the plan.
	h.restart(t.TempDir())
	_, err = h.host.Secrets.Apply(t.Context(), host.SecretRequest{Name: "GH", Owner: "me", Reading: host.Reading{Source: secret.Source{File: link}, Value: "v"}})
	require.NoError(t, err)
	change, err := diff(built)
	require.NoError(t, err)
	require.Len(t, change.Leaks, 1)
	require.Contains(t, change.Leaks[0], leak)
	h.write("hello.txt", "two")
	_, err = diff(built)
	require.ErrorContains(t, err, leak)
	_, err = h.Apply(t.Context(), h.plan(), Target{Name: "agent", Archive: io.Discard})
	require.ErrorContains(t, err, leak, "the command line makes no diff")

	h.write(".dockerignore", "gh.token")
	change, err = diff(built)
	require.NoError(t, err)
	require.Empty(t, change.Leaks)
}

func TestAnotherImagesBuildSecretIsRefusedInEitherOrder(t *testing.T) {
	h := newHost(t)
	h.write("src/npm.token", "value")
	h.write("src/main.py", "")
	const leak = `the image "copies" copies \S+/src/npm.token, which holds the value of the build secret npm`
	diff := func(name string, prior State) (*Change, error) {
		spec := "base: rootfs://base.tar\nsteps: [{copy: src, to: /src}]\n"
		if name == "declares" {
			spec += "build_secrets: {npm: {from_file: src/npm.token}}\n"
		}
		h.write("spec.yaml", spec)
		return h.Diff(t.Context(), h.source(), prior, Desired{Name: name})
	}
	built := map[string]State{}
	for _, name := range []string{"declares", "copies"} {
		h.restart(t.TempDir())
		change, err := diff(name, State{})
		require.NoError(t, err)
		change.Next.Digest = "sha256:1"
		built[name] = change.Next
	}
	for _, order := range [][2]string{{"declares", "copies"}, {"copies", "declares"}} {
		for _, priors := range []map[string]State{nil, {"copies": built["copies"]}, {"declares": built["declares"]}, built} {
			h.restart(t.TempDir())
			change, err := diff(order[0], priors[order[0]])
			require.NoError(t, err)
			require.Empty(t, change.Leaks)
			if change, err = diff(order[1], priors[order[1]]); len(priors) < len(built) {
				require.Regexp(t, leak, err)
				continue
			}
			// An earlier release built both, and a destroy must get past the plan.
			require.NoError(t, err)
			require.Len(t, change.Leaks, 1)
			require.Regexp(t, leak, change.Leaks[0])
		}
	}
}
