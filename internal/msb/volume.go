package msb

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// diskTimeout is for calls that format, grow or delete a disk.
const diskTimeout = 10 * time.Minute

// Volumes are msb's commands for named volumes.
type Volumes struct{ msb *Client }

// Path is the directory that holds a volume's data.
func (v Volumes) Path(name string) string { return filepath.Join(v.msb.layout().volumes, name) }

// List lists the store's volumes by name.
func (v Volumes) List(ctx context.Context) (map[string]microvm.Volume, error) {
	out, err := v.msb.run(ctx, call{args: []string{"volume", "ls", "--format", "json"}})
	if err != nil {
		return nil, err
	}
	listed, err := parseReport[[]microvm.Volume]("volume ls", out, func(list shape) {
		list.each(func(volume shape) {
			if volume.has("name", "kind", "created_at").at("kind").oneOf(microvm.VolumeDir, microvm.VolumeDisk) == microvm.VolumeDisk {
				volume.has("capacity_bytes")
			}
		})
	})
	if err != nil {
		return nil, err
	}
	volumes := map[string]microvm.Volume{}
	for _, volume := range listed {
		if volume.Name == "" || volume.Kind == "" || volume.CreatedAt == "" {
			return nil, fmt.Errorf("cannot read the output of `msb volume ls`: a volume lacks its name, kind or creation time")
		}
		volumes[volume.Name] = volume
	}
	return volumes, nil
}

// Create makes a disk of the given size, or a directory when that is zero.
func (v Volumes) Create(ctx context.Context, name string, size microvm.MiB) error {
	if _, err := v.msb.checkedConfig(ctx); err != nil {
		return err
	}
	args := []string{"volume", "create", name, "--quiet"}
	if size > 0 {
		args = append(args, "--kind="+microvm.VolumeDisk, "--size="+size.String())
	}
	_, err := v.msb.run(ctx, call{args: args, timeout: diskTimeout})
	return err
}

// Remove deletes a volume. msb does so even when a stopped sandbox still needs it.
func (v Volumes) Remove(ctx context.Context, name string) error {
	_, err := v.msb.run(ctx, call{args: []string{"volume", "rm", name}, timeout: diskTimeout})
	if said(err, "volume not found") {
		return nil
	}
	return err
}

// Finish makes a volume anew if its create was cut short. From 0.7.12 msb lists such a volume,
// lets nothing use it, and tells of that only by its answer to another create.
func (v Volumes) Finish(ctx context.Context, name string, size microvm.MiB) error {
	features, err := v.msb.Features(ctx)
	if err != nil || !features.keepsIncomplete {
		return err
	}
	switch err := v.Create(ctx, name, size); {
	case NameTaken(err):
		return nil
	case !said(err, "volume creation is incomplete"):
		return err
	}
	if err := v.Remove(ctx, name); err != nil {
		return err
	}
	return v.Create(ctx, name, size)
}

// IsUnused reports whether a volume has never held data: an empty directory, or a disk that no guest has mounted.
func (v Volumes) IsUnused(volume microvm.Volume) bool {
	if volume.Kind != microvm.VolumeDisk {
		entries, err := os.ReadDir(v.Path(volume.Name))
		return err == nil && len(entries) == 0
	}
	disk, err := os.Open(filepath.Join(v.Path(volume.Name), "disk.raw"))
	if err != nil {
		return false
	}
	defer disk.Close()
	// ext4 counts its mounts in its superblock.
	const mountCountAt = 1024 + 0x34
	var count [2]byte
	_, err = disk.ReadAt(count[:], mountCountAt)
	return err == nil && count == [2]byte{}
}
