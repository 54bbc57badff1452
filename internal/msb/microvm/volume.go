package microvm

import "github.com/docker/go-units"

// The kinds of volume.
const (
	VolumeDir  = "dir"
	VolumeDisk = "disk"
)

// Volume is a named volume in the store.
type Volume struct {
	Name          string `json:"name"`
	Kind          string `json:"kind"`
	CapacityBytes int64  `json:"capacity_bytes"`
	// CreatedAt tells a volume from an earlier one of the same name.
	CreatedAt string `json:"created_at"`
}

// Size is a disk's capacity, and zero for a directory.
func (v Volume) Size() MiB { return MiB(v.CapacityBytes / units.MiB) }
