// Command publish pushes the image of a sandbox's pod: a base, msb and this program. `make pod` runs it.
//
//	go run ./images/pod/publish -msb DIR [-base IMAGE] [-arch amd64,arm64] [-version VERSION] REFERENCE...
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/msb-terraform/terraform-provider-msb/images/pod"
	"github.com/msb-terraform/terraform-provider-msb/images/release"
)

func main() {
	architectures := flag.String("arch", "amd64,arm64", "the nodes that it must run on")
	base := flag.String("base", "ubuntu:24.04", "an image in a registry, or rootfs://FILE")
	msb := flag.String("msb", "", "the directory that has msb's package for each architecture")
	version := flag.String("version", "", "that of the program")
	flag.Parse()
	err := release.Publish(*architectures, flag.Args(), func(platform v1.Platform) (_ v1.Image, err error) {
		image := pod.Contents{Msb: filepath.Join(*msb, platform.Architecture)}
		if image.Base, err = layersOf(*base, platform); err != nil {
			return nil, fmt.Errorf("cannot read the base %s: %w", *base, err)
		}
		if image.Program, err = release.Compile(release.Module, platform.Architecture, "-X main.version="+*version); err != nil {
			return nil, err
		}
		return image.Image(platform)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func layersOf(base string, platform v1.Platform) ([]v1.Layer, error) {
	if file, isFile := strings.CutPrefix(base, "rootfs://"); isFile {
		layer, err := tarball.LayerFromFile(file)
		return []v1.Layer{layer}, err
	}
	reference, err := name.ParseReference(base)
	if err != nil {
		return nil, err
	}
	options, err := release.RegistryOptions()
	if err != nil {
		return nil, err
	}
	image, err := remote.Image(reference, append(options, remote.WithPlatform(platform))...)
	if err != nil {
		return nil, err
	}
	return image.Layers()
}
