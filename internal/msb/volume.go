package msb

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// diskTimeout is for calls that format, grow or delete a disk.
const diskTimeout = 10 * time.Minute

// VolumePath is the directory that holds a volume's data.
func (c *Client) VolumePath(name string) string { return filepath.Join(c.layout().volumes, name) }

// Volumes lists the store's volumes by name.
func (c *Client) Volumes(ctx context.Context) (map[string]microvm.Volume, error) {
	out, err := c.run(ctx, call{args: []string{"volume", "ls", "--format", "json"}})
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

// CreateVolume makes a disk of the given size, or a directory when that is zero.
func (c *Client) CreateVolume(ctx context.Context, name string, size microvm.MiB) error {
	if _, err := c.checkedConfig(ctx); err != nil {
		return err
	}
	args := []string{"volume", "create", name, "--quiet"}
	if size > 0 {
		args = append(args, "--kind="+microvm.VolumeDisk, "--size="+size.String())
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
func (c *Client) FinishVolume(ctx context.Context, name string, size microvm.MiB) error {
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
