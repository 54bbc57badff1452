// Package frontend is our BuildKit frontend: it turns a recipe into LLB, and solves it.
package frontend

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

// The labels that tell what an image was built from.
const (
	SourceHashLabel = spec.LabelPrefix + "source-hash"
	BaseDigestLabel = spec.LabelPrefix + "base-digest"
)

// Job is one image to build, with all that its source hash was taken of.
type Job struct {
	Recipe     *recipe.Recipe
	Base       spec.Base
	Trees      sourcehash.Trees
	SourceHash string
}

// Build is the frontend's build function.
func (j *Job) Build(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
	ui, err := dockerui.NewClient(c)
	if err != nil {
		return nil, err
	}
	built, err := ui.Build(ctx, func(ctx context.Context, _ *ocispec.Platform, _ int) (*dockerui.BuildResult, error) {
		return j.buildImage(ctx, c, ui)
	})
	if err != nil {
		return nil, err
	}
	return built.Finalize()
}

func (j *Job) buildImage(ctx context.Context, c gateway.Client, ui *dockerui.Client) (*dockerui.BuildResult, error) {
	platform, err := platforms.Parse(j.Recipe.Platform)
	if err != nil {
		return nil, err
	}
	caps := c.BuildOpts().LLBCaps
	solve := func(state llb.State, evaluate bool) (gateway.Reference, error) {
		definition, err := state.Marshal(ctx, llb.Platform(platform), llb.WithCaps(caps))
		if err != nil {
			return nil, err
		}
		result, err := c.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), CacheImports: ui.CacheImports, Evaluate: evaluate})
		if err != nil {
			return nil, err
		}
		return result.SingleRef()
	}

	base, baseImage, err := j.loadBase(ctx, c, platform)
	if err != nil {
		return nil, &StepError{Label: recipe.Label{Name: "load the base", Origin: "base"}, Cause: err}
	}
	baseFiles, err := solve(base, true)
	if err != nil {
		return nil, err
	}
	if err := checkApt(ctx, baseFiles); err != nil {
		return nil, &StepError{Label: recipe.Label{Name: "check the base", Origin: "base"}, Cause: err}
	}

	image := j.imageConfig(baseImage, platform, ui.Labels)
	convert := &converter{
		job:      j,
		base:     base,
		imageEnv: image.Config.Env,
		session:  c.BuildOpts().SessionID,
		canMerge: caps.Supports(pb.CapMergeOp) == nil && caps.Supports(pb.CapDiffOp) == nil,
		proxy:    proxyOf(ui.BuildArgs),
		noCache:  ui.IsNoCache(""),
	}
	files, err := solve(convert.root(j.Recipe.Steps), false)
	if err != nil {
		return nil, fmt.Errorf("solving the recipe: %w", err)
	}
	return &dockerui.BuildResult{Reference: files, Image: image, BaseImage: baseImage, Epoch: image.Created}, nil
}

// imageConfig takes from the base only what still holds: no entrypoint, command, health check or volume.
func (j *Job) imageConfig(base *dockerspec.DockerOCIImage, platform ocispec.Platform, extraLabels map[string]string) *dockerspec.DockerOCIImage {
	config := j.Recipe.Config
	labels := map[string]string{}
	for _, more := range []map[string]string{
		base.Config.Labels, config.Labels, extraLabels,
		{SourceHashLabel: j.SourceHash, BaseDigestLabel: j.Base.Digest.String()},
	} {
		maps.Copy(labels, more)
	}
	image := &dockerspec.DockerOCIImage{}
	image.Platform, image.RootFS, image.History = platform, base.RootFS, base.History
	image.Created = new(time.Unix(j.Recipe.Epoch, 0).UTC())
	image.Config.ImageConfig = ocispec.ImageConfig{
		User:       config.User,
		WorkingDir: config.Workdir,
		Env:        config.Environ(base.Config.Env),
		Labels:     labels,
	}
	return image
}

// proxyOf reads the proxy variables, which BuildKit keeps out of layers and cache keys.
func proxyOf(buildArgs map[string]string) llb.ProxyEnv {
	return llb.ProxyEnv{
		HTTPProxy: buildArgs["http_proxy"], HTTPSProxy: buildArgs["https_proxy"], FTPProxy: buildArgs["ftp_proxy"],
		AllProxy: buildArgs["all_proxy"], NoProxy: buildArgs["no_proxy"],
	}
}
