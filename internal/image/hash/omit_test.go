package hash

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestWhatADesktopWritesChangesNoHash(t *testing.T) {
	from := newContext(t, map[string]string{"src/a": "", "src/d/b": ""})
	digests := func() (all []string) {
		selections := []*recipe.Selection{{Path: "src"}, {Path: "src/*"}, {InPlace: []recipe.Read{{Path: "."}}}, {InPlace: []recipe.Read{{Path: "src/*", Wildcards: true}}}}
		trees, err := NewHasher(t.TempDir()).Select(t.Context(), from, selections)
		require.NoError(t, err)
		for _, selection := range selections {
			all = append(all, trees[selection].Digest)
		}
		for _, pattern := range []string{".", "src/*", "src/**"} {
			tree, err := NewHasher(t.TempDir()).Paths(t.Context(), from, []string{pattern}, nil)
			require.NoError(t, err)
			all = append(all, tree.Digest)
		}
		return all
	}
	clean := digests()
	testenv.WriteFiles(t, from.dir, map[string]string{
		"src/.DS_Store": "", "src/d/.DS_Store": "", "src/._a": "", "src/Thumbs.db": "", "src/d/desktop.ini": "", "src/a:Zone.Identifier": "", ".Trashes/501/a": "",
	})
	require.Equal(t, clean, digests())
}

func TestOnlyAnExceptionThatNamesAFileBringsItBack(t *testing.T) {
	files := map[string]string{"t/x.tfvars": "", "t/y.tfvars.json": "", "t/.DS_Store": "", "t/.terraform.lock.hcl": "", "t/z.tfstate": "", "t/a": "", "prod.tfvars": ""}
	for patterns, want := range map[string]string{
		"!t/x.tfvars":                    "t/a t/x.tfvars",
		"!t/*.tfvars\n!**/*.tfvars.json": "t/a t/x.tfvars t/y.tfvars.json",
		"!**/*.tfvars\nprod.tfvars":      "t/a t/x.tfvars",
		"!**/.DS_Store":                  "t/.DS_Store t/a",
		"!t/.terraform.lock.hcl":         "t/.terraform.lock.hcl t/a",
		"!x.tfvars\n!.DS_Store":          "t/a",
		"*\n!t\n!t/*\n!**\n!t/x.*":       "t/a",
		"!t/z.tfstate":                   "t/a",
	} {
		files[".dockerignore"] = ""
		got, err := selected(t, newContext(t, files), recipe.Selection{Path: ".", Exclude: append(strings.Split(patterns, "\n"), ".dockerignore")})
		require.NoError(t, err)
		assert.Equal(t, "t "+want, got, "exclude %q", patterns)

		files[".dockerignore"] = patterns + "\n.dockerignore"
		got, err = selected(t, newContext(t, files), recipe.Selection{Path: "."})
		require.NoError(t, err)
		assert.Equal(t, "t "+want, got, "%q", patterns)

		for _, name := range []string{"t/x.tfvars", "t/y.tfvars.json", "t/z.tfstate", "prod.tfvars"} {
			unsent, err := patternmatcher.MatchesOrParentMatches(name, Unsent(strings.Split(patterns, "\n"), ".", nil))
			require.NoError(t, err)
			assert.Equal(t, !strings.Contains(want, name), unsent, "%s for the frontend, with %q", name, patterns)
		}
	}

	files[".dockerignore"] = "!t/x.tfvars"
	from := newContext(t, files)
	for _, path := range []string{"t/x.tfvars", "t/*.tfvars"} {
		got, err := selected(t, from, recipe.Selection{Path: path})
		require.NoError(t, err)
		assert.Equal(t, "x.tfvars", got)
	}
	tree, err := NewHasher(t.TempDir()).Paths(t.Context(), from, []string{"**/*.tfvars"}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"t/x.tfvars"}, slices.Collect(maps.Keys(tree.FileSums())), "a pattern to hash is no exception")
}

func TestATreeNamesWhatOurDefaultsLeftOut(t *testing.T) {
	from := newContext(t, map[string]string{
		".dockerignore": "ignored.tfvars", "ignored.tfvars": "", "a.tfvars": "", ".git/HEAD": "", "d/.DS_Store": "", "token": "", "kept": "",
		"state": `{"version": 4, "terraform_version": "1.11.4"}`,
	})
	from.Hide(from.dir + "/token")
	for selection, want := range map[*recipe.Selection]string{
		{Path: "."}: "left out by default: .git, a.tfvars, d/.DS_Store, state, token",
		{InPlace: []recipe.Read{{Path: "*.tfvars", Wildcards: true}, {Path: "d"}}}: "left out by default: a.tfvars, d/.DS_Store",
		{Path: "kept"}: "",
	} {
		trees, err := NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{selection})
		require.NoError(t, err)
		assert.Equal(t, want, trees[selection].Omissions())
	}
}

func TestANameThatNoImageCanHoldIsRefused(t *testing.T) {
	for name, message := range map[string]string{
		"d/caf\xe9.txt": `the name "d/caf\xe9.txt" is not UTF-8`, "d/\xe9/a": `the name "d/\xe9" is not UTF-8`,
		"d/.wh.passwd": `"d/.wh.passwd" has a name that starts with .wh.`, "d/e/.wh..wh..opq": `"d/e/.wh..wh..opq" has a name`, "d/.wh.x/a": `"d/.wh.x" has a name`,
		"d/link": `the link "d/link" leads to "caf\xe9"`,
	} {
		from := newContext(t, map[string]string{"d/a.wh.b": ""})
		if name == "d/link" {
			require.NoError(t, os.Symlink("caf\xe9", from.dir+"/"+name))
		} else {
			testenv.WriteFiles(t, from.dir, map[string]string{name: ""})
		}
		for _, selection := range []recipe.Selection{{Path: "d"}, {InPlace: []recipe.Read{{Path: "."}}}} {
			_, err := selected(t, from, selection)
			assert.ErrorContains(t, err, message)
		}
		_, err := selected(t, from, recipe.Selection{Path: "d", Exclude: []string{"caf?.txt", "?", "**/.wh.*", "link"}})
		assert.NoError(t, err)
		tree, err := NewHasher(t.TempDir()).Paths(t.Context(), from, []string{"."}, nil)
		require.NoError(t, err, "a hash of files alone is no image")
		assert.Len(t, tree.Entries, 2)
	}
}

func TestALinkThatIsLeftOutMayLeadAnywhere(t *testing.T) {
	for _, target := range []string{"/nonexistent/cache", t.TempDir(), "out"} {
		from := newContext(t, map[string]string{".dockerignore": "out\n.dockerignore\n", "a": ""})
		require.NoError(t, os.Symlink(target, from.dir+"/out"))
		for _, selection := range []recipe.Selection{{Path: "*"}, {Path: "."}, {InPlace: []recipe.Read{{Path: "*", Wildcards: true}}}} {
			paths, err := selected(t, from, selection)
			require.NoError(t, err, target)
			assert.Equal(t, "a", paths)
		}
		tree, err := NewHasher(t.TempDir()).Paths(t.Context(), from, []string{"*"}, nil)
		require.NoError(t, err, target)
		assert.Len(t, tree.Entries, 1)

		paths, err := selected(t, from.Unfiltered(), recipe.Selection{Path: "*", Exclude: []string{"out", ".*"}})
		require.NoError(t, err, target)
		assert.Equal(t, "a", paths)
		_, err = selected(t, from.Unfiltered(), recipe.Selection{Path: "*"})
		assert.Error(t, err, "a link that counts must lead somewhere")
	}
}
