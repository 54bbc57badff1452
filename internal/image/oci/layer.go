package oci

import (
	"context"
	"io"

	"github.com/containerd/containerd/v2/core/content"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Layer shows a blob to go-containerregistry.
func Layer(ctx context.Context, store content.Provider, blob ocispec.Descriptor) (v1.Layer, error) {
	return partial.CompressedToLayer(layer{ctx, store, blob})
}

type layer struct {
	ctx   context.Context
	store content.Provider
	blob  ocispec.Descriptor
}

func (l layer) Digest() (v1.Hash, error) { return v1.NewHash(l.blob.Digest.String()) }

func (l layer) Size() (int64, error) { return l.blob.Size, nil }

func (l layer) MediaType() (types.MediaType, error) { return types.MediaType(l.blob.MediaType), nil }

func (l layer) Compressed() (io.ReadCloser, error) { return Open(l.ctx, l.store, l.blob) }

// Flatten is the files of one platform's image as a single tar.
func (i Image) Flatten(ctx context.Context) (io.ReadCloser, error) {
	contents, err := i.Contents(ctx)
	if err != nil {
		return nil, err
	}
	stack := layersOnly{Image: empty.Image}
	for _, blob := range contents.Layers {
		next, err := Layer(ctx, i.Store, blob)
		if err != nil {
			return nil, err
		}
		stack.layers = append(stack.layers, next)
	}
	return mutate.Extract(stack), nil
}

// layersOnly spares the reading of each layer that a whole v1.Image needs for its configuration.
type layersOnly struct {
	v1.Image
	layers []v1.Layer
}

func (l layersOnly) Layers() ([]v1.Layer, error) { return l.layers, nil }
