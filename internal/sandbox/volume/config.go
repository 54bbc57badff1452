// Package volume describes a named volume as a user writes it.
package volume

import (
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// MinDisk leaves room for the file system that msb formats a disk with.
const MinDisk microvm.MiB = 128

// CheckNewSize is for a volume that is yet to be made. An imported one may be smaller.
func CheckNewSize(size microvm.MiB) error {
	if size > 0 && size < MinDisk {
		return fmt.Errorf("is too small to format: give at least %s", MinDisk)
	}
	return nil
}

// Config is a volume as a user writes it.
type Config struct {
	Name string  `yaml:"name" doc:"The volume's name in msb."`
	Kind *string `yaml:"kind" doc:"‹dir›, a directory on the host that several sandboxes can share, or ‹disk›, an ext4 disk for one running sandbox at a time. Default: ‹disk› with a size, and ‹dir› without."`
	Size *string `yaml:"size" doc:"A disk's capacity, such as ‹10G›. msb cannot resize a volume, so another size replaces it."`
}

// Capacity checks c. It gives a disk's size, and zero for a directory.
func (c Config) Capacity() (microvm.MiB, strict.Problems) {
	var problems strict.Problems
	if err := microvm.CheckObjectName(c.Name); err != nil {
		problems.Addf("name", "%v", err)
	}
	var size microvm.MiB
	if c.Size != nil {
		var err error
		if size, err = microvm.ParseMiB(*c.Size); err != nil {
			problems.Addf("size", "%v", err)
		}
	}
	switch {
	case c.Kind == nil:
	case *c.Kind != microvm.VolumeDir && *c.Kind != microvm.VolumeDisk:
		problems.Addf("kind", "%q is not a kind of volume: use dir or disk", *c.Kind)
	case *c.Kind == microvm.VolumeDisk && c.Size == nil:
		problems.Addf("size", "is missing: a disk needs one, such as 10G")
	case *c.Kind == microvm.VolumeDir && c.Size != nil:
		problems.Addf("size", `is for disks only: remove it, or set kind = "disk"`)
	}
	return size, problems
}
