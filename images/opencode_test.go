package images_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// newWrapperGuest has an OpenCode that prints its arguments and its input.
func newWrapperGuest(t *testing.T) *guest {
	g := newGuest(t)
	writeProgram(t, g.root+"/opencode/bin/opencode", `printf '[%s]' "$@"; cat; exit 7`)
	return g
}

func TestWrapperHandsEverythingToOpenCode(t *testing.T) {
	g := newWrapperGuest(t)
	cmd := g.command("opencode", "run", "two words", "", "$HOME")
	cmd.Stdin = strings.NewReader("input")
	require.Equal(t, testenv.Result{Stdout: "[run][two words][][$HOME]input", Status: 7}, testenv.Run(t, cmd))
	g.requireSeeded(g.dotOpenCode, "opencode", "v1")
}

func TestWrapperStartsOpenCodeWhenSeedingFails(t *testing.T) {
	g := newWrapperGuest(t)
	require.NoError(t, os.RemoveAll(g.root+"/prebake/opencode/node_modules"))
	result := g.try("opencode", "serve")
	require.Equal(t, "[serve]", result.Stdout)
	require.Contains(t, result.Stderr, "has no node_modules")
	require.Contains(t, result.Stderr, "opencode: warning: seeding failed")
}

func TestWrapperSeedsTheProjectThatOpenCodeOpens(t *testing.T) {
	for line, want := range map[string]string{
		"":                          ".",
		"other":                     "other",
		"--print-logs other":        "other",
		"--agent other":             ".",
		"run other":                 ".",
		"run":                       ".",
		"run --dir other fix":       "other",
		"run --dir=other fix":       "other",
		"run -- --dir other":        ".",
		"run --dir on-remote --dir": ".",
		"--version":                 "",
	} {
		t.Run(line, func(t *testing.T) {
			g := newWrapperGuest(t)
			g.mkdir(g.project+"/other", g.project+"/run")
			g.bake("tools", "t1", "seeded")
			require.Empty(t, g.try("opencode", strings.Fields(line)...).Stderr)
			for _, dir := range []string{".", "other", "run"} {
				require.Equal(t, dir == want, len(g.items(g.project+"/"+dir+"/seeded")) > 0, dir)
			}
		})
	}
}
