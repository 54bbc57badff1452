package hash

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
)

// Tree is what one selection holds, with nothing of the host left in it: no times, no owners,
// and no permission but the executable bit. Images may share a tree, so a tree is never changed.
type Tree struct {
	// Entries has each directory before what it holds, and names in order within a directory.
	Entries []Entry
	// OneFile is set when the selection names a file, which is then the only entry.
	OneFile bool
	Digest  string

	contextDir string
	// omitted is what our defaults left out, by its place in the context.
	omitted []string
	// texts is the content of the entries that are not on the host as they are, by their paths.
	texts map[string][]byte
}

// Entry is a file, a directory or a symbolic link.
type Entry struct {
	// Path is the entry's place in the tree, and Source its place in the context.
	Path, Source string
	Mode         fs.FileMode
	isKey        bool
	Size         int64
	Sum          [sha256.Size]byte
	Link         string
	// identity tells a file of the host under any name. Neither identity nor isKey is hashed.
	identity uint64
}

func newTree(contextDir string, entries []Entry, oneFile bool) *Tree {
	sum := sha256.New()
	out := bufio.NewWriter(sum)
	record := fmt.Appendf(nil, "%t", oneFile)
	for i := range entries {
		// Neither a path nor a link can hold a NUL, so no two trees give the same bytes.
		record = append(append(record, entries[i].Path...), 0)
		record = append(append(record, entries[i].Link...), 0)
		record = append(binary.BigEndian.AppendUint32(record, uint32(entries[i].Mode)), entries[i].Sum[:]...)
		_, _ = out.Write(record)
		record = record[:0]
	}
	_ = out.Flush()
	return &Tree{Entries: entries, OneFile: oneFile, Digest: hex.EncodeToString(sum.Sum(nil)), contextDir: contextDir}
}

func (t *Tree) without(omitted []string) *Tree {
	t.omitted = slices.Compact(slices.Sorted(slices.Values(omitted)))
	return t
}

// Find is the entry at a path of the tree, or nil.
func (t *Tree) Find(path string) *Entry {
	if i, found := sort.Find(len(t.Entries), func(i int) int { return inWalkOrder(path, t.Entries[i].Path) }); found {
		return &t.Entries[i]
	}
	return nil
}

// ReadFile reads a file of the tree, up to maxManifestSize.
func (t *Tree) ReadFile(entry *Entry) ([]byte, error) {
	file, err := t.Open(entry)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxManifestSize))
}

// Open reads a file of the tree. If the file no longer has the bytes that were hashed, the
// reader ends with an error in place of io.EOF.
func (t *Tree) Open(entry *Entry) (io.ReadCloser, error) {
	if text, derived := t.texts[entry.Path]; derived {
		return io.NopCloser(bytes.NewReader(text)), nil
	}
	path := filepath.Join(t.contextDir, entry.Source)
	file, err := wholePath(path).open(regularFile)
	if err != nil {
		return nil, err
	}
	return &verifiedFile{file: os.NewFile(uintptr(file), path), entry: entry, sum: sha256.New()}, nil
}

type verifiedFile struct {
	file  *os.File
	entry *Entry
	sum   hash.Hash
}

func (v *verifiedFile) Read(p []byte) (int, error) {
	n, err := v.file.Read(p)
	_, _ = v.sum.Write(p[:n])
	if err == io.EOF && [sha256.Size]byte(v.sum.Sum(nil)) != v.entry.Sum {
		return n, fmt.Errorf("%s changed after it was hashed", v.entry.Source)
	}
	return n, err
}

func (v *verifiedFile) Close() error { return v.file.Close() }
