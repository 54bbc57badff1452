// Package release makes and pushes the images that go with a release. It needs no BuildKit.
package release

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

// Module is this project's, and the address of its source.
const Module = "github.com/msb-terraform/terraform-provider-msb"

// Publish pushes an image for each of the architectures, which have commas between them, and prints each reference with its digest.
func Publish(architectures string, references []string, imageFor func(v1.Platform) (v1.Image, error)) error {
	var tags []name.Tag
	for _, reference := range references {
		tag, err := name.NewTag(reference, name.StrictValidation)
		if err != nil {
			return fmt.Errorf("%w: write it like ghcr.io/acme/NAME:1", err)
		}
		tags = append(tags, tag)
	}
	if len(tags) == 0 {
		return errors.New("give a reference to push to, such as ghcr.io/acme/NAME:1")
	}
	var index v1.ImageIndex = empty.Index
	for architecture := range strings.SplitSeq(architectures, ",") {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := imageFor(platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	options, err := RegistryOptions()
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if err := remote.WriteIndex(tag, index, options...); err != nil {
			return fmt.Errorf("cannot push %s (%w): check the name, and run `docker login %s`", tag, err, tag.RegistryStr())
		}
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return nil
}

// RegistryOptions have this machine's proxies, certificates and logins.
func RegistryOptions() ([]remote.Option, error) {
	var network outbound.Network
	transport, err := network.Transport()
	return []remote.Option{remote.WithTransport(transport), remote.WithAuthFromKeychain(network)}, err
}

// Compile gives a program of this module for Linux.
func Compile(pkg, architecture, linkerFlags string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "msb-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "program")
	cmd := exec.Command("go", "build", "-ldflags=-s -w "+linkerFlags, "-o", program, pkg)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", architecture, err)
	}
	return os.ReadFile(program)
}

// File is one of a layer.
type File struct {
	Path    string
	Mode    int64
	Content []byte
}

// Layer has the files with no times and no owner.
func Layer(files ...File) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range files {
		if err := archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(file.Path, "/"), Mode: file.Mode, Size: int64(len(file.Content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// Image is an OCI image of some layers.
func Image(platform v1.Platform, config v1.Config, layers ...v1.Layer) (v1.Image, error) {
	image, err := mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	for _, layer := range layers {
		if err == nil {
			image, err = mutate.Append(mutate.ConfigMediaType(image, types.OCIConfigJSON), mutate.Addendum{Layer: layer, MediaType: types.OCILayer})
		}
	}
	return image, err
}
