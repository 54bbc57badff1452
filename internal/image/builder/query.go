package builder

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

const maxAnswer = 1 << 20

// Ask lets use put the questions of a request's one job. A failed one comes back as *recipe2llb.StepError.
func (b *Builder) Ask(ctx context.Context, request Request, use func(recipe2llb.Asker) error) error {
	request.ask, request.noLayouts = use, b.docker != nil && b.docker.classic
	_, err := b.solve(ctx, request)
	return err
}

// Query runs a script in an image, as its user and with no network, and gives what it printed.
func (b *Builder) Query(ctx context.Context, image spec.Base, platform, script string) (answer []byte, err error) {
	job := &recipe2llb.Job{Recipe: &recipe.Recipe{Platform: platform}, Base: image}
	request := Request{Jobs: []*recipe2llb.Job{job}, Base: image, noLayouts: b.docker != nil && b.docker.classic}
	options, err := b.solveOptions(request, func(error) {})
	if err != nil {
		return nil, err
	}
	_, err = b.client.Build(ctx, options, product, func(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
		answer, err = query(ctx, sessionSupply{request, c, job}, script)
		return gateway.NewResult(), err
	}, nil)
	if err != nil {
		return nil, plainError(err)
	}
	return answer, nil
}

func query(ctx context.Context, supply sessionSupply, script string) ([]byte, error) {
	platform := platforms.MustParse(supply.job.Recipe.Platform)
	root, image, err := supply.Base(ctx, platform)
	if err != nil {
		return nil, err
	}
	const dir = "/dev/msb-query"
	options := []llb.RunOption{
		llb.Args([]string{"/bin/sh", "-c", `exec /bin/sh -c "$0" >` + dir + "/answer", script}),
		llb.User(image.Config.User), llb.Dir("/"), llb.Network(llb.NetModeNone),
	}
	for _, pair := range image.Config.Env {
		name, value, _ := strings.Cut(pair, "=")
		options = append(options, llb.AddEnv(name, value))
	}
	output := root.Run(options...).AddMount(dir, recipe2llb.OpenDir("/open", time.Unix(recipe.Epoch, 0)), llb.SourcePath("/open"))
	definition, err := output.Marshal(ctx, llb.Platform(platform))
	if err != nil {
		return nil, err
	}
	result, err := supply.client.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), Evaluate: true})
	if err != nil {
		return nil, err
	}
	answer, err := result.Ref.ReadFile(ctx, gateway.ReadRequest{Filename: "/open/answer", Range: &gateway.FileRange{Length: maxAnswer}})
	if len(answer) == maxAnswer {
		return nil, errors.New("its answer is too long")
	}
	return answer, err
}
