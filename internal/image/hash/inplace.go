package hash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var wildcard = lexical.Pattern(`^([^\\]|\\.)*?[*?[]`)

// inPlace is one tree of all that a Dockerfile reads, each file at its place in the context, with
// the directories and links that lead to the file. The files are chosen as BuildKit chooses them.
func (h *Hasher) inPlace(ctx context.Context, from *Context, cache *statCache, reads []recipe.Read) (*Tree, error) {
	var entries []Entry
	var omitted []string
	for _, read := range reads {
		w, err := h.newWalker(from, cache, read.Include, read.Exclude)
		if err != nil {
			return nil, err
		}
		w.asBuildKit = true
		found, err := w.read(ctx, read)
		if err != nil {
			return nil, err
		}
		if read.Path == "." && len(read.Include)+len(read.Exclude) > 0 {
			found = append(found, w.linkTargets(ctx, found)...)
		}
		entries, omitted = append(entries, found...), append(omitted, w.omitted...)
	}
	return newTree(from.dir, inOrderOnce(entries), false).without(omitted), nil
}

// linkTargets is what the links at the top of the context lead to. A filtered copy of the context
// takes them as links, but BuildKit follows them for its cache key, and reports one that leads nowhere.
func (w *walker) linkTargets(ctx context.Context, entries []Entry) (targets []Entry) {
	for _, entry := range entries {
		if entry.Link != "" && path.Dir(entry.Path) == "." {
			if found, err := w.readBare(ctx, entry.Path); err == nil {
				targets = append(targets, found...)
			}
		}
	}
	return targets
}

// readBare makes a path exist, and takes none of a directory's contents.
func (w *walker) readBare(ctx context.Context, given string) ([]Entry, error) {
	bare, err := w.hasher.newWalker(w.from, w.cache, nil, []string{"**"})
	if err != nil {
		return nil, err
	}
	bare.asBuildKit = true
	return bare.readPath(ctx, given)
}

func (w *walker) read(ctx context.Context, read recipe.Read) ([]Entry, error) {
	parts := strings.Split(read.Path, "/")
	first := slices.IndexFunc(parts, wildcard().MatchString)
	if !read.Wildcards || first < 0 {
		return w.readPath(ctx, read.Path)
	}
	// Links are followed before the first wildcard and in a whole match, and not between.
	dir, entries, err := w.follow(path.Join(parts[:first]...))
	if err != nil {
		return nil, err
	}
	// What is before the wildcard must be there even if nothing matches.
	before, err := w.readBare(ctx, dir)
	if err != nil {
		return nil, err
	}
	entries = append(entries, before...)
	matches, err := w.match(dir, parts[first:])
	if err != nil {
		return nil, err
	}
	for _, match := range matches {
		_, notLink := os.Readlink(filepath.Join(w.from.dir, match))
		found, err := w.readPath(ctx, path.Join(path.Join(parts[:first]...), strings.TrimPrefix(match, join(dir, ""))))
		if errors.Is(err, errLeftOut) && (notLink != nil || w.from.ignore.matchFromTop(match).excluded) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func (w *walker) readPath(ctx context.Context, given string) ([]Entry, error) {
	source, way, err := w.follow(given)
	if err != nil {
		return nil, err
	}
	entries, _, err := w.selectPath(ctx, source, "")
	for i := range entries {
		entries[i].Path = entries[i].Source
	}
	return append(entries, way...), err
}

// follow resolves a path as if the context were the root: no link leads out of the context.
// way is the directories and links that the path passes.
func (w *walker) follow(given string) (source string, way []Entry, err error) {
	source, through, links := ".", "", 0
	for ahead := partsOf(given); len(ahead) > 0; {
		source, ahead = join(source, ahead[0]), ahead[1:]
		info, err := lstat(filepath.Join(w.from.dir, source))
		switch {
		case isMissing(err):
			return "", nil, fmt.Errorf("%q %s %s: correct the path%s", given, DoesNotExist, w.from.dir, cmp.Or(through, ", or the directory that it is relative to"))
		case err != nil:
			return "", nil, err
		case info.mode.IsDir():
			way = append(way, Entry{Path: source, Source: source, Mode: fs.ModeDir | 0o755})
		case info.mode&fs.ModeSymlink != 0:
			if links++; links > hostfile.MaxLinks {
				return "", nil, fmt.Errorf("the links in %q lead in a circle: correct them", given)
			}
			if w.from.ignore.matchFromTop(source).excluded {
				return "", nil, w.ignoredError(source)
			}
			target, err := os.Readlink(filepath.Join(w.from.dir, source))
			if err != nil {
				return "", nil, err
			}
			way = append(way, Entry{Path: source, Source: source, Mode: fs.ModeSymlink | 0o777, Link: target})
			through = fmt.Sprintf(", or the link %q, which BuildKit follows as if the context were the root", source)
			if !path.IsAbs(target) {
				target = path.Join("/", path.Dir(source), target)
			}
			source, ahead = ".", append(partsOf(target), ahead...)
		}
	}
	if links > 1 {
		err = w.checkChain(given, source)
	}
	return source, way, err
}

// checkChain refuses a path that BuildKit would copy from one place and cache by another, which
// could give an image of stale files. BuildKit's copy follows only one link of a chain in each pass over
// the path, and meanwhile reads a relative link further on as if it lay below the next in the chain.
func (w *walker) checkChain(given, source string) error {
	context, err := os.OpenRoot(w.from.dir)
	if err != nil {
		return err
	}
	defer context.Close()
	copied := given
	for range hostfile.MaxLinks {
		at := "/"
		for _, part := range partsOf(copied) {
			if target, err := context.Readlink(path.Join(".", at, part)); err == nil {
				part = target
			}
			if path.IsAbs(part) {
				at = "/"
			}
			at = path.Join(at, part)
		}
		copied = path.Join(".", at)
	}
	if copied != source {
		return fmt.Errorf("%q leads to %q, but BuildKit misreads its chain of links and would copy %q: name the one that you mean", given, source, copied)
	}
	return nil
}

func partsOf(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
}

// match lists what the parts of a pattern match below dir.
func (w *walker) match(dir string, parts []string) (matches []string, err error) {
	if info, err := lstat(filepath.Join(w.from.dir, dir)); err != nil || !info.mode.IsDir() || w.from.ignore.hides(dir, w.from.ignore.matchFromTop(dir)) {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(w.from.dir, dir))
	for _, entry := range entries {
		source := join(dir, entry.Name())
		switch matched, _ := path.Match(parts[0], entry.Name()); { // for BuildKit too, a malformed pattern matches nothing
		case !matched || w.omitsMatch(source, parts[0]):
		case len(parts) == 1:
			matches = append(matches, source)
		default:
			below, err := w.match(source, parts[1:])
			if err != nil {
				return nil, err
			}
			matches = append(matches, below...)
		}
	}
	return matches, err
}

func inOrderOnce(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return inWalkOrder(a.Path, b.Path) })
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Path == b.Path })
}

// inWalkOrder compares paths name by name. A walk's entries are in this order already, and cost little to sort.
func inWalkOrder(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}
