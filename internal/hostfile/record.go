package hostfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Record is a JSON document on the host that later releases must be able to open.
type Record interface {
	// FormatVersion is the version of the format that this release reads and writes.
	FormatVersion() int
	Validate() error
}

type envelope struct {
	Version int             `json:"version"`
	Record  json.RawMessage `json:"record"`
}

// Save validates record and writes it to path.
func Save[R Record](files FS, path string, record R) error {
	if err := record.Validate(); err != nil {
		return fmt.Errorf("refusing to write the record %s: %w", path, err)
	}
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(envelope{Version: record.FormatVersion(), Record: body}, "", "  ")
	if err != nil {
		return err
	}
	return files.Write(path, append(data, '\n'), 0o600)
}

// Load reads the record at path. A record that is damaged or too new is an error, never
// "not found", because callers decide from it what they may destroy.
func Load[R Record](path string) (record R, found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, false, nil
	}
	if err != nil {
		return record, false, err
	}
	var stored envelope
	if err := json.Unmarshal(data, &stored); err != nil {
		return record, false, damaged(record, path, err)
	}
	if stored.Version > record.FormatVersion() {
		return record, false, fmt.Errorf("the record %s has format %d and this release reads up to %d: upgrade terraform-provider-msb",
			path, stored.Version, record.FormatVersion())
	}
	if stored.Version < 1 {
		return record, false, damaged(record, path, errors.New("it has no version"))
	}
	if err := json.Unmarshal(stored.Record, &record); err != nil {
		return record, false, damaged(record, path, err)
	}
	if err := record.Validate(); err != nil {
		return record, false, damaged(record, path, err)
	}
	return record, true, nil
}

// Precious is a Record whose loss can cost a user's work, so that deleting it is no advice to give.
type Precious interface {
	// Remedy says what to do about a damaged record that cannot be restored.
	Remedy() string
}

func damaged(record Record, path string, cause error) error {
	remedy := "delete it and apply again"
	if precious, ok := record.(Precious); ok {
		remedy = precious.Remedy()
	}
	return fmt.Errorf("the record %s is damaged (%w): restore it, or %s", path, cause, remedy)
}
