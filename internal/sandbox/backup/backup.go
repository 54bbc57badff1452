// Package backup writes a sandbox's disk and volumes into one file, and reads that file back.
//
// The file is a tar archive in zstd, whose checksum covers all of it. It starts with the manifest. Go's tar
// cannot write holes, so a file that has any is an empty entry with its size, and then one entry for each
// range that holds data.
package backup

import (
	"errors"
	"fmt"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

const (
	formatVersion = 1
	manifestName  = "manifest.json"
	// RootName is the root disk's entry.
	RootName = "root.img"

	// These are records in an entry's extended header.
	sizeRecord   = "MSBTF.size"
	offsetRecord = "MSBTF.offset"
	xattrRecord  = "SCHILY.xattr."

	bufferSize = 1 << 20
)

// Manifest says what a backup holds. It has no setting of the sandbox's, and nothing of a secret.
type Manifest struct {
	Version  int         `json:"version"`
	Sandbox  string      `json:"sandbox"`
	Time     time.Time   `json:"time"`
	RootSize microvm.MiB `json:"root_size_mib"`
	Origin   disk.Origin `json:"origin"`
	// Pruning means that the disk was on its way to another image.
	Pruning bool `json:"pruning,omitempty"`
	// Clones are the guest paths of the clones on the disk and the volumes.
	Clones  []string `json:"clones,omitempty"`
	Volumes []Volume `json:"volumes,omitempty"`
}

// Volume is known by its place in the guest, because its name may be another in another store.
type Volume struct {
	Guest string `json:"guest"`
	// Size is zero for a directory.
	Size microvm.MiB `json:"size_mib,omitempty"`
}

// VolumeName is the entry of the directory of one of the manifest's volumes.
func VolumeName(index int) string { return fmt.Sprint("volume-", index) }

func (m Manifest) check() error {
	switch {
	case m.Version > formatVersion:
		return fmt.Errorf("it has format %d, and this release reads up to %d: upgrade terraform-provider-msb", m.Version, formatVersion)
	case m.Version < 1 || m.RootSize <= 0 || m.Origin.Image == "":
		return errors.New("its manifest lacks a version, a size or an image")
	}
	return nil
}
