package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// PinFile, in a kept disk's directory, holds the digest of the image that the disk was written on.
const PinFile = "image-digest"

// msb keeps only the images of VMs. pin keeps an image while no VM has it, for the next VM and for the last fetch.
func (s Store) pin(digest string) error {
	if digest == "" {
		return s.Msb.Files().Remove(s.path(PinFile))
	}
	return s.Msb.Files().Write(s.path(PinFile), []byte(digest), 0o600)
}

// Pinned visits the digest of each kept disk's image, until visit gives false.
func Pinned(client *msb.Client, visit func(sandbox, digest string) (more bool)) error {
	disks, err := os.ReadDir(client.DisksDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, disk := range disks {
		if digest, err := os.ReadFile(filepath.Join(client.DisksDir(), disk.Name(), PinFile)); err == nil && !visit(disk.Name(), string(digest)) {
			break
		}
	}
	return err
}
