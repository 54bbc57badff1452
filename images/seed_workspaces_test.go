package images_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// bakeWorkspaces makes a set with the workspace a, which has its own node_modules if it is a member, and the file: dependency lib.
func (g *guest) bakeWorkspaces(id, members string) {
	dir := filepath.Join(g.root, "prebake", "mono")
	require.NoError(g.t, os.RemoveAll(dir))
	testenv.WriteFiles(g.t, dir, map[string]string{"id": id + "\n", "seed-into": ".\n", "root": "context/app\n", "members": members, "context/lib/index.js": "the image's"})
	testenv.WriteFiles(g.t, dir+"/context/app", map[string]string{
		"package.json": "manifest", "package-lock.json": "lock", "node_modules/@s/x/index.js": id,
		"a/package.json": `{"msbWorkspace":true}`, "a/node_modules/x/index.js": id,
	})
	require.NoError(g.t, os.Symlink("../../a", dir+"/context/app/node_modules/@s/a"))
	require.NoError(g.t, os.Symlink("../../lib", dir+"/context/app/node_modules/lib"))
}

func TestWorkspacesLeadToTheProjectsOwnFiles(t *testing.T) {
	testenv.NotInShort(t)
	g := newGuest(t)
	read := func(name string) string { return testenv.ReadFile(t, filepath.Join(g.project, name)) }
	g.bakeWorkspaces("v1", "./a\n")
	g.commit(map[string]string{"package.json": "manifest", "package-lock.json": "lock"})
	g.seed()
	require.NoDirExists(t, g.project+"/a")
	require.Equal(t, "the image's", read("node_modules/lib/index.js"))

	g.commit(map[string]string{"a/index.js": "the project's"})
	g.seed()
	require.Equal(t, "the project's", read("node_modules/@s/a/index.js"))
	require.Equal(t, "v1", read("a/node_modules/x/index.js"))
	require.Empty(t, g.status())

	testenv.WriteFiles(t, g.project, map[string]string{"../lib/index.js": "the project's"})
	g.bakeWorkspaces("v1.1", "./a\n")
	g.seed()
	require.Equal(t, "the image's", read("node_modules/lib/index.js"), "a directory with no manifest, such as /lib, is no package")

	testenv.WriteFiles(t, g.project, map[string]string{"../lib/package.json": "{}"})
	g.bakeWorkspaces("v2", "./a\n")
	g.seed()
	require.Equal(t, []string{"v2", "v2", "the project's"}, []string{read("node_modules/@s/x/index.js"), read("a/node_modules/x/index.js"), read("node_modules/lib/index.js")})

	g.bakeWorkspaces("v3", "")
	g.seed()
	require.NoDirExists(t, g.project+"/a/node_modules", "it would hide what the root now has")
	require.Empty(t, g.status())
}

func TestAWorkspacesTreeGoesWithTheRootsUnlessItIsTheUsers(t *testing.T) {
	for _, edited := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			g := newGuest(t)
			g.bakeWorkspaces("v1", "./a\n")
			g.commit(map[string]string{"package.json": "manifest", "package-lock.json": "lock", "a/index.js": ""})
			g.seed()
			if edited {
				testenv.WriteFiles(t, g.project, map[string]string{"a/node_modules/x/index.js": "edited"})
			}
			g.commit(map[string]string{"package-lock.json": "another lock"})
			g.seed()
			require.NoDirExists(t, g.project+"/node_modules")
			if edited {
				require.Equal(t, "edited", testenv.ReadFile(t, g.project+"/a/node_modules/x/index.js"))
			} else {
				require.NoDirExists(t, g.project+"/a/node_modules")
			}
		})
	}
}
