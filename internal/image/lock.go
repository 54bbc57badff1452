package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// LockOptions say what a lock is to renew, beyond what its spec's change needs.
type LockOptions struct {
	// Update renews the packages in Names, or with none everything.
	Update bool     `json:"update"`
	Names  []string `json:"names"`
	// Platforms default to the spec's and the lock's.
	Platforms []string `json:"platforms"`
	// Check looks nothing up, and fails where it would have to.
	Check bool `json:"check"`

	Console *builder.Console `json:"-"`
}

func (o LockOptions) renewsAll() bool { return o.Update && len(o.Names) == 0 }

// Locked is a lock as it should be. Nothing has been written.
type Locked struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// Differs says that the file is not that yet. Changes are the versions that differ.
	Differs bool     `json:"differs"`
	Changes []string `json:"changes"`
	// Matched are those of the options' Names that the lock had.
	Matched []string `json:"matched"`
}

// Lock works out the lock of source, and has later plans of source use it.
func (m *Manager) Lock(ctx context.Context, source *Source, options LockOptions) (Locked, error) {
	if source.open(); source.context == nil || len(source.Problems()) > 0 {
		return Locked{}, source.Problems()
	}
	old, err := source.readLock()
	switch {
	case err == nil:
	case options.Check || !errors.Is(err, fs.ErrNotExist):
		_, err = source.locks()
		return Locked{}, err
	default:
		old = &lock.File{}
	}
	platforms := options.Platforms
	if platforms == nil {
		platforms = slices.AppendSeq(source.platforms(), maps.Keys(old.Platforms))
	}
	platforms = slices.Compact(slices.Sorted(slices.Values(platforms)))
	next, result := &lock.File{Platforms: map[string]*lock.Platform{}}, Locked{Path: source.lockPath()}
	maps.Copy(next.Platforms, old.Platforms)
	for _, platform := range platforms {
		if spec.PlatformName(platform) != platform {
			return Locked{}, source.lockProblem(fmt.Errorf("has the unknown platform %.30q. Remove that entry", platform), "")
		}
		if next.Platforms[platform], err = m.lockPlatform(ctx, source, platform, old.Platforms[platform], options); err != nil {
			return Locked{}, err
		}
		before := old.Platforms[platform].Versions()
		for _, change := range next.Platforms[platform].Versions().Changes(before) {
			if len(next.Platforms) > 1 || len(platforms) > 1 {
				change += " (" + platform + ")"
			}
			result.Changes = append(result.Changes, change)
		}
		for name := range before {
			if bare := name[strings.LastIndex(name, " ")+1:]; slices.Contains(options.Names, bare) {
				result.Matched = append(result.Matched, bare)
			}
		}
	}
	result.Content = next.Encode()
	// What an archive or a registry has said is checked like any other lock.
	if source.newLock, err = lock.Parse(result.Content); err != nil {
		return Locked{}, source.at("lock_file", fmt.Sprintf("is not written, because the result %v", err))
	}
	result.Differs = !bytes.Equal(result.Content, old.Encode())
	return result, nil
}

func (m *Manager) lockPlatform(ctx context.Context, source *Source, platform string, old *lock.Platform, options LockOptions) (*lock.Platform, error) {
	image := source.Image.WithDefaults()
	image.Platform = platform
	known := lockedBase(image.Base, old)
	switch {
	case options.Check && old == nil:
		return nil, source.lockProblem(fmt.Errorf("has nothing for %s", platform), " --platform "+platform)
	case options.Check && known.Name == "":
		return nil, source.lockProblem(recipe2llb.ErrOtherBase, "")
	case options.renewsAll() || slices.Contains(options.Names, "base"):
		known = ResolvedBase{}
	}
	plan := &Plan{source: source, Resolved: ResolvedBase{Name: image.Base, Images: map[string]digest.Digest{}}}
	job := &recipe2llb.Job{Recipe: recipe.New(image)}
	if err := m.planJob(ctx, plan, job, known); err != nil {
		return nil, err
	}
	base := lock.Base{Name: recipe2llb.LockName(image.Base), Digest: job.Base.Digest, Images: map[string]digest.Digest{}}
	for reference, pinned := range plan.Resolved.Images {
		base.Images[lock.WithoutHost(reference)] = pinned
	}
	r := newResolver(job, old, options)
	if old != nil && !options.Update && old.Base.Digest == base.Digest {
		if next, whole := r.keep(base); whole {
			return next, nil
		}
	}
	if options.Check {
		return nil, source.lockProblem(job.Lock(old), "")
	}
	next := &lock.Platform{Base: base}
	if len(job.Recipe.Needs()) == 0 {
		return next, nil
	}
	err := m.ask(ctx, source, job, options.Console, func(ask recipe2llb.Asker) (err error) {
		next, err = r.resolve(base, ask)
		return err
	})
	if step, ok := errors.AsType[*recipe2llb.StepError](err); ok {
		err = source.at(step.Origin, step.Error())
	}
	return next, err
}

func (m *Manager) ask(ctx context.Context, source *Source, job *recipe2llb.Job, console *builder.Console, use func(recipe2llb.Asker) error) (err error) {
	request := builder.Request{Jobs: []*recipe2llb.Job{job}, Base: job.Base}
	if console != nil {
		request.Consoles = []builder.Console{*console}
	}
	if request.Secrets, err = source.secretValues(); err != nil {
		return err
	}
	connection, err := m.Finder.Connect(ctx)
	if err != nil {
		return err
	}
	defer connection.Close()
	if job.Base.Kind == spec.FromMsb {
		dir, remove, err := m.scratchDir(ctx)
		if err != nil {
			return err
		}
		defer remove()
		if request.Base, request.FillBase, err = m.bases.Outline(ctx, job.Base, dir); err != nil {
			return source.at("base", err.Error())
		}
	}
	return connection.Ask(ctx, request, use)
}

func (m *Manager) scratchDir(ctx context.Context) (dir string, remove func(), err error) {
	if dir, remove, err = hostfile.Scratch(ctx, filepath.Join(m.cacheDir, "scratch")); err != nil {
		err = fmt.Errorf("cannot make a temporary directory (%w): set the provider's cache_dir, or XDG_CACHE_HOME, to a writable one", err)
	}
	return dir, remove, err
}
