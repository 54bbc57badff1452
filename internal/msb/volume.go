package msb

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"github.com/docker/go-units"
)

// The kinds of volume.
const (
	VolumeDir  = "dir"
	VolumeDisk = "disk"
)

// diskTimeout is for calls that format, grow or delete a disk.
const diskTimeout = 10 * time.Minute

var objectName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckObjectName makes sure that name can name a sandbox or a volume, and a file.
func CheckObjectName(name string) error {
	if !objectName.MatchString(name) {
		return fmt.Errorf("%q is not a name that msb accepts: use up to 128 letters, digits and . _ -, and start with a letter or digit", name)
	}
	return nil
}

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

// VolumePath is the directory that holds a volume's data.
func (c *Client) VolumePath(name string) string { return filepath.Join(c.layout().volumes, name) }

// Volumes lists the store's volumes by name.
func (c *Client) Volumes(ctx context.Context) (map[string]Volume, error) {
	out, err := c.run(ctx, call{args: []string{"volume", "ls", "--format", "json"}})
	if err != nil {
		return nil, err
	}
	listed, err := parseReport[[]Volume]("volume ls", out, func(list shape) {
		list.each(func(volume shape) {
			if volume.has("name", "kind", "created_at").at("kind").oneOf(VolumeDir, VolumeDisk) == VolumeDisk {
				volume.has("capacity_bytes")
			}
		})
	})
	if err != nil {
		return nil, err
	}
	volumes := map[string]Volume{}
	for _, volume := range listed {
		if volume.Name == "" || volume.Kind == "" || volume.CreatedAt == "" {
			return nil, fmt.Errorf("cannot read the output of `msb volume ls`: a volume lacks its name, kind or creation time")
		}
		volumes[volume.Name] = volume
	}
	return volumes, nil
}

// CreateVolume makes a disk of the given size, or a directory when that is zero.
func (c *Client) CreateVolume(ctx context.Context, name string, size MiB) error {
	if _, err := c.checkedConfig(ctx); err != nil {
		return err
	}
	args := []string{"volume", "create", name, "--quiet"}
	if size > 0 {
		args = append(args, "--kind="+VolumeDisk, "--size="+size.String())
	}
	_, err := c.run(ctx, call{args: args, timeout: diskTimeout})
	return err
}

// RemoveVolume deletes a volume. msb does so even when a stopped sandbox still needs it.
func (c *Client) RemoveVolume(ctx context.Context, name string) error {
	_, err := c.run(ctx, call{args: []string{"volume", "rm", name}, timeout: diskTimeout})
	if said(err, "volume not found") {
		return nil
	}
	return err
}

// FinishVolume makes a volume anew if its create was cut short. From 0.7.12 msb lists such a volume,
// lets nothing use it, and tells of that only by its answer to another create.
func (c *Client) FinishVolume(ctx context.Context, name string, size MiB) error {
	features, err := c.Features(ctx)
	if err != nil || !features.keepsIncomplete {
		return err
	}
	switch err := c.CreateVolume(ctx, name, size); {
	case NameTaken(err):
		return nil
	case !said(err, "volume creation is incomplete"):
		return err
	}
	if err := c.RemoveVolume(ctx, name); err != nil {
		return err
	}
	return c.CreateVolume(ctx, name, size)
}
