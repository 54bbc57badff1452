package oci

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Layers are some of an image's layers, in order.
type Layers struct {
	Store    content.Provider
	platform ocispec.Platform
	blobs    []ocispec.Descriptor
	diffIDs  []digest.Digest
}

// Layers are all those of an image that Platform returned.
func (i Image) Layers(ctx context.Context) (Layers, error) {
	manifest, err := decode[ocispec.Manifest](ctx, i.Store, i.Root)
	if err != nil {
		return Layers{}, err
	}
	config, err := decode[ocispec.Image](ctx, i.Store, manifest.Config)
	return Layers{Store: i.Store, platform: config.Platform, blobs: manifest.Layers, diffIDs: config.RootFS.DiffIDs}, err
}

// Documents are the manifest and the configuration of an image that Platform returned, byte for byte.
func (i Image) Documents(ctx context.Context) (manifest, config []byte, err error) {
	if manifest, err = ReadDocument(ctx, i.Store, i.Root); err != nil {
		return nil, nil, fmt.Errorf("reading the manifest: %w", err)
	}
	contents, err := i.Contents(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the image's configuration: %w", err)
	}
	return manifest, contents.Config, nil
}

// Top is the last layer alone.
func (l Layers) Top() Layers {
	l.blobs, l.diffIDs = l.blobs[max(len(l.blobs)-1, 0):], l.diffIDs[max(len(l.diffIDs)-1, 0):]
	return l
}

// Size is that of the blobs.
func (l Layers) Size() (size int64) {
	for _, blob := range l.blobs {
		size += blob.Size
	}
	return size
}

// Documents describe an image that has only these layers.
func (l Layers) Documents() (manifest, config []byte) {
	// Plain data always encodes.
	config, _ = json.Marshal(ocispec.Image{Platform: l.platform, RootFS: ocispec.RootFS{Type: "layers", DiffIDs: l.diffIDs}})
	manifest, _ = json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Layers: l.blobs,
		Config: ocispec.Descriptor{MediaType: ocispec.MediaTypeImageConfig, Digest: digest.FromBytes(config), Size: int64(len(config))},
	})
	return manifest, config
}
