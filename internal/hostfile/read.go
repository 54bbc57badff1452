package hostfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// ErrTooLarge marks a file that is past ReadAtMost's limit.
var ErrTooLarge = errors.New("is larger than")

// ReadAtMost reads a user's file. It refuses one that is larger than limit, and does not wait on a pipe.
func ReadAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(path + " is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s %w %d KiB", path, ErrTooLarge, limit>>10)
	}
	return data, err
}

// ReadBelow is ReadAtMost for a file that a stranger may have named or linked, and that must lie in dir.
func ReadBelow(dir, name string, limit int64) ([]byte, error) {
	top, err := RealPath(dir)
	if err != nil {
		return nil, err
	}
	path, err := RealPath(filepath.Join(top, name))
	if err != nil {
		return nil, err
	}
	if !lexical.Within(path, top) {
		return nil, errors.New("a link leads out of " + dir)
	}
	return ReadAtMost(path, limit)
}

// WithoutPath is why a file could not be opened. It is for a path that may be a secret, given by mistake.
func WithoutPath(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
