package hostfile

import (
	"fmt"
	"io/fs"
)

// FS makes the changes whose order matters to a later run: records, and the small files beside them.
type FS interface {
	Write(path string, data []byte, mode fs.FileMode) error
	Remove(path string) error
}

// OS is this machine's file system.
type OS struct{}

// Write replaces path with data in one step.
func (OS) Write(path string, data []byte, mode fs.FileMode) error {
	if err := Write(path, data, mode); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// Remove deletes path, if it exists.
func (OS) Remove(path string) error {
	if err := Remove(path); err != nil {
		return fmt.Errorf("cannot remove %s: %w", path, err)
	}
	return nil
}
