package pipeline

import (
	"io"
	"maps"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// maxManifestSize is far above any real lockfile.
const maxManifestSize = 64 << 20

// checkManifests finds at plan time what npm would refuse, or would accept and should not.
func (s *Source) checkManifests(trees sourcehash.Trees) {
	for _, name := range slices.Sorted(maps.Keys(s.Image.Prebake)) {
		at := strict.Path("prebake").Key(name)
		if s.Image.Prebake[name].PackageJSON == "" || s.Problems().Touch(at) {
			continue
		}
		manifest, lockfile := s.read(trees, at.Key("package_json")), s.read(trees, at.Key("lockfile"))
		if !s.Problems().Touch(at) {
			s.add(s.Image.ValidateManifest(name, manifest, lockfile)...)
		}
	}
}

// read is nil when no file is selected at origin.
func (s *Source) read(trees sourcehash.Trees, origin strict.Path) (data []byte) {
	for selection, tree := range trees {
		if selection.Origin != origin {
			continue
		}
		file, err := tree.Open(&tree.Entries[0])
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(file, maxManifestSize))
			_ = file.Close()
		}
		if err != nil {
			s.add(strict.Problem{Path: origin, Message: err.Error()})
		}
	}
	return data
}
