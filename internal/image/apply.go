package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/store"
)

// Target is what the caller adds to a source's Delivery.
type Target struct {
	Name    string
	Aliases []string
	Claim   store.Claim
	// AlreadyPushed leaves the registry alone.
	AlreadyPushed bool
	// Archive, if set, is sent the image as an OCI archive.
	Archive io.Writer
	// Console, if set, shows what the log holds.
	Console *builder.Console
}

// Result is what an apply did.
type Result struct {
	// Digest is the image's in msb, and RepoDigest its reference by digest in the registry.
	Digest, RepoDigest string
	Built, Pulled      bool
}

// application is one call of Apply.
type application struct {
	*Pipeline
	plan   *Plan
	target Target
	result Result
	log    *buildLog
	// notes is for our own lines, between BuildKit's.
	notes io.Writer
	// image is set once it has been built or found in a registry. built is set only for the first.
	image    *oci.Image
	built    *builder.Image
	cleanups []func()
}

// Apply delivers the planned image. It builds only if some destination lacks the image.
func (p *Pipeline) Apply(ctx context.Context, plan *Plan, target Target) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &application{Pipeline: p, plan: plan, target: target, log: &buildLog{path: p.LogPath(spec.Reference(target.Name, plan.SourceHash))}}
	if a.notes = a.log; target.Console != nil {
		a.notes = io.MultiWriter(a.log, target.Console.Out)
	}
	defer a.close()
	err := a.deliver(ctx)
	if err != nil {
		_, _ = fmt.Fprintf(a.log, "error: %v\n", err)
	}
	if step, ok := errors.AsType[*llb.StepError](err); ok {
		err = plan.source.at(step.Origin, fmt.Sprintf("%v\n\nThe whole log: %s", step, a.log.path))
	}
	return a.result, err
}

// deliver changes msb last, so that any failure leaves the old image and its aliases in place.
func (a *application) deliver(ctx context.Context) error {
	delivery := a.plan.source.Delivery
	if delivery.Push != nil && !a.target.AlreadyPushed {
		if err := a.push(ctx, *delivery.Push); err != nil {
			return err
		}
	}
	if a.target.Archive != nil {
		if err := a.obtain(ctx, a.plan.Jobs, spec.Push{}); err != nil {
			return err
		}
		if err := a.writeArchive(ctx, a.target.Archive, ""); err != nil {
			return err
		}
	}
	if !delivery.Registers() {
		return nil
	}
	var err error
	a.result.Digest, err = a.Store.Publish(ctx, store.Request{
		Claim: a.target.Claim, Reference: spec.Reference(a.target.Name, a.plan.SourceHash), Aliases: a.target.Aliases, Log: a.notes,
		Build: func(ctx context.Context) (store.Built, error) {
			if err := a.obtain(ctx, []*llb.Job{a.plan.Job}, spec.Push{}); err != nil {
				return nil, err
			}
			// msb is given one platform's manifest, so no index or attestation can upset it.
			own, err := a.image.Platform(ctx, a.plan.Recipe.Platform)
			return forMsb{own, a}, err
		},
	})
	return err
}

type forMsb struct {
	oci.Image
	application *application
}

func (f forMsb) WriteArchive(ctx context.Context, w io.Writer) error {
	return f.application.writeArchive(ctx, w, f.application.plan.Recipe.Platform)
}

// writeArchive writes one platform, or with none the whole image.
func (a *application) writeArchive(ctx context.Context, w io.Writer, platform string) error {
	if _, err := a.recover(ctx); err != nil {
		return err
	}
	image := *a.image
	if platform != "" {
		var err error
		if image, err = image.Platform(ctx, platform); err != nil {
			return err
		}
	}
	return image.WriteArchive(ctx, w)
}

func (a *application) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(a.notes, format+"\n", args...)
}

func (a *application) scratch(ctx context.Context) (string, error) {
	dir, remove, err := hostfile.Scratch(ctx, filepath.Join(a.cacheDir, "scratch"))
	if err != nil {
		return "", fmt.Errorf("cannot make a temporary directory (%w): set the provider's cache_dir to a writable one", err)
	}
	a.cleanups = append(a.cleanups, remove)
	return dir, nil
}

func (a *application) close() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	a.log.close()
}
