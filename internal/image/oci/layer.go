package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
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

// Whiteout reads the name of a layer's entry. Any entry hides the path hidden of the layers below.
// A whiteout adds nothing in its place, and an opaque whiteout hides only that directory's contents.
func Whiteout(name string) (hidden string, opaque, isWhiteout bool) {
	base, ok := strings.CutPrefix(path.Base(name), ".wh.")
	if ok && base == ".wh..opq" {
		return path.Dir(name), true, true
	}
	return path.Join(path.Dir(name), base), false, ok
}

// WalkLayer visits the entries of one of the image's layers, numbered from 0, and then checks the layer's digest.
func (i Image) WalkLayer(ctx context.Context, blob ocispec.Descriptor, visit func(entry int, header *tar.Header, content io.Reader) error) error {
	if err := blob.Digest.Validate(); err != nil {
		return err
	}
	stored, err := Open(ctx, i.Store, blob)
	if err != nil {
		return err
	}
	defer stored.Close()
	verifier := blob.Digest.Verifier()
	plain, err := compression.DecompressStream(io.TeeReader(stored, verifier))
	if err != nil {
		return err
	}
	defer plain.Close()
	stream := Interruptible(ctx, plain)
	for entries, entry := tar.NewReader(stream), 0; ; entry++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = visit(entry, header, entries)
		}
		if err != nil {
			return err
		}
	}
	// The digest covers the padding after the last entry too.
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	if !verifier.Verified() {
		return fmt.Errorf("the bytes of %s have another digest", blob.Digest)
	}
	return nil
}
