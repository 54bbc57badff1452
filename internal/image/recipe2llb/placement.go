package recipe2llb

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strings"

	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/tonistiigi/fsutil/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// placement is where the files of one step land in a root.
//
// BuildKit follows a link, and spares a directory's owner and mode, only at the destination of a
// copy. So each directory further down that needs this is a piece, which is copied by itself.
type placement struct {
	pieces []piece
	footprint

	step         recipe.Label
	root, source *files
	// owner is empty where the files keep their own.
	owner string
	// replaces says that the root has a file where one is to go.
	replaces bool
}

// piece is a file or a directory of the source, without the pieces in it. depth counts those that it is in.
type piece struct {
	from, to string
	depth    int
}

// footprint is the paths of a root, free of links, that copies depend on or change.
type footprint struct {
	// read is every path that was looked at, and written every file, link and new tree.
	read, written map[string]bool
	// parents is the owner of each directory that is made only to hold something.
	parents map[string]string
}

func newFootprint() footprint {
	return footprint{read: map[string]bool{}, written: map[string]bool{}, parents: map[string]string{}}
}

// dependsOn reports whether a copy might do something else once the earlier ones have been made.
func (f footprint) dependsOn(earlier footprint) bool {
	for name := range f.read {
		owner, made := earlier.parents[name]
		if earlier.written[name] || (made && f.parents[name] != owner) {
			return true
		}
	}
	return false
}

func (f footprint) add(other footprint) {
	maps.Copy(f.written, other.written)
	maps.Copy(f.parents, other.parents)
}

// place puts the source's file of that name at to, or with no name all that the source holds.
func (p *placement) place(ctx context.Context, file, to string) error {
	p.footprint = newFootprint()
	if err := p.checkOwner(ctx); err != nil {
		return err
	}
	target, found, err := p.resolve(ctx, to)
	if err != nil {
		return err
	}
	switch intoDir := file == "" || strings.HasSuffix(to, "/") || isDir(found); {
	case intoDir && found != nil && !isDir(found):
		return p.refuse("%s is a file in the image, and a directory is to go there", path.Clean(to))
	case !intoDir:
		p.pieces, p.written[target], p.replaces = []piece{{from: "/" + file, to: target}}, true, found != nil
	case file != "":
		p.pieces = []piece{{from: "/" + file, to: strings.TrimSuffix(target, "/") + "/"}}
		target = path.Join(target, file)
		if isDir(found) {
			err = p.placeEntry(ctx, &types.Stat{}, "/"+file, target, 0)
		}
		p.read[target], p.written[target] = true, true
	case found == nil:
		p.pieces, p.written[target] = []piece{{from: "/", to: target}}, true
	default:
		p.pieces = []piece{{from: "/", to: target}}
		err = p.placeEntries(ctx, "/", target, 0)
	}
	if err != nil {
		return err
	}
	return p.noteParents(ctx, path.Dir(target))
}

// checkOwner refuses a name that the root lacks, in whose place BuildKit would take root.
func (p *placement) checkOwner(ctx context.Context) error {
	user, group, _ := strings.Cut(p.owner, ":")
	if group == user {
		group = "" // Where no group has the user's name, BuildKit takes the user's own.
	}
	for _, wanted := range [][2]string{{"/etc/passwd", user}, {"/etc/group", group}} {
		database, name := wanted[0], wanted[1]
		if strings.Trim(name, "0123456789") == "" {
			continue
		}
		target, found, err := p.resolve(ctx, database)
		var entries []byte
		if found != nil {
			entries, err = p.root.built.ReadFile(ctx, gateway.ReadRequest{Filename: target})
		}
		if err != nil {
			return err
		}
		if !strings.Contains("\n"+string(entries), "\n"+name+":") {
			return &StepError{Label: p.step, Cause: fmt.Errorf("the image's %s has no %s: create it in an earlier step, or correct owner", database, name)}
		}
	}
	return nil
}

// noteParents finds which of dir and the directories above it the root lacks.
func (p *placement) noteParents(ctx context.Context, dir string) error {
	for ; dir != "/"; dir = path.Dir(dir) {
		if _, found, err := p.resolve(ctx, dir); err != nil || found != nil {
			return err
		}
		p.parents[dir] = p.owner
	}
	return nil
}

// placeEntries puts what the source's directory from holds into to, which the root has.
func (p *placement) placeEntries(ctx context.Context, from, to string, depth int) error {
	entries, err := p.source.list(ctx, from)
	if isNotUTF8(err) {
		return p.refuse("a name that is not UTF-8 is to go into %s, which the image already has", to)
	}
	for _, entry := range entries {
		if err := p.placeEntry(ctx, entry, path.Join(from, entry.Path), path.Join(to, entry.Path), depth); err != nil {
			return err
		}
	}
	return err
}

func (p *placement) placeEntry(ctx context.Context, entry *types.Stat, from, to string, depth int) error {
	p.read[to] = true
	found, err := p.root.lstat(ctx, to)
	switch {
	case err != nil:
		return err
	case isDir(found) && !isDir(entry):
		return p.refuse("%s is a directory in the image, and a file or a link is to go there", to)
	case found == nil || !isDir(entry):
		p.written[to], p.replaces = true, p.replaces || found != nil
		return nil
	case found.Mode == entry.Mode && ownerOf(found) == cmp.Or(p.owner, ownerOf(entry)):
		return p.placeEntries(ctx, from, to, depth)
	}
	target, found, err := p.resolve(ctx, to)
	if err != nil {
		return err
	}
	if !isDir(found) {
		return p.refuse("%s is a file in the image, or a link to no directory, and a directory is to go there", to)
	}
	p.pieces = append(p.pieces, piece{from: from, to: target, depth: depth + 1})
	return p.placeEntries(ctx, from, target, depth+1)
}

// resolve follows every link in name. found is nil if the root has nothing there.
func (p *placement) resolve(ctx context.Context, name string) (target string, found *types.Stat, err error) {
	top := &types.Stat{Mode: uint32(fs.ModeDir)}
	target = "/"
	passed, ahead := []*types.Stat{top}, strings.Split(name, "/")
	for links := 0; len(ahead) > 0; {
		next, in := ahead[0], passed[len(passed)-1]
		switch ahead = ahead[1:]; {
		case next == "" || next == ".":
			continue
		case next == "..":
			target, passed = path.Dir(target), passed[:max(len(passed)-1, 1)]
			continue
		case in != nil && !isDir(in):
			return "", nil, p.refuse("%s is a file in the image, and %s is to be below it", target, name)
		}
		next, found = path.Join(target, next), nil
		if p.read[next] = true; in != nil {
			if found, err = p.root.lstat(ctx, next); err != nil {
				return "", nil, err
			}
		}
		if !isLink(found) {
			target, passed = next, append(passed, found)
			continue
		}
		if links++; links > maxLinks {
			return "", nil, p.refuse("the links in %s lead in a circle", name)
		}
		if ahead = append(strings.Split(found.Linkname, "/"), ahead...); path.IsAbs(found.Linkname) {
			target, passed = "/", passed[:1]
		}
	}
	return target, passed[len(passed)-1], nil
}

func (p *placement) refuse(format string, args ...any) error {
	return &StepError{Label: p.step, Cause: fmt.Errorf(format+": choose another destination, or remove it in a run step before", args...)}
}

func ownerOf(entry *types.Stat) string { return fmt.Sprintf("%d:%d", entry.Uid, entry.Gid) }
