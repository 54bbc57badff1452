// Package gitindex tells which files git tracks. It reads the index itself, because git would run
// what an untrusted repository's settings name, and because the frontend's image has no git.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"path"
	"strings"
)

// Tracked gives those of files that the nearest repository above each one tracks. Paths are
// absolute, and read gives nil for what is not a readable file. In doubt a file is not tracked.
func Tracked(read func(path string) []byte, files []string) map[string]bool {
	indexes, wanted := map[string][]byte{}, map[string]map[string]bool{}
	for _, file := range files {
		for dir := file; dir != "/"; {
			dir = path.Dir(dir)
			if _, looked := indexes[dir]; !looked {
				indexes[dir], wanted[dir] = indexOf(read, dir), map[string]bool{}
			}
			if indexes[dir] != nil {
				wanted[dir][strings.TrimPrefix(file[len(dir):], "/")] = true
				break
			}
		}
	}
	tracked := map[string]bool{}
	for dir, index := range indexes {
		// The index does not say which hash its repository uses, but it parses with only one.
		for _, hashSize := range []int{sha1.Size, sha256.Size} {
			for _, name := range find(index, hashSize, wanted[dir]) {
				tracked[path.Join(dir, name)] = true
			}
		}
	}
	return tracked
}

func indexOf(read func(path string) []byte, checkout string) []byte {
	dotGit := path.Join(checkout, ".git")
	if index := read(path.Join(dotGit, "index")); index != nil {
		return index
	}
	// A worktree and a submodule have a file there.
	gitDir, isPointer := strings.CutPrefix(strings.TrimRight(string(read(dotGit)), "\r\n"), "gitdir: ")
	switch {
	case !isPointer:
		return nil
	case path.IsAbs(gitDir):
		return read(path.Join(gitDir, "index"))
	}
	return read(path.Join(checkout, gitDir, "index"))
}

// The layout of an index, as in gitformat-index(5).
const (
	headerSize   = 12
	statSize     = 40
	flagsSize    = 2
	extendedFlag = 0x4000
	lengthMask   = 0x0fff
	// Version 4 gives each name as a change to the one before, and pads no entry.
	compressedVersion = 4
	longestName       = 32 << 10
)

// find gives the names in wanted that the index has. It gives none if the index does not parse.
func find(index []byte, hashSize int, wanted map[string]bool) (found []string) {
	if len(index) < headerSize || !bytes.HasPrefix(index, []byte("DIRC")) {
		return nil
	}
	version, rest := binary.BigEndian.Uint32(index[4:]), index[headerSize:]
	if version > compressedVersion {
		return nil
	}
	var name []byte
	for range binary.BigEndian.Uint32(index[8:]) {
		at := statSize + hashSize + flagsSize
		if len(rest) < at+flagsSize {
			return nil
		}
		flags := binary.BigEndian.Uint16(rest[at-flagsSize:])
		if flags&extendedFlag != 0 {
			at += flagsSize
		}
		dropped := len(name)
		if version == compressedVersion {
			var size int
			dropped, size = varint(rest[at:])
			at += size
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 || dropped > len(name) {
			return nil
		}
		name = append(name[:len(name)-dropped], rest[at:at+length]...)
		if at += length + 1; version != compressedVersion {
			at = (at + 7) &^ 7
		}
		if at > len(rest) || len(name) > longestName || int(flags&lengthMask) != min(len(name), lengthMask) {
			return nil
		}
		if rest = rest[at:]; wanted[string(name)] {
			found = append(found, string(name))
		}
	}
	return found
}

// varint reads git's own encoding, which is not that of package binary.
func varint(data []byte) (value, size int) {
	for _, b := range data {
		value, size = value<<7|int(b&0x7f), size+1
		if b&0x80 == 0 || value > longestName {
			break
		}
		value++
	}
	return value, size
}
