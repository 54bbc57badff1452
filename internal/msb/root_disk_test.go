package msb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheRootDiskIsFoundInEachLayout(t *testing.T) {
	const (
		guard = `{"schema":"microsandbox.upgrade-required/protected-state"}`
		ready = `{"schema":"microsandbox.protected-layout/1","phase":"ready"}`
	)
	journal := func(file string) string {
		return `{"schema":"microsandbox.runtime-root-disk/1","layers":[{"path":"` + file + `","format":"raw"}]}`
	}
	for name, c := range map[string]struct {
		mark, journal, oldJournal string
		file                      string
		undecided                 error
	}{
		"0.6":                          {file: "upper.ext4"},
		"0.7.2, grown":                 {oldJournal: journal("grown.raw"), file: "grown.raw"},
		"0.7.12, never booted":         {mark: ready, oldJournal: guard, file: "upper.ext4"},
		"0.7.12, grown":                {mark: ready, oldJournal: guard, journal: journal("grown.raw"), file: "grown.raw"},
		"0.7.12, halfway there":        {mark: `{"schema":"microsandbox.protected-layout/1","phase":"preparing","root":` + journal("grown.raw") + `}`, oldJournal: guard, file: "grown.raw"},
		"a guard that the guest wrote": {oldJournal: guard},
		"a repair that was cut short":  {mark: `{"schema":"microsandbox.protected-layout/migrating-2"}`, oldJournal: guard, undecided: ErrNeedsRepair},
		"a later layout":               {mark: `{"schema":"microsandbox.protected-layout/2"}`, oldJournal: guard, undecided: ErrUnknownShape},
		"a later journal":              {mark: ready, journal: `{"schema":"microsandbox.runtime-root-disk/2"}`, undecided: ErrUnknownShape},
	} {
		client := withCommands(&Client{home: t.TempDir()})
		dir := client.Sandboxes.Dir("a")
		require.NoError(t, os.MkdirAll(dir+"/runtime", 0o700))
		for file, text := range map[string]string{
			"upper.ext4": "disk", "grown.raw": "disk", "state-layout.json": c.mark, "root-disk.json": c.journal, "runtime/root-disk.json": c.oldJournal,
		} {
			if text != "" {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
			}
		}
		file, err := client.Sandboxes.ManagedDisk("a")
		assert.Equal(t, c.undecided != nil, Undecided(err), name)
		switch {
		case c.file != "":
			assert.Equal(t, filepath.Join(dir, c.file), file, "%s: %v", name, err)
		case c.undecided != nil:
			assert.ErrorIs(t, err, c.undecided, name)
		default:
			assert.ErrorContains(t, err, "cannot be read", name)
		}
	}
}
