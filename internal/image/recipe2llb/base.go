package recipe2llb

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/base"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

func (b *build) loadBase(ctx context.Context) (state llb.State, image *dockerspec.DockerOCIImage, err error) {
	if b.job.Dockerfile == nil {
		state, image, err = b.supply.Base(ctx, b.platform)
	} else {
		network := dockerui.Config{BuildArgs: proxiesOf(b.ui.BuildArgs), NetworkMode: b.ui.NetworkMode, ExtraHosts: b.ui.ExtraHosts}
		if triggers := b.job.Recipe.Triggers; triggers != "" {
			// A name in /etc/hosts is part of each command's cache key, and of no layer. A Dockerfile sees only the variables that it declares.
			network.ExtraHosts = append(slices.Clip(network.ExtraHosts), llb.HostIP{Host: triggers[:32] + ".triggers.invalid", IP: net.IPv4zero})
		}
		if b.job.Dockerfile.CachesOutputs {
			// With a slash in it, BuildKit leaves the namespace out of a command's cache key.
			network.CacheIDNamespace = "msb/" + b.job.SourceHash
		}
		state, image, err = b.job.Dockerfile.Convert(ctx, b.dockerfileContext(), b.ui.BuildOpts().LLBCaps, network)
		if err == nil {
			state, err = b.settle(ctx, state)
		}
	}
	if err == nil && image.Architecture != "" && !platforms.OnlyStrict(b.platform).Match(image.Platform) {
		err = fmt.Errorf("it is for %s, and the image is for %s: use another base, or set platform", platforms.Format(image.Platform), platforms.Format(b.platform))
	}
	return state, image, err
}

// dockerfileContext gives every file one time, because COPY keeps the time that it finds.
func (b *build) dockerfileContext() llb.State {
	if b.job.Recipe.BaseFiles == nil {
		return llb.Scratch().File(llb.Mkdir("/", 0o755, llb.WithParents(true)))
	}
	files := llb.Copy(b.supply.Files(b.job.Recipe.BaseFiles), "/", "/", &llb.CopyInfo{CopyDirContentsOnly: true}, llb.WithCreatedTime(time.Unix(b.job.Recipe.Epoch, 0)))
	return llb.Scratch().File(files, llb.WithCustomName("prepare the Dockerfile's context"))
}

// ListsPlatform reports whether the builder says that it can run a platform.
func ListsPlatform(ui *dockerui.Client, platform ocispec.Platform) bool {
	return slices.ContainsFunc(ui.BuildOpts().Workers, func(worker gateway.WorkerInfo) bool {
		return slices.ContainsFunc(worker.Platforms, platforms.OnlyStrict(platform).Match)
	})
}

// checkBase makes sure that the base has apt, and that this builder can run it.
func (b *build) checkBase(ctx context.Context, base llb.State) error {
	files, err := b.solve(ctx, base, true)
	if err != nil {
		return err
	}
	if err := checkApt(ctx, files); err != nil {
		return &StepError{Label: recipe.Label{Name: "check the base", Origin: "base"}, Cause: err}
	}
	// A builder may have an emulator that it does not list, so only a trial tells.
	if ListsPlatform(b.ui, b.platform) {
		return nil
	}
	trial := recipe.Label{Name: "run a program for " + platforms.Format(b.platform), Origin: "platform"}
	if _, err := b.solve(ctx, base.Run(llb.Args([]string{"/bin/sh", "-c", "/bin/true"}), llb.Network(llb.NetModeNone), VertexName(trial)).Root(), true); err != nil && ctx.Err() == nil {
		return &StepError{Label: trial, Cause: fmt.Errorf("this builder cannot run %s. Install an emulator where it runs "+
			"(`apt-get install qemu-user-static`, or docker/setup-qemu-action on GitHub), or use a builder of that architecture", platforms.Format(b.platform))}
	}
	return ctx.Err()
}

// canPrioritize tries it, because a builder whose cgroup has no CPU controller would fail the command.
func (b *build) canPrioritize(ctx context.Context, base llb.State) bool {
	if caps := b.ui.BuildOpts().LLBCaps; caps.Supports(pb.CapExecMetaLinuxResources) != nil {
		return false
	}
	trial := base.Run(llb.Args([]string{"/bin/true"}), llb.Network(llb.NetModeNone), withPriority(2), llb.WithCustomName("try a higher priority, which the build can do without"))
	_, err := b.solve(ctx, trial.Root(), true)
	return err == nil
}

func checkApt(ctx context.Context, root gateway.Reference) error {
	if root == nil {
		return base.ErrNoApt
	}
	_, err := root.StatFile(ctx, gateway.StatRequest{Path: base.AptGet})
	if err != nil && IsMissing(err) {
		return base.ErrNoApt
	}
	return err
}

// RegistryBase asks for a base by its digest alone, so that a tag that has moved changes nothing.
func RegistryBase(ctx context.Context, c gateway.Client, base spec.Base, platform ocispec.Platform) (llb.State, *dockerspec.DockerOCIImage, error) {
	reference := base.Location + "@" + base.Digest.String()
	_, _, config, err := c.ResolveImageConfig(ctx, reference, sourceresolver.Opt{
		LogName: "base: read its configuration", ImageOpt: &sourceresolver.ResolveImageOpt{Platform: &platform},
	})
	if err != nil {
		return llb.State{}, nil, err
	}
	image, err := DecodeConfig(config)
	return llb.Image(reference, llb.Platform(platform), Loading(base)), image, err
}

// Unpack is the root file system in the tar file name of from.
func Unpack(from llb.State, name string) llb.State {
	return llb.Scratch().File(llb.Copy(from, name, "/", &llb.CopyInfo{AttemptUnpack: true}), VertexName(recipe.Label{Name: "unpack", Origin: "base"}))
}

// Loading names the operation that loads a base.
func Loading(base spec.Base) llb.ConstraintsOpt {
	return VertexName(recipe.Label{Name: "load " + base.Location, Origin: "base"})
}

// DecodeConfig reads a base's configuration.
func DecodeConfig(config []byte) (*dockerspec.DockerOCIImage, error) {
	image := &dockerspec.DockerOCIImage{}
	if err := json.Unmarshal(config, image); err != nil {
		return nil, fmt.Errorf("its configuration cannot be read: %w", err)
	}
	return image, nil
}
