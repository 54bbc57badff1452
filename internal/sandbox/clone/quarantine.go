package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxAllocation stops git at an object that a few bytes of a pack claim to be huge. An honest one
// that is larger than this is never a delta, and git streams it.
const maxAllocation = "GIT_ALLOC_LIMIT=600m"

// importPack adds a pack to the repository, once every object in it is sound and each of tips is
// a commit with all its history. Until then the repository cannot see it.
func (r *repository) importPack(ctx context.Context, tips []string, write func(*os.File) error) error {
	objects := filepath.Join(r.common, "objects")
	// git gc removes a directory of such a name that a kill has left.
	dir, err := os.MkdirTemp(objects, "tmp_objdir-msb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "pack"), 0o700), os.Mkdir(filepath.Join(dir, "info"), 0o700),
		os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte("..\n"), 0o600)); err != nil {
		return err
	}
	incoming := filepath.Join(dir, "pack", "incoming")
	file, err := os.OpenFile(incoming+".pack", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}

	apart := r.with("GIT_OBJECT_DIRECTORY="+dir, maxAllocation)
	sum, err := apart.run(ctx, "index-pack", "--strict", "--threads=1", incoming+".pack")
	if err != nil {
		return err
	}
	kinds, err := apart.feed(ctx, tips, "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	if kinds+"\n" != strings.Repeat("commit\n", len(tips)) {
		return refusal{errors.New("the guest did not send a commit for it")}
	}
	if err := connected(ctx, apart, tips); err != nil {
		return err
	}

	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o777); err != nil {
		return err
	}
	// git takes a pack to be there once its index is.
	for _, extension := range []string{".pack", ".idx"} {
		to := filepath.Join(objects, "pack", "pack-"+sum+extension)
		if _, err = os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
			err = os.Rename(incoming+extension, to)
		}
		if err != nil {
			return fmt.Errorf("the pack could not be added to %s: %w", objects, err)
		}
	}
	return nil
}
