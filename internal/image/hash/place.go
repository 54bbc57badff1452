package hash

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// These flags follow no link, and wait on no pipe, that has taken the place of what was listed.
const (
	regularFile = unix.O_NOFOLLOW | unix.O_NONBLOCK
	directory   = unix.O_NOFOLLOW | unix.O_DIRECTORY
)

// place is a name in an open directory. The kernel then looks up one name, and not a whole path.
// Package os would add several system calls to each file.
type place struct {
	dir           int
	dirPath, name string
}

func wholePath(path string) place { return place{dir: unix.AT_FDCWD, name: path} }

func (p place) path() string { return filepath.Join(p.dirPath, p.name) }

func (p place) failed(operation string, err error) error {
	return &fs.PathError{Op: operation, Path: p.path(), Err: err}
}

func (p place) open(flags int) (int, error) {
	file, err := uninterrupted(func() (int, error) { return unix.Openat(p.dir, p.name, flags|unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return 0, p.failed("open", err)
	}
	return file, nil
}

type fileInfo struct {
	mode fs.FileMode
	key  statKey
}

func (p place) lstat() (fileInfo, error) {
	var stat unix.Stat_t
	if _, err := uninterrupted(func() (int, error) { return 0, unix.Fstatat(p.dir, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return fileInfo{}, p.failed("lstat", err)
	}
	return infoOf(&stat), nil
}

func lstat(path string) (fileInfo, error) { return wholePath(path).lstat() }

func fstat(file int) (fileInfo, error) {
	var stat unix.Stat_t
	_, err := uninterrupted(func() (int, error) { return 0, unix.Fstat(file, &stat) })
	return infoOf(&stat), err
}

func infoOf(stat *unix.Stat_t) fileInfo {
	mode := fs.FileMode(stat.Mode & 0o777)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	default:
		mode |= fs.ModeIrregular
	}
	id := fileID{Device: uint64(stat.Dev), Inode: stat.Ino} //nolint:unconvert // Dev has another type on macOS
	return fileInfo{mode: mode, key: statKey{fileID: id, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}}
}

var listBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// readNames lists an open directory, in order.
func readNames(dir int) ([]string, error) {
	buffer := listBuffers.Get().(*[32 << 10]byte)
	defer listBuffers.Put(buffer)
	var names []string
	for {
		n, err := uninterrupted(func() (int, error) { return unix.ReadDirent(dir, buffer[:]) })
		if err != nil || n == 0 {
			slices.Sort(names)
			return names, err
		}
		const usualRecord = 32
		_, _, names = unix.ParseDirent(buffer[:n], -1, slices.Grow(names, n/usualRecord))
	}
}

// descriptor is an open file.
type descriptor int

func (d descriptor) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) {
		n, err := uninterrupted(func() (int, error) { return unix.Pread(int(d), p[read:], offset+int64(read)) })
		switch {
		case err != nil:
			return read, err
		case n == 0:
			return read, io.EOF
		}
		read += n
	}
	return read, nil
}

func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
