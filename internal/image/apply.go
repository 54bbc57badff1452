package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Target is what the caller adds to a source's Delivery.
type Target struct {
	Name    string
	Aliases []string
	// Holder is the resource that is to hold the image. A new resource has only an owner.
	Holder host.Ref
	// PushedAs is the RepoDigest of an earlier push of this image. It leaves the registry alone.
	PushedAs string
	// AlreadyRegistered builds nothing for msb: if the image is not on this host, the next refresh finds it missing.
	AlreadyRegistered bool
	// WasRegistered says that Holder may hold an earlier image, even if this one does not go to msb.
	WasRegistered bool
	// Earlier is the Layers of the holder's last Result that had any.
	Earlier Layers
	// Archive, if set, is sent the image as an OCI archive.
	Archive io.Writer
	// Console, if set, shows what the log holds.
	Console *builder.Console
}

// Result is what an apply did.
type Result struct {
	// Reference and Digest are the image's in msb, and RepoDigest its reference by digest in the registry.
	Reference, Digest, RepoDigest string
	Built, Pulled                 bool
	// Warnings are from the steps that ran. A failed build may have some too.
	Warnings []string
	// Layers is set when a locked image was built or pulled. Unrepeated says where it differs from the last build of its hash.
	Layers     Layers
	Unrepeated []string
	// Leftover is why an image that this one replaces is still there. The next change to an image tries again.
	Leftover string
	// Claim is what the resource must keep in its state.
	Claim claim.Claim
}

// applier is one call of Apply.
type applier struct {
	*Manager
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
	// staged is what msb has been given during the build. It is set only when a build is for msb alone.
	staged *host.Traffic
}

// Apply delivers the planned image, and then releases what it replaces. It builds only if some
// destination lacks the image.
func (m *Manager) Apply(ctx context.Context, plan *Plan, target Target) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &applier{Manager: m, plan: plan, target: target, log: &buildLog{path: m.LogPath(spec.Reference(target.Name, plan.SourceHash))}}
	if a.notes = a.log; target.Console != nil {
		a.notes = io.MultiWriter(a.log, target.Console.Out)
	}
	defer a.close()
	err := a.run(ctx)
	if err != nil {
		_, _ = fmt.Fprintf(a.log, "error: %v\n", err)
	}
	if step, ok := errors.AsType[*recipe2llb.StepError](err); ok {
		err = plan.source.at(step.Origin, fmt.Sprintf("%v\n\nThe whole log: %s", step, a.log.path))
	}
	return a.result, err
}

// run changes msb last, so that any failure leaves the old image and its aliases in place.
func (a *applier) run(ctx context.Context) error {
	delivery := a.plan.source.Delivery
	if delivery.Push != nil && a.target.PushedAs == "" {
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
	if delivery.Registers() {
		return a.publish(ctx)
	}
	holder := a.target.Holder
	if a.result.Claim = (claim.Claim{Owner: holder.Owner, Holder: cmp.Or(holder.Holder, claim.NewHolder())}); a.target.WasRegistered {
		if _, err := a.host.Images.Remove(ctx, holder, false); err != nil {
			a.result.Leftover = err.Error()
		}
	}
	return nil
}

// writeArchive writes one platform, or with none the whole image.
func (a *applier) writeArchive(ctx context.Context, w io.Writer, platform string) error {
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

func (a *applier) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(a.notes, format+"\n", args...)
}

func (a *applier) scratch(ctx context.Context) (string, error) {
	dir, remove, err := a.scratchDir(ctx)
	if err != nil {
		return "", err
	}
	a.cleanups = append(a.cleanups, remove)
	return dir, nil
}

func (a *applier) close() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
	a.log.close()
}
