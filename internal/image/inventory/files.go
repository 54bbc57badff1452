// Package inventory reads what is really in an image, from its layers alone, and tells it as an SBOM
// or as the difference from another image.
package inventory

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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
}

// File is an entry of the image's root. A hard link counts as a copy of its file.
type File struct {
	Mode     fs.FileMode
	UID, GID int
	Time     int64
	// Content is the checksum of a file, or the text of a link.
	Content string
	// Step made it last.
	Step string

	layer    int
	document []byte
}

// Read goes through each layer once.
func Read(ctx context.Context, image oci.Image) (*Inventory, error) {
	contents, err := image.Contents(ctx)
	if err != nil {
		return nil, err
	}
	in := &Inventory{Digest: image.Root.Digest, Files: map[string]File{}}
	if err := json.Unmarshal(contents.Config, &in.Config); err != nil {
		return nil, err
	}
	steps := slices.DeleteFunc(slices.Clone(in.Config.History), func(h ocispec.History) bool { return h.EmptyLayer })
	for n, blob := range contents.Layers {
		step := fmt.Sprintf("layer %d", n+1)
		if n < len(steps) && steps[n].CreatedBy != "" {
			step = fmt.Sprintf("%.100s", strings.Join(strings.Fields(steps[n].CreatedBy), " "))
		}
		if err := in.addLayer(ctx, image, blob, n, step); err != nil {
			return nil, fmt.Errorf("reading its layer %d: %w", n+1, err)
		}
	}
	in.findPackages()
	return in, nil
}

func (in *Inventory) addLayer(ctx context.Context, image oci.Image, blob ocispec.Descriptor, n int, step string) error {
	layer, err := oci.Layer(ctx, image.Store, blob)
	if err != nil {
		return err
	}
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	// emptied are the directories whose contents in the layers below are gone.
	emptied := map[string]bool{}
	for archive := tar.NewReader(stream); ctx.Err() == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			in.dropBelow(emptied, n)
			return nil
		}
		if err != nil {
			return err
		}
		name := path.Join("/", header.Name)
		if hidden, whiteout := strings.CutPrefix(path.Base(name), ".wh."); whiteout && hidden == ".wh..opq" {
			emptied[path.Dir(name)] = true
		} else if whiteout {
			name = path.Join(path.Dir(name), hidden)
			emptied[name] = true
			delete(in.Files, name)
		} else {
			if in.Files[name].Mode.IsDir() && header.Typeflag != tar.TypeDir {
				emptied[name] = true
			}
			file, err := in.readFile(name, header, archive)
			if err != nil {
				return err
			}
			file.layer, file.Step = n, step
			in.Files[name] = file
		}
	}
	return ctx.Err()
}

func (in *Inventory) readFile(name string, header *tar.Header, content io.Reader) (file File, err error) {
	file = File{Mode: header.FileInfo().Mode(), UID: header.Uid, GID: header.Gid, Time: header.ModTime.Unix(), Content: header.Linkname}
	switch header.Typeflag {
	case tar.TypeLink:
		return in.Files[path.Join("/", header.Linkname)], nil
	case tar.TypeReg:
		sum := sha256.New()
		if describesPackages(name) {
			file.document, err = io.ReadAll(io.TeeReader(io.LimitReader(content, maxDocument), sum))
		}
		_, copyErr := io.Copy(sum, content)
		file.Content, err = string(sum.Sum(nil)), errors.Join(err, copyErr)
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
