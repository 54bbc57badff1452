package frontend

import (
	"context"
	"fmt"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// opener gives a context. The options apply if it is a directory of the client's.
type opener func(ctx context.Context, options []llb.LocalOption) (*llb.State, error)

func (in *invocation) mainContext(ctx context.Context, options []llb.LocalOption) (*llb.State, error) {
	return in.ui.MainContext(ctx, options...)
}

func (in *invocation) namedContext(name string) opener {
	return func(ctx context.Context, options []llb.LocalOption) (*llb.State, error) {
		named, err := in.ui.NamedContext(name, dockerui.ContextOpt{NoDockerignore: true, AsyncLocalOpts: func() []llb.LocalOption { return options }})
		if err != nil {
			return nil, err
		}
		if named == nil {
			return nil, fmt.Errorf("the context %s was not given: pass --build-context %[1]s=%s", name, in.image.Contexts[name])
		}
		state, _, err := named.Load(ctx)
		return state, err
	}
}

// only asks the client for some paths. All their bytes are sent each time, because BuildKit would
// otherwise keep its copy of a file that changed under the same size and time.
func only(paths, exclude []string) []llb.LocalOption {
	return []llb.LocalOption{
		llb.FollowPaths(paths), llb.ExcludePatterns(exclude), llb.Differ(llb.DiffNone, false),
		llb.SharedKeyHint("msb-" + lexical.Key(fmt.Sprint(paths))),
	}
}

// contextOf is the context that a selection reads, and the ignore file that applies there.
func (in *invocation) contextOf(ctx context.Context, selection *recipe.Selection) (open opener, ignore []byte, err error) {
	open = in.contextNamed(selection.From)
	if selection.InPlace != nil {
		ignore, err = in.readContext(ctx, open, selection.Path+".dockerignore")
	}
	if ignore == nil && err == nil && selection.From == "" {
		ignore, err = in.readFile(ctx, *in.file.State, in.file.Filename+".dockerignore")
	}
	if ignore == nil && err == nil && !selection.Unfiltered() {
		ignore, err = in.readContext(ctx, open, dockerui.DefaultDockerignoreName)
	}
	return open, ignore, err
}

// contextNamed is the main context for an empty name.
func (in *invocation) contextNamed(name string) opener {
	if name == "" {
		return in.mainContext
	}
	return in.namedContext(name)
}

// readContext reads one file, even an ignored one. It is nil when there is none.
func (in *invocation) readContext(ctx context.Context, open opener, name string) ([]byte, error) {
	state, err := open(ctx, append(only([]string{name}, nil), dockerui.WithInternalName("load "+name)))
	if err != nil {
		return nil, err
	}
	return in.readFile(ctx, *state, name)
}

func (in *invocation) readFile(ctx context.Context, state llb.State, name string) ([]byte, error) {
	definition, err := state.Marshal(ctx, llb.WithCaps(in.ui.BuildOpts().LLBCaps))
	if err != nil {
		return nil, err
	}
	result, err := in.client.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), Evaluate: true})
	if err != nil {
		return nil, err
	}
	files, err := result.SingleRef()
	if err != nil || files == nil {
		return nil, err
	}
	data, err := files.ReadFile(ctx, gateway.ReadRequest{Filename: name})
	if err != nil && recipe2llb.IsMissing(err) {
		return nil, nil
	}
	return append([]byte{}, data...), err
}
