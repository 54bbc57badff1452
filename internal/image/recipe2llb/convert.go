package recipe2llb

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/buildkit/client/llb"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// converter turns steps into LLB. It decides nothing about what the image holds.
type converter struct {
	job      *Job
	base     llb.State
	imageEnv []string
	supply   Supply
	build    func(context.Context, llb.State) (lister, error)
	// expect, if set, is told of each Part.
	expect func(state llb.State, whole bool)
	// options go with every command: the proxy, and the network that the client asks for.
	options []llb.RunOption
	// secretsAsEnv is false before BuildKit 0.10.
	secretsAsEnv bool
	// canMerge is false on Docker's classic image store, where branches are copied in one by one.
	canMerge bool
	// canPrioritize says that the builder can run a command withPriority.
	canPrioritize bool
}

// withPriority is no part of a cache key.
func withPriority(priority recipe.Priority) llb.ConstraintsOpt {
	const usualShares = 1024
	return llb.CPUShares(uint64(priority) * usualShares)
}

// stage is a build stage. It has no copies, and nothing of it reaches the image.
func (c *converter) stage(steps []recipe.Step) llb.State {
	state := c.base
	for _, step := range steps {
		if step.Run != nil {
			state = c.run(state, step.Label, step.Run).Root()
		} else {
			state = c.layOver(state, step)
		}
	}
	return state
}

func (c *converter) layOver(root llb.State, step recipe.Step) llb.State {
	if c.canMerge {
		return merge(root, c.source(step.Layer))
	}
	return root.File(llb.Copy(c.source(step.Layer), "/", "/", &llb.CopyInfo{CopyDirContentsOnly: true}), VertexName(step.Label))
}

func merge(lower, upper llb.State) llb.State {
	return llb.Merge([]llb.State{lower, upper}, llb.WithCustomName("merge"))
}

// singleFile is the name of a source's file, or empty when the source is a directory.
func (c *converter) singleFile(source *recipe.Source) string {
	switch {
	case source.Download != nil:
		return source.Download.Name
	case source.Context != nil && c.job.Trees[source.Context].OneFile:
		return c.job.Trees[source.Context].Entries[0].Path
	}
	return ""
}

func (c *converter) source(source *recipe.Source) llb.State {
	switch {
	case source.Context != nil:
		return c.supply.Files(source.Context)
	case source.Download != nil:
		file := source.Download
		return llb.HTTP(c.supply.URL(file), llb.Checksum(file.Digest), llb.Filename(file.Name), llb.Chmod(file.Mode),
			VertexName(file.Label), c.supply.Locate(file.Origin))
	case source.Output != nil:
		output := source.Output
		return c.run(c.stage(output.On), output.Label, &output.Run).AddMount(recipe.OutputDir, llb.Scratch())
	default:
		return c.texts(source.Texts)
	}
}

func (c *converter) texts(texts []recipe.Text) llb.State {
	created := llb.WithCreatedTime(c.epoch())
	var action *llb.FileAction
	for _, text := range texts {
		if dir := path.Dir(text.Path); dir != "." {
			action = action.Mkdir(dir, 0o755, llb.WithParents(true), created)
		}
		action = action.Mkfile(text.Path, text.Mode, []byte(text.Content), created)
	}
	for _, text := range texts {
		action = c.settleParents(action, "/"+text.Path)
	}
	return llb.Scratch().File(action, llb.WithCustomName(writePrefix+texts[0].Path))
}

// A directory that gains an entry takes the present time. settleParents sets the time of each
// directory above name back, by copying an empty directory onto it.
func (c *converter) settleParents(action *llb.FileAction, name string) *llb.FileAction {
	created := llb.WithCreatedTime(c.epoch())
	nothing := c.emptyDir()
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		action = action.Copy(nothing, emptyDir, dir+"/", &llb.CopyInfo{CopyDirContentsOnly: true, CreateDestPath: true}, created)
	}
	return action
}

const emptyDir = "/empty"

func (c *converter) emptyDir() llb.State {
	return llb.Scratch().File(llb.Mkdir(emptyDir, 0o755, llb.WithCreatedTime(c.epoch())), llb.WithCustomName("prepare a directory"))
}

