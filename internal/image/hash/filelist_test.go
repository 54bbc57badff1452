package hash

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestALargeTreeIsExplainedFromItsList(t *testing.T) {
	files := map[string]string{"src/a": "", "src/a.b": "", "src/emptied/last": "", "src/mode": "", "src/tab\there": ""}
	for i := range maxListedFiles {
		files[fmt.Sprintf("src/many/%d", i)] = ""
	}
	from, hasher := newContext(t, files), NewHasher(t.TempDir())
	require.NoError(t, os.Mkdir(from.dir+"/src/filled", 0o755))
	selections := []*recipe.Selection{{Origin: "steps[0].copy", Path: "src"}}
	inputs := func() (Inputs, string) {
		trees, err := hasher.Select(t.Context(), from, selections)
		require.NoError(t, err)
		hasher.SaveFileLists(t.Context(), trees)
		return NewInputs(spec.Image{}, "sha256:0", selections, trees), hasher.fileListPath(treeID(trees[selections[0]], selections[0]))
	}
	before, _ := inputs()
	testenv.WriteFiles(t, from.dir, map[string]string{"src/a": "edited", "src/tab\there": "edited", "src/filled/first": "", "src/zz": ""})
	require.NoError(t, os.Remove(from.dir+"/src/emptied/last"))
	require.NoError(t, os.Mkdir(from.dir+"/src/empty", 0o755))
	require.NoError(t, os.Chmod(from.dir+"/src/mode", 0o755))
	after, list := inputs()
	want := []string{`2 files changed ("src/tab\there", src/a), src/mode changed mode, 3 files added (src/empty/, src/filled/first, src/zz), src/emptied/last removed`}
	require.Equal(t, want, hasher.Explain(before, after))

	require.NoError(t, os.Truncate(list, 100))
	require.Equal(t, []string{`steps[0].copy: the files of "src" changed`}, hasher.Explain(before, after))
	inputs()
	require.Equal(t, want, hasher.Explain(before, after), "a damaged list is written anew")
}
