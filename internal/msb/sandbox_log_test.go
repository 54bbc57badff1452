package msb

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALogIsReadOnceThroughRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), RuntimeLog)
	log := &Log{path: path, older: []string{path + ".3", path + ".2", path + ".1"}}
	defer log.Close()
	add := func(name, text string) {
		file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		require.NoError(t, err)
		defer file.Close()
		_, err = file.WriteString(text)
		require.NoError(t, err)
	}
	read := func() (lines []string) {
		require.NoError(t, log.Read(func(line string) { lines = append(lines, line) }))
		return lines
	}
	add(path+".2", "one\n")
	add(path+".1", "two\nth")
	add(path, "ree\r\nfo")
	assert.Equal(t, []string{"one", "two", "three"}, read())
	assert.Empty(t, read())

	add(path, "ur\n")
	require.NoError(t, os.Rename(path, path+".1"))
	assert.Equal(t, []string{"four"}, read())
	add(path, "five, before a boot\n")
	assert.Equal(t, []string{"five, before a boot"}, read())
	require.NoError(t, os.WriteFile(path, []byte("six\n"), 0o600))
	assert.Equal(t, []string{"six"}, read())

	add(path, strings.Repeat("x", 10*maxLogLine)+"\nseven\n")
	assert.Equal(t, []string{strings.Repeat("x", maxLogLine), "seven"}, read())
}
