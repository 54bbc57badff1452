package hostfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

type note struct{ Text string }

func (note) FormatVersion() int { return 1 }

func (n note) Validate() error {
	if n.Text == "" {
		return errors.New("no text")
	}
	return nil
}

func TestARecordThatCannotBeReadIsNeverMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "records", "note.json")
	_, found, err := Load[note](path)
	require.NoError(t, err)
	require.False(t, found)

	require.NoError(t, Save(OS{}, path, note{"kept"}))
	require.Error(t, Save(OS{}, path, note{}))
	loaded, _, err := Load[note](path)
	require.NoError(t, err)
	require.Equal(t, note{"kept"}, loaded)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	for content, want := range map[string]string{
		``: "is damaged", `{"version": 1, "rec`: "is damaged", `{"version": 1, "record": {}}`: "is damaged",
		`{"record": {"Text": "a"}}`: "is damaged", `{"version": 2, "record": {"Text": "a"}}`: "upgrade terraform-provider-msb",
	} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, _, err := Load[note](path)
		require.ErrorContains(t, err, want, content)
	}
}

func TestALockAdmitsOneWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	unlock, err := LockShared(t.Context(), path)
	require.NoError(t, err)
	second, err := TryLock(path)
	require.NoError(t, err)
	require.Nil(t, second)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Lock(cancelled, path)
	require.ErrorIs(t, err, context.Canceled)

	unlock()
	second, err = TryLock(path)
	require.NoError(t, err)
	require.NotNil(t, second)
	second()
}

func TestScratchRemovesOnlyWhatNobodyHolds(t *testing.T) {
	parent := t.TempDir()
	held, remove, err := Scratch(t.Context(), parent)
	require.NoError(t, err)
	orphan := filepath.Join(parent, "left by a kill")
	require.NoError(t, Write(filepath.Join(orphan, "layer"), nil, 0o600))
	_, removeOther, err := Scratch(t.Context(), parent)
	require.NoError(t, err)
	defer removeOther()
	require.DirExists(t, held)
	require.NoDirExists(t, orphan)
	remove()
	require.NoDirExists(t, held)
}

func TestWhatAKilledWriteLeftGoesWithTheNextChange(t *testing.T) {
	dir := t.TempDir()
	for _, change := range []func(string) error{Remove, func(path string) error { return Write(path, nil, 0o600) }} {
		left, theirs := filepath.Join(dir, PartialPrefix+"1"), filepath.Join(dir, ".theirs")
		require.NoError(t, os.WriteFile(left, []byte("half a secret"), 0o600))
		require.NoError(t, os.WriteFile(theirs, nil, 0o600))
		require.NoError(t, change(filepath.Join(dir, "record")))
		require.NoFileExists(t, left)
		require.FileExists(t, theirs)
	}
}

func TestWritersDoNotTakeEachOthersFilesForLeftovers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	var writers errgroup.Group
	for range 40 {
		writers.Go(func() error { return Write(path, []byte("whole"), 0o600) })
	}
	require.NoError(t, writers.Wait())
}

func TestAWaitForALockEndsWithItsCause(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "records")
	unlock, err := LockDir(t.Context(), dir, time.Minute)
	require.NoError(t, err)
	defer unlock()
	_, err = LockDir(t.Context(), dir, time.Millisecond)
	require.ErrorContains(t, err, "another run has held it for 1ms")
}
