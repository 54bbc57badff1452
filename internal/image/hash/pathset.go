package hash

import (
	"hash/maphash"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

var pathSeed = maphash.MakeSeed()

// fingerprint is the same under every name of a file.
func (id fileID) fingerprint() uint64 { return maphash.Comparable(pathSeed, id) }

// PathSet tells which of the host's files some trees hold. It is small enough to outlive them.
// It has each file's path beside its identity, because an editor saves by making a new file.
type PathSet map[string][]uint64

// Add takes in the files of trees.
func (s PathSet) Add(trees Trees) {
	for _, tree := range trees {
		sums := slices.Grow(s[tree.contextDir], 2*len(tree.Entries))
		for i := range tree.Entries {
			if entry := &tree.Entries[i]; entry.Mode.IsRegular() {
				sums = append(sums, maphash.String(pathSeed, entry.Source), entry.identity)
			}
		}
		s[tree.contextDir] = sums
	}
}

// Find reports whether a file is in the set under any name. name is hostPath, unless the set has the file by another.
func (s PathSet) Find(hostPath string) (name string, found bool) {
	resolved, err := realPath(hostPath)
	if err != nil {
		return "", false
	}
	id, _ := hostfile.Identify(resolved)
	for dir, sums := range s {
		has := func(source string) bool { return slices.Contains(sums, maphash.String(pathSeed, source)) }
		if source, _ := filepath.Rel(dir, resolved); has(source) {
			return hostPath, true
		}
		if !slices.Contains(sums, fileID(id).fingerprint()) {
			continue
		}
		for _, source := range hostfile.Locate(resolved).NamesIn(hostfile.Locate(dir)) {
			if has(source) {
				return filepath.Join(dir, source), true
			}
		}
		return hostPath, true
	}
	return "", false
}
