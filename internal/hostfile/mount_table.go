package hostfile

import (
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// mountTable tells where a bind mount shows a directory for a second time.
type mountTable []*mountinfo.Info

func readMountTable() mountTable {
	// Only Linux has bind mounts, and only there does a mount have a root.
	mounts, _ := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) { return !filepath.IsAbs(mount.Root), false })
	return mounts
}

func (t mountTable) pointsBelow(dir string) (points []string) {
	for _, mount := range t {
		if mount.Mountpoint != dir && lexical.Within(mount.Mountpoint, dir) {
			points = append(points, mount.Mountpoint)
		}
	}
	return points
}

// otherNames gives the paths at which other mounts of its file system show path.
func (t mountTable) otherNames(path string) (names []string) {
	var own *mountinfo.Info
	for _, mount := range t {
		if lexical.Within(path, mount.Mountpoint) && (own == nil || len(mount.Mountpoint) >= len(own.Mountpoint)) {
			own = mount
		}
	}
	if own == nil {
		return nil
	}
	onDisk := rebase(path, own.Mountpoint, own.Root)
	for _, mount := range t {
		if mount == own || mount.Major != own.Major || mount.Minor != own.Minor || !lexical.Within(onDisk, mount.Root) {
			continue
		}
		// A third mount may cover the name.
		if name := rebase(onDisk, mount.Root, mount.Mountpoint); sameOrMissing(name, path) {
			names = append(names, name)
		}
	}
	return names
}

func rebase(path, from, to string) string {
	relative, _ := filepath.Rel(from, path)
	return filepath.Join(to, relative)
}

func sameOrMissing(a, b string) bool {
	first, _ := Identify(a)
	second, _ := Identify(b)
	return first == second
}
