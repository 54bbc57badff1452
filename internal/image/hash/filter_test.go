package hash

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/stretchr/testify/require"
)

func TestAFilterAgreesWithDockersMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomPath := func(names ...string) string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = names[random.IntN(len(names))]
		}
		return strings.Join(parts, "/")
	}
	excluded := 0
	for range 500 {
		patterns := make([]string, 1+random.IntN(4))
		for i := range patterns {
			patterns[i] = []string{"", "", "!"}[random.IntN(3)] + randomPath("src", "a", "*", "**", "*.py", "a*", "?.py", "[ab].py", "[^a]*", `a\.py`, "a|b", "ab{0}*", "a+", "(a)", "a$", "^a", "é")
		}
		ours, err := newFilter(patterns)
		require.NoError(t, err)
		dockers, err := patternmatcher.New(patterns)
		require.NoError(t, err)
		for range 50 {
			name := randomPath("src", "a", "b", "a.py", "b.py", "c.pyc", "a|b", "é")
			var want bool
			var info patternmatcher.MatchInfo
			for parts, i := strings.Split(name, "/"), 1; i <= len(parts); i++ {
				want, info, err = dockers.MatchesUsingParentResults(strings.Join(parts[:i], "/"), info)
				require.NoError(t, err)
			}
			require.Equal(t, want, ours.matchFromTop(name).excluded, "%q in %q", name, patterns)
			if want {
				excluded++
			}
		}
	}
	require.Greater(t, excluded, 1000)
}
