// Package volumestore makes and removes msb's named volumes. msb does not say whose a volume is, so
// each has a claim on the host, written before the volume is made.
package volumestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
)

// lockTimeout outlasts the slowest that msb may be with one disk.
const lockTimeout = 30 * time.Minute

// Store is the volumes of one msb store.
type Store struct{ Msb *msb.Client }

func (s Store) dir() string { return filepath.Join(s.Msb.RecordsDir(), "volumes") }

func (s Store) path(name string) string { return filepath.Join(s.dir(), lexical.Key(name)+".json") }

// Lock makes the caller the one writer of the volumes.
func (s Store) Lock(ctx context.Context) (func(), error) {
	return hostfile.LockDir(ctx, s.dir(), lockTimeout)
}

// List gives the volumes by name, at a moment when none is being made or removed.
func (s Store) List(ctx context.Context) (map[string]microvm.Volume, error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.Msb.Volumes.List(ctx)
}

// look gives the named volume and its record. Each is nil if it does not exist.
func (s Store) look(ctx context.Context, name string) (*microvm.Volume, *record, error) {
	stored, _, err := hostfile.Load[record](s.path(name))
	if err != nil {
		return nil, nil, err
	}
	volumes, err := s.Msb.Volumes.List(ctx)
	volume, exists := volumes[name]
	switch {
	case !exists:
		return nil, nil, err
	case !stored.covers(volume):
		return &volume, nil, nil
	}
	return &volume, &stored, nil
}

// Holds reports whether a resource's volume still exists, and is still that resource's. A destroy
// whose end Terraform did not see may have released the volume.
func (s Store) Holds(ctx context.Context, held Identity) (bool, error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	volume, stored, err := s.look(ctx, held.Name)
	switch {
	case err != nil:
		return false, err
	case volume == nil:
		return false, s.forget(held.Name, held.Owner)
	case stored == nil && !held.Imported && volume.CreatedAt == held.CreatedAt:
		_ = s.save(held.record()) // A plan must work where it cannot write.
	}
	return held.holds(volume, stored), nil
}

// Adopt makes an imported volume its claimant's alone.
func (s Store) Adopt(ctx context.Context, held Identity) error {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	volume, stored, err := s.look(ctx, held.Name)
	if err != nil {
		return err
	}
	if volume == nil || !held.holds(volume, stored) {
		return fmt.Errorf("the volume %q has been removed, or taken by another resource, since it was imported: plan again", held.Name)
	}
	return s.save(held.record())
}

// forget drops an owner's claim on a volume that msb does not list. When msb was cut short while
// it made or removed the volume, its directory blocks the name, and no command of msb removes it.
func (s Store) forget(name, owner string) error {
	stored, found, err := hostfile.Load[record](s.path(name))
	if !found || stored.Owner != owner {
		return err
	}
	if stored.Removing || stored.CreatedAt == "" {
		if err := os.RemoveAll(s.Msb.Volumes.Path(name)); err != nil {
			return fmt.Errorf("the files of the volume %q cannot be removed (%w): delete them, and try again", name, err)
		}
	}
	return s.Msb.Files().Remove(s.path(name))
}

// Importable gives a volume, and the claim on it, if any.
func (s Store) Importable(ctx context.Context, name string) (found microvm.Volume, held claim.Claim, err error) {
	volume, stored, err := s.look(ctx, name)
	switch {
	case err != nil:
		return found, held, err
	case volume == nil:
		return found, held, fmt.Errorf("msb has no volume %q: see `msb volume ls`", name)
	case stored == nil:
		return *volume, held, nil
	case stored.Holder == "":
		return found, held, fmt.Errorf("the volume %q goes with the sandbox that uses it. To keep it, delete %s and import again", name, s.path(name))
	}
	return *volume, stored.Claim, nil
}

// Created is the volume of a new resource.
type Created struct {
	microvm.Volume
	claim.Claim
	// Existed means that it was taken over, with its data.
	Existed bool
}

// Create makes a disk of the given size for a new resource, or a directory when that is zero.
func (s Store) Create(ctx context.Context, claims *claim.Registry, owner, name string, size microvm.MiB) (created Created, err error) {
	created.Claim, err = claims.Create(ctx, claim.Creation{
		Object: Object(name), Owner: owner,
		Make: func(who claim.Claimant, _ []string) (err error) {
			created.Volume, created.Existed, err = s.Acquire(ctx, who, name, size)
			return err
		},
		Left: func(who claim.Claimant) bool {
			stored, _, err := hostfile.Load[record](s.path(name))
			return err != nil || who.Holds(stored.Claim)
		},
	})
	return created, err
}

// Acquire makes a volume, or takes an existing volume that who may have. For a claimant with no holder, the
// volume goes with its last user.
func (s Store) Acquire(ctx context.Context, who claim.Claimant, name string, size microvm.MiB) (made microvm.Volume, existed bool, err error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return made, false, err
	}
	defer unlock()
	wanted := record{Name: name, Claim: who.Claim}
	volume, stored, err := s.look(ctx, name)
	switch existed = volume != nil; {
	case err != nil:
	case !existed:
		volume, err = s.make(ctx, wanted, size)
	case stored == nil:
		err = who.Conflict(Object(name), claim.Claim{})
	default:
		if err = who.Acquire(Object(name), stored.Claim); err == nil && stored.CreatedAt == "" {
			volume, err = s.finish(ctx, name, size)
		}
	}
	if err != nil {
		return made, existed, err
	}
	if volume.Size() != size {
		return made, true, fmt.Errorf("the volume %q still exists with another kind or size, and msb can change neither: give the new one another name", name)
	}
	wanted.CreatedAt = volume.CreatedAt
	return *volume, existed, s.save(wanted)
}

