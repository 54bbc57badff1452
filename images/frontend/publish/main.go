// Command publish compiles the frontend, and pushes it as an image of that one file. It needs
// no base and no BuildKit. Run it in the repository:
//
//	go run ./images/frontend/publish [-arch amd64,arm64] REFERENCE...
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

func main() {
	architectures := flag.String("arch", "amd64,arm64", "the builders that it must run on")
	flag.Parse()
	if err := publish(strings.Split(*architectures, ","), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func publish(architectures, references []string) error {
	var tags []name.Tag
	for _, reference := range references {
		tag, err := name.NewTag(reference, name.StrictValidation)
		if err != nil {
			return fmt.Errorf("%w: write it like ghcr.io/acme/msb-frontend:1", err)
		}
		tags = append(tags, tag)
	}
	if len(tags) == 0 {
		return errors.New("give a reference to push to, such as ghcr.io/acme/msb-frontend:1")
	}
	var index v1.ImageIndex = empty.Index
	for _, architecture := range architectures {
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		program, err := compile(architecture)
		if err != nil {
			return err
		}
		image, err := imageOf(program, platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	var network outbound.Network
	transport, err := network.Transport()
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if err := remote.WriteIndex(tag, index, remote.WithTransport(transport), remote.WithAuthFromKeychain(network)); err != nil {
			return fmt.Errorf("cannot push %s (%w): check the name, and run `docker login %s`", tag, err, tag.RegistryStr())
		}
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return nil
}

func compile(architecture string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "msb-frontend")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "frontend")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "github.com/msb-terraform/terraform-provider-msb/images/frontend")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling for %s: %w", architecture, err)
	}
	return os.ReadFile(program)
}
