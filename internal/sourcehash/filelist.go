package sourcehash

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const fileListLife = 90 * 24 * time.Hour

var validTreeID = regexp.MustCompile(`^[0-9a-f]+$`)

// fileList names the files of one tree. It only makes a plan's explanation finer.
type fileList struct {
	Files map[string]string `json:"files"`
}

func (fileList) FormatVersion() int { return 1 }

func (l fileList) Validate() error {
	if l.Files == nil {
		return errors.New("it lists no files")
	}
	return nil
}

// Remember keeps on the host the lists of files that Inputs may have no room for.
func (h *Hasher) Remember(ctx context.Context, trees Trees) {
	total := 0
	for _, tree := range trees {
		total += len(tree.Entries)
	}
	if total <= maxListedFiles {
		return
	}
	for selection, tree := range trees {
		path := h.fileListPath(treeID(tree, selection))
		if now := time.Now(); os.Chtimes(path, now, now) == nil {
			continue
		}
		if err := hostfile.Save(path, fileList{Files: tree.fingerprints()}); err != nil {
			hclog.FromContext(ctx).Warn("cannot save a list of files, so a later plan will name only the step", "error", err)
		}
		hostfile.Expire(filepath.Dir(path), fileListLife)
	}
}

func (h *Hasher) recall(id string) (map[string]string, bool) {
	if !validTreeID.MatchString(id) {
		return nil, false
	}
	list, found, err := hostfile.Load[fileList](h.fileListPath(id))
	if err != nil {
		_ = hostfile.Remove(h.fileListPath(id)) // so that Remember writes it anew
	}
	return list.Files, found
}

func (h *Hasher) fileListPath(id string) string {
	return filepath.Join(h.cacheDir, "files", id+".json")
}
