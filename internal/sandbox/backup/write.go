package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/containerd/continuity/sysx"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

type writer struct {
	*tar.Writer
	buffer []byte
	// named has the first entry of each file that has several names.
	named map[uint64]string
}

// Write streams a backup of the root disk's file, and of a directory for each of the manifest's volumes. Nothing may change them meanwhile.
func Write(ctx context.Context, to io.Writer, manifest Manifest, root string, volumes []string) error {
	// The frame is ended only by a success, so that no part of a backup passes for a whole one.
	packed, err := zstd.NewWriter(contextWriter{ctx, to}, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithConcurrentBlocks(true))
	if err != nil {
		return err
	}
	defer packed.Reset(io.Discard)
	w := writer{Writer: tar.NewWriter(packed), buffer: make([]byte, bufferSize)}
	manifest.Version = formatVersion
	text, _ := json.Marshal(manifest) // plain data cannot fail
	if err := w.entry(&tar.Header{Name: manifestName, Mode: 0o600, ModTime: manifest.Time}, bytes.NewReader(text), int64(len(text))); err != nil {
		return err
	}
	file, err := os.Open(root)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := w.file(&tar.Header{Name: RootName, Mode: 0o600, ModTime: manifest.Time}, file); err != nil {
		return err
	}
	for i, dir := range volumes {
		if err := w.tree(VolumeName(i), dir); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return packed.Close()
}

type contextWriter struct {
	ctx context.Context
	io.Writer
}

func (w contextWriter) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.Writer.Write(data)
}

func (w writer) entry(header *tar.Header, content io.Reader, size int64) error {
	header.Size, header.Format = size, tar.FormatPAX
	if err := w.WriteHeader(header); err != nil || size == 0 {
		return err
	}
	_, err := io.CopyBuffer(w.Writer, content, w.buffer)
	return err
}

func (w writer) file(header *tar.Header, file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if hole, err := file.Seek(0, unix.SEEK_HOLE); err != nil || hole >= size {
		return w.entry(header, io.NewSectionReader(file, 0, size), size)
	}
	if header.PAXRecords == nil {
		header.PAXRecords = map[string]string{}
	}
	header.PAXRecords[sizeRecord] = strconv.FormatInt(size, 10)
	if err := w.entry(header, nil, 0); err != nil {
		return err
	}
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err == nil {
			end, err = file.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			// The name differs, so that an ordinary tar does not write each range over the last.
			offset := strconv.FormatInt(start, 10)
			part := &tar.Header{Name: header.Name + "@" + offset, Mode: 0o600, PAXRecords: map[string]string{offsetRecord: offset}}
			err = w.entry(part, io.NewSectionReader(file, start, end-start), end-start)
		}
		if err != nil {
			return err
		}
	}
}

// tree follows no link, because a guest has written the directory.
func (w writer) tree(name, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	w.named = map[uint64]string{}
	return filepath.Walk(dir+"/", func(at string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		below, _ := filepath.Rel(dir, at) // The walk stays below dir.
		header := &tar.Header{Name: path.Join(name, below), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), PAXRecords: xattrsOf(at)}
		return w.node(root, below, header, info)
	})
}

func (w writer) node(root *os.Root, below string, header *tar.Header, info fs.FileInfo) (err error) {
	switch identity := info.Sys().(*syscall.Stat_t); {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = root.Readlink(below); err != nil {
			return err
		}
	case !info.Mode().IsRegular():
		return nil // A socket or a pipe holds no data.
	case w.named[identity.Ino] != "":
		header.Typeflag, header.Linkname = tar.TypeLink, w.named[identity.Ino]
	default:
		if identity.Nlink > 1 {
			w.named[identity.Ino] = header.Name
		}
		file, err := root.Open(below)
		if err != nil {
			return err
		}
		defer file.Close()
		return w.file(header, file)
	}
	return w.entry(header, nil, 0)
}

// xattrsOf has what msb knows of a file in a directory volume: its owner and its kind in the guest.
func xattrsOf(path string) map[string]string {
	records := map[string]string{}
	names, _ := sysx.LListxattr(path) // Some file systems have none.
	for _, name := range names {
		if value, err := sysx.LGetxattr(path, name); err == nil && strings.HasPrefix(name, "user.") {
			records[xattrRecord+name] = string(value)
		}
	}
	return records
}
