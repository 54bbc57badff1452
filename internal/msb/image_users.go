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
// runs, and each that a kept disk has pinned.
func (c *Client) DigestsInUse(ctx context.Context) (map[string]bool, error) {
	names, err := c.SandboxNames(ctx)
	if err != nil {
		return nil, err
	}
	digests := map[string]bool{}
	for _, name := range names {
		report, err := c.inspect(ctx, name)
		if err != nil {
			return nil, err
		}
		if report != nil && report.Config != nil {
			digests[report.Config.Digest] = true
		}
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
