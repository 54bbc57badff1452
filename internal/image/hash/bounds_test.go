package hash

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// FuzzNothingOutsideTheContextIsRead gives each way of selecting files a path, and two links to follow.
func FuzzNothingOutsideTheContextIsRead(f *testing.F) {
	for _, path := range []string{".", "/", "/d/file", "a", "a/secret", "d/b/secret", "d/*/*", "*/secret", "**/secret", "../outside", "d/b/../outside/secret", "d/../../outside/*", "/OUTSIDE"} {
		f.Add(path, "../outside", "../../outside")
		f.Add(path, "d/b", "/OUTSIDE")
		f.Add(path, "../context/d", "../a/..")
	}
	f.Fuzz(func(t *testing.T, path, first, second string) {
		root := t.TempDir()
		dir, outside := filepath.Join(root, "context"), filepath.Join(root, "outside")
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "d"), 0o755))
		require.NoError(t, os.MkdirAll(outside, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("outside"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "d", "file"), []byte("inside"), 0o600))
		place := strings.NewReplacer("/OUTSIDE", outside).Replace
		if os.Symlink(place(first), filepath.Join(dir, "a")) != nil || os.Symlink(place(second), filepath.Join(dir, "d", "b")) != nil {
			return // no file system has such a link
		}
		from, err := OpenContext(dir, "")
		require.NoError(t, err)
		hasher := NewHasher(filepath.Join(root, "cache"))
		trees, _ := hasher.Select(t.Context(), from, []*recipe.Selection{{Path: place(path)}, {InPlace: []recipe.Read{{Path: place(path), Wildcards: true}}}})
		if tree, err := hasher.Paths(t.Context(), from, []string{place(path)}, nil); err == nil {
			trees[&recipe.Selection{}] = tree
		}
		for _, tree := range trees {
			for _, entry := range tree.Entries {
				require.True(t, filepath.IsLocal(entry.Path) && filepath.IsLocal(entry.Source), "%s from %s", entry.Path, entry.Source)
				if entry.Mode.IsRegular() {
					require.Equal(t, sha256.Sum256([]byte("inside")), entry.Sum, entry.Source)
				}
			}
		}
	})
}

func TestTheWalkStopsAtTheLimitOnFiles(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"a": "", "many/b": "", "many/c": ""})
	hasher := NewHasher(t.TempDir())
	hasher.maxEntries = 3
	from, err := OpenContext(dir, "")
	require.NoError(t, err)
	_, err = hasher.Paths(t.Context(), from, []string{"."}, nil)
	require.ErrorContains(t, err, "more than 3 files")
	_, err = hasher.Paths(t.Context(), from, []string{"."}, []string{"many"})
	require.NoError(t, err)
}
