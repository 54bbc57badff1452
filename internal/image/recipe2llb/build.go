// Package recipe2llb turns a recipe into LLB, and has BuildKit solve it. It is the one build
// function, in our own process and in the frontend image alike.
package recipe2llb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// MaxLayers is Docker's limit, just under what an overlay file system stacks.
const MaxLayers = 125

// Job is one image for one platform, with all that its source hash was taken of.
type Job struct {
	Recipe *recipe.Recipe
	Base   spec.Base
	// Dockerfile is set when the base is one.
	Dockerfile *dockerfile.Base
	Trees      hash.Trees
	SourceHash string
	// Runner is set where no client of ours sees the secrets and the output.
	Runner *Runner
}

// Supply says where BuildKit finds what a job reads. It is all that differs between a build in
// our own process and one in the frontend image.
type Supply interface {
	// Base loads a base that is no Dockerfile.
	Base(context.Context, ocispec.Platform) (llb.State, *dockerspec.DockerOCIImage, error)
	// Files is the tree that was hashed.
	Files(*recipe.Selection) llb.State
	URL(*recipe.Download) string
	// PublicRoots mounts outbound.PublicRoots at a path.
	PublicRoots(target string) llb.RunOption
	// Locate ties an operation to its line in the spec.
	Locate(strict.Path) llb.ConstraintsOpt
}

// Planner gives the job for a platform, such as "linux/amd64".
type Planner func(ctx context.Context, platform string) (*Job, Supply, error)

// Part is the result of a command, whose top layer the image will have.
type Part struct {
	Definition *llb.Definition
	// Whole says that the layers below that are the base's, and so in no other part.
	Whole bool
}

// Build is the one build function. It builds each of the client's target platforms. expect, if set,
// is told of each part before that is built.
func Build(ctx context.Context, ui *dockerui.Client, expect func(Part), plan Planner) (*gateway.Result, error) {
	built, err := ui.Build(ctx, func(ctx context.Context, platform *ocispec.Platform, _ int) (*dockerui.BuildResult, error) {
		job, supply, err := plan(ctx, platforms.Format(*platform))
		if err != nil {
			return nil, err
		}
		return (&build{job: job, supply: supply, ui: ui, platform: *platform, expect: expect}).run(ctx)
	})
	if err != nil {
		return nil, err
	}
	return built.Finalize()
}

type build struct {
	job      *Job
	supply   Supply
	ui       *dockerui.Client
	platform ocispec.Platform
	expect   func(Part)
}

// Asker runs a question of the recipe's, and gives its answer.
type Asker func(*recipe.Output) ([]byte, error)

// Ask lets use put questions on a job's base, and builds nothing.
func Ask(ctx context.Context, ui *dockerui.Client, job *Job, supply Supply, use func(Asker) error) error {
	b := &build{job: job, supply: supply, ui: ui, platform: platforms.MustParse(job.Recipe.Platform)}
	convert, _, err := b.converter(ctx)
	if err != nil {
		return err
	}
	return use(func(question *recipe.Output) ([]byte, error) {
		files, err := b.solve(ctx, convert.source(&recipe.Source{Output: question}), true)
		if err != nil {
			return nil, err
		}
		return files.ReadFile(ctx, gateway.ReadRequest{Filename: recipe.AnswerFile})
	})
}

// converter loads and checks the base.
func (b *build) converter(ctx context.Context) (*converter, *dockerspec.DockerOCIImage, error) {
	base, baseImage, err := b.loadBase(ctx)
	if err != nil {
		return nil, nil, &StepError{Label: recipe.Label{Name: "load the base", Origin: "base"}, Cause: err}
	}
	if layers := max(len(baseImage.RootFS.DiffIDs), 1) + len(b.job.Recipe.Steps); layers > MaxLayers {
		return nil, nil, &StepError{Label: recipe.Label{Name: "count the layers", Origin: "base"},
			Cause: fmt.Errorf("the base and the steps make %d layers, and the limit is %d: join some steps, or use a base with fewer layers", layers, MaxLayers)}
	}
	if err := b.checkBase(ctx, base); err != nil {
		return nil, nil, err
	}
	caps, proxies := b.ui.BuildOpts().LLBCaps, proxiesOf(b.ui.BuildArgs)
	convert := &converter{
		job:          b.job,
		supply:       b.supply,
		build:        func(ctx context.Context, state llb.State) (lister, error) { return b.solve(ctx, state, true) },
		base:         base,
		imageEnv:     b.job.Recipe.Config.Environ(baseImage.Config.Env),
		canMerge:     caps.Supports(pb.CapMergeOp) == nil && caps.Supports(pb.CapDiffOp) == nil,
		secretsAsEnv: caps.Supports(pb.CapExecSecretEnv) == nil,
		options: []llb.RunOption{llb.Network(b.ui.NetworkMode), llb.WithProxy(llb.ProxyEnv{
			HTTPProxy: proxies["http_proxy"], HTTPSProxy: proxies["https_proxy"], FTPProxy: proxies["ftp_proxy"],
			AllProxy: proxies["all_proxy"], NoProxy: proxies["no_proxy"],
		})},
	}
	for _, host := range b.ui.ExtraHosts {
		convert.options = append(convert.options, llb.AddExtraHost(host.Host, host.IP))
	}
	return convert, baseImage, nil
}

