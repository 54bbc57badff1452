package host

import (
	"context"
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/volumestore"
)

// Volumes are the operations on named volumes.
type Volumes interface {
	// Observe reports whether a resource still holds its volume, and under which claim.
	Observe(ctx context.Context, volume Volume) (held claim.Claim, holds bool, err error)
	// Users names the sandboxes that need a volume.
	Users(ctx context.Context, name string) ([]string, error)
	// Import gives a volume for a resource of owner. It changes nothing, since a plan runs it too.
	Import(ctx context.Context, name, owner string) (Volume, error)
	// Apply makes the volume of a new resource, or finishes the import of a volume. existed says that the volume has its earlier data.
	Apply(ctx context.Context, wanted Volume) (made Volume, existed bool, err error)
	// Remove deletes a volume, or names the sandboxes that it must wait for. A volume that is no longer the
	// resource's stays, and leftAlone says why.
	Remove(ctx context.Context, volume Volume) (users []string, leftAlone string, err error)
}

type volumes struct{ store *store }

// Volume is a volume, with the resource that holds it. A later volume of the same name has another CreatedAt.
type Volume struct {
	Ref
	CreatedAt, Kind, Path string
	// Size is zero for a directory.
	Size microvm.MiB
}

func (v volumes) identity(volume Volume) volumestore.Identity {
	return volumestore.Identity{Name: volume.Name, CreatedAt: volume.CreatedAt, Claimant: v.store.claimant(volume.Ref), Imported: volume.Adopt != ""}
}

func (v volumes) describe(found microvm.Volume, held claim.Claim) Volume {
	return Volume{Ref{Name: found.Name, Claim: held}, found.CreatedAt, found.Kind, v.store.Msb.Volumes.Path(found.Name), found.Size()}
}

func (v volumes) Observe(ctx context.Context, volume Volume) (held claim.Claim, holds bool, err error) {
	recorded, err := v.store.Volumes.ClaimOn(volume.Name)
	if err != nil {
		return held, false, err
	}
	volume.Ref = v.store.confirm(volume.Ref, recorded)
	holds, err = v.store.Volumes.Holds(ctx, v.identity(volume))
	return volume.Claim, holds, err
}

func (v volumes) Users(ctx context.Context, name string) ([]string, error) {
	users, err := usage.Reader{Msb: v.store.Msb}.Volumes(ctx)
	return users.Names(name), err
}

func (v volumes) Import(ctx context.Context, name, owner string) (Volume, error) {
	found, predecessor, err := v.store.Volumes.Importable(ctx, name)
	if err != nil {
		return Volume{}, err
	}
	held, err := v.store.claims.Import(volumestore.Object(name), owner, predecessor)
	volume := v.describe(found, held)
	volume.Adopt, volume.Predecessor = found.CreatedAt, predecessor.Holder
	return volume, err
}

func (v volumes) Apply(ctx context.Context, wanted Volume) (made Volume, existed bool, err error) {
	if wanted.Adopt != "" {
		return wanted, true, v.store.Volumes.Adopt(ctx, v.identity(wanted))
	}
	created, err := v.store.Volumes.Create(ctx, v.store.claims, wanted.Owner, wanted.Name, wanted.Size)
	return v.describe(created.Volume, created.Claim), created.Existed, err
}

func (v volumes) Remove(ctx context.Context, volume Volume) (users []string, leftAlone string, err error) {
	if users, err = v.store.Volumes.Release(ctx, v.identity(volume)); errors.Is(err, volumestore.ErrNotOurs) {
		return nil, err.Error(), nil
	}
	return users, "", err
}
