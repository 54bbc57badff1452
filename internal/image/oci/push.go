package oci

import (
	"context"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
)

const parallelUploads = 4

// CheckPush tries the login on a repository, so that a refusal comes before a long build.
func (c Client) CheckPush(ctx context.Context, tag string) error {
	parsed, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	roundTripper, err := c.Network.Transport()
	if err != nil {
		return err
	}
	defer roundTripper.CloseIdleConnections()
	// The check does not retry, so any other failure is left for the push to meet.
	if err := remote.CheckPushPermission(parsed, c.Network, roundTripper); Denied(err) && ctx.Err() == nil {
		return explain("push", parsed, err)
	}
	return nil
}

// Push uploads an image under its digest alone. Each manifest follows all that it lists.
func (c Client) Push(ctx context.Context, repository string, image Image) error {
	return c.pushing(ctx, repository+"@"+image.Root.Digest.String(), func(pusher *remote.Pusher, at name.Reference) error {
		return pushTree(ctx, pusher, at.Context(), image)
	})
}

// Tag points a tag at an image that is whole in the tag's repository.
func (c Client) Tag(ctx context.Context, tag string, image Image) error {
	return c.pushing(ctx, tag, func(pusher *remote.Pusher, at name.Reference) error { return putManifest(ctx, pusher, at, image) })
}

func (c Client) pushing(ctx context.Context, reference string, push func(*remote.Pusher, name.Reference) error) error {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return err
	}
	options, err := c.options(ctx)
	if err != nil {
		return err
	}
	pusher, err := remote.NewPusher(options...)
	if err == nil {
		err = push(pusher, parsed)
	}
	if err != nil {
		return explain("push", parsed, err)
	}
	return nil
}

// pushTree walks the image itself, because remote.Write would need an adapter for each image and index.
func pushTree(ctx context.Context, pusher *remote.Pusher, repository name.Repository, image Image) error {
	if !isManifest(image.Root.MediaType) {
		layer, err := Layer(ctx, image.Store, image.Root)
		if err != nil {
			return err
		}
		return pusher.Upload(ctx, repository, layer)
	}
	children, err := images.Children(ctx, image.Store, image.Root)
	if err != nil {
		return err
	}
	uploads, uploadCtx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	for _, child := range children {
		uploads.Go(func() error {
			return pushTree(uploadCtx, pusher, repository, Image{Root: child, Store: image.Store})
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	return putManifest(ctx, pusher, repository.Digest(image.Root.Digest.String()), image)
}

func putManifest(ctx context.Context, pusher *remote.Pusher, at name.Reference, image Image) error {
	data, err := ReadDocument(ctx, image.Store, image.Root)
	if err != nil {
		return err
	}
	return pusher.Put(ctx, at, manifest{image.Root, data})
}

// manifest is a remote.Taggable.
type manifest struct {
	described ocispec.Descriptor
	data      []byte
}

func (m manifest) RawManifest() ([]byte, error) { return m.data, nil }

func (m manifest) MediaType() (types.MediaType, error) {
	return types.MediaType(m.described.MediaType), nil
}
