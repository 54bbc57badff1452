package hostfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// PartialPrefix starts the name of a file that is being written.
const PartialPrefix = ".msb-partial-"

// Write replaces path with data in one step, so that no reader and no crash sees half of it.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteFrom(path, bytes.NewReader(data), mode)
}

// WriteFrom is Write for content that is large.
func WriteFrom(path string, content io.Reader, mode fs.FileMode) error {
	return Explain(write(path, content, mode))
}

// Explain adds the fix to the error of a full or read-only directory.
func Explain(err error) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return fmt.Errorf("%w. Free some space there, and try again", err)
	case errors.Is(err, unix.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w. Make that directory writable, and try again", err)
	}
	return err
}

func write(path string, content io.Reader, mode fs.FileMode) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	Tidy(filepath.Dir(path))
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_SH) // where directories cannot be locked, nothing is tidied either
	defer func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }()
	partial, err := os.CreateTemp(dir.Name(), PartialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if _, err = io.Copy(partial, content); err == nil {
		err = errors.Join(partial.Chmod(mode), partial.Sync())
	}
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// Remove deletes path. A file that is already gone is no error.
func Remove(path string) error {
	Tidy(filepath.Dir(path))
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Explain(err)
	}
	return nil
}

// Tidy removes the partial files that a kill left in a directory, because one may hold a secret.
// Each writer shares a lock on the directory, so with that lock alone all are leftovers.
func Tidy(path string) {
	dir, err := os.Open(path)
	if err != nil {
		return
	}
	defer dir.Close()
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if strings.HasPrefix(name, PartialPrefix) {
			_ = os.Remove(filepath.Join(path, name))
		}
	}
	// A child that was forked meanwhile shares the lock until it runs its program.
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN)
}
