package builder

import (
	"context"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// lazyStore is a base's layout that is filled when BuildKit first asks for a blob that it lacks.
type lazyStore struct {
	content.Store
	fill func() error
}

func (s lazyStore) Info(ctx context.Context, blob digest.Digest) (content.Info, error) {
	if info, err := s.Store.Info(ctx, blob); !errdefs.IsNotFound(err) {
		return info, err
	}
	if err := s.fill(); err != nil {
		return content.Info{}, err
	}
	return s.Store.Info(ctx, blob)
}

func (s lazyStore) ReaderAt(ctx context.Context, blob ocispec.Descriptor) (content.ReaderAt, error) {
	if _, err := s.Info(ctx, blob.Digest); err != nil {
		return nil, err
	}
	return s.Store.ReaderAt(ctx, blob)
}
