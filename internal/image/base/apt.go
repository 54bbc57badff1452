package base

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/containerd/containerd/v2/pkg/archive/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// AptGet is the file that makes a base apt-based.
const AptGet = "/usr/bin/apt-get"

// ErrNoApt is a base that we cannot make msb-ready.
var ErrNoApt = errors.New("the base has no " + AptGet + ": use an apt-based one, such as ubuntu:24.04 or debian:12")

// CheckApt looks for apt in a local base that Resolve returned. What it cannot see into, such as
// a registry's image, passes here and is checked as the build starts.
func CheckApt(ctx context.Context, base spec.Base) error {
	switch base.Kind {
	case spec.FromRootfs:
		file, err := os.Open(base.Location)
		if err != nil {
			return err
		}
		defer file.Close()
		return findApt(ctx, file)
	case spec.FromOCILayout:
		return findAptInLayout(ctx, base)
	}
	return nil
}

func findAptInLayout(ctx context.Context, base spec.Base) error {
	dir := layout.Path(base.Location)
	blob, err := dir.Blob(v1.Hash{Algorithm: base.Digest.Algorithm().String(), Hex: base.Digest.Encoded()})
	if err != nil {
		return fmt.Errorf("the layout lacks the image %s (%w): export it again", base.Digest, err)
	}
	defer blob.Close()
	manifest, err := v1.ParseManifest(blob)
	if err != nil || manifest.Config.Size == 0 {
		return err // an index has no config, and the platform decides which of its images is used
	}
	for _, layer := range manifest.Layers {
		blob, err := dir.Blob(layer.Digest)
		if err != nil {
			return fmt.Errorf("the layout lacks the layer %s (%w): export it again", layer.Digest, err)
		}
		err = findApt(ctx, blob)
		_ = blob.Close()
		if !errors.Is(err, ErrNoApt) {
			return err
		}
	}
	return ErrNoApt
}

func findApt(ctx context.Context, stream io.Reader) error {
	plain, err := compression.DecompressStream(stream)
	if err != nil {
		return err
	}
	defer plain.Close()
	missing := ErrNoApt
	for archive := tar.NewReader(oci.Interruptible(ctx, plain)); ; {
		header, err := archive.Next()
		_, ofFile := errors.AsType[*fs.PathError](err)
		switch {
		case errors.Is(err, io.EOF):
			return missing
		case err != nil && (ofFile || ctx.Err() != nil):
			return err
		case err != nil:
			return fmt.Errorf("cannot read the base as a tar file (%w): it must be plain, gzip or zstd", err)
		case path.Clean("/"+header.Name) == AptGet:
			return nil
		case oci.IsListing(header.Name):
			missing = fmt.Errorf("%w. This file looks like the archive of an image, not of a root file system: `msb load` it, and name it with msb://", ErrNoApt)
		}
	}
}
