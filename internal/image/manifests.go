package image

import (
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (s *Source) checkManifests(trees hash.Trees) {
	s.add(s.Image.ValidateManifests(func(origin strict.Path) []byte { return s.read(trees, origin) })...)
}

// read is nil when no file is selected at origin.
func (s *Source) read(trees hash.Trees, origin strict.Path) (data []byte) {
	for selection, tree := range trees {
		if selection.Origin != origin {
			continue
		}
		file, err := tree.Open(&tree.Entries[0])
		if err == nil {
			data, err = io.ReadAll(io.LimitReader(file, hash.MaxManifestSize))
			_ = file.Close()
		}
		if err != nil {
			s.add(strict.Problem{Path: origin, Message: err.Error()})
		}
	}
	return data
}
