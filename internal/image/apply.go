package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/store"
)

// Target is what the caller adds to a source's Delivery.
type Target struct {
	Name     string
	Aliases  []string
	Claimant claim.Claimant
	// AlreadyPushed leaves the registry alone. AlreadyRegistered builds nothing for msb: if the
	// image is not on this host, the next refresh finds it missing.
	AlreadyPushed, AlreadyRegistered bool
	// WasRegistered says that Claimant may hold an earlier image, even if this one does not go to msb.
	WasRegistered bool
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
	// CleanupErr is why an image that this one replaces is still there. The next sweep tries again.
	CleanupErr error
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
	// ahead is set when a build is for msb alone.
	ahead *store.Ahead
}

// Apply delivers the planned image, and then releases what it replaces. It builds only if some
// destination lacks the image.
func (m *Manager) Apply(ctx context.Context, plan *Plan, target Target) (Result, error) {
	result, err := m.deliver(ctx, plan, target)
	if err != nil {
		return result, err
	}
	var kept []string
	if result.Reference != "" {
		kept = append(slices.Clone(target.Aliases), result.Reference)
	}
	// An image that a sandbox still uses is expected here: the sandbox moves on after this apply.
	if kept != nil || target.WasRegistered {
		_, result.CleanupErr = m.Store.Release(ctx, target.Claimant, kept...)
	}
	return result, nil
}

// Create is Apply for a new resource of target's owner, and gives its claim.
func (m *Manager) Create(ctx context.Context, claims *claim.Registry, plan *Plan, target Target) (held claim.Claim, result Result, err error) {
	if !plan.source.Delivery.Registers() {
		result, err = m.Apply(ctx, plan, target)
		return claim.Claim{Owner: target.Claimant.Owner, Holder: claim.NewHolder()}, result, err
	}
	held, err = claims.Create(ctx, claim.Creation{
		Object: claim.Object{Kind: claim.Image, Name: target.Name}, Owner: target.Claimant.Owner, Left: m.Store.HasClaim,
		Make: func(who claim.Claimant, abandoned []string) (err error) {
			target.Claimant = who
			if result, err = m.Apply(ctx, plan, target); err != nil {
				return err
			}
			for _, holder := range abandoned {
				_, err := m.Store.Release(ctx, claim.Claimant{Claim: claim.Claim{Owner: who.Owner, Holder: holder}})
				result.CleanupErr = errors.Join(result.CleanupErr, err)
			}
			return nil
		},
	})
	return held, result, err
}

// Removal is what Remove had to leave in msb.
type Removal struct {
	// InUse is the references that go once no sandbox uses them.
	InUse []string
	// Unrecorded says that the image stays for good, because the record of its claims is gone.
	Unrecorded bool
}

// Remove releases who's claims. With keep, the image and its aliases stay in msb.
func (m *Manager) Remove(ctx context.Context, state State, who claim.Claimant, keep bool) (Removal, error) {
	recorded, err := m.Store.Recorded(state.Reference)
	if err != nil {
		return Removal{}, err
	}
	if keep {
		return Removal{}, m.Store.Keep(ctx, who)
	}
	inUse, err := m.Store.Release(ctx, who)
	return Removal{InUse: inUse, Unrecorded: !recorded && state.Digest != ""}, err
}

func (m *Manager) deliver(ctx context.Context, plan *Plan, target Target) (Result, error) {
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
	return a.register(ctx)
}

var errNotPlanned = errors.New("no build was planned")

func (a *applier) register(ctx context.Context) (err error) {
	platform := a.plan.Recipe.Platform
	a.result.Reference = spec.Reference(a.target.Name, a.plan.SourceHash)
	a.ahead = a.Store.Ahead()
	a.result.Digest, err = a.Store.Publish(ctx, store.Request{
		Claimant: a.target.Claimant, Reference: a.result.Reference, Aliases: a.target.Aliases, Log: a.notes,
		Build: func(ctx context.Context) (*store.Built, error) {
			if a.target.AlreadyRegistered {
				return nil, errNotPlanned
			}
			if err := a.obtain(ctx, []*recipe2llb.Job{a.plan.Job}, spec.Push{}); err != nil {
				return nil, err
			}
			// msb is given one platform's manifest, so no index or attestation can upset it.
			own, err := a.image.Platform(ctx, platform)
			return &store.Built{Image: own, Ahead: a.ahead, WriteArchive: func(ctx context.Context, w io.Writer) error { return a.writeArchive(ctx, w, platform) }}, err
		},
	})
	if errors.Is(err, errNotPlanned) {
		return nil
	}
	if err != nil {
		a.ahead.Abandon(ctx)
	}
	return err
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
