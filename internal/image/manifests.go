package image

import (
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// checkManifests gives the spec the files that it names, such as a package.json, to check.
func (s *Source) checkManifests(image spec.Image, trees hash.Trees) {
	s.add(image.ValidateManifests(func(origin strict.Path) (data []byte) {
		for selection, tree := range trees {
			if selection.Origin != origin {
				continue
			}
			var err error
			if data, err = tree.ReadFile(&tree.Entries[0]); err != nil {
				s.add(strict.Problem{Path: origin, Message: err.Error()})
			}
		}
		return data
	})...)
}
