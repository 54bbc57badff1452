package oci

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/remotes"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/moby/buildkit/util/contentutil"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

const lookupTimeout = time.Minute

// A 429, a 5xx or a cut connection is tried five times, over about eight seconds.
var retries = remote.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 5}

// Client talks to any registry.
type Client struct {
	Network outbound.Network
}

func (c Client) options(ctx context.Context) ([]remote.Option, error) {
	roundTripper, err := c.Network.Transport()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, roundTripper.CloseIdleConnections)
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(roundTripper), remote.WithAuthFromKeychain(c.Network), remote.WithRetryBackoff(retries)}, nil
}

// Resolve is the digest that a tag has now.
func (c Client) Resolve(ctx context.Context, tag string) (digest.Digest, error) {
	parsed, err := name.NewTag(tag)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	options, err := c.options(ctx)
	if err != nil {
		return "", err
	}
	// A HEAD does not count against Docker Hub's limit on pulls.
	found, err := remote.Head(parsed, options...)
	if err != nil {
		return "", explain("resolve", parsed, err)
	}
	return digest.Parse(found.Digest.String())
}

// Open finds an image. Its blobs are fetched as they are read, for as long as ctx lasts.
func (c Client) Open(ctx context.Context, reference string) (Image, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return Image{}, err
	}
	options, err := c.options(ctx)
	if err != nil {
		return Image{}, err
	}
	puller, err := remote.NewPuller(options...)
	if err != nil {
		return Image{}, err
	}
	found, err := puller.Get(ctx, parsed)
	if err != nil {
		return Image{}, explain("read", parsed, err)
	}
	root := ocispec.Descriptor{MediaType: string(found.MediaType), Digest: digest.FromBytes(found.Manifest), Size: int64(len(found.Manifest))}
	fetcher := remotes.FetcherFunc(func(_ context.Context, blob ocispec.Descriptor) (io.ReadCloser, error) {
		if blob.Digest == root.Digest {
			return io.NopCloser(bytes.NewReader(found.Manifest)), nil
		}
		body, err := fetch(ctx, puller, parsed.Context().Digest(blob.Digest.String()), blob.MediaType)
		if err != nil {
			return nil, explain("read", parsed, err)
		}
		return body, nil
	})
	return Image{Root: root, Store: contentutil.FromFetcher(fetcher)}, nil
}

func fetch(ctx context.Context, puller *remote.Puller, blob name.Digest, mediaType string) (io.ReadCloser, error) {
	if isManifest(mediaType) {
		found, err := puller.Get(ctx, blob)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(found.Manifest)), nil
	}
	layer, err := puller.Layer(ctx, blob)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

// Config is the configuration of one platform of an image.
func (c Client) Config(ctx context.Context, reference, platform string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	image, err := c.Open(ctx, reference)
	if err != nil {
		return nil, err
	}
	if image, err = image.Platform(ctx, platform); err != nil {
		return nil, fmt.Errorf("%s: %w: use another image, or another platform", reference, err)
	}
	contents, err := image.Contents(ctx)
	return contents.Config, err
}

func isManifest(mediaType string) bool {
	return images.IsManifestType(mediaType) || images.IsIndexType(mediaType)
}
