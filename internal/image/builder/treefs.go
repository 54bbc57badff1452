package builder

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/tonistiigi/fsutil"
	"github.com/tonistiigi/fsutil/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

// treeFS shows BuildKit a hashed tree in place of the host's directory.
type treeFS struct {
	tree  *hash.Tree
	abort func(error)
}

// Walk gives the whole tree: our LLB asks for nothing less, so nothing is ever skipped.
func (t *treeFS) Walk(ctx context.Context, _ string, visit fs.WalkDirFunc) error {
	for i := range t.tree.Entries {
		entry := &t.tree.Entries[i]
		stat := &types.Stat{Path: entry.Path, Mode: uint32(entry.Mode), Size: entry.Size, Linkname: entry.Link, ModTime: contentTime(entry)}
		if entry.Link != "" {
			stat.Size = int64(len(entry.Link))
		}
		if err := visit(entry.Path, &fsutil.DirEntryInfo{Stat: stat}, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// contentTime is a modification time made of 60 bits of the file's hash. BuildKit keeps its copy
// of a file whose size and time are unchanged, so the time must change whenever the bytes do.
func contentTime(entry *hash.Entry) int64 {
	return int64(binary.BigEndian.Uint64(entry.Sum[:])>>4) + int64(time.Second)
}

// Open never fails, because fsutil sends a file that it cannot open as an empty one.
func (t *treeFS) Open(path string) (io.ReadCloser, error) {
	file := &sentFile{abort: t.abort, err: &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}}
	if entry := t.tree.Find(strings.TrimPrefix(path, "/")); entry != nil {
		file.content, file.err = t.tree.Open(entry)
	}
	return file, nil
}

// sentFile aborts the build when it fails. fsutil would only stop sending, and both sides would wait for ever.
type sentFile struct {
	content io.ReadCloser
	err     error
	abort   func(error)
}

func (f *sentFile) Read(p []byte) (n int, err error) {
	if f.err == nil {
		n, f.err = f.content.Read(p)
	}
	if f.err != nil && !errors.Is(f.err, io.EOF) {
		f.abort(f.err)
	}
	return n, f.err
}

func (f *sentFile) Close() error {
	if f.content == nil {
		return nil
	}
	return f.content.Close()
}
