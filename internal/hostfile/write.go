package hostfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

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
	partial, err := newPartial(path, 0o600)
	if err != nil {
		return err
	}
	defer partial.Close()
	if _, err := io.Copy(partial.file, content); err != nil {
		return err
	}
	if err := partial.file.Chmod(mode); err != nil {
		return err
	}
	return partial.Commit()
}

// Remove deletes path. A file that is already gone is no error.
func Remove(path string) error {
	Tidy(filepath.Dir(path))
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Explain(err)
	}
	return nil
}
