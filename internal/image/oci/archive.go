package oci

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/errdefs"
	"github.com/moby/buildkit/util/imageutil"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// readSize is one round trip to BuildKit.
const readSize = 4 << 20

// Open streams one blob. content.NewReader would make a round trip for each of the caller's reads.
func Open(ctx context.Context, store content.Provider, blob ocispec.Descriptor) (io.ReadCloser, error) {
	data, err := store.ReaderAt(ctx, blob)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{Interruptible(ctx, bufio.NewReaderSize(io.NewSectionReader(data, 0, blob.Size), int(min(blob.Size, readSize)))), data}, nil
}

// Copy writes one blob.
func Copy(ctx context.Context, to io.Writer, store content.Provider, blob ocispec.Descriptor) error {
	from, err := Open(ctx, store, blob)
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}

// WriteArchive writes the image as an OCI archive. It has no name, because msb would register that too.
func (i Image) WriteArchive(ctx context.Context, w io.Writer) error {
	root := ocispec.Descriptor{MediaType: i.Root.MediaType, Digest: i.Root.Digest, Size: i.Root.Size}
	return archive.Export(ctx, withoutInfo{i.Store}, interruptibleWriter{ctx, w}, archive.WithManifest(root), archive.WithAllPlatforms(), archive.WithSkipDockerManifest())
}

// withoutInfo serves archive.Export, which asks only to copy labels that we do not have.
type withoutInfo struct{ content.Provider }

func (withoutInfo) Info(_ context.Context, blob digest.Digest) (content.Info, error) {
	return content.Info{Digest: blob}, nil
}

// OpenLayout is the image with the given digest in an OCI layout, at any depth.
func OpenLayout(ctx context.Context, dir string, root digest.Digest) (Image, error) {
	store, err := local.NewStore(dir)
	if err != nil {
		return Image{}, err
	}
	blob, err := store.ReaderAt(ctx, ocispec.Descriptor{Digest: root})
	if err != nil {
		return Image{}, err
	}
	defer blob.Close()
	mediaType, err := imageutil.DetectManifestMediaType(blob)
	return Image{Root: ocispec.Descriptor{MediaType: mediaType, Digest: root, Size: blob.Size()}, Store: store}, err
}

// WriteDocuments puts manifests and configurations into the layout in dir.
func WriteDocuments(ctx context.Context, dir string, documents ...[]byte) error {
	store, err := local.NewStore(dir)
	if err != nil {
		return err
	}
	for _, data := range documents {
		blob := ocispec.Descriptor{Digest: digest.FromBytes(data), Size: int64(len(data))}
		if err := content.WriteBlob(ctx, store, blob.Digest.Encoded(), bytes.NewReader(data), blob); err != nil {
			return err
		}
	}
	return nil
}

// Repack rewrites the image that Unpack made of Docker's archive, whose layers are plain, with
// OCI's media types and the given compression: "gzip", "zstd" or none.
func Repack(ctx context.Context, dir string, image Image, algorithm string) (Image, error) {
	store, err := local.NewStore(dir)
	if err != nil {
		return Image{}, err
	}
	saved, err := decode[ocispec.Manifest](ctx, store, image.Root)
	if err != nil {
		return Image{}, err
	}
	manifest := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest}
	manifest.Config = ocispec.Descriptor{MediaType: ocispec.MediaTypeImageConfig, Digest: saved.Config.Digest, Size: saved.Config.Size}
	for _, layer := range saved.Layers {
		layer = ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: layer.Digest, Size: layer.Size}
		if algorithm != "" {
			if layer, err = compress(ctx, store, layer, algorithm); err != nil {
				return Image{}, err
			}
		}
		manifest.Layers = append(manifest.Layers, layer)
	}
	data, _ := json.Marshal(manifest) // plain data always encodes
	root := ocispec.Descriptor{MediaType: manifest.MediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	return Image{Root: root, Store: store}, WriteDocuments(ctx, dir, data)
}

// compress is ours because BuildKit's converter needs a store with labels, and links eStargz.
func compress(ctx context.Context, store content.Store, layer ocispec.Descriptor, algorithm string) (packed ocispec.Descriptor, err error) {
	plain, err := Open(ctx, store, layer)
	if err != nil {
		return packed, err
	}
	defer plain.Close()
	blob, err := store.Writer(ctx, content.WithRef("layer"))
	if err != nil {
		return packed, err
	}
	defer blob.Close()
	packer, err := compression.CompressStream(blob, map[string]compression.Compression{"gzip": compression.Gzip, "zstd": compression.Zstd}[algorithm])
	if err != nil {
		return packed, err
	}
	_, err = io.Copy(packer, plain)
	if err := errors.Join(err, packer.Close()); err != nil {
		return packed, err
	}
	status, err := blob.Status()
	if err != nil {
		return packed, err
	}
	packed = ocispec.Descriptor{MediaType: layer.MediaType + "+" + algorithm, Digest: blob.Digest(), Size: status.Offset}
	if err := blob.Commit(ctx, packed.Size, packed.Digest); !errdefs.IsAlreadyExists(err) {
		return packed, err
	}
	return packed, nil
}