func (b *build) run(ctx context.Context) (*dockerui.BuildResult, error) {
	convert, baseImage, err := b.converter(ctx)
	if err != nil {
		return nil, err
	}
	// The first step needs no priority, so it runs beside the trial.
	leading := leadingRuns(b.job.Recipe.Steps)
	b.start(ctx, convert.stage(leading[:min(len(leading), 1)]))
	convert.canPrioritize = b.canPrioritize(ctx, convert.base)
	if b.expect != nil {
		convert.expect = func(state llb.State, whole bool) {
			// An error comes again when the state is solved.
			if definition, err := b.marshal(ctx, state); err == nil {
				b.expect(Part{definition, whole})
			}
		}
	}
	image := b.imageConfig(baseImage)
	root, err := convert.image(ctx, b.job.Recipe.Steps)
	if err != nil {
		return nil, err
	}
	for _, check := range b.job.Recipe.Checks {
		if _, err := b.solve(ctx, convert.run(root, check.Label, check.Run).Root(), true); err != nil {
			return nil, err
		}
	}
	files, err := b.solve(ctx, root, false)
	if err != nil {
		return nil, fmt.Errorf("solving the recipe: %w", err)
	}
	return &dockerui.BuildResult{Reference: files, Image: image, BaseImage: baseImage, Epoch: image.Created}, nil
}

func (b *build) marshal(ctx context.Context, state llb.State) (*llb.Definition, error) {
	constraints := []llb.ConstraintsOpt{llb.Platform(b.platform), llb.WithCaps(b.ui.BuildOpts().LLBCaps)}
	if b.ui.IsNoCache("") {
		constraints = append(constraints, llb.IgnoreCache)
	}
	return state.Marshal(ctx, constraints...)
}

func (b *build) solve(ctx context.Context, state llb.State, evaluate bool) (gateway.Reference, error) {
	definition, err := b.marshal(ctx, state)
	if err != nil {
		return nil, err
	}
	result, err := b.ui.GatewayClient().Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), CacheImports: b.ui.CacheImports, Evaluate: evaluate})
	if err != nil {
		return nil, err
	}
	return result.SingleRef()
}

// start begins to build a state that the image needs. An error comes again when the image is solved.
func (b *build) start(ctx context.Context, state llb.State) {
	go func() { _, _ = b.solve(ctx, state, true) }()
}

// imageConfig takes from the base only what still holds: no entrypoint, command, health check or volume.
func (b *build) imageConfig(base *dockerspec.DockerOCIImage) *dockerspec.DockerOCIImage {
	config := b.job.Recipe.Config
	labels := map[string]string{}
	for _, more := range []map[string]string{
		base.Config.Labels, config.Labels, b.ui.Labels,
		{hash.SourceHashLabel: b.job.SourceHash, hash.BaseDigestLabel: b.job.Base.Digest.String()},
	} {
		maps.Copy(labels, more)
	}
	image := &dockerspec.DockerOCIImage{}
	image.Platform, image.RootFS, image.History = b.platform, base.RootFS, slices.Clone(base.History)
	image.Created = new(time.Unix(b.job.Recipe.Epoch, 0).UTC())
	// An entry for each layer tells which step made a file.
	names := b.job.Recipe.History()
	if len(base.History) == 0 {
		names = append(slices.Repeat([]string{"the base"}, max(len(base.RootFS.DiffIDs), 1)), names...)
	}
	for _, name := range names {
		image.History = append(image.History, ocispec.History{Created: image.Created, CreatedBy: name})
	}
	image.Config.ImageConfig = ocispec.ImageConfig{
		User:       config.User,
		WorkingDir: config.Workdir,
		Env:        config.Environ(base.Config.Env),
		Labels:     labels,
	}
	return image
}

// IsProxy reports whether a build argument is a proxy variable, which BuildKit keeps out of layers and cache keys.
func IsProxy(name string) bool {
	return slices.Contains(outbound.ProxyNames, strings.ToLower(name))
}

func proxiesOf(buildArgs map[string]string) map[string]string {
	proxies := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(buildArgs)) {
		if IsProxy(name) {
			proxies[strings.ToLower(name)] = buildArgs[name]
		}
	}
	return proxies
}
