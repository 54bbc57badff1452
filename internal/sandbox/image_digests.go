package sandbox

import (
	"context"
	"maps"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// imageDigests maps references in msb's store to their digests. A tag can move, so only the
// digest tells whether an image is the one that a disk was written on.
type imageDigests map[string]string

// digestsFor keeps the references that bear on a disk and on the image that is wanted for it.
func (m *Manager) digestsFor(ctx context.Context, wanted string, root disk.Facts) (imageDigests, error) {
	if root.Digest == "" {
		return nil, nil
	}
	digests, err := m.msb.ImageDigests(ctx)
	maps.DeleteFunc(digests, func(reference, digest string) bool {
		return reference != wanted && reference != root.Image && digest != root.Digest
	})
	return digests, err
}

// nameOf gives a reference that still leads to the image of a disk. msb can make a VM only from a reference.
func (d imageDigests) nameOf(root disk.Facts) (reference string, found bool) {
	for _, reference := range append([]string{root.Image}, slices.Sorted(maps.Keys(d))...) {
		if root.Digest != "" && d[reference] == root.Digest {
			return reference, true
		}
	}
	return root.Image, false
}

// moved reports whether the reference of a disk's image now leads to another image.
func (d imageDigests) moved(root disk.Facts) bool {
	return root.Digest != "" && d[root.Image] != "" && d[root.Image] != root.Digest
}