func (s Store) make(ctx context.Context, stored record, size microvm.MiB) (*microvm.Volume, error) {
	// The msb of a killed apply lives on, and may be making the volume at this moment.
	earlier, _, _ := hostfile.Load[record](s.path(stored.Name))
	resumed := earlier.Owner == stored.Owner && earlier.CreatedAt == ""
	if err := s.forget(stored.Name, stored.Owner); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(s.Msb.Volumes.Path(stored.Name)); err == nil {
		return nil, fmt.Errorf("msb lists no volume %q, but %s exists and may hold someone's data: move it away, or choose another name", stored.Name, s.Msb.Volumes.Path(stored.Name))
	}
	if err := s.save(stored); err != nil {
		return nil, err
	}
	if err := s.Msb.Volumes.Create(ctx, stored.Name, size); err != nil && (!resumed || !msb.NameTaken(err)) {
		// Unless msb got as far as making our volume, the claim must not stay to cover a later volume.
		if msb.NameTaken(err) {
			return nil, errors.Join(err, s.Msb.Files().Remove(s.path(stored.Name)))
		}
		if volume, _, lookErr := s.look(ctx, stored.Name); lookErr == nil && volume == nil {
			err = errors.Join(err, s.forget(stored.Name, stored.Owner))
		}
		return nil, err
	}
	return s.made(ctx, stored.Name)
}

// finish is for a volume that an earlier apply asked for, and did not see made.
func (s Store) finish(ctx context.Context, name string, size microvm.MiB) (*microvm.Volume, error) {
	if err := s.Msb.Volumes.Finish(ctx, name, size); err != nil {
		return nil, err
	}
	return s.made(ctx, name)
}

func (s Store) made(ctx context.Context, name string) (*microvm.Volume, error) {
	volume, _, err := s.look(ctx, name)
	if err == nil && volume == nil {
		err = fmt.Errorf("msb made the volume %q and does not list it", name)
	}
	return volume, err
}

// ErrNotOurs marks a volume that Release left alone, because it is no longer the holder's.
var ErrNotOurs = errors.New("it is no longer this resource's, so it was left alone")

// Release removes a resource's volume. While sandboxes of the same owner need the volume, Release
// names them, and leaves the volume to the collector. A sandbox of another owner is an error.
func (s Store) Release(ctx context.Context, held Identity) (waitsFor []string, err error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	volume, stored, err := s.look(ctx, held.Name)
	switch {
	case err != nil:
		return nil, err
	case volume == nil:
		return nil, s.forget(held.Name, held.Owner)
	case !held.holds(volume, stored) && (volume.CreatedAt != held.CreatedAt || stored.Claim != claim.Claim{Owner: held.Owner}):
		return nil, fmt.Errorf("the volume %q: %w", held.Name, ErrNotOurs)
	}
	users, err := usage.Reader{Msb: s.Msb}.Volumes(ctx)
	if err != nil {
		return nil, err
	}
	for _, user := range users[held.Name] {
		if user.Owner != held.Owner {
			return nil, fmt.Errorf("the volume %q is used by the sandbox %q, which is not this configuration's: take the volume out of that sandbox first", held.Name, user.Sandbox)
		}
	}
	if waitsFor = users.Names(held.Name); len(waitsFor) == 0 {
		return nil, s.remove(ctx, held.record())
	}
	held.Holder = ""
	return waitsFor, s.save(held.record())
}

func (s Store) remove(ctx context.Context, stored record) error {
	// On a full disk this note cannot be made, and the removal is what frees space.
	stored.Removing = true
	_ = s.save(stored)
	if err := s.Msb.Volumes.Remove(ctx, stored.Name); err != nil {
		return err
	}
	return s.forget(stored.Name, stored.Owner)
}

// Unheld lists owner's volumes that no resource holds. The caller must hold the lock.
func (s Store) Unheld(owner string) (unheld []usage.Unheld, err error) {
	records, err := hostfile.LoadAll[record](s.dir())
	for _, stored := range records {
		if stored.Holder == "" && stored.Owner == owner {
			unheld = append(unheld, usage.Unheld{Name: stored.Name, Key: stored.Name, Remove: func(ctx context.Context) error { return s.removeUnheld(ctx, stored) }})
		}
	}
	return unheld, err
}

// removeUnheld drops only the record if msb has a later volume of that name.
func (s Store) removeUnheld(ctx context.Context, stored record) error {
	switch volume, covering, err := s.look(ctx, stored.Name); {
	case err != nil:
		return err
	case volume == nil:
		return s.forget(stored.Name, stored.Owner)
	case covering == nil:
		return s.Msb.Files().Remove(s.path(stored.Name))
	}
	return s.remove(ctx, stored)
}
