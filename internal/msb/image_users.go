package msb

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// PinFile, in a kept disk's directory, holds the digest of an image that must stay for its next VM.
const PinFile = "image-digest"

// DigestsInUse is the manifest digest of every sandbox, whoever owns it and whether or not it
// runs, of every snapshot, and each that a kept disk has pinned.
func (c *Client) DigestsInUse(ctx context.Context) (map[string]bool, error) {
	sandboxes, err := c.SandboxUses(ctx)
	if err != nil {
		return nil, err
	}
	digests := c.snapshotDigests()
	for _, uses := range sandboxes {
		digests[uses.Digest] = true
	}
	// These come last, because a pin is written before its VM goes.
	disks, err := os.ReadDir(c.DisksDir())
	if errors.Is(err, fs.ErrNotExist) {
		return digests, nil
	}
	for _, disk := range disks {
		if digest, err := os.ReadFile(filepath.Join(c.DisksDir(), disk.Name(), PinFile)); err == nil {
			digests[string(digest)] = true
		}
	}
	return digests, err
}

// Uses is the part of a sandbox that bears on others: whose it is, and what it needs from the store.
type Uses struct {
	Labels map[string]string
	Digest string `json:"manifest_digest"`
	// Mounts have a name if they are volumes.
	Mounts []struct{ Name string }
}

// SandboxUses gives those of every sandbox in the store, by its name. It reads no other key, so a
// sandbox that a far older msb made for someone else stands in nobody's way.
func (c *Client) SandboxUses(ctx context.Context) (map[string]Uses, error) {
	names, err := c.SandboxNames(ctx)
	if err != nil {
		return nil, err
	}
	uses := map[string]Uses{}
	for _, name := range names {
		report, err := inspect[struct{ Config Uses }](ctx, c, name, func(report shape) { checkUsesShape(report.has("config").at("config")) })
		if err != nil {
			return nil, err
		}
		if report != nil {
			uses[name] = report.Config
		}
	}
	return uses, nil
}
