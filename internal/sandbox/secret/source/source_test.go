package source_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func commandSource(t *testing.T, timeout string, args ...string) secret.Source {
	config := secret.Config{Service: new("github"), FromCommand: args, CommandTimeout: &timeout}
	_, problems := config.Use()
	require.Empty(t, problems)
	from, err := source.Of(config, "")
	require.NoError(t, err)
	return from
}

func check(ctx context.Context, from secret.Source) error {
	_, err := source.Read(ctx, from)
	return err
}

func TestACommandRunsOnceWithNoShell(t *testing.T) {
	t.Chdir(t.TempDir())
	// The process that it leaves behind holds its output open, as a password manager's agent does.
	from := commandSource(t, "1m", "sh", "-c", `echo >>runs; printf '%s\r\n' "$0"; sleep 3 &`, "$(id) a;b")
	for range 2 {
		value, err := source.Read(t.Context(), from)
		require.NoError(t, err)
		assert.Equal(t, "$(id) a;b", value.Text)
	}
	runs, err := os.ReadFile("runs")
	require.NoError(t, err)
	assert.Equal(t, "\n", string(runs))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const value = "marked pässwörd"
	from := secret.Source{File: filepath.Join(t.TempDir(), "mes clés", "the token")}
	require.NoError(t, os.Mkdir(filepath.Dir(from.File), 0o700))
	save := func(as encoding.Encoding, text string) {
		content, err := as.NewEncoder().Bytes([]byte(text))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(from.File, content, 0o600))
	}

	windows := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, as := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, windows, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		for _, text := range []string{value, value + "\n", value + "\r\n", value + "\r", value + " \r\n\r\n", "\n\t " + value + "\u00a0\u200b"} {
			save(as, text)
			found, err := source.Read(t.Context(), from)
			require.NoError(t, err, "%q in %v", text, as)
			assert.Equal(t, value, found.Text, "%q in %v", text, as)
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
		err := check(t.Context(), from)
		require.ErrorContains(t, err, c.cause)
		assert.ErrorContains(t, err, from.File)
		assert.NotContains(t, err.Error(), "marked")
	}
	assert.ErrorContains(t, check(t.Context(), secret.Source{Value: "\ufeff" + value}), "byte-order mark")
}

func TestAFailedCommandShowsNothingThatItPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	for wanted, from := range map[string]secret.Source{
		"ended with exit status 3": commandSource(t, "1m", "sh", "-c", "echo marked; echo marked >&2; exit 3"),
		"did not end within 50ms":  commandSource(t, "50ms", "sh", "-c", "echo marked; exec sleep 60"),
		"was not found":            commandSource(t, "1m", "marked-program"),
		"holds a line break":       commandSource(t, "1m", "printf", `marked\nlogin: me\n`),
		"is empty":                 commandSource(t, "1m", "true", "marked"),
		"too long":                 commandSource(t, "1m", "yes", "marked"),
	} {
		err := check(t.Context(), from)
		require.ErrorContains(t, err, wanted)
		assert.NotContains(t, err.Error(), "marked")
	}
}

func TestBadValuesAreRefusedAndNeverShown(t *testing.T) {
	for _, value := range []string{"", "marked\nvalue", "marked\x00", "marked\xff", strings.Repeat("marked", 20000)} {
		from := secret.Source{Value: value}
		err := check(t.Context(), from)
		require.Error(t, err)
		assert.NotErrorIs(t, err, source.ErrUnavailable)
		assert.NotContains(t, fmt.Sprintf("%v %+v", err, from), "marked")
	}
}

func TestWhatStandsInForAValueIsRefused(t *testing.T) {
	for value, cause := range map[string]string{
		"[use 'op item get marked --reveal' to reveal]": "add --reveal", "op://vault/marked/token": "a reference to a secret", "\x1b[32mmarked\x1b[0m": "coloured output",
		"<concealed by 1Password>": "masked", "gho_************": "masked", "********": "masked", "null": "a field that is not there", "None": "a field that is not there",
	} {
		err := check(t.Context(), secret.Source{Value: value})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "marked")
	}
	for _, value := range []string{"Bearer a.b", "a*b**c", "[x]", "nullable", "correct horse battery"} {
		assert.NoError(t, check(t.Context(), secret.Source{Value: value}))
	}
}

func TestAProgramBelowTheHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	require.NoError(t, os.WriteFile(home+"/token", []byte("#!/bin/sh\necho \"$1\"\n"), 0o700))
	value, err := source.Read(t.Context(), commandSource(t, "1m", "~/token", "~/as-written"))
	require.NoError(t, err)
	assert.Equal(t, "~/as-written", value.Text)
}

func TestAValueInPlaceOfItsSourceIsNotQuoted(t *testing.T) {
	for _, value := range []string{"hunter2", "f3a9c0d27b6e41858d02", "JBSWY3DPEHPK3PXPJBSW", strings.Repeat("a", 300)} {
		for _, from := range []secret.Source{{Env: value}, {File: "/nowhere/" + value}, {File: "/" + value}} {
			err := check(t.Context(), from)
			require.ErrorIs(t, err, source.ErrUnavailable)
			assert.NotContains(t, err.Error(), value)
		}
	}
}

// markChildren gives the entry that each process of this test has in its environment.
func markChildren(t *testing.T) string {
	t.Chdir(t.TempDir())
	mark := t.TempDir()
	t.Setenv("TEST_MARK", mark)
	return "TEST_MARK=" + mark
}

func TestACommandThatIsCutShortLeavesNoChild(t *testing.T) {
	mark := markChildren(t)
	for cause, from := range map[string]secret.Source{
		"did not end within 300ms": commandSource(t, "300ms", "sh", "-c", "sleep 600 | cat"),
		"too long":                 commandSource(t, "1h", "sh", "-c", "yes; sleep 600 | cat"),
	} {
		require.ErrorContains(t, check(t.Context(), from), cause)
		require.Empty(t, testenv.ProcessesWith(mark), cause)
	}
}

func TestACancelStopsACommandAndThoseThatWaitForIt(t *testing.T) {
	mark := markChildren(t)
	from := commandSource(t, "1h", "sh", "-c", "[ -e asked ] && exec echo value; : >asked; sleep 600 | cat")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- check(ctx, from) }()
	require.Eventually(t, func() bool { _, err := os.Stat("asked"); return err == nil }, time.Minute, 10*time.Millisecond)

	impatient, stop := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer stop()
	require.ErrorIs(t, check(impatient, from), context.DeadlineExceeded)

	cancel()
	err := <-ended
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, source.ErrUnavailable, "an update would go on without the value")
	require.Empty(t, testenv.ProcessesWith(mark))
	require.NoError(t, check(t.Context(), from), "the cancel is not remembered")
}
