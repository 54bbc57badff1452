package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/moby/buildkit/util/progress/progressui"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// obtain sets a.image to one that has jobs, in the given form. The first call asks for the most.
func (a *applier) obtain(ctx context.Context, jobs []*recipe2llb.Job, form spec.Push) error {
	if a.image != nil {
		return nil
	}
	if _, err := a.checkLeaks(ctx, a.target.Name, a.plan, true); err != nil {
		return err
	}
	if err := a.log.open(); err != nil {
		return err
	}
	err := a.pull(ctx, jobs, form)
	if err == nil && a.image == nil {
		err = a.buildUnchanged(ctx, jobs, form)
	}
	if err == nil {
		a.compareLayers(ctx, jobs)
	}
	return err
}

// buildUnchanged fails if the inputs are no longer the plan's when the build ends.
func (a *applier) buildUnchanged(ctx context.Context, jobs []*recipe2llb.Job, form spec.Push) error {
	err := a.build(ctx, jobs, form)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// An edit is the likelier cause of a failure too.
	if edited := a.checkUnchanged(ctx); edited != nil {
		return edited
	}
	if err == nil {
		// A secret may have been made during the build.
		_, err = a.checkLeaks(ctx, a.target.Name, a.plan, true)
	}
	return err
}

func (a *applier) build(ctx context.Context, jobs []*recipe2llb.Job, form spec.Push) (err error) {
	source := a.plan.source
	request := builder.Request{
		Jobs: jobs, Base: a.plan.Base,
		Consoles:    []builder.Console{{Out: a.log, Mode: progressui.PlainMode}},
		Compression: form.Compression, Provenance: form.Provenance,
		CacheFrom: source.Delivery.CacheFrom, CacheTo: source.Delivery.CacheTo,
		Scratch: a.scratch,
		Warn:    func(warning string) { a.result.Warnings = append(a.result.Warnings, warning) },
	}
	if a.staged != nil {
		request.TakeAhead = a.stage
	}
	if a.target.Console != nil {
		request.Consoles = append(request.Consoles, *a.target.Console)
	}
	if request.Secrets, err = source.secretValues(); err != nil {
		return err
	}
	connection, err := a.Finder.Connect(ctx)
	if repository := source.Delivery.PullFrom; err != nil && repository != "" {
		return fmt.Errorf("%s is not in the registry: it was not pushed yet, or a file, the base or the provider's version differs here. "+
			"Nor can it be built here: %w", spec.Reference(repository, hashOf(jobs)), err)
	}
	if err != nil {
		return err
	}
	a.cleanups = append(a.cleanups, connection.Close)
	if a.plan.Base.Kind == spec.FromMsb {
		if request.Base, request.FillBase, err = a.outlineBase(ctx); err != nil {
			return source.at("base", err.Error())
		}
	}
	a.notef("building %s on %s", spec.Reference(a.target.Name, a.plan.SourceHash), connection.Address)
	for _, selection := range a.plan.Recipe.Selections() {
		if omissions := a.plan.Trees[selection].Omissions(); omissions != "" {
			a.notef("%s: %s", selection.Origin, omissions)
		}
	}
	if a.built, err = connection.Build(ctx, request); err != nil {
		return err
	}
	a.image, a.result.Built = &a.built.Image, true
	return a.refuseWrittenSecrets(ctx, jobs, request.Secrets)
}

func (a *applier) outlineBase(ctx context.Context) (layout spec.Base, fill func() error, err error) {
	dir, err := a.scratch(ctx)
	if err != nil {
		return layout, nil, err
	}
	return a.bases.Outline(ctx, a.plan.Base, dir)
}

// recover makes a built image whole again if BuildKit has dropped part of it.
func (a *applier) recover(ctx context.Context) (recovered bool, err error) {
	if a.built == nil {
		return false, nil
	}
	return a.built.Recover(ctx)
}

func (a *applier) checkUnchanged(ctx context.Context) error {
	now, err := a.Plan(ctx, a.plan.source, a.plan.Resolved)
	switch {
	case err != nil:
		return fmt.Errorf("the inputs changed during the build, so nothing was registered. Run it again.\n\n%s", err.Error())
	case hashOf(now.Jobs) != hashOf(a.plan.Jobs):
		return fmt.Errorf("the inputs changed during the build (%s), so nothing was registered. Run it again",
			strings.Join(a.Hasher.Explain(a.plan.Inputs, now.Inputs), "; "))
	}
	return nil
}
