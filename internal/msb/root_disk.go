package msb

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-units"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// UpperDir is the directory of a root disk's ext4 file system that holds the overlay's upper layer.
const UpperDir = "upper"

// DisksDir is for the root disks that outlive their VMs. It is beside msb's own, wherever a setting has put those.
func (c *Client) DisksDir() string {
	return filepath.Join(filepath.Dir(c.layout().sandboxes), filepath.Base(c.RecordsDir()), "disks")
}

// FileSize is zero for a file that is gone.
func FileSize(path string) microvm.MiB {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return microvm.MiB(info.Size() / units.MiB)
}

// ManagedDisk finds the file of a sandbox's managed root disk. From 0.7 a journal names it, and
// growing the disk leaves a stale file under the usual name. Until 0.7.12 the guest can write
// that journal, so it may name only a plain file of this sandbox.
func (s Sandboxes) ManagedDisk(name string) (string, error) {
	dir, err := os.OpenRoot(s.Dir(name))
	if err != nil {
		return "", err
	}
	defer dir.Close()
	file, err := journalledDisk(dir, name)
	if err != nil {
		return "", err
	}
	if info, err := dir.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("it is not where this release looks for it in %s", dir.Name())
	}
	return filepath.Join(dir.Name(), file), nil
}

// The schemas of msb's files about a sandbox's disks.
const (
	journalSchema = "microsandbox.runtime-root-disk/1"
	// layoutSchema marks the layout of 0.7.12 and later, in which the guest can reach no journal.
	layoutSchema = "microsandbox.protected-layout/1"
	// migratingSchema starts the mark of a sandbox that is on its way to that layout.
	migratingSchema = "microsandbox.protected-layout/migrating"
)

// firstDisk is the file of a root disk that has no journal.
const firstDisk = "upper.ext4"

// diskRecord is a journal, or the mark of a layout.
type diskRecord struct {
	Schema string
	Layers []struct{ Path, Format string }
	// Root is the journal, which a mark holds until the move to its layout has ended.
	Root *diskRecord
}

// readDiskRecord gives nil for a file that is absent, and a record with no schema for one that cannot be read.
func readDiskRecord(dir *os.Root, name string) *diskRecord {
	info, err := dir.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return &diskRecord{}
	}
	file, err := dir.Open(name)
	if err != nil {
		return &diskRecord{}
	}
	defer file.Close()
	var record diskRecord
	if json.NewDecoder(io.LimitReader(file, units.MiB)).Decode(&record) != nil {
		return &diskRecord{}
	}
	return &record
}

func journalledDisk(dir *os.Root, sandbox string) (string, error) {
	const mark = "state-layout.json"
	layout, name := readDiskRecord(dir, mark), "root-disk.json"
	journal := readDiskRecord(dir, name)
	if journal == nil && layout != nil {
		journal = layout.Root
	}
	unknown := func(name string) error {
		return fmt.Errorf("msb describes the root disk in %s: %w", filepath.Join(dir.Name(), name), ErrUnknownShape)
	}
	switch {
	case layout != nil && strings.HasPrefix(layout.Schema, migratingSchema):
		return "", needsRepair(sandbox)
	case layout != nil && layout.Schema != layoutSchema:
		return "", unknown(mark)
	case journal != nil && (journal.Schema != journalSchema || len(journal.Layers) == 0):
		return "", unknown(name)
	case journal == nil && layout == nil:
		// Beside a mark, this file is only a guard that keeps an older msb from booting the VM.
		name = "runtime/root-disk.json"
		journal = readDiskRecord(dir, name)
	}
	unreadable := fmt.Errorf("msb's journal of it, %s, cannot be read by this release", filepath.Join(dir.Name(), name))
	switch {
	case journal == nil:
		return firstDisk, nil
	case journal.Schema != journalSchema || len(journal.Layers) == 0:
		return "", unreadable
	case len(journal.Layers) > 1 || journal.Layers[0].Format != "raw":
		return "", errors.New("a snapshot or a branch has split it into layers, which msb cannot give to another VM")
	case !filepath.IsAbs(journal.Layers[0].Path):
		return journal.Layers[0].Path, nil
	}
	// msb may spell the directory with or without its links.
	home, _ := filepath.EvalSymlinks(dir.Name())
	parent, _ := filepath.EvalSymlinks(filepath.Dir(journal.Layers[0].Path))
	if inside, err := filepath.Rel(home, filepath.Join(parent, filepath.Base(journal.Layers[0].Path))); err == nil {
		return inside, nil
	}
	return "", unreadable
}

// Undecided reports whether err means that we cannot tell what became of a disk, as against knowing that it cannot move.
func Undecided(err error) bool {
	return errors.Is(err, ErrUnknownShape) || errors.Is(err, ErrNeedsRepair)
}
