// Package disk makes each change to the files of sandboxes, secrets, volumes and policies. The
// caller is the file's only writer, so a temporary file beside it is what a killed write left.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Around runs each change. Tests replace it, to stop or fail the provider at that point.
var Around = func(_ string, change func() error) error { return change() }

// Save is hostfile.Save.
func Save[R hostfile.Record](path string, record R) error {
	return change("write", path, func() error { return hostfile.Save(path, record) })
}

// Write is hostfile.Write.
func Write(path string, data []byte, mode fs.FileMode) error {
	return change("write", path, func() error { return hostfile.Write(path, data, mode) })
}

// Remove is hostfile.Remove.
func Remove(path string) error {
	return change("remove", path, func() error { return hostfile.Remove(path) })
}

func change(verb, path string, do func() error) error {
	Tidy(filepath.Dir(path), filepath.Base(path))
	if err := Around(path, do); err != nil {
		return Explain(fmt.Errorf("cannot %s %s: %w", verb, path, err))
	}
	return nil
}

// Explain adds the fix to the error of a full or read-only directory.
func Explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w. Free some space there, and try again", err)
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w. Make that directory writable, and try again", err)
	}
	return err
}

// Tidy removes the temporary files in dir of the file called name, or of all files when that is empty.
func Tidy(dir, name string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		rest, hidden := strings.CutPrefix(entry.Name(), "."+name)
		// The random part is long, which a user's own numbered copy is not.
		if stem := strings.TrimRight(rest, "0123456789"); hidden && len(rest)-len(stem) >= 12 && (name == "" || stem == "") {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
