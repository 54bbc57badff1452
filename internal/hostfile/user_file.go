package hostfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Target is the file that a write to path changes: path itself, or the end of its links. That file need not exist.
func Target(path string) (string, error) {
	// The kernel refuses a loop, and a link that another user has put into a directory such as /tmp.
	if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, isLink := readLink(path); !isLink {
		return path, nil
	}
	// filepath.Abs would drop each ".." with the name before it, which may be a link.
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	// The kernel cannot climb out of a missing directory with "..", so a write must not either.
	missing, climbs := "", false
	target, _ := FollowLinks(path, func(at string) (string, bool) {
		if missing != "" {
			climbs = climbs || !lexical.Within(at, missing)
		} else if _, err := os.Lstat(at); err != nil {
			missing = at
		}
		return readLink(at)
	})
	if climbs {
		return "", &fs.PathError{Op: "stat", Path: missing, Err: syscall.ENOENT}
	}
	return target, nil
}

// BeginUserFile starts to replace a file that a user has named. The links to the file stay, and so
// do the file's mode and owner. A new file gets mode, less the umask.
func BeginUserFile(path string, mode fs.FileMode) (*Partial, error) {
	target, err := Target(path)
	if err != nil {
		return nil, err
	}
	old, err := os.Stat(target)
	switch {
	case err != nil:
		return newPartial(target, mode)
	case !old.Mode().IsRegular():
		return nil, errors.New(target + " is not a regular file")
	}
	partial, err := newPartial(target, 0o600)
	if err != nil {
		return nil, err
	}
	// Only root may give a file away, and some file systems have neither owners nor modes.
	owner := old.Sys().(*syscall.Stat_t)
	_ = partial.file.Chown(-1, int(owner.Gid))
	_ = partial.file.Chmod(old.Mode().Perm())
	_ = partial.file.Chown(int(owner.Uid), -1)
	return partial, nil
}

// BeginPrivateFile is BeginUserFile for content that only the user may read, whatever mode the old file had.
func BeginPrivateFile(path string) (*Partial, error) {
	partial, err := BeginUserFile(path, 0o600)
	if err == nil {
		_ = partial.file.Chmod(0o600) // Some file systems have no modes.
	}
	return partial, err
}

// WriteUserFile is BeginUserFile for content that is at hand. It makes the directories that path lacks.
func WriteUserFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := BeginUserFile(path, mode)
	if err != nil {
		return err
	}
	defer partial.Close()
	if _, err := partial.Write(data); err != nil {
		return err
	}
	return partial.Commit()
}
