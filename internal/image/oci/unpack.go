package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/containerd/platforms"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// ErrNoArchive marks a fault of the archive's own, as opposed to one of the disk that it is read from or unpacked to.
var ErrNoArchive = errors.New("no archive of an image")

// IsListing reports whether name, an entry of a tar file, marks that file as OCI's or Docker's archive of an image.
func IsListing(name string) bool {
	return slices.Contains([]string{ocispec.ImageLayoutFile, "manifest.json"}, path.Clean(name))
}

// UnpackFile is Unpack for a user's file, which may be compressed, or be a pipe.
func UnpackFile(ctx context.Context, dir, name string) (Image, error) {
	file, err := os.Open(name)
	if err != nil {
		return Image{}, err
	}
	defer file.Close()
	// Only a close ends the wait for a silent pipe.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	// containerd stores and syncs each file of any tar before it looks for an image, which takes minutes for a root file system.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := findListing(io.NewSectionReader(file, 0, info.Size())); err != nil {
			return Image{}, blame(ctx, err)
		}
	}
	plain, err := compression.DecompressStream(file)
	if err != nil {
		return Image{}, blame(ctx, err)
	}
	defer plain.Close()
	return Unpack(ctx, dir, plain)
}

func findListing(from io.Reader) error {
	plain, err := compression.DecompressStream(from)
	if err != nil {
		return err
	}
	defer plain.Close()
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it has neither oci-layout nor manifest.json")
		}
		if err != nil || IsListing(header.Name) {
			return err
		}
	}
}

// Unpack reads an archive of one image, in OCI's or Docker's format, into dir.
func Unpack(ctx context.Context, dir string, from io.Reader) (Image, error) {
	store, err := local.NewStore(dir)
	if err != nil {
		return Image{}, err
	}
	listing, err := archive.ImportIndex(ctx, store, Interruptible(ctx, from))
	if err != nil {
		return Image{}, blame(ctx, err)
	}
	index, err := decode[ocispec.Index](ctx, store, listing)
	if err != nil {
		return Image{}, blame(ctx, err)
	}
	switch listed := distinctImages(index); {
	case len(listed) == 0:
		return Image{}, blame(ctx, errors.New("it lists none"))
	case len(listed) == 1:
		return Image{Root: listed[0], Store: store}, nil
	case onePerPlatform(listed):
		return Image{Root: listing, Store: store}, nil
	default:
		return Image{}, severalImages(listed)
	}
}

// blame adds ErrNoArchive unless the cause is a cancel or this machine.
func blame(ctx context.Context, err error) error {
	_, ofFile := errors.AsType[*fs.PathError](err)
	_, ofSystem := errors.AsType[syscall.Errno](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case ofFile || ofSystem:
		return err
	}
	return fmt.Errorf("%w (%w)", ErrNoArchive, err)
}

// distinctImages leaves out attestations, and the further names of an image.
func distinctImages(index ocispec.Index) (listed []ocispec.Descriptor) {
	for _, entry := range index.Manifests {
		attached := entry.Annotations[referenceType] != "" || entry.Annotations[images.AnnotationManifestSubject] != ""
		if !attached && !slices.ContainsFunc(listed, func(earlier ocispec.Descriptor) bool { return earlier.Digest == entry.Digest }) {
			listed = append(listed, entry)
		}
	}
	return listed
}

// onePerPlatform reports whether the entries are variants of one image: none has another name, and no two share a platform.
func onePerPlatform(listed []ocispec.Descriptor) bool {
	seen := map[string]bool{}
	for _, entry := range listed {
		if entry.Platform == nil || nameOf(entry) != nameOf(listed[0]) {
			return false
		}
		seen[platforms.Format(platforms.Normalize(*entry.Platform))] = true
	}
	return len(seen) == len(listed)
}

func nameOf(entry ocispec.Descriptor) string {
	if name := entry.Annotations[images.AnnotationImageName]; name != "" {
		return name
	}
	return entry.Annotations[ocispec.AnnotationRefName]
}

func severalImages(listed []ocispec.Descriptor) error {
	const shown = 5
	var names []string
	for _, entry := range listed[:min(len(listed), shown)] {
		name := nameOf(entry)
		if name == "" {
			name = fmt.Sprintf("%.19s", entry.Digest)
		}
		names = append(names, fmt.Sprintf("%.200q", name))
	}
	if len(listed) > shown {
		names = append(names, "and more")
	}
	return fmt.Errorf("the archive holds %d images (%s): save each to an archive of its own", len(listed), strings.Join(names, ", "))
}
