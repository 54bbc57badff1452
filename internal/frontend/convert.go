package frontend

import (
	"path"
	"strings"
	"time"

	"github.com/moby/buildkit/client/llb"

	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
)

// converter turns steps into LLB. It decides nothing about what the image holds.
type converter struct {
	job      *Job
	base     llb.State
	imageEnv []string
	session  string
	// canMerge is false on Docker's classic image store, where branches are copied in one by one.
	canMerge bool
	proxy    llb.ProxyEnv
	noCache  bool
}

// root is the base with steps applied.
func (c *converter) root(steps []recipe.Step) llb.State {
	state := c.base
	beforeCopies := state
	for _, step := range steps {
		switch {
		case step.Run != nil:
			state = c.run(state, step.Label, step.Run).Root()
		case step.Layer != nil && c.canMerge:
			state = merge(state, c.source(step.Layer))
		case step.Layer != nil:
			state = state.File(llb.Copy(c.source(step.Layer), "/", "/", &llb.CopyInfo{CopyDirContentsOnly: true}), vertexName(step.Label))
		case step.Copy.Apart && c.canMerge:
			// Copying onto the real root, not onto scratch, follows its links and keeps its directories' owners.
			state = merge(state, llb.Diff(beforeCopies, c.copy(beforeCopies, step), llb.WithCustomName("set apart "+string(step.Origin))))
		default:
			beforeCopies, state = state, c.copy(state, step)
		}
	}
	return state
}

func merge(lower, upper llb.State) llb.State {
	return llb.Merge([]llb.State{lower, upper}, llb.WithCustomName("merge"))
}

func (c *converter) copy(onto llb.State, step recipe.Step) llb.State {
	from := &step.Copy.From
	// The name of a user's file is not a pattern, so wildcards stay off.
	info := &llb.CopyInfo{CopyDirContentsOnly: true, CreateDestPath: true}
	action := llb.Copy(c.source(from), "/"+c.singleFile(from), step.Copy.To, info, llb.WithUser(step.Copy.Owner), llb.WithCreatedTime(c.epoch()))
	return onto.File(action, vertexName(step.Label))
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
		name := localName(source.Context)
		label := recipe.Label{Name: "send " + source.Context.Path, Origin: source.Context.Origin}
		return llb.Local(name, llb.SessionID(c.session), llb.SharedKeyHint(name), vertexName(label))
	case source.Download != nil:
		file := source.Download
		return llb.HTTP(uploadURL(file.Digest, file.URL), llb.Checksum(file.Digest), llb.Filename(file.Name), llb.Chmod(file.Mode), vertexName(file.Label))
	case source.Output != nil:
		output := source.Output
		return c.run(c.root(output.On), output.Label, &output.Run).AddMount(recipe.OutputDir, llb.Scratch())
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
	return llb.Scratch().File(action, llb.WithCustomName("write "+texts[0].Path))
}

func (c *converter) run(on llb.State, label recipe.Label, run *recipe.Run) llb.ExecState {
	options := []llb.RunOption{llb.Args(run.Args), llb.User(run.User), llb.Dir(run.Dir), llb.WithProxy(c.proxy), vertexName(label)}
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
	if c.noCache {
		options = append(options, llb.IgnoreCache)
	}
	return on.Run(options...)
}

func (c *converter) mount(mount recipe.Mount) llb.RunOption {
	switch {
	case mount.Tmpfs:
		return llb.AddMount(mount.Target, llb.Scratch(), llb.Tmpfs())
	case mount.Secret != nil:
		options := []llb.SecretOption{llb.SecretID(mount.Secret.ID), llb.SecretFileOpt(0, 0, 0o444), llb.SecretAsEnv(mount.Secret.AsEnv)}
		if mount.Secret.Optional {
			options = append(options, llb.SecretOptional)
		}
		return llb.AddSecret(mount.Target, options...)
	case mount.Cache != nil:
		sharing := llb.CacheMountPrivate
		if mount.Cache.Wait {
			sharing = llb.CacheMountLocked
		}
		// Open to all, because only the running step knows its user's number.
		empty := llb.Scratch().File(llb.Mkdir("/cache", 0o777, llb.WithCreatedTime(c.epoch())), llb.WithCustomName("prepare a cache"))
		id := path.Join("msb", c.job.Recipe.Platform, c.job.Base.Digest.Encoded(), mount.Cache.ID)
		return llb.AddMount(mount.Target, empty, llb.SourcePath("/cache"), llb.AsPersistentCacheDir(id, sharing))
	default:
		return llb.AddMount(mount.Target, c.source(mount.From), llb.SourcePath("/"+mount.File), llb.Readonly)
	}
}

func (c *converter) epoch() time.Time { return time.Unix(c.job.Recipe.Epoch, 0) }
