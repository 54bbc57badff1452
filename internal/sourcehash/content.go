package sourcehash

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"
)

const (
	// largeFile is worth sharing one read between images.
	largeFile    = 1 << 20
	readAttempts = 3
)

// content is what reading a file tells.
type content struct {
	Sum       [sha256.Size]byte
	Size      int64
	Terraform bool
}

type fileInfo struct {
	mode fs.FileMode
	key  statKey
}

var readBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func (h *Hasher) content(ctx context.Context, cache *statCache, path string, key statKey) (content, error) {
	if known, ok := cache.get(key); ok {
		return known, nil
	}
	if key.Size < largeFile || !key.settledBy(time.Now()) {
		return readContent(ctx, cache, path)
	}
	shared, err, _ := h.reading.Do(fmt.Sprint(key), func() (any, error) {
		if known, ok := cache.get(key); ok {
			return known, nil
		}
		hclog.FromContext(ctx).Debug("hashing a large file", "path", path)
		return readContent(ctx, cache, path)
	})
	return shared.(content), err
}

func readContent(ctx context.Context, cache *statCache, path string) (content, error) {
	file, err := openRegular(path)
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	for range readAttempts {
		started := time.Now()
		before, err := fstat(file)
		if err != nil {
			return content{}, err
		}
		read, err := hashFile(ctx, file, before.key.Size)
		if err != nil {
			return content{}, err
		}
		if after, err := fstat(file); err != nil || after.key != before.key {
			continue
		}
		if before.key.settledBy(started) {
			cache.put(before.key, read, path)
		}
		return read, nil
	}
	return content{}, fmt.Errorf("%s keeps changing: wait for what writes it, or name it in .dockerignore", path)
}

func hashFile(ctx context.Context, file *os.File, size int64) (read content, err error) {
	buffer := readBuffers.Get().(*[256 << 10]byte)
	defer readBuffers.Put(buffer)
	sum := sha256.New()
	for ctx.Err() == nil {
		n, err := file.ReadAt(buffer[:], read.Size)
		if read.Size == 0 {
			read.Terraform = hasTerraformContent(buffer[:n], file, size)
		}
		sum.Write(buffer[:n])
		read.Size += int64(n)
		if errors.Is(err, io.EOF) {
			sum.Sum(read.Sum[:0])
			return read, nil
		}
		if err != nil {
			return read, err
		}
	}
	return read, context.Cause(ctx)
}

// openRegular does not follow a link, or wait on a pipe, that has taken the file's place.
func openRegular(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

func lstat(path string) (fileInfo, error) {
	var stat unix.Stat_t
	for {
		switch err := unix.Lstat(path, &stat); {
		case err == nil:
			return infoOf(&stat), nil
		case !errors.Is(err, unix.EINTR):
			return fileInfo{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
		}
	}
}

func fstat(file *os.File) (fileInfo, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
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
	//nolint:unconvert // Dev has another type on macOS
	return fileInfo{mode: mode, key: statKey{Device: uint64(stat.Dev), Inode: stat.Ino, Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}}
}
