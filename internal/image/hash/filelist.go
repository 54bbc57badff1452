package hash

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	fileListHeader = "msb file list 1\n"
	fileListLife   = 90 * 24 * time.Hour
)

var validTreeID = lexical.Pattern(`^[0-9a-f]+$`)

// fileList has a line "PATH\tFINGERPRINT" for each file, in order. A list only makes a plan's
// explanation finer. A path is printable, so it has no tab and sorts as its line does.
type fileList []string

func newFileList(lines []string) fileList {
	slices.Sort(lines)
	return slices.CompactFunc(lines, func(a, b string) bool { return pathOf(a) == pathOf(b) })
}

func pathOf(line string) string {
	path, _, _ := strings.Cut(line, "\t")
	return path
}

// holdsBelow reports whether something is listed inside dir, which ends with a slash.
func (l fileList) holdsBelow(dir string) bool {
	next, _ := slices.BinarySearch(l, dir+"\n") // past the line of dir itself
	return next < len(l) && strings.HasPrefix(l[next], dir)
}

// fileChange has an empty fingerprint on the side that lacks the path.
type fileChange struct{ path, was, is string }

// changesTo yields the paths that differ, in order.
func (l fileList) changesTo(other fileList) iter.Seq[fileChange] {
	return func(yield func(fileChange) bool) {
		for was, is := l, other; len(was) > 0 || len(is) > 0; {
			var change fileChange
			if len(is) == 0 || (len(was) > 0 && pathOf(was[0]) <= pathOf(is[0])) {
				change.path, change.was, _ = strings.Cut(was[0], "\t")
				was = was[1:]
			}
			if len(is) > 0 && (change.was == "" || change.path == pathOf(is[0])) {
				change.path, change.is, _ = strings.Cut(is[0], "\t")
				is = is[1:]
			}
			if change.was != change.is && !yield(change) {
				return
			}
		}
	}
}

// SaveFileLists keeps on the host the lists of files that Inputs may have no room for.
func (h *Hasher) SaveFileLists(ctx context.Context, trees Trees) {
	total := 0
	for _, tree := range trees {
		total += len(tree.Entries)
	}
	if total <= maxListedFiles {
		return
	}
	// Images that share a tree write its list once.
	h.listing.Lock()
	defer h.listing.Unlock()
	for selection, tree := range trees {
		path := h.fileListPath(treeID(tree, selection))
		if now := time.Now(); os.Chtimes(path, now, now) == nil {
			continue
		}
		if err := writeCacheFile(path, fileListHeader, encodeFileList(tree)); err != nil {
			hclog.FromContext(ctx).Warn("cannot save a list of files, so a later plan will name only the step", "error", err)
		}
		hostfile.Expire(filepath.Dir(path), fileListLife)
	}
}

func encodeFileList(tree *Tree) []byte {
	size := 0
	for i := range tree.Entries {
		size += len(tree.Entries[i].Source) + len("\t0123456789ab 0644\n")
	}
	text := make([]byte, 0, size)
	for path, fingerprint := range tree.fingerprints() {
		text = append(append(append(append(text, path...), '\t'), fingerprint...), '\n')
	}
	return text
}

// loadFileList adds the lines of a tree's list to lines.
func (h *Hasher) loadFileList(id string, lines []string) (more []string, found bool) {
	if !validTreeID().MatchString(id) {
		return lines, false
	}
	body, found := readCacheFile(h.fileListPath(id), fileListHeader)
	if !found {
		_ = hostfile.Remove(h.fileListPath(id)) // so that SaveFileLists writes the list anew
	}
	text := string(body)
	lines = slices.Grow(lines, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines, found
}

func (h *Hasher) fileListPath(id string) string { return filepath.Join(h.cacheDir, "files", id) }
