package image

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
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
	h.secretFiles = func() (map[string]string, error) { return map[string]string{link: "GH"}, nil }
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

func TestAnotherImagesBuildSecretIsWarnedOfInEitherOrder(t *testing.T) {
	h := newHost(t)
	h.write("src/npm.token", "value")
	h.write("src/main.py", "")
	leaks := func(name string) []string {
		spec := "base: rootfs://base.tar\nsteps: [{copy: src, to: /src}]\n"
		if name == "declares" {
			spec += "build_secrets: {npm: {from_file: src/npm.token}}\n"
		}
		h.write("spec.yaml", spec)
		change, err := h.Diff(t.Context(), h.source(), State{}, Desired{Name: name})
		require.NoError(t, err)
		return change.Leaks
	}
	for _, order := range [][2]string{{"declares", "copies"}, {"copies", "declares"}} {
		h.restart(t.TempDir())
		require.Empty(t, leaks(order[0]))
		found := leaks(order[1])
		require.Len(t, found, 1)
		require.Regexp(t, `the image "copies" copies \S+/src/npm.token, which holds the value of the build secret npm`, found[0])
	}
}
