package hash

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/credential"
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
	// Key is set for a private key.
	Key bool
}

var readBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

func (h *Hasher) content(ctx context.Context, cache *statCache, at place, key statKey) (content, error) {
	if known, ok := cache.get(key); ok {
		return known, nil
	}
	if key.Size < largeFile || !key.settledBy(time.Now()) {
		return readContent(ctx, cache, at)
	}
	shared, err, _ := h.reading.Do(fmt.Sprint(key), func() (any, error) {
		if known, ok := cache.get(key); ok {
			return known, nil
		}
		hclog.FromContext(ctx).Debug("hashing a large file", "path", at.path())
		return readContent(ctx, cache, at)
	})
	if err != nil && ctx.Err() == nil {
		// The error may be that another image's walk was cancelled.
		return readContent(ctx, cache, at)
	}
	return shared.(content), err
}

func readContent(ctx context.Context, cache *statCache, at place) (content, error) {
	file, err := at.open(regularFile)
	if err != nil {
		return content{}, err
	}
	defer unix.Close(file)
	for range readAttempts {
		started := time.Now()
		before, err := fstat(file)
		if err != nil {
			return content{}, at.failed("stat", err)
		}
		read, err := hashFile(ctx, file, before.key.Size)
		if err != nil {
			return content{}, at.failed("read", err)
		}
		if after, err := fstat(file); err != nil || after.key != before.key {
			continue
		}
		if before.key.settledBy(started) {
			cache.put(before.key, read, file)
		}
		return read, nil
	}
	return content{}, fmt.Errorf("%s keeps changing: wait for what writes it, or name it in .dockerignore", at.path())
}

func hashFile(ctx context.Context, file int, size int64) (read content, err error) {
	buffer := readBuffers.Get().(*[256 << 10]byte)
	defer readBuffers.Put(buffer)
	sum := sha256.New()
	for ctx.Err() == nil {
		n, err := descriptor(file).ReadAt(buffer[:], read.Size)
		if read.Size == 0 {
			read.Terraform = hasTerraformContent(buffer[:n], descriptor(file), size)
			read.Key = credential.IsKey(buffer[:n])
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
