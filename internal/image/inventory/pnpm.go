package inventory

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// pnpm's store names each file after its checksum. Its index says which packages it has, and their manifests,
// which are among those files, have the licences.
var (
	pnpmFile = lexical.Pattern(`/pnpm/store/v\d+/(files|index)[/.]`)
	// pnpmKey is the end of a key of the index that is a database, which starts with a checksum and a tab.
	pnpmKey = lexical.Pattern(`^(@[\w.~-]+/)?[\w.~-]+@\d[\w.+-]*`)
)

// pnpmEntry is what one file of the store says.
type pnpmEntry struct {
	// indexed has NAME@VERSION for each package.
	indexed []string
	// manifest may also be that of a test or an example inside a package.
	manifest []Package
}

func isInPNPMStore(name string) bool {
	return strings.Contains(name, "/pnpm/store/") && pnpmFile().MatchString(name)
}

func readPNPMEntry(name string, content io.Reader, size int64) *pnpmEntry {
	const largestManifest = 1 << 20
	entry, buffered := &pnpmEntry{}, bufio.NewReader(content)
	switch {
	case strings.HasSuffix(name, "/index.db"):
		for _, err := buffered.ReadSlice('\t'); err == nil || errors.Is(err, bufio.ErrBufferFull); _, err = buffered.ReadSlice('\t') {
			if next, _ := buffered.Peek(512); err == nil && pnpmKey().Match(next) {
				entry.indexed = append(entry.indexed, string(pnpmKey().Find(next)))
			}
		}
	case strings.HasSuffix(name, ".json"):
		var index struct{ Name, Version string }
		_ = json.Unmarshal(readSome(buffered), &index) // A damaged one names nothing.
		entry.indexed = []string{index.Name + "@" + index.Version}
	case size <= largestManifest:
		if first, _ := buffered.Peek(1); string(first) == "{" {
			entry.manifest = readNPMManifest(readSome(buffered))
		}
	}
	if entry.indexed == nil && entry.manifest == nil {
		return nil
	}
	return entry
}

func (in *Inventory) findInPNPMStores() {
	indexed := map[string]bool{}
	var manifests []string
	for name, file := range in.Files {
		if file.pnpm == nil || !isInPNPMStore(name) {
			continue
		}
		for _, id := range file.pnpm.indexed {
			indexed[id] = true
		}
		if file.pnpm.manifest != nil {
			manifests = append(manifests, name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(manifests)) {
		found := in.Files[name].pnpm.manifest
		if id := found[0].Name + "@" + found[0].Version; indexed[id] {
			delete(indexed, id)
			in.add(name, found)
		}
	}
}
