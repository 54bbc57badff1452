package recipe2llb

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/moby/buildkit/client/llb"
	"github.com/tonistiigi/fsutil/types"
	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// image is the base with steps applied. Where a file lands depends on what the root has by then,
// so this builds all that comes before the last copy or layer.
func (c *converter) image(ctx context.Context, steps []recipe.Step) (llb.State, error) {
	if c.expect != nil {
		c.expectParts(steps)
	}
	builds, ctx := errgroup.WithContext(ctx)
	// Otherwise the first layer would be built before the root is begun.
	if leading := leadingRuns(steps); len(leading) > 0 {
		builds.Go(func() error {
			_, err := c.build(ctx, c.stage(leading))
			return err
		})
	}
	root := &assembly{converter: c, state: c.base, sources: map[*recipe.Source]*files{}}
	for _, step := range steps {
		source := step.Layer
		if step.Copy != nil {
			source = &step.Copy.From
		}
		if source == nil {
			continue
		}
		state := c.source(source)
		build := sync.OnceValues(func() (lister, error) { return c.build(ctx, state) })
		root.sources[source] = &files{state: state, build: func(context.Context, llb.State) (lister, error) { return build() }}
		// Otherwise each source would be built only once the root is ready for it.
		builds.Go(func() error {
			_, err := build()
			return err
		})
	}
	builds.Go(func() error { return root.apply(ctx, steps) })
	err := builds.Wait()
	return root.state, err
}

// leadingRuns are the commands of ours that the root starts with.
func leadingRuns(steps []recipe.Step) []recipe.Step {
	if i := slices.IndexFunc(steps, func(step recipe.Step) bool { return step.Run == nil || step.Origin.Root() == "steps" }); i >= 0 {
		return steps[:i]
	}
	return steps
}

// expectParts names the layers that commands make, and the commands that the root starts with.
// Those are the slow ones of a first build, and an edit redoes none of them.
func (c *converter) expectParts(steps []recipe.Step) {
	root := c.base
	for i, step := range leadingRuns(steps) {
		root = c.run(root, step.Label, step.Run).Root()
		c.expect(root, i == 0)
	}
	for _, step := range steps {
		if step.Layer != nil && step.Layer.Output != nil {
			c.expect(c.source(step.Layer), false)
		}
	}
}

// assembly is a root that steps are being applied to.
type assembly struct {
	*converter
	state llb.State
	// sources are those of the steps. Each is solved once, because BuildKit sends its whole definition back.
	sources map[*recipe.Source]*files
	// before is the root before the latest row of layers or of independent copies, and beside what those copies did.
	before *files
	beside footprint
}

func (a *assembly) apply(ctx context.Context, steps []recipe.Step) (err error) {
	for i, step := range steps {
		first := i == 0 || steps[i-1].Run != nil || (steps[i-1].Copy == nil) != (step.Copy == nil)
		switch {
		case step.Run != nil:
			a.state = a.run(a.state, step.Label, step.Run).Root()
		case step.Layer != nil:
			err = a.addLayer(ctx, step, first)
		default:
			err = a.addCopy(ctx, step, a.sources[&step.Copy.From], cmp.Or(step.Copy.File, a.singleFile(&step.Copy.From)), first)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addLayer looks only at the root before all layers, because they are ours and agree with each other.
func (a *assembly) addLayer(ctx context.Context, step recipe.Step, first bool) error {
	if first {
		a.before = a.files(a.state)
	}
	placed := &placement{step: step.Label, root: a.before, source: a.sources[step.Layer]}
	if err := placed.place(ctx, "", "/"); err != nil {
		return err
	}
	if len(placed.pieces) == 1 {
		a.state = a.layOver(a.state, step)
	} else {
		a.state = a.state.File(placed.copies(), VertexName(step.Label))
	}
	return nil
}

// addCopy builds a copy beside those just before it, if that cannot show in the result. It is then
// not redone when they change.
func (a *assembly) addCopy(ctx context.Context, step recipe.Step, source *files, file string, first bool) error {
	if first {
		a.before, a.beside = a.files(a.state), newFootprint()
	}
	placed := &placement{step: step.Label, root: a.before, source: source, owner: step.Copy.Owner}
	switch err := placed.place(ctx, file, step.Copy.To); {
	case !first && placed.dependsOn(a.beside):
		return a.addCopy(ctx, step, source, file, true)
	case err != nil:
		return err
	}
	a.beside.add(placed.footprint)

	created := a.epoch()
	if placed.replaces {
		_, clock, err := placed.resolve(ctx, recipe.Clock)
		if err != nil {
			return err
		}
		created = after(clock, created)
	}
	action := a.settleParents(placed.copies(llb.WithUser(step.Copy.Owner), llb.WithCreatedTime(created)), placed.pieces[0].to)
	onto := func(root llb.State) llb.State {
		return root.File(action, VertexName(step.Label), a.supply.Locate(step.Origin))
	}
	if first || !a.canMerge {
		a.state = onto(a.state)
	} else {
		a.state = merge(a.state, llb.Diff(a.before.state, onto(a.before.state), llb.WithCustomName("set apart "+string(step.Origin))))
	}
	return nil
}

// after is a time later than all that the user's commands have written, by the root's recipe.Clock. With the time of the
// file that it replaces, make and Python would take a copied file for the one that they have compiled.
func after(clock *types.Stat, epoch time.Time) time.Time {
	if clock == nil {
		return epoch
	}
	return time.Unix(max(time.Unix(0, clock.ModTime).Unix()+2, epoch.Unix()), 0)
}

// copies takes the deeper pieces out of the source, because Docker 20.10 cannot exclude them from a copy.
func (p *placement) copies(options ...llb.CopyOption) (action *llb.FileAction) {
	// The name of a user's file is not a pattern, so wildcards stay off.
	options = append([]llb.CopyOption{&llb.CopyInfo{CopyDirContentsOnly: true, CreateDestPath: true}}, options...)
	for depth := 0; slices.ContainsFunc(p.pieces, func(piece piece) bool { return piece.depth == depth }); depth++ {
		var remove *llb.FileAction
		for _, piece := range p.pieces {
			if piece.depth == depth+1 {
				remove = remove.Rm(piece.from)
			}
		}
		source := p.source.state
		if remove != nil {
			source = source.File(remove, llb.WithCustomName("divide "+string(p.step.Origin)))
		}
		for _, piece := range p.pieces {
			if piece.depth == depth {
				action = action.Copy(source, piece.from, piece.to, options...)
			}
		}
	}
	return action
}
