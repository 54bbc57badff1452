package hash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// DoesNotExist is in the message about a path that is missing.
const DoesNotExist = "does not exist in"

// errLeftOut marks a path that exists and may not be selected.
var errLeftOut = errors.New("is left out")

// walkKey is all that decides what a selection holds, apart from the files themselves.
type walkKey struct {
	dir, ignore, hidden    string
	path, include, exclude string
	mode                   fs.FileMode
	oneFile                bool
}

// selectTree shares one walk between the images that ask for the same files at the same time.
func (h *Hasher) selectTree(ctx context.Context, from *Context, cache *statCache, selection *recipe.Selection, include ...string) (*Tree, error) {
	key := walkKey{
		dir: from.dir, ignore: from.ignore.String(), hidden: fmt.Sprintf("%q", slices.Sorted(slices.Values(from.hidden))),
		path: selection.Path, include: fmt.Sprintf("%q", include), exclude: fmt.Sprintf("%q", selection.Exclude), mode: selection.Mode, oneFile: selection.OneFile,
	}
	return h.walks.Do(ctx, key, func() (*Tree, error) {
		hclog.FromContext(ctx).Debug("walking", "context", from.dir, "path", selection.Path)
		return h.readTree(ctx, from, cache, selection, include)
	})
}

// newWalker selects what one of include matches, if there is any, and none of exclude.
func (h *Hasher) newWalker(from *Context, cache *statCache, include, exclude []string) (w *walker, err error) {
	w = &walker{hasher: h, from: from, cache: cache}
	if len(include) > 0 {
		allBut := []string{"**"}
		for _, pattern := range include {
			allBut = append(allBut, "!"+pattern)
		}
		if w.include, err = newFilter(allBut); err != nil {
			return nil, err
		}
	}
	for _, dir := range slices.Concat(h.skip, from.hidden) {
		// A context inside one of these directories was chosen on purpose.
		if resolved, err := realPath(dir); err == nil && !lexical.Within(from.dir, resolved) {
			id, _ := hostfile.Identify(resolved)
			w.skip, w.skipDirs = append(w.skip, resolved), append(w.skipDirs, fileID(id))
		}
	}
	w.exclude, err = newFilter(exclude)
	return w, err
}

func (h *Hasher) readTree(ctx context.Context, from *Context, cache *statCache, selection *recipe.Selection, include []string) (*Tree, error) {
	w, err := h.newWalker(from, cache, include, selection.Exclude)
	if err != nil {
		return nil, err
	}
	w.mode = selection.Mode
	if isPattern(from.dir, selection.Path) && !selection.OneFile {
		entries, err := w.selectMatches(ctx, selection.Path)
		return newTree(from.dir, entries, false).without(w.omitted), err
	}
	entries, isDir, err := w.selectPath(ctx, selection.Path, "")
	if err == nil && isDir && selection.OneFile {
		err = fmt.Errorf("%q is a directory: give a file", selection.Path)
	}
	return newTree(from.dir, entries, !isDir).without(w.omitted), err
}

