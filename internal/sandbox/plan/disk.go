package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Disk is what decides whether a root disk can be kept. It is zero when there is no disk.
type Disk struct {
	Size  microvm.MiB `json:"size_mib,omitempty"`
	Image string      `json:"image,omitempty"`
	// Digest is that of the image which the disk was written on, and empty if that is not known.
	Digest string `json:"digest,omitempty"`
	// Owner is set once the disk is in our directory.
	Owner string `json:"owner,omitempty"`
	// Pruning means that the change to another image has begun.
	Pruning bool `json:"pruning,omitempty"`
	// Detached means that the VM must not boot from the disk again, because the disk's move has begun.
	Detached bool `json:"detached,omitempty"`
	// Helper means that a helper VM may still have the disk.
	Helper bool `json:"helper,omitempty"`
	// Obstacle is why the disk cannot be given to another VM.
	Obstacle string `json:"obstacle,omitempty"`
}

// Exists reports whether there is anything to lose.
func (d Disk) Exists() bool { return d.Size > 0 || d.Obstacle != "" }

// DiskTarget is what a disk must be made fit for.
type DiskTarget struct {
	// Digest is that of Image, and empty where the store does not have that image yet.
	Image, Digest string
	// Size is zero for the size that the disk has.
	Size microvm.MiB
	// Keep are the paths that survive another image. With Workdirs, so do the old workdir and the new.
	Keep     []string
	Workdirs bool
}

// Loss is how much of a disk a change takes.
type Loss int

// The losses, from the least to the most.
const (
	LosesNothing Loss = iota
	// LosesUnkept is all that lies outside DiskTarget.Keep.
	LosesUnkept
	LosesEverything
)

// IsOn reports whether the disk was written on the image of t. A tag can move, so the digests decide where both are known.
func (d Disk) IsOn(t DiskTarget) bool {
	if d.Digest != "" && t.Digest != "" {
		return d.Digest == t.Digest
	}
	return d.Image == t.Image
}

// loss says what a new VM for t would not find on the disk, also in words.
func (d Disk) loss(t DiskTarget) (Loss, string) {
	switch {
	case !d.Exists():
		return LosesNothing, ""
	case d.Obstacle != "":
		return LosesEverything, "lost, because " + d.Obstacle
	case t.Size > 0 && t.Size < d.Size:
		return LosesEverything, fmt.Sprintf("lost, because msb cannot shrink it from %s to %s", d.Size, t.Size)
	case d.IsOn(t) && !d.Pruning:
		return LosesNothing, ""
	case len(t.Keep) == 0:
		return LosesEverything, "lost, because keep is empty"
	}
	places := slices.Clone(t.Keep)
	if t.Workdirs {
		places = append(places, "the workdir")
	}
	last := len(places) - 1
	return LosesUnkept, "lost outside " + strings.TrimPrefix(strings.Join(places[:last], ", ")+" and "+places[last], " and ")
}

// ImageDigests maps references in msb's store to their digests. A tag can move, so only the
// digest tells whether an image is the one that a disk was written on.
type ImageDigests map[string]string

// NameOf gives a reference that still leads to the image of a disk, because msb can make a VM only from a reference.
func (d ImageDigests) NameOf(root Disk) (reference string, found bool) {
	for _, reference := range append([]string{root.Image}, slices.Sorted(maps.Keys(d))...) {
		if root.Digest != "" && d[reference] == root.Digest {
			return reference, true
		}
	}
	return root.Image, false
}

// moved reports whether the reference of a disk's image now leads to another image.
func (d ImageDigests) moved(root Disk) bool {
	return root.Digest != "" && d[root.Image] != "" && d[root.Image] != root.Digest
}
