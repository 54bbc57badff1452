package images_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const notInstalled = "exit 127"

func TestStatusStaysCleanBesideTheUsersGitignore(t *testing.T) {
	for name, git := range map[string]string{"with git": `exec "$real" "$@"`, "without git": notInstalled} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			g.intercept("git", git)
			g.commit(map[string]string{".opencode/.gitignore": "node_modules/\n"})
			g.seed()
			excluded, err := os.ReadFile(g.project + "/.git/info/exclude")
			require.NoError(t, err)
			g.bake("opencode", "v2", "")
			g.seed()
			g.requireSeeded(g.dotOpenCode, "opencode", "v2")
			require.Empty(t, g.status())
			again, err := os.ReadFile(g.project + "/.git/info/exclude")
			require.NoError(t, err)
			require.Equal(t, string(excluded), string(again))
		})
	}
}

func TestStatusStaysCleanInALinkedWorktree(t *testing.T) {
	g := newGuest(t)
	g.commit(map[string]string{".opencode/.gitignore": "cache\n"})
	g.git("worktree", "add", "--quiet", g.dir+"/linked")
	g.project = g.dir + "/linked"
	g.seed()
	g.requireSeeded(g.project+"/.opencode", "opencode", "v1")
	require.Empty(t, g.status())
}

func TestSeedThatGitWouldShowIsRefused(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"un-ignored":                   {".opencode/.gitignore": "!package.json\n"},
		"git's directory out of reach": {"linked/.git": "gitdir: ../not-mounted\n", "linked/.opencode/.gitignore": "cache\n"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuest(t)
			testenv.WriteFiles(t, g.project, files)
			if files["linked/.git"] != "" {
				g.project += "/linked"
			}
			result := g.try("msb-seed")
			require.Equal(t, 1, result.Status)
			require.Contains(t, result.Stderr, "Add the line /package.json to "+g.project+"/.opencode/.gitignore")
			g.requireUnseeded(g.project + "/.opencode")
		})
	}
}

func TestManifestThatBecomesTheUsersShowsInGitAgain(t *testing.T) {
	g := newGuest(t)
	g.bake("app", "a1", ".")
	g.seed()
	require.Empty(t, g.status())
	testenv.WriteFiles(t, g.project, map[string]string{"package.json": "edited"})
	g.seed()
	require.Equal(t, "?? package.json\n", g.status())
}

func TestTrackedFilesAreTheUsers(t *testing.T) {
	g := newGuest(t)
	g.seed()
	g.git("add", "--force", ".opencode/package.json", ".opencode/package-lock.json")
	g.git("commit", "--quiet", "--message=Keep the seeded manifests")
	g.bake("opencode", "v2", "")
	g.seed()
	require.Empty(t, g.status())
	require.NoFileExists(t, g.dotOpenCode+"/node_modules")

	require.NoError(t, os.Remove(g.dotOpenCode+"/package.json"))
	require.NoError(t, os.Remove(g.dotOpenCode+"/package-lock.json"))
	g.seed()
	g.requireUnseeded(g.dotOpenCode)
}
