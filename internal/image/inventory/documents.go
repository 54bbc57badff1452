package inventory

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"maps"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// pnpm and bun link a package's files from their stores, and a layer has a file before the links to
// that file. So readLinkedDocuments reads such a layer a second time, for the documents that are links.
func (in *Inventory) readLinkedDocuments(ctx context.Context, image oci.Image, layers []ocispec.Descriptor) error {
	// wanted has the documents' names by the layer, and then by the entry, that holds their bytes.
	wanted := map[int]map[int][]string{}
	for name, file := range in.Files {
		if file.document != nil || !describesPackages(name) {
			continue
		}
		switch target, found := in.follow(name); {
		case !found || !target.Mode.IsRegular():
		case target.document != nil:
			in.setDocument(name, target.document)
		default:
			if wanted[target.bytes.layer] == nil {
				wanted[target.bytes.layer] = map[int][]string{}
			}
			wanted[target.bytes.layer][target.bytes.entry] = append(wanted[target.bytes.layer][target.bytes.entry], name)
		}
	}
	for _, layer := range slices.Sorted(maps.Keys(wanted)) {
		err := image.WalkLayer(ctx, layers[layer], func(entry int, _ *tar.Header, content io.Reader) error {
			if wanted[layer][entry] == nil {
				return nil
			}
			document, err := io.ReadAll(io.LimitReader(content, maxDocument))
			for _, name := range wanted[layer][entry] {
				in.setDocument(name, document)
			}
			return err
		})
		if err != nil {
			return layerError(layer, err)
		}
	}
	return nil
}

func (in *Inventory) setDocument(name string, document []byte) {
	file := in.Files[name]
	file.document = document
	in.Files[name] = file
}

// follow gives the file that a program in the image would open at name. A loop of links gives none.
func (in *Inventory) follow(name string) (file File, found bool) {
	resolved, _ := hostfile.FollowLinks(name, func(name string) (string, bool) {
		return in.Files[name].Content, in.Files[name].Mode&fs.ModeSymlink != 0
	})
	file, found = in.Files[resolved]
	return file, found && file.Mode&fs.ModeSymlink == 0
}
