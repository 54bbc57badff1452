package host

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/imagestore"
)

// Images are the operations on the images in msb. In a Ref, the name is an image's reference.
type Images interface {
	// Digests maps each reference in the store to the digest of its manifest.
	Digests(ctx context.Context) (map[string]string, error)
	// Lookup describes an image, which must exist.
	Lookup(ctx context.Context, reference string) (Image, error)
	// Observe notes that a state has the image, and gives the resource's claim.
	Observe(ctx context.Context, ref Ref) (claim.Claim, error)
	// Import is Lookup for a resource of owner. It changes nothing, since a plan runs it too.
	Import(ctx context.Context, reference, owner string) (Ref, Image, error)
	// Adopt finishes an import. The resource also gets those of aliases that point at the image.
	Adopt(ctx context.Context, ref Ref, aliases []string) error
	// CheckAliases tells a plan why a resource may not have one of the aliases.
	CheckAliases(ctx context.Context, ref Ref, aliases []string) error
	// Publish gives the store an image, and then releases what that image replaces. It needs a build only if the store
	// lacks the image, and then only the layers that msb lacks. A failure leaves the old image and its aliases in place.
	Publish(ctx context.Context, request PublishRequest) *Exchange[ImageNeed, ImageAnswer, Published]
	// Stage has msb convert some layers while Publish waits for the rest of their image.
	Stage(ctx context.Context, layers Documents) *Exchange[ImageNeed, ImageAnswer, Traffic]
	// Remove releases all of a resource's claims. With keep, the image and its aliases stay in msb.
	Remove(ctx context.Context, ref Ref, keep bool) (Removal, error)
	// Prune removes our images that nobody claims and no sandbox uses, and lists them. With all it also takes the images
	// that only the command line claims, or that were kept on destroy. It never takes an image that a resource holds.
	Prune(ctx context.Context, all, dryRun bool) ([]string, error)
	// Export streams an image as an OCI archive.
	Export(ctx context.Context, reference string, to io.Writer) error
	// Exported describes an image as ExportLayer gives it, which is with other digests than it was registered with.
	Exported(ctx context.Context, reference string) (Documents, error)
	// ExportLayer streams one layer of Exported.
	ExportLayer(ctx context.Context, reference string, layer digest.Digest, to io.Writer) error
}

type images struct{ store *store }

// The messages by which an image is published.
type (
	ImageNeed   = imagestore.Need
	ImageAnswer = imagestore.Answer
	Documents   = imagestore.Documents
	Traffic     = imagestore.Traffic
)

// CommandLineClaim keeps the newest build of a name.
func CommandLineClaim(owner, name string) claim.Claim {
	return imagestore.CommandLineClaim(owner, name)
}

// SandboxClaim keeps an image that was copied from another store, for the sandbox that it was copied for.
func SandboxClaim(owner, sandbox string) claim.Claim { return imagestore.SandboxClaim(owner, sandbox) }

func (i images) Digests(ctx context.Context) (map[string]string, error) {
	return i.store.Msb.Images.Digests(ctx)
}

// Image is an image in msb.
type Image struct {
	microvm.Image
	// Registered means that the reference still has the digest that we gave it.
	Registered bool
	// ExportVersion changes whenever an export of this image would have other bytes, as with another msb.
	ExportVersion string
	// Pulled has a From if the image came from a registry.
	Pulled ImageAnswer
}

func (i images) Lookup(ctx context.Context, reference string) (Image, error) {
	found, err := i.store.Msb.Images.Require(ctx, reference)
	if err != nil {
		return Image{}, err
	}
	_, version, err := i.store.Msb.Check(ctx)
	return Image{*found, i.store.images.Registered(found.Reference, found.Digest), version, i.store.images.Pulled(found.Reference)}, err
}

func (i images) Observe(_ context.Context, ref Ref) (claim.Claim, error) {
	return i.store.confirm(ref, i.store.images.ClaimOn(ref.Name, ref.Owner)).Claim, nil
}

func (i images) Import(ctx context.Context, reference, owner string) (Ref, Image, error) {
	image, err := i.Lookup(ctx, reference)
	held := claim.Claim{Owner: owner, Holder: claim.NewHolder()}
	return Ref{Name: image.Reference, Claim: held, Adopt: image.Digest, Predecessor: i.store.images.ClaimOn(image.Reference, owner).Holder}, image, err
}

func (i images) Adopt(ctx context.Context, ref Ref, aliases []string) error {
	return i.store.images.Adopt(ctx, i.store.claimant(ref), ref.Name, ref.Adopt, aliases)
}

func (i images) CheckAliases(ctx context.Context, ref Ref, aliases []string) error {
	return i.store.images.CheckAliases(ctx, i.store.claimant(ref), aliases)
}

