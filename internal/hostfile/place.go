package hostfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// ID tells one file from all others, whatever name leads to it.
type ID struct{ Device, Inode uint64 }

// Identify follows links. found is false for a path that leads nowhere.
func Identify(path string) (id ID, found bool) {
	info, err := os.Stat(path)
	if err != nil {
		return ID{}, false
	}
	return idOf(info), true
}

func idOf(info fs.FileInfo) ID {
	stat := info.Sys().(*syscall.Stat_t)
	return ID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // Dev has another type on macOS
}

// Place is a file or a directory, which need not exist yet. Places are compared by identity,
// because links, bind mounts and disks that ignore case give one file many paths.
type Place struct {
	// Path is free of symbolic links.
	Path string

	// routes has a route from each directory above the place, under each of the place's names. The first is the shortest.
	routes []route
	// links are the symbolic links on the way to the place.
	links []link
	// mounted are the mounts below the place.
	mounted   []*Place
	hardLinks func() map[ID][]string
}

// route leads from a directory that exists to a place.
type route struct {
	from ID
	rest string
}

type link struct {
	path string
	dir  *Place
}

// Locate takes an absolute path.
func Locate(path string) *Place {
	mounts := readMountTable()
	resolved, links := FollowLinks(path, readLink)
	p := newPlace(resolved, mounts)
	for _, path := range links {
		p.links = append(p.links, link{path, newPlace(filepath.Dir(path), mounts)})
	}
	for _, point := range mounts.pointsBelow(resolved) {
		p.mounted = append(p.mounted, newPlace(point, mounts))
	}
	return p
}

func newPlace(path string, mounts mountTable) *Place {
	p := &Place{Path: path, hardLinks: sync.OnceValue(func() map[ID][]string { return hardLinksBelow(path) })}
	for _, name := range append([]string{path}, mounts.otherNames(path)...) {
		for dir := name; ; dir = filepath.Dir(dir) {
			if id, found := Identify(dir); found {
				rest, _ := filepath.Rel(dir, name)
				p.routes = append(p.routes, route{id, rest})
			}
			if dir == filepath.Dir(dir) {
				break
			}
		}
	}
	return p
}

// pathsIn gives the place's paths relative to dir.
func (p *Place) pathsIn(dir *Place) (paths []string) {
	for _, r := range p.routes {
		if to := dir.routes[0]; r.from == to.from && lexical.Within(r.rest, to.rest) {
			path, _ := filepath.Rel(to.rest, r.rest)
			paths = append(paths, path)
		}
	}
	return paths
}

// In reports whether the place is dir or lies below it.
func (p *Place) In(dir *Place) bool { return p.pathsIn(dir) != nil }

// Is reports whether the two are one place.
func (p *Place) Is(other *Place) bool { return p.routes[0] == other.routes[0] }

// Overlaps reports whether either place holds the other, or has a part of the other mounted in it.
func (p *Place) Overlaps(other *Place) bool {
	reaches := func(a, b *Place) bool {
		return a.In(b) || slices.ContainsFunc(a.mounted, func(mount *Place) bool { return mount.In(b) })
	}
	return reaches(p, other) || reaches(other, p)
}

// LinkIn is a symbolic link below dir that the way to the place goes through, if there is one.
func (p *Place) LinkIn(dir *Place) string {
	for _, link := range p.links {
		if link.dir.In(dir) {
			return link.path
		}
	}
	return ""
}

// HardLinksIn gives the paths, relative to dir, of the files that dir shares with the place. It
// searches dir only if some file of the place has a second name.
func (p *Place) HardLinksIn(dir *Place) (paths []string) {
	for id := range p.hardLinks() {
		paths = append(paths, dir.hardLinks()[id]...)
	}
	return paths
}

// NamesIn gives each path of a file relative to dir, spelled as the disk spells it.
func (p *Place) NamesIn(dir *Place) []string {
	names := p.HardLinksIn(dir)
	for _, path := range p.pathsIn(dir) {
		names = append(names, spelledIn(dir.Path, path))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// spelledIn corrects the case of each part of path.
func spelledIn(dir, path string) string {
	if path == "." {
		return path
	}
	parent, name := spelledIn(dir, filepath.Dir(path)), filepath.Base(path)
	entries, _ := os.ReadDir(filepath.Join(dir, parent))
	id, exists := Identify(filepath.Join(dir, path))
	if exists && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name }) {
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && idOf(info) == id {
				return filepath.Join(parent, entry.Name())
			}
		}
	}
	return filepath.Join(parent, name)
}

// hardLinksBelow finds the files that have several names, and gives their paths relative to top.
func hardLinksBelow(top string) map[ID][]string {
	found := map[ID][]string{}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, unreadable error) error {
		if unreadable == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Nlink > 1 {
				relative, _ := filepath.Rel(top, path)
				found[idOf(info)] = append(found[idOf(info)], relative)
			}
		}
		return nil // What this user cannot list, a guest cannot list either.
	})
	return found
}
