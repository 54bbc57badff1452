package caller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	imagespec "github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// bringImage copies an msb_image from the provider's host to the sandbox's. Only a reference that ends in a hash is
// copied, because any other name can move, and a copy would then be stale. The image stays until its last user has gone.
func (s Site) bringImage(ctx context.Context, ref host.Ref, wanted spec.Spec) error {
	request := host.PublishRequest{Ref: host.Ref{Name: wanted.Image, Claim: host.SandboxClaim(ref.Owner, ref.Name)}, NoBuild: imagespec.HashTag(wanted.Image) == ""}
	c := imageCopy{Site: s, reference: wanted.Image, fromRegistry: true}
	err := c.publish(ctx, request)
	if err != nil && c.offered.From != "" {
		c.fromRegistry = false
		err = c.publish(ctx, request)
	}
	if err == nil {
		return nil
	}
	// The image may be no msb_image after all.
	if digests, _ := s.Images.Digests(ctx); c.missing && (wanted.Pull || digests[wanted.Image] != "") {
		return nil
	}
	return fmt.Errorf("the image %s cannot be copied to the sandbox's host: %w", wanted.Image, err)
}

func (s Site) releaseImage(ctx context.Context, ref host.Ref) error {
	// A pod's images go with its claim.
	if !s.borrows() || s.IsCluster() {
		return nil
	}
	_, err := s.Images.Remove(ctx, host.Ref{Claim: host.SandboxClaim(ref.Owner, ref.Name)}, false)
	return err
}

// imageCopy answers a host that lacks an image.
type imageCopy struct {
	Site
	reference string
	// fromRegistry leaves an image that came from a registry for the host to pull.
	fromRegistry bool

	mu      sync.Mutex
	offered host.ImageAnswer
	// missing means that the provider's host could not show the image.
	missing bool
}

func (c *imageCopy) publish(ctx context.Context, request host.PublishRequest) error {
	_, err := host.Serve(c.Images.Publish(ctx, request), func(need host.ImageNeed, w io.Writer) host.ImageAnswer {
		c.mu.Lock()
		var err error
		if need.Image {
			c.offered, err = c.offer(ctx)
		}
		offered := c.offered
		c.mu.Unlock()
		if !need.Image {
			offered, err = host.ImageAnswer{}, c.send(ctx, offered, need, w)
		}
		if err != nil {
			offered.Error = err.Error()
		}
		return offered
	})
	return err
}

func (c *imageCopy) offer(ctx context.Context) (answer host.ImageAnswer, err error) {
	image, err := c.Home.Images.Lookup(ctx, c.reference)
	if c.missing = err != nil; c.missing {
		return answer, err
	}
	facts, err := c.Describe(ctx)
	switch {
	case err != nil:
		return answer, err
	case image.Architecture != facts.Architecture:
		return answer, fmt.Errorf("it is built for %s, and the host is %s: give this sandbox an msb_image with platform = \"linux/%[2]s\"", image.Architecture, facts.Architecture)
	case image.Pulled.From != "" && c.fromRegistry && c.Far():
		return image.Pulled, nil
	}
	answer.Documents, err = c.Home.Images.Exported(ctx, c.reference)
	return answer, err
}

func (c *imageCopy) send(ctx context.Context, offered host.ImageAnswer, need host.ImageNeed, w io.Writer) error {
	switch {
	case need.Layer == nil && !need.Archive:
		return nil
	case offered.From != "" || offered.Documents.Manifest == nil:
		return errors.New("the host could not pull it")
	case need.Archive:
		return c.Home.Images.Export(ctx, c.reference, w)
	}
	layer, err := offered.Documents.Layer(need.Layer.Digest)
	if err != nil {
		return err
	}
	return c.Home.Images.ExportLayer(ctx, c.reference, layer.Digest, w)
}
