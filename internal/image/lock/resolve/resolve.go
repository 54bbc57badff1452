// Package resolve works out the lock that a spec needs, with as much of the old lock as still
// holds. It asks apt, npm and micromamba through BuildKit, and writes no lock itself.
package resolve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// errNoTmux is for a lock from which the image can be built, though only without that package.
var errNoTmux = errors.New("is behind its spec: it does not have tmux, which `msbtf attach` needs")

// Options say what to renew, beyond what the spec's change needs.
type Options struct {
	// Update renews the packages in Names, or everything if Names is empty.
	Update bool     `json:"update"`
	Names  []string `json:"names"`
	// Platforms default to the spec's and the lock's.
	Platforms []string `json:"platforms"`
	// Check looks nothing up, and fails where a look-up is needed.
	Check bool `json:"check"`

	Console *builder.Console `json:"-"`
}

func (o Options) renewsAll() bool { return o.Update && len(o.Names) == 0 }

// Result is what the lock's file should hold.
type Result struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
	// Differs says that the file does not hold Content yet.
	Differs bool `json:"differs"`
	// Changes has a line for each package whose version differs. BuildOnly repeats the lines of
	// debs that never reach the image.
	Changes   []string `json:"changes"`
	BuildOnly []string `json:"build_only,omitempty"`
	// Matched are the names of Options.Names that the old lock had.
	Matched []string `json:"matched"`
}

// Lock works out the lock of source. Later plans of source use that lock in place of the file.
func Lock(ctx context.Context, images *image.Manager, source *image.Source, options Options) (Result, error) {
	ref, err := source.OpenLock()
	if err != nil {
		return Result{}, err
	}
	old, err := ref.Read(options.Check)
	if err != nil {
		return Result{}, err
	}
	platforms := options.Platforms
	if platforms == nil {
		platforms = slices.AppendSeq(source.Platforms(), maps.Keys(old.Platforms))
	}
	next, result := &lock.File{Platforms: map[string]*lock.Platform{}}, Result{Path: ref.Path}
	maps.Copy(next.Platforms, old.Platforms)
	platforms = slices.Compact(slices.Sorted(slices.Values(platforms)))
	for _, platform := range platforms {
		if spec.PlatformName(platform) != platform {
			return Result{}, ref.Problem(fmt.Errorf("has the unknown platform %.30q. Remove that entry", platform))
		}
		if next.Platforms[platform], err = lockPlatform(ctx, images, source, ref, platform, old.Platforms[platform], options); err != nil {
			return Result{}, err
		}
		var suffix string
		if len(next.Platforms) > 1 || len(platforms) > 1 {
			suffix = " (" + platform + ")"
		}
		for _, name := range options.Names {
			if old.Platforms[platform].Providers(name) != nil {
				result.Matched = append(result.Matched, name)
			}
		}
		result.compare(old.Platforms[platform].Versions(), next.Platforms[platform].Versions(), suffix, options.Names)
	}
	result.Content = next.Encode()
	// An archive or a registry may answer anything, so the new lock is checked like one from a file.
	if ref.Pending, err = lock.Parse(result.Content); err != nil {
		return Result{}, ref.At(fmt.Sprintf("is not written, because the result %v", err))
	}
	// A check finds only what the image no longer needs. Debs that only an earlier release's build used do no harm.
	result.Differs = !bytes.Equal(result.Content, old.Encode()) && (!options.Check || len(result.Changes) > len(result.BuildOnly))
	return result, nil
}

// compare adds one platform's changes, each ending in suffix, and the names that before has.
func (r *Result) compare(before, after lock.Versions, suffix string, names []string) {
	for _, change := range after.Diff(before) {
		line := change.String() + suffix
		if r.Changes = append(r.Changes, line); change.BuildOnly() {
			r.BuildOnly = append(r.BuildOnly, line)
		}
	}
	for name := range before {
		if bare := name[strings.LastIndex(name, " ")+1:]; slices.Contains(names, bare) {
			r.Matched = append(r.Matched, bare)
		}
	}
}

func lockPlatform(ctx context.Context, images *image.Manager, source *image.Source, ref *lock.Ref, platform string, old *lock.Platform, options Options) (*lock.Platform, error) {
	known, fits := source.LockedBase(old)
	switch {
	case options.Check && old == nil:
		return nil, ref.Problem(fmt.Errorf("has nothing for %s", platform), "--platform", platform)
	case options.Check && !fits:
		return nil, ref.Problem(lock.ErrOtherBase)
	case options.renewsAll() || slices.Contains(options.Names, "base"):
		known = image.ResolvedBase{}
	}
	wanted, err := source.Wanted()
	if err != nil {
		return nil, err
	}
	chosen := &lock.Platform{Choices: keptChoices(wanted, old, options)}
	switch open := len(wanted.Open()) > len(chosen.Choices); {
	case open && options.Check:
		_, err := source.Exact(wanted, old)
		return nil, err
	case open:
		job, found, err := images.PlanPlatform(ctx, source, wanted.Outline(), platform, known)
		if err != nil {
			return nil, err
		}
		known = found
		if err := images.Ask(ctx, source, job, options.Console, func(ask recipe2llb.Asker) error { return choose(wanted, job.Recipe, ask, chosen.Choices) }); err != nil {
			return nil, err
		}
	}
	exact, err := source.Exact(wanted, chosen)
	if err != nil {
		return nil, err
	}
	job, found, err := images.PlanPlatform(ctx, source, exact, platform, known)
	if err != nil {
		return nil, err
	}
	chosen.Base = lock.NewBase(found.Name, found.Digest, found.Images)
	r := newResolver(job, old, options)
	if old != nil && !options.Update && old.Base.Digest == chosen.Base.Digest {
		if next, whole := r.keep(chosen); whole {
			return next, nil
		}
	}
	if options.Check {
		return nil, ref.Problem(cmp.Or(job.Lock(old), errNoTmux))
	}
	next := chosen
	if len(job.Recipe.Needs()) == 0 {
		return next, nil
	}
	err = images.Ask(ctx, source, job, options.Console, func(ask recipe2llb.Asker) (err error) {
		next, err = r.resolve(chosen, ask)
		return err
	})
	return next, err
}
