package testenv

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAbandonedScratchIsRemoved(t *testing.T) {
	parent := t.TempDir()
	inUse, release, err := newScratch(parent)
	require.NoError(t, err)
	WriteFiles(t, parent, map[string]string{"msbtf1/" + scratchLock: "", "msbtf1/layer": "", "msbtf-notes/file": ""})

	removeAbandonedScratch(parent)
	assert.NoDirExists(t, filepath.Join(parent, "msbtf1"))
	assert.FileExists(t, filepath.Join(parent, "msbtf-notes", "file"))
	assert.DirExists(t, inUse)
	release()
	assert.NoDirExists(t, inUse)
}
