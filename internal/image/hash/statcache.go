package hash

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// statKey identifies one version of one file. A program can set a file's size and modification
// time back, but every write moves its change time, which only the kernel sets.
type statKey struct {
	fileID
	Size, Modified, Changed int64
}

type fileID struct{ Device, Inode uint64 }

func (id fileID) compare(other fileID) int {
	if id.Device != other.Device {
		return cmp.Compare(id.Device, other.Device)
	}
	return cmp.Compare(id.Inode, other.Inode)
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

const (
	statHeader = "msb stat cache 3\n"
	// The key of a deleted file is never asked for again, so records expire.
	statRecordDays = 60

	sumOffset       = 5 * 8
	dayOffset       = sumOffset + sha256.Size
	terraformOffset = dayOffset + 4
	keyOffset       = terraformOffset + 1
	statRecordSize  = keyOffset + 1
)

// statRecord is a key, the file's hash, the day on which it was read, and whether it is Terraform's or a private key.
type statRecord [statRecordSize]byte

func (k statKey) encode() (encoded [sumOffset]byte) {
	for i, number := range [...]uint64{k.Device, k.Inode, uint64(k.Size), uint64(k.Modified), uint64(k.Changed)} {
		binary.LittleEndian.PutUint64(encoded[8*i:], number)
	}
	return encoded
}

func newStatRecord(key statKey, read content) *statRecord {
	var r statRecord
	*(*[sumOffset]byte)(r[:]) = key.encode()
	copy(r[sumOffset:], read.Sum[:])
	binary.LittleEndian.PutUint32(r[dayOffset:], today())
	if read.Terraform {
		r[terraformOffset] = 1
	}
	if read.Key {
		r[keyOffset] = 1
	}
	return &r
}

func (r *statRecord) id() fileID {
	return fileID{binary.LittleEndian.Uint64(r[:]), binary.LittleEndian.Uint64(r[8:])}
}

func (r *statRecord) day() uint32 { return binary.LittleEndian.Uint32(r[dayOffset:]) }

// content is the file's if r, which may be nil, is of this very version of it.
func (r *statRecord) content(key statKey) (content, bool) {
	if r == nil || [sumOffset]byte(r[:]) != key.encode() {
		return content{}, false
	}
	return content{Sum: [sha256.Size]byte(r[sumOffset:]), Size: key.Size, Terraform: r[terraformOffset] == 1, Key: r[keyOffset] == 1}, true
}

// statTable is records in the order of their files' IDs. It is searched as it lies on disk, with no decoding.
type statTable []byte

func (t statTable) len() int { return len(t) / statRecordSize }

func (t statTable) at(i int) *statRecord { return (*statRecord)(t[i*statRecordSize:]) }

func (t statTable) find(id fileID) *statRecord {
	if i, found := sort.Find(t.len(), func(i int) int { return id.compare(t.at(i).id()) }); found {
		return t.at(i)
	}
	return nil
}

// with is a new table, without the records that have expired or that newer replaces.
func (t statTable) with(newer map[fileID]*statRecord) statTable {
	merged := make(statTable, 0, len(t)+len(newer)*statRecordSize)
	ids, oldest := slices.SortedFunc(maps.Keys(newer), fileID.compare), today()-statRecordDays
	for i := range t.len() {
		old := t.at(i)
		for ; len(ids) > 0 && ids[0].compare(old.id()) <= 0; ids = ids[1:] {
			merged = append(merged, newer[ids[0]][:]...)
		}
		if old.day() >= oldest && newer[old.id()] == nil {
			merged = append(merged, old[:]...)
		}
	}
	for _, id := range ids {
		merged = append(merged, newer[id][:]...)
	}
	return merged
}

// statCache remembers the hashes of the files under one root.
type statCache struct {
	path  string
	saved atomic.Pointer[statTable]

	mu          sync.RWMutex
	unsaved     map[fileID]*statRecord
	trustworthy map[uint64]bool // by device
}

func (h *Hasher) statCache(root string) *statCache {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.caches[root] == nil {
		c := &statCache{path: filepath.Join(h.cacheDir, "stat", lexical.Key(root)), unsaved: map[fileID]*statRecord{}, trustworthy: map[uint64]bool{}}
		records, _ := readCacheFile(c.path, statHeader) // no cache is only slower
		c.saved.Store(new(statTable(records)))
		h.caches[root] = c
	}
	return h.caches[root]
}

func (c *statCache) get(key statKey) (content, bool) {
	saved := c.saved.Load()
	if known, ok := saved.find(key.fileID).content(key); ok {
		return known, true
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if newer := c.saved.Load(); newer != saved {
		return newer.find(key.fileID).content(key)
	}
	return c.unsaved[key.fileID].content(key)
}

func (c *statCache) put(key statKey, read content, file int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	trusted, known := c.trustworthy[key.Device]
	if !known {
		trusted = keepsChangeTimes(file)
		c.trustworthy[key.Device] = trusted
	}
	if trusted && read.Size == key.Size {
		c.unsaved[key.fileID] = newStatRecord(key, read)
	}
}

func (c *statCache) save(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsaved) == 0 {
		return
	}
	table := c.saved.Load().with(c.unsaved)
	c.saved.Store(&table)
	c.unsaved = map[fileID]*statRecord{}
	if err := writeCacheFile(c.path, statHeader, table); err != nil {
		hclog.FromContext(ctx).Warn("cannot save the stat cache, so hashing stays slow", "error", err)
	}
	hostfile.Expire(filepath.Dir(c.path), statRecordDays*24*time.Hour)
}

func today() uint32 { return uint32(time.Now().Unix() / (24 * 60 * 60)) }
