package secret_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const value = "marked pässwörd"
	store, source := newStore(t, new([]string)), secret.Source{File: filepath.Join(t.TempDir(), "mes clés", "the token")}
	require.NoError(t, os.Mkdir(filepath.Dir(source.File), 0o700))
	save := func(as encoding.Encoding, text string) {
		content, err := as.NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(source.File, content, 0o600))
	}
	save(unicode.UTF8, value)
	revision, err := store.Create(t.Context(), newClaims(t), "me", "A", source)
	require.NoError(t, err)

	windows := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, as := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, windows, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		for _, text := range []string{value, value + "\n", value + "\r\n", value + "\r", value + " \r\n\r\n", "\n\t " + value + "\u00a0\u200b"} {
			save(as, text)
			changed, err := store.Changed(t.Context(), revision, source)
			require.NoError(t, err, "%q in %v", text, as)
			assert.False(t, changed, "%q in %v", text, as)
		}
	}
	for _, c := range []struct {
		as          encoding.Encoding
		text, cause string
	}{
		{charmap.ISO8859_1, value, "Latin-1"},
		{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), value, "UTF-16 with no byte-order mark"},
		{utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), value, "UTF-32"},
		{windows, value + "\r\n" + value, "holds a line break"},
		{windows, " \r\n", "is empty"},
		{windows, strings.Repeat(value, 20_000), "too long"},
	} {
		save(c.as, c.text)
		err := source.Check(t.Context())
		require.ErrorContains(t, err, c.cause)
		assert.ErrorContains(t, err, source.File)
		assert.NotContains(t, err.Error(), "marked")
	}
	assert.ErrorContains(t, secret.Source{Value: "\ufeff" + value}.Check(t.Context()), "byte-order mark")
}

func TestAHostOfOneLabelSurvivesItsBinding(t *testing.T) {
	use, problems := secret.Config{Name: "A", Hosts: []string{"domain=wiki"}, PassthroughHosts: []string{"domain=host"}}.Use()
	require.Empty(t, problems)
	again, problems := secret.Bind(use, "aaaaaaaaaaaaaaaa.bbbbbbbbbb").Use()
	require.Empty(t, problems)
	assert.Equal(t, use, again)
}
