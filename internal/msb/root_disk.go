package msb

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/go-units"
)

// The kinds of root disk that hold an overlay's upper layer, in the directory UpperDir of an ext4 file system.
const (
	RootDiskManaged = "managed"
	RootDiskImage   = "disk-image"

	UpperDir = "upper"
)

// DisksDir is for the root disks that outlive their VMs. It is beside msb's own, wherever a setting has put those.
func (c *Client) DisksDir() string {
	return filepath.Join(filepath.Dir(c.layout().sandboxes), filepath.Base(c.RecordsDir()), "disks")
}

// FileSize is zero for a file that is gone.
func FileSize(path string) MiB {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return MiB(info.Size() / units.MiB)
}

// ManagedDisk finds the file of a sandbox's managed root disk. From 0.7 a journal names it, and
// growing the disk leaves a stale file under the usual name. Until 0.7.12 the guest can write
// that journal, so it may name only a plain file of this sandbox.
func (c *Client) ManagedDisk(name string) (string, error) {
	dir, err := os.OpenRoot(c.SandboxDir(name))
	if err != nil {
		return "", err
	}
	defer dir.Close()
	file, err := journalledDisk(dir)
	if err != nil {
		return "", err
	}
	if info, err := dir.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("it is not where this release looks for it in %s", dir.Name())
	}
	return filepath.Join(dir.Name(), file), nil
}

func journalledDisk(dir *os.Root) (string, error) {
	// The first is that of 0.7.12 and later.
	for _, name := range []string{"root-disk.json", "runtime/root-disk.json"} {
		info, err := dir.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		unreadable := fmt.Errorf("msb's journal of it, %s, cannot be read by this release", filepath.Join(dir.Name(), name))
		if err != nil || !info.Mode().IsRegular() {
			return "", unreadable
		}
		file, err := dir.Open(name)
		if err != nil {
			return "", unreadable
		}
		var journal struct {
			Schema string
			Layers []struct{ Path, Format string }
		}
		err = json.NewDecoder(io.LimitReader(file, units.MiB)).Decode(&journal)
		switch _ = file.Close(); {
		case err != nil || journal.Schema != "microsandbox.runtime-root-disk/1" || len(journal.Layers) == 0:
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
	return "upper.ext4", nil
}
