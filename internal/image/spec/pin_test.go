package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWithBaseChangesNothingElse(t *testing.T) {
	for before, after := range map[string]string{
		"base: old:1\n":                           "base: PINNED\n",
		"\ufeffbase:   'old:1'  # why\r\n":        "\ufeffbase:   'PINNED'  # why\r\n",
		"{labels: {é: ü}, base: \"old:1\"}":       "{labels: {é: ü}, base: \"PINNED\"}",
		"{base: old:1, sudo: false}":              "{base: PINNED, sudo: false}",
		"env:\n  base: other\nbase:\n  old:1\n":   "env:\n  base: other\nbase:\n  PINNED\n",
		"# syntax=f\r\n---\r\npackages: [jq]\r\n": "# syntax=f\r\n---\r\nbase: PINNED\r\npackages: [jq]\r\n",
		"  sudo: false\n":                         "  base: PINNED\n  sudo: false\n",
		"{}":                                      `{base: "PINNED"}`,
		"{sudo: false}":                           `{base: "PINNED", sudo: false}`,
	} {
		pinned := "new:2@sha256:" + strings.Repeat("0", 64)
		edited, err := WithBase([]byte(before), pinned)
		require.NoError(t, err, before)
		require.Equal(t, strings.Replace(after, "PINNED", pinned, 1), string(edited))
	}
}

func TestWithBaseRefusesWhatItWouldDamage(t *testing.T) {
	for _, text := range []string{"base: &b old:1\nlabels: {b: *b}", "base: >-\n  old:1\n", "\xff\xfe{\x00}\x00"} {
		_, err := WithBase([]byte(text), "new:2")
		require.ErrorContains(t, err, "cannot be edited safely", text)
	}
}

func TestAReferenceOfOursIsABaseInMsb(t *testing.T) {
	for text, kind := range map[string]BaseKind{
		"agent:0123456789ab": FromMsb, "msb://team/agent:0123456789ab": FromMsb, "msb://agent:latest": FromMsb,
		"team/agent:0123456789ab": FromRegistry, "r.test:5000/agent:0123456789ab": FromRegistry, "agent:latest": FromRegistry,
	} {
		base, err := ParseBase(text)
		require.NoError(t, err)
		require.Equal(t, kind, base.Kind, text)
	}
}
