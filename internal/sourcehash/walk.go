package sourcehash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// filesPerTask spreads a large directory over the workers without a goroutine for each file.
const filesPerTask = 64

// walker reads one selection.
type walker struct {
	hasher  *Hasher
	from    *Context
	cache   *statCache
	exclude *filter
	mode    fs.FileMode
	skip    []string
}

type node struct {
	Entry
	// ignored is the verdict of the ignore file on Source, and excluded that of `exclude` on Path.
	ignored, excluded verdict
	kept              bool
	children          []node
}

// walk fills in root and all below it, in parallel.
func (w *walker) walk(ctx context.Context, root *node, info fileInfo) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	workers.Go(func() error { return w.visit(ctx, workers, root, info) })
	if err := workers.Wait(); err != nil {
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w: make it readable, or name it in .dockerignore", err)
		}
		return err
	}
	return nil
}

func (w *walker) visit(ctx context.Context, workers *errgroup.Group, n *node, info fileInfo) (err error) {
	wanted := !n.ignored.excluded && !n.excluded.excluded
	hostPath := w.hostPath(n)
	switch {
	case slices.Contains(w.skip, hostPath):
	case info.mode.IsDir():
		if w.from.ignore.hides(n.Source, n.ignored) || w.exclude.hides(n.Path, n.excluded) {
			return nil
		}
		n.Mode = fs.ModeDir | 0o755
		n.kept = wanted && !w.from.ignore.empties(n.Source) && (n.Path == "" || !w.exclude.empties(n.Path))
		return w.visitChildren(ctx, workers, n)
	case !wanted:
	case info.mode&fs.ModeSymlink != 0:
		n.Mode, n.kept = fs.ModeSymlink|0o777, true
		n.Link, err = os.Readlink(hostPath)
	case info.mode.IsRegular():
		var read content
		read, err = w.hasher.content(ctx, w.cache, hostPath, info.key)
		n.Mode, n.Size, n.Sum, n.kept = w.fileMode(info.mode), read.Size, read.Sum, !read.Terraform
	}
	return err
}

func (w *walker) visitChildren(ctx context.Context, workers *errgroup.Group, parent *node) error {
	names, err := readNames(w.hostPath(parent))
	if err != nil {
		return err
	}
	parent.children = make([]node, 0, len(names))
	for _, name := range names {
		if !hasTerraformName(name) && !w.isGit(name) {
			parent.children = append(parent.children, node{Entry: Entry{Path: join(parent.Path, name), Source: join(parent.Source, name)}})
		}
	}
	for chunk := range slices.Chunk(parent.children, filesPerTask) {
		task := func() error {
			for i := range chunk {
				if err := w.visitChild(ctx, workers, parent, &chunk[i]); err != nil {
					return err
				}
			}
			return ctx.Err()
		}
		if !workers.TryGo(task) {
			if err := task(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) visitChild(ctx context.Context, workers *errgroup.Group, parent, child *node) error {
	child.ignored = w.from.ignore.match(child.Source, parent.ignored)
	child.excluded = w.exclude.match(child.Path, parent.excluded)
	info, err := lstat(w.hostPath(child))
	if err == nil {
		err = w.visit(ctx, workers, child, info)
	}
	// An editor's temporary file may go while we walk.
	if errors.Is(err, fs.ErrNotExist) {
		child.kept = false
		return nil
	}
	return err
}

// isGit leaves out .git, which differs in every clone and may hold a token, unless it is asked for.
func (w *walker) isGit(name string) bool {
	return name == ".git" && !w.from.ignore.asksForGit() && !w.exclude.asksForGit()
}

func (w *walker) hostPath(n *node) string { return w.from.dir + "/" + n.Source }

// fileMode follows git: the owner's executable bit alone counts, so the umask does not.
func (w *walker) fileMode(onHost fs.FileMode) fs.FileMode {
	switch {
	case w.mode != 0:
		return w.mode
	case onHost&0o100 != 0:
		return 0o755
	default:
		return 0o644
	}
}

// flatten appends n and what it holds. An excluded directory stays if an exception kept something in it.
func (n *node) flatten(entries []Entry) []Entry {
	before := len(entries)
	if n.Path != "" {
		entries = append(entries, n.Entry)
	}
	own := len(entries)
	for i := range n.children {
		entries = n.children[i].flatten(entries)
	}
	if n.kept = n.kept || len(entries) > own; !n.kept {
		return entries[:before]
	}
	return entries
}

func readNames(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

func join(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return dir + "/" + name
}
