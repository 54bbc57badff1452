// Package disk writes and removes the records and small files of sandboxes, secrets, volumes and
// policies, so that a test can stop the provider at any of them.
package disk

import (
	"fmt"
	"io/fs"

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
	if err := Around(path, do); err != nil {
		return fmt.Errorf("cannot %s %s: %w", verb, path, err)
	}
	return nil
}
