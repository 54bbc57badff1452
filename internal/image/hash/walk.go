package hash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// filesPerTask spreads a large directory over the workers without a goroutine for each file.
const filesPerTask = 64

// walker reads one selection.
type walker struct {
	hasher *Hasher
	from   *Context
	cache  *statCache
	// include excludes all but what it has exceptions for.
	include, exclude *filter
	mode             fs.FileMode
	skip             []string
	// skipDirs finds the skipped directories under any other name.
	skipDirs []fileID
	// asBuildKit keeps each directory that BuildKit would, also where that is empty for no good reason.
	asBuildKit bool
	// seen counts the entries of the directories that have been listed.
	seen atomic.Int64

	mu      sync.Mutex
	omitted []string
}

type node struct {
	Entry
	kept bool
	// sent says that the ignore file lets this through, or something in it. keptIfSent is for a directory that it names.
	sent, keptIfSent bool
	children         []node
}

// verdicts are those of the ignore file on a node's Source, and of the walker's two filters on its Path.
type verdicts struct{ ignored, notIncluded, excluded verdict }

func (v verdicts) wanted() bool { return !v.ignored.excluded && v.admitted() }

func (v verdicts) admitted() bool { return !v.notIncluded.excluded && !v.excluded.excluded }

// listing is a directory whose children are being visited. The last of its tasks closes it.
type listing struct {
	dir     int
	dirPath string
	matched verdicts
	tasks   atomic.Int64
}

func (l *listing) finishTask() {
	if l.tasks.Add(-1) == 0 {
		_ = unix.Close(l.dir)
	}
}

// walk fills in root and all below it, in parallel.
func (w *walker) walk(ctx context.Context, root *node, matched verdicts, info fileInfo) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	path := filepath.Join(w.from.dir, root.Source)
	workers.Go(func() error { return w.visit(ctx, workers, root, wholePath(path), matched, info) })
	if err := workers.Wait(); err != nil {
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w: make it readable, or name it in .dockerignore", err)
		}
		return err
	}
	return nil
}

func (w *walker) visit(ctx context.Context, workers *errgroup.Group, n *node, at place, matched verdicts, info fileInfo) (err error) {
	n.sent = !matched.ignored.excluded
	switch {
	case info.mode.IsDir():
		unwanted := w.include.hides(n.Path, matched.notIncluded) || w.exclude.hides(n.Path, matched.excluded)
		if w.from.ignore.hides(n.Source, matched.ignored) || (unwanted && (n.sent || !w.asBuildKit)) {
			return nil
		}
		n.Mode = fs.ModeDir | 0o755
		n.kept, n.keptIfSent = matched.wanted() && !w.empties(n.Source, n.Path), w.asBuildKit && matched.admitted()
		return w.visitChildren(ctx, workers, n, at, matched)
	case !matched.wanted():
		return nil
	case info.mode&fs.ModeSymlink != 0:
		n.Mode, n.kept = fs.ModeSymlink|0o777, true
		n.Link, err = os.Readlink(at.path())
	case info.mode.IsRegular():
		var read content
		read, err = w.hasher.content(ctx, w.cache, at, info.key)
		n.Mode, n.Size, n.Sum, n.kept = w.fileMode(info.mode), read.Size, read.Sum, !read.Terraform
		n.isKey, n.identity = read.Key, info.key.fingerprint()
	}
	if err == nil && !n.kept {
		w.noteOmitted(n.Source)
	}
	return err
}

func (w *walker) empties(source, name string) bool {
	return !w.asBuildKit && (w.from.ignore.empties(source) || (name != "" && w.exclude.empties(name)))
}

func (w *walker) visitChildren(ctx context.Context, workers *errgroup.Group, parent *node, at place, matched verdicts) error {
	dir, err := at.open(directory)
	if err != nil {
		return err
	}
	in := &listing{dir: dir, dirPath: at.path(), matched: matched}
	in.tasks.Add(1)
	defer in.finishTask()
	names, err := readNames(dir)
	if err != nil {
		return at.failed("readdir", err)
	}
	if w.seen.Add(int64(len(names))) > w.hasher.maxEntries {
		return fmt.Errorf("it holds more than %d files and directories, which is the limit: name the large directories in .dockerignore, or mount them", w.hasher.maxEntries)
	}
	parent.children = make([]node, len(names))
	for start := 0; start < len(names); start += filesPerTask {
		in.tasks.Add(1)
		task := func() error {
			defer in.finishTask()
			for i := start; i < min(start+filesPerTask, len(names)); i++ {
				parent.children[i].Entry = parent.child(names[i])
				if err := w.visitChild(ctx, workers, in, &parent.children[i], names[i]); err != nil {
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

func (w *walker) visitChild(ctx context.Context, workers *errgroup.Group, in *listing, child *node, name string) error {
	matched := verdicts{
		w.from.ignore.match(child.Source, in.matched.ignored), w.include.match(child.Path, in.matched.notIncluded), w.exclude.match(child.Path, in.matched.excluded),
	}
	at := place{dir: in.dir, dirPath: in.dirPath, name: name}
	info, err := at.lstat()
	if w.omits(child.Source, child.Path) || w.skips(child.Source) || w.skipsDir(info) {
		if matched.wanted() {
			w.noteOmitted(child.Source)
		}
		return nil
	}
	if err == nil {
		err = w.visit(ctx, workers, child, at, matched, info)
	}
	// An editor's temporary file may go while we walk.
	if err != nil && errors.Is(err, fs.ErrNotExist) {
		child.kept = false
		return nil
	}
	return err
}

// child names what n holds. Its Path is nearly always the end of its Source, and then shares those bytes.
func (n *node) child(name string) Entry {
	source := join(n.Source, name)
	switch {
	case n.Path == "":
		return Entry{Path: source[len(source)-len(name):], Source: source}
	case n.Source != "." && strings.HasSuffix(n.Source, n.Path):
		return Entry{Path: source[len(n.Source)-len(n.Path):], Source: source}
	}
	return Entry{Path: join(n.Path, name), Source: source}
}

func (w *walker) skips(source string) bool {
	return slices.ContainsFunc(w.skip, func(path string) bool {
		return strings.HasSuffix(path, source) && path == filepath.Join(w.from.dir, source)
	})
}

func (w *walker) skipsDir(info fileInfo) bool {
	return info.mode.IsDir() && slices.Contains(w.skipDirs, info.key.fileID)
}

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
		n.sent = n.sent || n.children[i].sent
	}
	if n.kept = n.kept || len(entries) > own || (n.sent && n.keptIfSent); !n.kept {
		return entries[:before]
	}
	return entries
}

func (n *node) count() int {
	total := 1
	for i := range n.children {
		total += n.children[i].count()
	}
	return total
}

func join(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return dir + "/" + name
}
