// Package dockerfile makes a base of a Dockerfile. BuildKit's own converter turns it into LLB,
// and both its digest and the files that it reads are taken from that LLB.
package dockerfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/containerd/platforms"
	"github.com/distribution/reference"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerui"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/apicaps"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Resolver gives the digest of an image, and its configuration for a platform.
type Resolver func(ctx context.Context, reference, platform string) (digest.Digest, []byte, error)

// File is a Dockerfile and how it is to be built.
type File struct {
	Name     string
	Text     []byte
	Options  spec.Dockerfile
	Platform string
}

// Base is a Dockerfile whose images have been resolved.
type Base struct {
	// Digest covers its instructions and its images, and not its files.
	Digest digest.Digest
	// Files is nil when it reads none.
	Files *recipe.Selection
	// Tags has the digest of each image that it names without one.
	Tags map[string]digest.Digest
	// CachesOutputs is set when a cache mount is one that recipe.HoldsOutputs.
	CachesOutputs bool

	file    File
	resolve Resolver
	mu      sync.Mutex
	images  map[[2]string]resolved
}

type resolved struct {
	digest digest.Digest
	config []byte
}

// Read converts file. resolve is asked once for each image that the target stage needs.
func Read(ctx context.Context, file File, resolve Resolver) (*Base, error) {
	text, err := lexical.DecodeText(file.Text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", file.Name, err)
	}
	file.Text = []byte(text)
	b := &Base{file: file, resolve: resolve, Tags: map[string]digest.Digest{}, images: map[[2]string]resolved{}}
	// A session's name keeps BuildKit from giving the context a random one.
	state, image, err := b.Convert(ctx, llb.Local("context", llb.SessionID("none")), pb.Caps.CapSet(pb.Caps.All()), dockerui.Config{})
	if err != nil {
		return nil, err
	}
	definition, err := state.Marshal(ctx, llb.Platform(image.Platform))
	if err != nil {
		return nil, b.locate(err)
	}
	head, err := definition.Head()
	if err != nil {
		return nil, err
	}
	// Of the configuration, only these two reach our image.
	asked, _ := json.Marshal(ocispec.ImageConfig{Env: image.Config.Env, Labels: image.Config.Labels}) // plain data always encodes
	b.Digest = digest.FromString(head.String() + string(asked))
	b.CachesOutputs = cachesOutputs(definition)
	reads, err := contextReads(definition)
	if err != nil {
		return nil, b.locate(err)
	}
	if len(reads) > 0 {
		b.Files = &recipe.Selection{Origin: "base", From: file.Options.From, Path: file.Name, InPlace: reads}
	}
	return b, nil
}

// Convert is the LLB of the target stage, with files as its context. network says how its commands
// reach the network and their caches, which is no part of its digest: its build arguments are the proxy variables.
func (b *Base) Convert(ctx context.Context, files llb.State, caps apicaps.CapSet, network dockerui.Config) (llb.State, *dockerspec.DockerOCIImage, error) {
	platform, err := platforms.Parse(b.file.Platform)
	if err != nil {
		return llb.State{}, nil, err
	}
	options := dockerfile2llb.ConvertOpt{Config: network, MainContext: &files, TargetPlatform: &platform, MetaResolver: b, LLBCaps: &caps}
	// The builder's own platform would make the hash differ between machines.
	options.BuildPlatforms = []ocispec.Platform{platform}
	options.Target, options.BuildArgs = b.file.Options.Target, map[string]string{}
	maps.Copy(options.BuildArgs, network.BuildArgs)
	maps.Copy(options.BuildArgs, b.file.Options.Args)
	result, err := dockerfile2llb.Dockerfile2LLB(ctx, b.file.Text, options)
	if err != nil {
		return llb.State{}, nil, b.locate(err)
	}
	// Our steps start from its files, not from its user, directory and variables.
	return llb.NewState(result.State.Output()), result.Image, nil
}

// ResolveImageConfig makes a Base an llb.ImageMetaResolver.
func (b *Base) ResolveImageConfig(ctx context.Context, name string, options sourceresolver.Opt) (string, digest.Digest, []byte, error) {
	platform := b.file.Platform
	if options.ImageOpt != nil && options.ImageOpt.Platform != nil {
		platform = platforms.Format(*options.ImageOpt.Platform)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	image, known := b.images[[2]string{name, platform}]
	if !known {
		var err error
		if image.digest, image.config, err = b.resolve(ctx, name, platform); err != nil {
			return "", "", nil, err
		}
		b.images[[2]string{name, platform}] = image
	}
	if parsed, err := reference.Parse(name); err == nil {
		if _, pinned := parsed.(reference.Digested); !pinned {
			b.Tags[name] = image.digest
		}
	}
	return name, image.digest, image.config, nil
}

func (b *Base) locate(err error) error {
	if at, ok := errors.AsType[*parser.LocationError](err); ok && len(at.Locations) > 0 && len(at.Locations[0]) > 0 {
		return fmt.Errorf("%s:%d: %w", b.file.Name, at.Locations[0][0].Start.Line, err)
	}
	return fmt.Errorf("%s: %w", b.file.Name, err)
}

// Fingerprint is a short text that changes when the file's does.
func (b *Base) Fingerprint() string { return digest.FromBytes(b.file.Text).Encoded()[:spec.TagDigits] }