func (c *converter) run(on llb.State, label recipe.Label, run *recipe.Run) llb.ExecState {
	run, runner := c.job.Runner.wrap(run)
	if !c.secretsAsEnv {
		run = withSecretsFromFiles(*run)
	}
	network := c.options
	if run.Offline {
		network = []llb.RunOption{llb.Network(llb.NetModeNone)}
	}
	options := append([]llb.RunOption{llb.Args(run.Args), llb.User(run.User), llb.Dir(run.Dir), VertexName(label), c.supply.Locate(label.Origin)}, network...)
	env := []string{"PATH=" + recipe.SystemPath}
	if run.ImageEnv {
		env = append(env, c.imageEnv...)
	}
	for _, pair := range append(env, run.Env...) {
		name, value, _ := strings.Cut(pair, "=")
		options = append(options, llb.AddEnv(name, value))
	}
	for _, mount := range run.Mounts {
		options = append(options, c.mount(mount))
	}
	if run.Priority != 0 && c.canPrioritize {
		options = append(options, withPriority(run.Priority))
	}
	return on.Run(append(options, runner...)...)
}

// withSecretsFromFiles mounts each secret that is meant as a variable, and has a shell set it.
func withSecretsFromFiles(run recipe.Run) *recipe.Run {
	// The dot keeps the shell from dropping a final line break.
	const export = `set -- "$(cat -- "$2" && echo .)" "$@" && export "$2=${1%.}" && shift 3 && exec "$@"`
	run.Mounts = slices.Clone(run.Mounts)
	for i, mount := range run.Mounts {
		if mount.Secret != nil && mount.Secret.AsEnv {
			file := "/dev/msb-build/env/" + mount.Target
			run.Args = append([]string{"/bin/bash", "-c", export, "bash", mount.Target, file}, run.Args...)
			run.Mounts[i] = recipe.Mount{Target: file, Secret: &recipe.Secret{ID: mount.Secret.ID}}
		}
	}
	return &run
}

func (c *converter) mount(mount recipe.Mount) llb.RunOption {
	switch {
	case mount.Tmpfs:
		return llb.AddMount(mount.Target, llb.Scratch(), llb.Tmpfs())
	case mount.PublicRoots:
		return c.supply.PublicRoots(mount.Target)
	case mount.Secret != nil:
		options := []llb.SecretOption{llb.SecretID(mount.Secret.ID), llb.SecretFileOpt(0, 0, 0o444), llb.SecretAsEnv(mount.Secret.AsEnv)}
		if mount.Secret.Optional {
			options = append(options, llb.SecretOptional)
		}
		return llb.AddSecret(mount.Target, options...)
	case mount.Cache != nil:
		sharing := llb.CacheMountPrivate
		switch {
		case mount.Cache.Wait:
			sharing = llb.CacheMountLocked
		case mount.Cache.Shared:
			sharing = llb.CacheMountShared
		}
		// Open to all, because only the running step knows its user's number.
		empty := OpenDir("/cache", c.epoch())
		id := path.Join("msb", c.job.Recipe.Platform, c.job.Base.Digest.Encoded(), mount.Cache.ID)
		if recipe.HoldsOutputs(mount.Target) {
			id = path.Join(id, c.job.SourceHash)
		}
		return llb.AddMount(mount.Target, empty, llb.SourcePath("/cache"), llb.AsPersistentCacheDir(id, sharing))
	default:
		return llb.AddMount(mount.Target, c.source(mount.From), llb.SourcePath("/"+mount.File), llb.Readonly)
	}
}

// OpenDir holds one directory that anyone may write to. Docker 20.10 applies its umask to a new directory, so a copy sets the mode.
func OpenDir(name string, created time.Time) llb.State {
	label := llb.WithCustomName("prepare a directory")
	made := llb.Scratch().File(llb.Mkdir(name, 0o755, llb.WithCreatedTime(created)), label)
	return llb.Scratch().File(llb.Copy(made, name, name, &llb.CopyInfo{Mode: &llb.ChmodOpt{Mode: 0o777}}, llb.WithCreatedTime(created)), label)
}

func (c *converter) epoch() time.Time { return time.Unix(c.job.Recipe.Epoch, 0) }
