package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Reader is a backup whose manifest has been read.
type Reader struct {
	Manifest Manifest
	packed   *zstd.Decoder
	archive  *tar.Reader
	buffer   []byte
	// next is the entry that has been read ahead, and nil after the last.
	next *tar.Header
}

func damaged(err error) error {
	return fmt.Errorf("the file is not a whole backup of msbtf's (%w), so nothing was changed", err)
}

// Open reads the manifest. The caller must call Close.
func Open(from io.Reader) (*Reader, error) {
	packed, err := zstd.NewReader(from)
	if err != nil {
		return nil, err
	}
	r := &Reader{packed: packed, archive: tar.NewReader(packed), buffer: make([]byte, bufferSize)}
	if err = r.advance(); err == nil && (r.next == nil || r.next.Name != manifestName || json.NewDecoder(io.LimitReader(r.archive, bufferSize)).Decode(&r.Manifest) != nil) {
		err = damaged(errors.New("it has no manifest"))
	}
	if err == nil {
		err = r.Manifest.check()
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close frees the decoder.
func (r *Reader) Close() { r.packed.Close() }

func (r *Reader) advance() (err error) {
	if r.next, err = r.archive.Next(); errors.Is(err, io.EOF) {
		// Only the end of the stream has its checksum.
		_, err = io.Copy(io.Discard, r.packed)
	}
	if err != nil {
		return damaged(err)
	}
	return nil
}

// Unpack writes RootName into one empty directory, and each VolumeName into another. It succeeds only for a backup that is whole.
func (r *Reader) Unpack(ctx context.Context, rootDir, volumesDir string) error {
	err := r.advance()
	if err == nil && (r.next == nil || r.next.Name != RootName || r.next.Typeflag != tar.TypeReg) {
		err = damaged(errors.New("it has no disk"))
	}
	if err == nil {
		err = r.unpack(ctx, rootDir, RootName)
	}
	if err == nil && msb.FileSize(filepath.Join(rootDir, RootName)) != r.Manifest.RootSize {
		err = damaged(errors.New("its disk has another size than its manifest says"))
	}
	for i := 0; i < len(r.Manifest.Volumes) && err == nil; i++ {
		if r.next == nil || r.next.Name != VolumeName(i) || r.next.Typeflag != tar.TypeDir {
			return damaged(errors.New("it lacks a volume"))
		}
		err = r.unpack(ctx, volumesDir, VolumeName(i))
	}
	if err == nil && r.next != nil {
		err = damaged(fmt.Errorf("it has the entry %.100q", r.next.Name))
	}
	return hostfile.Explain(err)
}

// unpack takes the entries of top, and those below it. No link in them leads a write out of dir.
func (r *Reader) unpack(ctx context.Context, dir, top string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var dirs []*tar.Header
	for r.next != nil && lexical.Within(r.next.Name, top) && err == nil {
		switch header := r.next; header.Typeflag {
		case tar.TypeReg:
			err = r.file(ctx, root, header)
			continue
		case tar.TypeDir:
			dirs, err = append(dirs, header), root.Mkdir(header.Name, 0o700)
		case tar.TypeSymlink:
			err = root.Symlink(header.Linkname, header.Name)
		case tar.TypeLink:
			if !lexical.Within(header.Linkname, top) {
				return damaged(fmt.Errorf("its link %.100q leads out of a volume", header.Name))
			}
			err = root.Link(header.Linkname, header.Name)
		}
		if err == nil {
			err = r.advance()
		}
	}
	// A directory may be one that cannot be written, so it gets its mode last.
	for _, header := range slices.Backward(dirs) {
		var dir *os.File
		if err == nil {
			dir, err = root.Open(header.Name)
		}
		if err == nil {
			err = finish(root, dir, header)
		}
	}
	return err
}

// file takes an entry and its ranges.
func (r *Reader) file(ctx context.Context, root *os.Root, header *tar.Header) error {
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	size, _ := strconv.ParseInt(header.PAXRecords[sizeRecord], 10, 64) // A file with no holes has no such record.
	if err := file.Truncate(max(size, header.Size)); err != nil {
		return err
	}
	for offset := int64(0); ; {
		if err := r.copy(ctx, file, offset); err != nil {
			return err
		}
		if err := r.advance(); err != nil {
			return err
		}
		if r.next == nil || r.next.PAXRecords[offsetRecord] == "" {
			return finish(root, file, header)
		}
		if offset, err = strconv.ParseInt(r.next.PAXRecords[offsetRecord], 10, 64); err != nil {
			return damaged(err)
		}
	}
}

var zeros [bufferSize]byte

// copy leaves a hole for each buffer of zeros.
func (r *Reader) copy(ctx context.Context, file *os.File, offset int64) error {
	for left := r.next.Size; left > 0 && ctx.Err() == nil; {
		data := r.buffer[:min(left, bufferSize)]
		if _, err := io.ReadFull(r.archive, data); err != nil {
			return damaged(err)
		}
		if !bytes.Equal(data, zeros[:len(data)]) {
			if _, err := file.WriteAt(data, offset); err != nil {
				return err
			}
		}
		offset, left = offset+int64(len(data)), left-int64(len(data))
	}
	return context.Cause(ctx)
}

// finish gives a file its attributes, and closes it.
func finish(root *os.Root, file *os.File, header *tar.Header) (err error) {
	for key, value := range header.PAXRecords {
		if name, isXattr := strings.CutPrefix(key, xattrRecord); isXattr && strings.HasPrefix(name, "user.") {
			err = errors.Join(err, unix.Fsetxattr(int(file.Fd()), name, []byte(value), 0))
		}
	}
	return errors.Join(err, file.Chmod(fs.FileMode(header.Mode).Perm()), file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
