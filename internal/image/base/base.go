// Package base finds what an image is built on, and gives it a digest, with no help from BuildKit.
package base

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Resolver gives bases their digests.
type Resolver struct {
	Registry oci.Client
	Hasher   *hash.Hasher
	Images   host.Images
	CacheDir string
}

// Resolve returns a base that is no Dockerfile with its digest, and with an absolute path if it is local. Only a
// registry's tag with no digest needs the network.
func (r Resolver) Resolve(ctx context.Context, base spec.Base, contextDir string) (spec.Base, error) {
	var err error
	switch base.Kind {
	case spec.FromRegistry:
		if base.Digest == "" {
			base.Digest, err = r.Registry.Resolve(ctx, base.Location+":"+base.Tag)
		}
		if err != nil && spec.HashTag(":"+base.Tag) != "" {
			err = fmt.Errorf("%w. If it is an image in msb, put msb:// before it", err)
		}
		return base, err
	case spec.FromMsb:
		base.Digest, err = r.resolveInMsb(ctx, base.Location)
		return base, err
	}
	if base.Location, err = hostfile.Absolute(contextDir, base.Location); err != nil {
		return base, err
	}
	if base.Kind == spec.FromOCILayout {
		base.Digest, err = resolveLayout(base)
		return base, err
	}
	found, err := r.Hasher.File(ctx, base.Location)
	if err != nil {
		return base, fmt.Errorf("cannot read the root file system (%w): give the path of a tar file, absolute or relative to the context", err)
	}
	if base.Digest != "" && base.Digest != found {
		return base, fmt.Errorf("%s has the digest %s, not the pinned one: restore the file or change the pin", base.Location, found)
	}
	base.Digest = found
	return base, nil
}

// resolveInMsb takes one of our own references for what it says, so that it need not be built yet.
func (r Resolver) resolveInMsb(ctx context.Context, reference string) (digest.Digest, error) {
	if tag := spec.HashTag(reference); tag != "" {
		return digest.FromString("msb://" + tag), nil
	}
	image, err := r.Images.Lookup(ctx, reference)
	if err != nil {
		return "", err
	}
	return digest.Parse(image.Digest)
}

func (r Resolver) require(ctx context.Context, base spec.Base) (host.Image, error) {
	image, err := r.Images.Lookup(ctx, base.Location)
	if err != nil {
		err = fmt.Errorf("%w\nIf it is an msb_image, write its reference attribute here, so that Terraform builds it first, or with register = false its repo_digest", err)
	}
	return image, err
}

// Save writes a base that is in msb into dir, and returns it as an OCI layout.
func (r Resolver) Save(ctx context.Context, base spec.Base, dir string) (spec.Base, error) {
	if _, err := r.require(ctx, base); err != nil {
		return base, err
	}
	archive, into := io.Pipe()
	exported := make(chan error, 1)
	go func() {
		err := r.Images.Export(ctx, base.Location, into)
		exported <- err
		_ = into.Close()
	}()
	saved, err := oci.Unpack(ctx, dir, archive)
	_ = archive.Close()
	// An export that has failed looks like a damaged archive to Unpack, so the export's error comes first.
	if failure := <-exported; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return base, failure
	}
	return spec.Base{Kind: spec.FromOCILayout, Location: dir, Digest: saved.Root.Digest}, err
}
