package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// maxAllocation stops git at an object that a few bytes of a pack claim to be huge. An honest one
// that is larger than this is never a delta, and git streams it.
const maxAllocation = "GIT_ALLOC_LIMIT=600m"

// importPack adds a pack to the repository, once every object in it is sound and each tip that
// write returns has all its history. Until then the repository cannot see it. A pack with no tip is dropped.
// The result has the type of each tip.
func (r *repository) importPack(ctx context.Context, write func(io.Writer) ([]tip, error)) (kinds map[string]string, err error) {
	objects := filepath.Join(r.common, "objects")
	// git gc removes a directory of such a name that a kill has left.
	dir, err := os.MkdirTemp(objects, "tmp_objdir-msb-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "pack"), 0o700), os.Mkdir(filepath.Join(dir, "info"), 0o700),
		os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte("..\n"), 0o600)); err != nil {
		return nil, err
	}
	incoming := filepath.Join(dir, "pack", "incoming")
	file, err := os.OpenFile(incoming+".pack", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return nil, err
	}
	tips, err := write(file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil || len(tips) == 0 {
		return nil, err
	}

	apart := r.with("GIT_OBJECT_DIRECTORY="+dir, maxAllocation)
	sum, err := apart.run(ctx, "index-pack", "--strict", "--threads=1", incoming+".pack")
	if err != nil {
		return nil, err
	}
	kinds, err = kindsOf(ctx, apart, idsOf(tips))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(tips, func(t tip) bool { return !t.fits(kinds[t.id]) }) {
		return nil, refusal{errors.New("the guest did not send a commit for it")}
	}
	if err := connected(ctx, apart, idsOf(tips)); err != nil {
		return nil, err
	}

	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o777); err != nil {
		return nil, err
	}
	// git takes a pack to be there once its index is.
	for _, extension := range []string{".pack", ".idx"} {
		to := filepath.Join(objects, "pack", "pack-"+sum+extension)
		if _, err = os.Lstat(to); errors.Is(err, fs.ErrNotExist) {
			err = os.Rename(incoming+extension, to)
		}
		if err != nil {
			return nil, fmt.Errorf("the pack could not be added to %s: %w", objects, err)
		}
	}
	return kinds, nil
}
