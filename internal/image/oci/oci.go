// Package oci reads and writes an image wherever its blobs are: in BuildKit, in a registry or on disk.
// It knows nothing of specs, so any stage may use it.
package oci

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// maxDocumentSize is far above any manifest or configuration.
const maxDocumentSize = 16 << 20

// Image is a manifest or an index, and where to read what it refers to.
type Image struct {
	Root  ocispec.Descriptor
	Store content.Provider
}

// Platform is the image for one platform, without the index or attestations around it.
func (i Image) Platform(ctx context.Context, name string) (Image, error) {
	wanted, err := platforms.Parse(name)
	if err != nil || !images.IsIndexType(i.Root.MediaType) {
		return i, err
	}
	index, err := decode[ocispec.Index](ctx, i.Store, i.Root)
	if err != nil {
		return i, err
	}
	for _, entry := range index.Manifests {
		if entry.Platform != nil && platforms.OnlyStrict(wanted).Match(*entry.Platform) {
			return Image{Root: entry, Store: i.Store}, nil
		}
	}
	return i, fmt.Errorf("the image %s has no %s variant", i.Root.Digest, name)
}

// Contents is what the manifest of one platform lists.
type Contents struct {
	Layers []ocispec.Descriptor
	// Config is the configuration byte for byte, and Labels is read from it.
	Config []byte
	Labels map[string]string
}

// Contents reads the manifest and the configuration of an image that Platform returned.
func (i Image) Contents(ctx context.Context) (Contents, error) {
	manifest, err := decode[ocispec.Manifest](ctx, i.Store, i.Root)
	if err != nil {
		return Contents{}, err
	}
	data, err := ReadDocument(ctx, i.Store, manifest.Config)
	if err != nil {
		return Contents{}, err
	}
	var config ocispec.Image
	err = json.Unmarshal(data, &config)
	return Contents{Layers: manifest.Layers, Config: data, Labels: config.Config.Labels}, err
}

// CompressedWith reports whether every layer has the compression, "gzip" or "zstd".
func (c Contents) CompressedWith(compression string) bool {
	return !slices.ContainsFunc(c.Layers, func(layer ocispec.Descriptor) bool { return !strings.HasSuffix(layer.MediaType, compression) })
}

// ReadDocument reads a manifest, an index or a configuration, and checks its digest.
func ReadDocument(ctx context.Context, store content.Provider, blob ocispec.Descriptor) ([]byte, error) {
	if err := blob.Digest.Validate(); err != nil {
		return nil, err
	}
	if blob.Size < 0 || blob.Size > maxDocumentSize {
		return nil, fmt.Errorf("%s is said to have %d bytes, which no manifest or configuration has", blob.Digest, blob.Size)
	}
	data, err := content.ReadBlob(ctx, store, blob)
	if err == nil && blob.Digest.Algorithm().FromBytes(data) != blob.Digest {
		err = fmt.Errorf("the bytes of %s have another digest", blob.Digest)
	}
	return data, err
}

func decode[T any](ctx context.Context, store content.Provider, blob ocispec.Descriptor) (document T, err error) {
	data, err := ReadDocument(ctx, store, blob)
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	return document, err
}
