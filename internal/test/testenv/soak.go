package testenv

import (
	"os"
	"testing"
)

const soakVariable = "MSB_SOAK"

// Soak reports whether this is the long run, `make soak`.
func Soak() bool { return os.Getenv(soakVariable) == "1" }

// Rounds is quick, or long in the long run.
func Rounds(quick, long int) int {
	if Soak() {
		return long
	}
	return quick
}

// OnlyInSoak skips a test that is too slow for CI.
func OnlyInSoak(t testing.TB, why string) {
	t.Helper()
	if !Soak() {
		t.Skip("only in make soak: " + why)
	}
}

// NotInShort leaves a test that takes seconds to `make test`, so that the short run stays under a minute.
func NotInShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("not with -short: it takes seconds")
	}
}
