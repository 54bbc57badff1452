package hostfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// RecordNames lists the records in dir, without their extension.
func RecordNames(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord {
			names = append(names, name)
		}
	}
	return names, err
}

// LoadAll reads the records in dir. It returns those that it could read, and an error for the others.
func LoadAll[R Record](dir string) ([]R, error) {
	names, err := RecordNames(dir)
	var records []R
	for _, name := range names {
		record, found, loadErr := Load[R](filepath.Join(dir, name+".json"))
		if err = errors.Join(err, loadErr); found {
			records = append(records, record)
		}
	}
	return records, err
}
