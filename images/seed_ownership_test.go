package images_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var usersManifests = map[string]string{"package.json": "my manifest", "package-lock.json": "my lock"}

func TestAnyMixOfTheUsersItemsIsLeftAlone(t *testing.T) {
	for mix := 1; mix < 8; mix++ {
		files := map[string]string{}
		for bit, name := range []string{"package.json", "package-lock.json", "node_modules/mine.js"} {
			if mix>>bit&1 == 1 {
				files[name] = "mine"
			}
		}
		t.Run(strings.Join(slices.Sorted(maps.Keys(files)), "+"), func(t *testing.T) {
			g := newGuest(t)
			testenv.WriteFiles(t, g.dotOpenCode, files)
			g.seed()
			require.Equal(t, files, g.items(g.dotOpenCode))
			entries, err := os.ReadDir(g.dotOpenCode)
			require.NoError(t, err)
			require.Len(t, entries, len(files))
		})
	}
}

func TestAnyMixOfOurItemsIsCompleted(t *testing.T) {
	testenv.NotInShort(t)
	g := newGuest(t)
	g.seed()
	for mix := 1; mix < 8; mix++ {
		for bit, name := range []string{"package.json", "package-lock.json", "node_modules"} {
			if mix>>bit&1 == 1 {
				require.NoError(t, os.Remove(g.dotOpenCode+"/"+name))
			}
		}
		g.seed()
		g.requireSeeded(g.dotOpenCode, "opencode", "v1")
	}
}

func TestSecondSeedingWritesNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, g *guest, flags ...string) {
		g.seed(flags...)
		before, err := os.Lstat(g.dotOpenCode + "/node_modules")
		require.NoError(t, err)
		g.intercept("mv", "exit 1")
		require.Empty(t, g.seed(flags...))
		after, err := os.Lstat(g.dotOpenCode + "/node_modules")
		require.NoError(t, err)
		require.True(t, os.SameFile(before, after))
	})
}

func TestSeedOfAnOlderImageIsRefreshed(t *testing.T) {
	eachWay(t, func(t *testing.T, g *guest, flags ...string) {
		g.seed(flags...)
		g.bake("opencode", "v2", "")
		g.seed(flags...)
		g.requireSeeded(g.dotOpenCode, "opencode", "v2")
		require.Empty(t, g.status())
	})
}

// Checkouts hold records like this one, so no release may stop understanding it.
func TestRecordOfFormat1IsUnderstood(t *testing.T) {
	g := newGuest(t)
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	testenv.WriteFiles(t, g.dotOpenCode, map[string]string{
		"package.json": "old manifest", "package-lock.json": "old lock", "node_modules/a/b.js": "b", "node_modules/Z.js": "z",
		".msb-seed/record": "format 1\nset opencode\nid old\nadded-later value\n" +
			"package.json sha256:" + sum("old manifest") + "\npackage-lock.json sha256:" + sum("old lock") +
			"\nnode_modules sha256:" + sum(sum("z")+"  ./Z.js\n"+sum("b")+"  ./a/b.js\n./c -> a/b.js\n") + "\n",
	})
	require.NoError(t, os.Symlink("a/b.js", g.dotOpenCode+"/node_modules/c"))
	g.seed()
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
}

func TestRecordOfALaterFormatIsLeftAlone(t *testing.T) {
	g := newGuest(t)
	testenv.WriteFiles(t, g.dotOpenCode, map[string]string{".msb-seed/record": "format 2\n"})
	require.Contains(t, g.seed(), "seeded by a newer image")
	g.requireUnseeded(g.dotOpenCode)
}

func TestUsersManifestsOverOurSeedLoseOurTree(t *testing.T) {
	eachWay(t, func(t *testing.T, g *guest, flags ...string) {
		g.seed(flags...)
		testenv.WriteFiles(t, g.dotOpenCode, usersManifests)
		g.seed(flags...)
		require.Equal(t, usersManifests, g.items(g.dotOpenCode))
		g.requireSeeded(g.root+"/prebake/opencode", "opencode", "v1")
	})
}

func TestEditedManifestKeepsTheTreeWhileItMatchesTheLock(t *testing.T) {
	g := newGuest(t)
	g.seed()
	testenv.WriteFiles(t, g.dotOpenCode, map[string]string{"package.json": "edited"})
	before := g.items(g.dotOpenCode)
	g.seed()
	require.Equal(t, before, g.items(g.dotOpenCode))

	g.bake("opencode", "v2", "")
	g.seed()
	require.Equal(t, map[string]string{"package.json": "edited", "package-lock.json": before["package-lock.json"]}, g.items(g.dotOpenCode))
}

func TestTreeThatTheUserChangedIsNeverRemoved(t *testing.T) {
	for name, change := range map[string]map[string]string{
		"patched":   {"node_modules/sdk/index.js": "code of opencode v!"},
		"installed": {"node_modules/extra/index.js": "extra", "package.json": "my manifest", "package-lock.json": "my lock"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			g.seed("--copy")
			testenv.WriteFiles(t, g.dotOpenCode, change)
			before := g.items(g.dotOpenCode)
			g.bake("opencode", "v2", "")
			for range 2 {
				g.seed()
				require.Equal(t, before, g.items(g.dotOpenCode))
			}
		})
	}
}

func TestSetBakedFromTheCheckoutsManifestsAddsOnlyItsTree(t *testing.T) {
	g := newGuest(t)
	g.bake("app", "a1", ".")
	manifests := seedOf("app", "a1")
	maps.DeleteFunc(manifests, func(name, _ string) bool { return strings.HasPrefix(name, "node_modules") })
	g.commit(manifests)
	// This common pattern matches a directory, but not a link.
	g.commit(map[string]string{".gitignore": "node_modules/\n"})
	g.seed()
	g.requireSeeded(g.project, "app", "a1")
	require.Empty(t, g.status())

	g.bake("app", "a2", ".")
	g.seed()
	require.Equal(t, manifests, g.items(g.project))
}

func TestStateDirectoryThatIsALinkIsRefused(t *testing.T) {
	g := newGuest(t)
	g.mkdir(g.dir + "/elsewhere")
	require.NoError(t, os.Symlink(g.dir+"/elsewhere", g.dotOpenCode+"/.msb-seed"))
	result := g.try("msb-seed")
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, ".msb-seed is not a directory")
	require.NoFileExists(t, g.dir+"/elsewhere/record")
}
