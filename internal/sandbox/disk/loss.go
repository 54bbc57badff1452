package disk

import (
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// Home stands for the home of the image's user, in a path to keep.
const Home = "~"

// Target is what a disk must be made fit for.
type Target struct {
	// Digest is that of Image, and empty where the store does not have it yet.
	Image, Digest string
	// Size is zero for the size that it has.
	Size microvm.MiB
	// Keep are the paths that survive another image. With Workdirs, so do the old workdir and the new.
	Keep     []string
	Workdirs bool
	// Workdir is the new one. A plan does not need it.
	Workdir string
}

// Loss is how much of a disk a change takes.
type Loss int

// The losses, from the least to the most.
const (
	Nothing Loss = iota
	// Unkept is all that lies outside Target.Keep.
	Unkept
	Everything
)

// IsOn reports whether the disk was written on the image of t.
func (f Facts) IsOn(t Target) bool {
	return Origin{Image: f.Image, Digest: f.Digest}.isOn(t.Image, t.Digest)
}

// Loss says what a new VM for t would not find on the disk, and for Everything, why.
func (f Facts) Loss(t Target) (Loss, string) {
	switch {
	case !f.Exists():
		return Nothing, ""
	case f.Obstacle != "":
		return Everything, f.Obstacle
	case t.Size > 0 && t.Size < f.Size:
		return Everything, fmt.Sprintf("msb cannot shrink it from %s to %s", f.Size, t.Size)
	case f.IsOn(t) && !f.Pruning:
		return Nothing, ""
	case len(t.Keep) == 0:
		return Everything, "keep is empty"
	}
	return Unkept, ""
}
