package sourcehash

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// statKey identifies one version of one file. A program can set a file's size and modification
// time back, but every write moves its change time, which only the kernel sets.
type statKey struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}

// settledBy reports whether any write after t must give the file another key. Until the file
// system's clock has ticked, a second write could leave the same change time.
func (k statKey) settledBy(t time.Time) bool {
	tick := 50 * time.Millisecond
	if k.Changed%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	return t.Sub(time.Unix(0, k.Changed)) > tick
}

type statEntry struct {
	sum       [sha256.Size]byte
	terraform bool
	// written is in days. The key of a deleted file is never asked for again, so entries expire.
	written uint32
}

const (
	statHeader     = "msb stat cache 1\n"
	statRecordSize = 5*8 + sha256.Size + 4 + 1
	statEntryDays  = 60
)

// statCache remembers the hashes of the files under one root. Its file ends with a checksum,
// and one that is damaged or of another format is read as empty.
type statCache struct {
	path string

	mu          sync.RWMutex
	entries     map[statKey]statEntry
	trustworthy map[uint64]bool // by device
	dirty       bool
}

func (h *Hasher) statCache(root string) *statCache {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.caches[root] == nil {
		path := filepath.Join(h.cacheDir, "stat", hostfile.Key(root))
		data, _ := os.ReadFile(path) // no cache is only slower
		h.caches[root] = &statCache{path: path, entries: decodeStatCache(data), trustworthy: map[uint64]bool{}}
	}
	return h.caches[root]
}

func (c *statCache) get(key statKey) (content, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry, ok := c.entries[key]
	return content{Sum: entry.sum, Size: key.Size, Terraform: entry.terraform}, ok
}

func (c *statCache) put(key statKey, read content, path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	trusted, known := c.trustworthy[key.Device]
	if !known {
		trusted = keepsChangeTimes(path)
		c.trustworthy[key.Device] = trusted
	}
	if trusted && read.Size == key.Size {
		c.entries[key], c.dirty = statEntry{sum: read.Sum, terraform: read.Terraform, written: today()}, true
	}
}

func (c *statCache) save(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.dirty {
		return
	}
	c.dirty = false
	if err := hostfile.Write(c.path, encodeStatCache(c.entries), 0o600); err != nil {
		hclog.FromContext(ctx).Warn("cannot save the stat cache, so hashing stays slow", "error", err)
	}
	hostfile.Expire(filepath.Dir(c.path), statEntryDays*24*time.Hour)
}

func encodeStatCache(entries map[statKey]statEntry) []byte {
	data := append(make([]byte, 0, len(statHeader)+len(entries)*statRecordSize+sha256.Size), statHeader...)
	oldest := today() - statEntryDays
	for key, entry := range entries {
		if entry.written < oldest {
			continue
		}
		for _, number := range [...]uint64{key.Device, key.Inode, uint64(key.Size), uint64(key.Modified), uint64(key.Changed)} {
			data = binary.LittleEndian.AppendUint64(data, number)
		}
		data = append(binary.LittleEndian.AppendUint32(append(data, entry.sum[:]...), entry.written), 0)
		if entry.terraform {
			data[len(data)-1] = 1
		}
	}
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func decodeStatCache(data []byte) map[statKey]statEntry {
	entries := make(map[statKey]statEntry, len(data)/statRecordSize)
	end := len(data) - sha256.Size
	if end < 0 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return entries
	}
	records, ours := bytes.CutPrefix(data[:end], []byte(statHeader))
	for ; ours && len(records) >= statRecordSize; records = records[statRecordSize:] {
		number := func(i int) uint64 { return binary.LittleEndian.Uint64(records[8*i:]) }
		key := statKey{Device: number(0), Inode: number(1), Size: int64(number(2)), Modified: int64(number(3)), Changed: int64(number(4))}
		rest := records[5*8:]
		entries[key] = statEntry{sum: [sha256.Size]byte(rest), written: binary.LittleEndian.Uint32(rest[sha256.Size:]), terraform: rest[sha256.Size+4] == 1}
	}
	return entries
}

func today() uint32 { return uint32(time.Now().Unix() / (24 * 60 * 60)) }
