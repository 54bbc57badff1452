package images_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestSeedNeedsNoToolsDirectory(t *testing.T) {
	g := newGuest(t)
	require.Empty(t, g.seed())
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
	g.requireSeeded(g.home+"/.config/opencode", "opencode", "v1")
	require.NoDirExists(t, g.home+"/.opencode")
	require.Empty(t, g.status())
}

func TestSeedMakesNoDotOpenCode(t *testing.T) {
	g := newGuest(t)
	require.NoError(t, os.Remove(g.dotOpenCode))
	g.seed()
	require.NoDirExists(t, g.dotOpenCode)
}

func TestSeedFollowsOpenCodesOtherDirectories(t *testing.T) {
	g := newGuest(t)
	g.mkdir(g.home + "/.opencode")
	g.env = append(g.env, "XDG_CONFIG_HOME="+g.dir+"/xdg", "OPENCODE_CONFIG_DIR="+g.dir+"/extra", "OPENCODE_DISABLE_PROJECT_CONFIG=true")
	g.seed()
	for _, dir := range []string{g.home + "/.opencode", g.dir + "/xdg/opencode", g.dir + "/extra"} {
		g.requireSeeded(dir, "opencode", "v1")
	}
	require.NoDirExists(t, g.home+"/.config")
	g.requireUnseeded(g.dotOpenCode)
}

func TestSeedClimbsToTheWorktreeRoot(t *testing.T) {
	g := newGuest(t)
	nested, sibling, above := g.project+"/a/.opencode", g.project+"/c/.opencode", g.dir+"/work/.opencode"
	g.mkdir(nested, sibling, above, g.project+"/a/b")
	g.seed("a/b")
	g.requireSeeded(nested, "opencode", "v1")
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
	g.requireUnseeded(sibling)
	g.requireUnseeded(above)
	require.Empty(t, g.status())
}

func TestUsersSetsGoWhereTheySayAndBeforeOpenCodes(t *testing.T) {
	testenv.NotInShort(t)
	g := newGuest(t)
	g.seed()
	g.bake("tools", "t1", ".opencode\nweb/new dir\n"+g.home+"/.config/opencode\n")
	g.seed()
	for _, dir := range []string{g.dotOpenCode, g.project + "/web/new dir", g.home + "/.config/opencode"} {
		g.requireSeeded(dir, "tools", "t1")
	}
	g.seed("web")
	g.requireSeeded(g.dotOpenCode, "tools", "t1")
	require.Empty(t, g.status())
}

func TestGlobalSeedingLeavesProjectsAlone(t *testing.T) {
	g := newGuest(t)
	g.bake("tools", "t1", "web\n"+g.dir+"/shared\n")
	g.seed("--global")
	g.requireSeeded(g.dir+"/shared", "tools", "t1")
	g.requireSeeded(g.home+"/.config/opencode", "opencode", "v1")
	g.requireUnseeded(g.dotOpenCode)
	require.NoDirExists(t, g.project+"/web")
}

func TestReadOnlyDirectoryIsSkippedExceptByGlobalSeeding(t *testing.T) {
	g := newGuest(t)
	require.NoError(t, os.Chmod(g.dotOpenCode, 0o555))
	require.Contains(t, g.seed(), g.dotOpenCode+" is not writable")
	entries, err := os.ReadDir(g.dotOpenCode)
	require.NoError(t, err)
	require.Empty(t, entries)

	g.bake("tools", "t1", g.dotOpenCode+"/below")
	result := g.try("msb-seed", "--global")
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, "cannot write to "+g.dotOpenCode+"/below")
}

func TestOneFailureDoesNotStopTheOtherDirectories(t *testing.T) {
	g := newGuest(t)
	g.bake("tools", "t1", "file")
	testenv.WriteFiles(t, g.project, map[string]string{"file": "mine"})
	result := g.try("msb-seed", "missing", ".")
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, "missing is not a directory")
	require.Contains(t, result.Stderr, g.project+"/file is not a directory")
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
}

func TestSeedRefusesBadArguments(t *testing.T) {
	g := newGuest(t)
	for message, args := range map[string][]string{"unknown option --all": {"--all"}, "takes no directory": {"--global", "."}} {
		result := g.try("msb-seed", args...)
		require.Equal(t, 2, result.Status)
		require.Contains(t, result.Stderr, message)
	}
	g.requireUnseeded(g.dotOpenCode)
}

func TestSeedTakesAnyPath(t *testing.T) {
	eachWay(t, func(t *testing.T, g *guest, flags ...string) {
		names := []string{"-n", "a b ", "$(touch x)`y`'\"", "[*]?\\&", "two\nlines\n", "#!é"}
		for _, name := range names {
			// With a .gitignore of the user's, the path has to become a pattern for git.
			g.commit(map[string]string{name + "/.opencode/.gitignore": "cache\n"})
		}
		g.seed(append(append(flags, "--"), names...)...)
		for _, name := range names {
			g.requireSeeded(g.project+"/"+name+"/.opencode", "opencode", "v1")
		}
		require.Empty(t, g.status())
	})
}

func TestSeedIsACopyWhereALinkMayNotWork(t *testing.T) {
	g := newGuest(t)
	g.intercept("stat", "echo fuseblk")
	require.Contains(t, g.seed(), "copying opencode into "+g.dotOpenCode)
	require.False(t, g.isLinked(g.dotOpenCode))
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
}

func TestCopyReplacesALinkAndStays(t *testing.T) {
	g := newGuest(t)
	g.seed()
	require.True(t, g.isLinked(g.dotOpenCode))
	g.seed("--copy")
	g.seed()
	require.False(t, g.isLinked(g.dotOpenCode))
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
	g.requireSeeded(g.root+"/prebake/opencode", "opencode", "v1")
}
