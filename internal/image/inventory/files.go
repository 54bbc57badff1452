// Package inventory reads what is really in an image, from its layers alone, and gives that as an SBOM
// or as the difference from another image.
package inventory

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
)

// maxDocument is the most that is kept of a file that describes packages.
const maxDocument = 64 << 20

// Inventory is one platform's image.
type Inventory struct {
	Digest digest.Digest
	Config ocispec.Image
	// Files are by absolute path.
	Files    map[string]File
	Packages []Package

	spool spool
}

// File is an entry of the image's root. A hard link counts as a copy of its file.
type File struct {
	Mode     fs.FileMode
	UID, GID int
	Time     int64
	// Content is the checksum of a file, or the text of a link.
	Content string
	// Step is the last step that wrote the file.
	Step string

	layer int
	// bytes is where a regular file's content is. A hard link has the entry of its file's first name.
	bytes    position
	document []byte
	// holds are the packages in an archive or a program.
	holds []Package
	pnpm  *pnpmEntry
}

// position is an entry of a layer. Layers and entries count from 0.
type position struct{ layer, entry int }

// Read goes through each layer once, and again if a link leads to a document in the layer. It writes to the directory scratch.
func Read(ctx context.Context, image oci.Image, scratch string) (*Inventory, error) {
	contents, err := image.Contents(ctx)
	if err != nil {
		return nil, err
	}
	in := &Inventory{Digest: image.Root.Digest, Files: map[string]File{}}
	if err := json.Unmarshal(contents.Config, &in.Config); err != nil {
		return nil, err
	}
	if in.spool.file, err = os.CreateTemp(scratch, "spool"); err != nil {
		return nil, err
	}
	defer in.spool.file.Close()
	steps := slices.DeleteFunc(slices.Clone(in.Config.History), func(h ocispec.History) bool { return h.EmptyLayer })
	for n, blob := range contents.Layers {
		step := fmt.Sprintf("layer %d", n+1)
		if n < len(steps) && steps[n].CreatedBy != "" {
			step = fmt.Sprintf("%.100s", strings.Join(strings.Fields(steps[n].CreatedBy), " "))
		}
		if err := in.addLayer(ctx, image, blob, n, step); err != nil {
			return nil, layerError(n, err)
		}
	}
	if err := in.readLinkedDocuments(ctx, image, contents.Layers); err != nil {
		return nil, err
	}
	in.findPackages()
	return in, nil
}

func layerError(layer int, err error) error {
	return fmt.Errorf("reading its layer %d: %w", layer+1, err)
}

func (in *Inventory) addLayer(ctx context.Context, image oci.Image, blob ocispec.Descriptor, n int, step string) error {
	// emptied are the directories whose contents in the layers below are gone.
	emptied := map[string]bool{}
	err := image.WalkLayer(ctx, blob, func(entry int, header *tar.Header, content io.Reader) error {
		name := path.Join("/", header.Name)
		switch hidden, opaque, whiteout := oci.Whiteout(name); {
		case header.Typeflag == tar.TypeXGlobalHeader:
		case whiteout:
			// A whiteout hides nothing of its own layer.
			if emptied[hidden] = true; !opaque && in.Files[hidden].layer < n {
				delete(in.Files, hidden)
			}
		default:
			if in.Files[name].Mode.IsDir() && header.Typeflag != tar.TypeDir {
				emptied[name] = true
			}
			file, err := in.readFile(name, header, content, position{n, entry})
			if err != nil {
				return err
			}
			file.layer, file.Step = n, step
			in.Files[name] = file
		}
		return nil
	})
	in.dropBelow(emptied, n)
	return err
}

func (in *Inventory) readFile(name string, header *tar.Header, content io.Reader, at position) (file File, err error) {
	file = File{Mode: header.FileInfo().Mode(), UID: header.Uid, GID: header.Gid, Time: header.ModTime.Unix(), Content: header.Linkname, bytes: at}
	switch header.Typeflag {
	case tar.TypeLink:
		first, found := in.Files[path.Join("/", header.Linkname)]
		if !found {
			first, found = in.follow(header.Linkname)
		}
		if !found {
			return file, fmt.Errorf("%.200q is a hard link to %.200q, which the image lacks", name, header.Linkname)
		}
		return first, nil
	case tar.TypeReg, tar.TypeGNUSparse:
		sum := sha256.New()
		content = io.TeeReader(content, sum)
		switch {
		case describesPackages(name):
			file.document, err = io.ReadAll(io.LimitReader(content, maxDocument))
		case isInPNPMStore(name):
			file.pnpm = readPNPMEntry(name, content, header.Size)
		default:
			file.holds, err = in.spool.packagesIn(name, content, header.Size, file.Mode&0o111 != 0)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		file.Content = string(sum.Sum(nil))
	}
	return file, err
}

func (in *Inventory) dropBelow(dirs map[string]bool, layer int) {
	if len(dirs) == 0 {
		return
	}
	maps.DeleteFunc(in.Files, func(name string, file File) bool {
		for file.layer < layer && name != "/" {
			if name = path.Dir(name); dirs[name] {
				return true
			}
		}
		return false
	})
}