// selectMatches selects each match of a pattern, under its own name.
func (w *walker) selectMatches(ctx context.Context, pattern string) ([]Entry, error) {
	if strings.Contains(pattern, "**") {
		return nil, fmt.Errorf("%q: ** works only in exclude. Copy the directory, with exclude = [\"**\", \"!**/*.EXT\"]", pattern)
	}
	matches, err := w.glob(pattern)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(matches, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	var all []Entry
	previous := ""
	for _, match := range matches {
		entries, _, err := w.selectPath(ctx, match, path.Base(match))
		switch {
		case errors.Is(err, errLeftOut):
			continue
		case err != nil && w.leavesOutLink(match, w.exclude.match(path.Base(match), verdict{})):
			continue
		case err != nil:
			return nil, err
		case path.Base(previous) == path.Base(match):
			return nil, fmt.Errorf("%q matches both %s and %s, which would land on one name: copy them in separate steps", pattern, previous, match)
		}
		all, previous = append(all, entries...), match
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%q matches no file that may be copied from the context %s: correct the pattern or the context", pattern, w.from.dir)
	}
	return all, nil
}

// leavesOutLink reports whether a match is left out by its name, so that it does not matter where a link on its way leads.
func (w *walker) leavesOutLink(match string, byExclude verdict) bool {
	resolved, _ := hostfile.RealPath(filepath.Join(w.from.dir, match))
	return resolved != filepath.Join(w.from.dir, match) && (w.from.ignore.matchFromTop(match).excluded || byExclude.excluded)
}

// selectPath selects a file, or a directory and what it holds, at the place `as` in the tree.
// With no such place, a file keeps its name and a directory gives its contents alone.
func (w *walker) selectPath(ctx context.Context, given, as string) (entries []Entry, isDir bool, err error) {
	source, info, err := w.resolve(given)
	if err != nil {
		return nil, false, err
	}
	root, matched := &node{Entry: Entry{Path: as, Source: source}}, verdicts{ignored: w.from.ignore.matchFromTop(source)}
	if isDir = info.mode.IsDir(); as == "" && !isDir {
		root.Path = path.Base(given)
	}
	if as != "" {
		matched.excluded = w.exclude.match(as, verdict{})
		if as == ".git" && w.omits(source, as) {
			return nil, false, errLeftOut
		}
	}
	if given != source && w.from.ignore.matchFromTop(given).excluded {
		return nil, false, w.ignoredError(given)
	}
	if err := w.walk(ctx, root, matched, info); err != nil {
		return nil, false, err
	}
	switch entries = root.flatten(make([]Entry, 0, root.count())); {
	case root.kept:
		return entries, isDir, nil
	case matched.ignored.excluded || w.empties(source, ""):
		return nil, false, w.ignoredError(given)
	case matched.excluded.excluded || isDir:
		return nil, false, fmt.Errorf("%q %w by exclude", given, errLeftOut)
	case info.mode.IsRegular():
		return nil, false, terraformError(given)
	default:
		return nil, false, fmt.Errorf("%q %w, because it is a socket, a pipe or a device: copy a file or a directory", given, errLeftOut)
	}
}

// resolve follows the links in a path that the user named, and makes sure that it stays in the context.
func (w *walker) resolve(given string) (source string, info fileInfo, err error) {
	resolved, err := hostfile.RealPath(filepath.Join(w.from.dir, given))
	if isMissing(err) {
		return "", info, fmt.Errorf("%q %s %s: correct the path, or the directory that it is relative to", given, DoesNotExist, w.from.dir)
	}
	if err != nil {
		return "", info, err
	}
	if !lexical.Within(resolved, w.from.dir) {
		return "", info, fmt.Errorf("%q leads out of the context %s: move it inside, or set the context to a directory that holds it", given, w.from.dir)
	}
	source, _ = filepath.Rel(w.from.dir, resolved)
	for part := source; part != "."; part = path.Dir(part) {
		info, _ := lstat(filepath.Join(w.from.dir, part))
		name := w.usualName(part, info)
		switch why := omissionOf(name); {
		case why == terraformOutput || w.skips(part) || w.skipsDir(info):
			return "", info, terraformError(given)
		case why == terraformInput && w.omits(join(path.Dir(part), name), name):
			return "", info, fmt.Errorf("%q %w, as Terraform's variable files and its lockfile are. If it holds no secret, add the line !%s to the ignore file", given, errLeftOut, part)
		}
	}
	info, err = lstat(resolved)
	return source, info, err
}

// usualName is the last name of source, in lower case if that is one of Terraform's and the disk takes it for the same file.
func (w *walker) usualName(source string, info fileInfo) string {
	name := path.Base(source)
	if lower := strings.ToLower(name); lower != name && terraformOmission(name) == notOmitted && terraformOmission(lower) != notOmitted {
		if other, err := lstat(filepath.Join(w.from.dir, path.Dir(source), lower)); err == nil && other.key.fileID == info.key.fileID {
			return lower
		}
	}
	return name
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (w *walker) ignoredError(given string) error {
	return fmt.Errorf("%q %w by %s: add the line !%s to that file", given, errLeftOut, w.from.ignoreFile, given)
}

func terraformError(given string) error {
	return fmt.Errorf("%q %w: Terraform's state and plans, the files of build secrets and the provider's own files never reach an image", given, errLeftOut)
}
