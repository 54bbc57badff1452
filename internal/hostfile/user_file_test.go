package hostfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireContent(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(content), path)
}

func TestAUsersFileIsWrittenThroughItsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("shared/deep", 0o700))
	absolute, err := filepath.Abs("shared/file")
	require.NoError(t, err)
	links := map[string]string{
		"relative": "shared/file", "absolute": absolute, "chain": "relative", "shared/deep/up": "../file", "short": "shared/deep", "winding": "short/../file",
	}
	for link, target := range links {
		require.NoError(t, os.Symlink(target, link))
	}
	for _, path := range []string{"relative", "absolute", "chain", "short/up", "winding"} {
		for _, content := range []string{"made through " + path, "replaced through " + path} {
			require.NoError(t, WriteUserFile(path, []byte(content), 0o644))
			requireContent(t, "shared/file", content)
		}
		require.NoError(t, os.Remove("shared/file"))
	}
	for link, want := range links {
		target, err := os.Readlink(link)
		require.NoError(t, err)
		require.Equal(t, want, target)
	}
}

func TestWhatIsNoFileIsNotReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	for link, target := range map[string]string{"loop": "loop", "to-pipe": "pipe", "to-nowhere": "absent/file", "and-back": "absent/../file"} {
		require.NoError(t, os.Symlink(target, link))
	}
	for path, cause := range map[string]string{
		"loop": "too many levels", "pipe": "not a regular file", "to-pipe": "not a regular file", "to-nowhere": "no such file", "and-back": "no such file", "pipe/below": "mkdir pipe",
	} {
		require.ErrorContains(t, WriteUserFile(path, nil, 0o644), cause, path)
	}
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Len(t, entries, 5)
	for _, entry := range entries {
		require.False(t, entry.Type().IsRegular(), entry.Name())
	}
}

func TestAUsersFileKeepsItsModeAndOwner(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "file")
	write := func() fs.FileInfo {
		require.NoError(t, WriteUserFile(path, nil, 0o644))
		info, err := os.Stat(path)
		require.NoError(t, err)
		return info
	}
	require.Equal(t, fs.FileMode(0o640), write().Mode())
	for _, mode := range []fs.FileMode{0o600, 0o775} {
		require.NoError(t, os.Chmod(path, mode))
		require.Equal(t, mode, write().Mode())
	}
	owner := os.Geteuid()
	if os.Chown(path, 1234, -1) == nil {
		owner = 1234
	}
	require.EqualValues(t, owner, write().Sys().(*syscall.Stat_t).Uid)
}

func TestAPartialFileIsSeenOnlyWholeAndGoesAfterAKill(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, WriteUserFile(link, []byte("old"), 0o644))
	killed, err := BeginUserFile(link, 0o644)
	require.NoError(t, err)
	_, err = killed.Write([]byte("half"))
	require.NoError(t, err)
	requireContent(t, path, "old")
	Tidy(dir)
	require.FileExists(t, killed.file.Name(), "its writer lives")

	killed.unlock() // as the kernel does at a kill
	require.NoError(t, WriteUserFile(link, []byte("new"), 0o644))
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{path}, left)
}

func TestAnotherProgramsLockOnADirectoryStopsNoWrite(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, tryLock(dir, syscall.LOCK_EX))
	path := filepath.Join(dir.Name(), "file")
	require.NoError(t, WriteUserFile(path, []byte("whole"), 0o644))
	requireContent(t, path, "whole")
}

func TestTempDirRemovesOnlyWhatAKilledRunLeft(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	held, remove, err := TempDir(t.Context(), "ours-")
	require.NoError(t, err)
	for _, name := range []string{"ours-killed/in-use", "ours-unmarked/file", "theirs/in-use"} {
		require.NoError(t, Write(filepath.Join(temp, name), nil, 0o600))
	}
	_, removeOther, err := TempDir(t.Context(), "ours-")
	require.NoError(t, err)
	removeOther()
	left, err := filepath.Glob(filepath.Join(temp, "*"))
	require.NoError(t, err)
	require.ElementsMatch(t, []string{held, temp + "/ours-unmarked", temp + "/theirs"}, left)
	remove()
	require.NoDirExists(t, held)
}
