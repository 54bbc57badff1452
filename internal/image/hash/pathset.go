package hash

import (
	"hash/maphash"
	"path/filepath"
	"slices"
)

var pathSeed = maphash.MakeSeed()

// PathSet tells which of the host's files some trees hold. It is small enough to outlive them.
type PathSet map[string][]uint64

// Add takes in the files of trees.
func (s PathSet) Add(trees Trees) {
	for _, tree := range trees {
		sums := slices.Grow(s[tree.contextDir], len(tree.Entries))
		for i := range tree.Entries {
			if tree.Entries[i].Mode.IsRegular() {
				sums = append(sums, maphash.String(pathSeed, tree.Entries[i].Source))
			}
		}
		s[tree.contextDir] = sums
	}
}

// Holds reports whether a file is in the set, under whichever link it is named.
func (s PathSet) Holds(hostPath string) bool {
	resolved, err := realPath(hostPath)
	for dir, sums := range s {
		if source, _ := filepath.Rel(dir, resolved); err == nil && slices.Contains(sums, maphash.String(pathSeed, source)) {
			return true
		}
	}
	return false
}
