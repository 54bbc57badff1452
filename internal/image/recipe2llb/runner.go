package recipe2llb

import (
	"slices"

	"github.com/moby/buildkit/client/llb"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// runnerPath is below /dev, which is in no layer.
const runnerPath = "/dev/msb-build/runner"

// Runner is a static program that runs each command which has a user's secrets.
type Runner struct {
	Image   llb.State
	Program string
	// Args go between the program and the command.
	Args func(secrets []recipe.Mount) []string
}

// wrap leaves run as it is when r is nil, or run has no secret of a user's.
func (r *Runner) wrap(run *recipe.Run) (*recipe.Run, []llb.RunOption) {
	// Our own secrets, such as the CA certificates, are the optional ones.
	secrets := slices.DeleteFunc(slices.Clone(run.Mounts), func(mount recipe.Mount) bool { return mount.Secret == nil || mount.Secret.Optional })
	if r == nil || len(secrets) == 0 {
		return run, nil
	}
	wrapped := *run
	wrapped.Args = slices.Concat([]string{runnerPath}, r.Args(secrets), run.Args)
	return &wrapped, []llb.RunOption{llb.AddMount(runnerPath, r.Image, llb.SourcePath(r.Program), llb.Readonly)}
}
