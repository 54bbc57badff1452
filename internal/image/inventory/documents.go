package inventory

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// maxLinks is as many as Linux follows in one path.
const maxLinks = 40

// readLinkedDocuments gets the documents that are links to files of other names, as pnpm and bun make from
// their stores. A layer has the file before the link, and so is read a second time.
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

// follow gives the file that a program in the image would open at name.
func (in *Inventory) follow(name string) (file File, found bool) {
	at, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		link := in.Files[next]
		if link.Mode&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return File{}, false
		}
		if rest = append(strings.Split(link.Content, "/"), rest...); path.IsAbs(link.Content) {
			at = "/"
		}
	}
	file, found = in.Files[at]
	return file, found
}
