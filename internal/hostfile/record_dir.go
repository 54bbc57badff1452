package hostfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// LoadAll reads the records in dir. It returns those that it could read, and an error for the others.
func LoadAll[R Record](dir string) ([]R, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []R
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		record, found, loadErr := Load[R](filepath.Join(dir, entry.Name()))
		if err = errors.Join(err, loadErr); found {
			records = append(records, record)
		}
	}
	return records, err
}