// PublishRequest asks for an image under a reference, and for aliases that point at the image.
type PublishRequest struct {
	// Ref has no holder for a new resource.
	Ref
	// ImageName is the reference without its tag, which stays the same from one try of a create to the next.
	ImageName string
	Aliases   []string
	// NoBuild leaves an image missing that the store lacks.
	NoBuild bool
	// Pushed is the image's reference by digest in a registry, if it is in one. A cluster then needs no layers.
	Pushed string
}

// Published is an image that is in msb.
type Published struct {
	Claim  claim.Claim
	Digest string
	// Leftover is why an image that this one replaces is still there.
	Leftover string
}

func (i images) Publish(ctx context.Context, request PublishRequest) *Exchange[ImageNeed, ImageAnswer, Published] {
	return Begin(func(ask func(ImageNeed, io.Writer) ImageAnswer) (done Published, err error) {
		publish := func(who claim.Claimant, abandoned []string) (err error) {
			done.Digest, err = i.store.images.Publish(ctx, imagestore.Request{Claimant: who, Reference: request.Name, Aliases: request.Aliases, NoBuild: request.NoBuild, Ask: ask})
			if err != nil {
				return err
			}
			// A sandbox may still use a released image, since Terraform updates the sandbox after the image.
			_, leftover := i.release(ctx, who, append(slices.Clone(request.Aliases), request.Name)...)
			for _, holder := range abandoned {
				_, err := i.release(ctx, claim.Claimant{Claim: claim.Claim{Owner: who.Owner, Holder: holder}})
				leftover = errors.Join(leftover, err)
			}
			done.Leftover = textOf(leftover)
			return nil
		}
		if done.Claim = request.Claim; request.Holder != "" {
			err = publish(i.store.claimant(request.Ref), nil)
		} else {
			done.Claim, err = i.store.claims.Create(ctx, claim.Creation{
				Object: claim.Object{Kind: claim.Image, Name: request.ImageName}, Owner: request.Owner, Make: publish, Left: i.store.images.HasClaim,
			})
		}
		if _, refused := errors.AsType[*claim.Conflict](err); err != nil && !refused {
			// What a failure has left must go after a Ctrl-C or a time-out too.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			if warning := i.store.tidyImages(ctx); warning != "" {
				hclog.FromContext(ctx).Warn(warning)
			}
		}
		return done, err
	})
}

func (i images) Stage(ctx context.Context, layers Documents) *Exchange[ImageNeed, ImageAnswer, Traffic] {
	return Begin(func(ask func(ImageNeed, io.Writer) ImageAnswer) (Traffic, error) {
		return i.store.images.Stage(ctx, layers, ask)
	})
}

// release gives up who's claims, and collects. It names the released references that a sandbox still uses.
func (i images) release(ctx context.Context, who claim.Claimant, except ...string) (inUse []string, err error) {
	released, err := i.store.images.Release(ctx, who, except...)
	if err != nil {
		return nil, err
	}
	// No later plan shows an image that is left now, so a failure gets a second try.
	c, err := i.store.imageKind(false).collect(ctx, false)
	if err != nil && ctx.Err() == nil {
		c, err = i.store.imageKind(false).collect(ctx, false)
	}
	return slices.DeleteFunc(c.inUse, func(reference string) bool { return !slices.Contains(released, reference) }), err
}

// Removal is what Remove had to leave in msb.
type Removal struct {
	// InUse are the references that go once no sandbox uses them.
	InUse []string
	// Unrecorded says that the record of the image's claims is gone, so that the image stays for good.
	Unrecorded bool
}

func (i images) Remove(ctx context.Context, ref Ref, keep bool) (Removal, error) {
	recorded, err := i.store.images.Recorded(ref.Name)
	if err != nil {
		return Removal{}, err
	}
	if keep {
		return Removal{}, i.store.images.Keep(ctx, i.store.claimant(ref))
	}
	inUse, err := i.release(ctx, i.store.claimant(ref))
	return Removal{InUse: inUse, Unrecorded: !recorded}, err
}

func (i images) Prune(ctx context.Context, all, dryRun bool) ([]string, error) {
	c, err := i.store.imageKind(all).collect(ctx, dryRun)
	return slices.Sorted(slices.Values(c.removed)), err
}

func (i images) Export(ctx context.Context, reference string, to io.Writer) error {
	archive, err := i.store.images.Save(ctx, reference)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(to, archive)
	return err
}

func (i images) Exported(ctx context.Context, reference string) (Documents, error) {
	return i.store.images.Exported(ctx, reference)
}

func (i images) ExportLayer(ctx context.Context, reference string, layer digest.Digest, to io.Writer) error {
	return i.store.images.WriteLayer(ctx, reference, layer, to)
}
