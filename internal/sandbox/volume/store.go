// Package volume makes and removes msb's named volumes. msb does not say whose a volume is, so
// each has a claim on the host, written before the volume is made.
package volume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// lockTimeout outlasts the slowest that msb may be with one disk.
const lockTimeout = 30 * time.Minute

// User is a sandbox that needs a volume.
type User struct{ Sandbox, Owner string }

// Store is the volumes of one msb store.
type Store struct {
	Msb *msb.Client
	// Users lists the sandboxes that need each volume, running or not.
	Users func(context.Context) (map[string][]User, error)
}

// Claim says whose a volume is.
type Claim struct {
	Name  string `json:"name"`
	Owner string `json:"owner"`
	// Holder is the resource that keeps the volume. With none, it goes with its last user.
	Holder string `json:"holder,omitempty"`
	// CreatedAt is empty until the volume is made.
	CreatedAt string `json:"created_at,omitempty"`
	// Removing means that msb has been asked to remove the volume.
	Removing bool `json:"removing,omitempty"`
}

// FormatVersion implements hostfile.Record.
func (Claim) FormatVersion() int { return 1 }

// Validate implements hostfile.Record.
func (c Claim) Validate() error {
	if c.Owner == "" {
		return errors.New("it has no owner")
	}
	return msb.CheckObjectName(c.Name)
}

// HolderOf is the resource that keeps the owner's volume. It is empty when none does.
func (s Store) HolderOf(held Claim) (string, error) {
	stored, _, err := hostfile.Load[Claim](s.path(held.Name))
	if stored.Owner != held.Owner {
		return "", err
	}
	return stored.Holder, err
}

func (c Claim) covers(volume msb.Volume) bool {
	return c.Name == volume.Name && (c.CreatedAt == "" || c.CreatedAt == volume.CreatedAt)
}

func (s Store) dir() string { return filepath.Join(s.Msb.RecordsDir(), "volumes") }

func (s Store) path(name string) string { return filepath.Join(s.dir(), hostfile.Key(name)+".json") }

func (s Store) lock(ctx context.Context) (func(), error) {
	return hostfile.LockDir(ctx, s.dir(), lockTimeout)
}

// List gives the volumes by name, at a moment when none is being made or removed.
func (s Store) List(ctx context.Context) (map[string]msb.Volume, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.Msb.Volumes(ctx)
}

// look gives the named volume and the claim on it. Each is nil when there is none.
func (s Store) look(ctx context.Context, name string) (*msb.Volume, *Claim, error) {
	claim, _, err := hostfile.Load[Claim](s.path(name))
	if err != nil {
		return nil, nil, err
	}
	volumes, err := s.Msb.Volumes(ctx)
	volume, exists := volumes[name]
	switch {
	case !exists:
		return nil, nil, err
	case !claim.covers(volume):
		return &volume, nil, nil
	}
	return &volume, &claim, nil
}

// Holds reports whether the volume that held names is still its holder's to keep. It is not once
// it is gone, or released by a destroy whose end Terraform did not see. If held has a holder, it
// claims a volume that nobody has: Terraform makes no other call once an import is in the state.
func (s Store) Holds(ctx context.Context, held Claim) (bool, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	volume, claim, err := s.look(ctx, held.Name)
	switch {
	case err != nil:
		return false, err
	case volume == nil:
		return false, s.forget(held)
	case claim == nil && held.Holder != "" && volume.CreatedAt == held.CreatedAt:
		_ = hostfile.Save(s.Msb.Files(), s.path(held.Name), held) // a plan must work where it cannot write
	}
	return volume.CreatedAt == held.CreatedAt && (claim == nil || claim.Holder != ""), nil
}

// forget drops an owner's claim on a volume that msb does not list. When msb was cut short while
// it made or removed the volume, its directory blocks the name, and no command of msb removes it.
func (s Store) forget(ours Claim) error {
	claim, found, err := hostfile.Load[Claim](s.path(ours.Name))
	if !found || claim.Owner != ours.Owner {
		return err
	}
	if claim.Removing || claim.CreatedAt == "" {
		if err := os.RemoveAll(s.Msb.VolumePath(ours.Name)); err != nil {
			return fmt.Errorf("the files of the volume %q cannot be removed (%w): delete them, and try again", ours.Name, err)
		}
	}
	return s.Msb.Files().Remove(s.path(ours.Name))
}

// Importable gives a volume that owner may take over, and the holder that it has, if any.
func (s Store) Importable(ctx context.Context, name, owner string) (found msb.Volume, holder string, err error) {
	volume, claim, err := s.look(ctx, name)
	switch {
	case err != nil:
		return found, "", err
	case volume == nil:
		return found, "", fmt.Errorf("msb has no volume %q: see `msb volume ls`", name)
	case claim == nil:
		return *volume, "", nil
	case claim.Holder == "":
		return found, "", fmt.Errorf("the volume %q goes with the sandbox that uses it. To keep it, delete %s and import again", name, s.path(name))
	case claim.Owner != owner:
		return found, "", fmt.Errorf("the volume %q belongs to the owner %q. If that configuration is gone, delete %s and import again", name, claim.Owner, s.path(name))
	}
	return *volume, claim.Holder, nil
}

// Create makes a disk of the given size, or a directory when that is zero. It adopts a volume
// that the same owner left behind, and then reports that it existed.
func (s Store) Create(ctx context.Context, wanted Claim, size msb.MiB) (made msb.Volume, existed bool, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return made, false, err
	}
	defer unlock()
	volume, claim, err := s.look(ctx, wanted.Name)
	switch existed = volume != nil; {
	case err != nil:
		return made, false, err
	case !existed:
		if volume, err = s.make(ctx, wanted, size); err != nil {
			return made, false, err
		}
	case claim == nil:
		return made, true, fmt.Errorf("a volume named %q exists and is not this configuration's: choose another name, or import it", wanted.Name)
	case claim.Owner != wanted.Owner:
		return made, true, fmt.Errorf("the volume %q belongs to the owner %q: choose another name", wanted.Name, claim.Owner)
	}
	if volume.Size() != size {
		return made, true, fmt.Errorf("the volume %q still exists with another kind or size, and msb can change neither: give the new one another name", wanted.Name)
	}
	wanted.CreatedAt = volume.CreatedAt
	return *volume, existed, hostfile.Save(s.Msb.Files(), s.path(wanted.Name), wanted)
}

func (s Store) make(ctx context.Context, claim Claim, size msb.MiB) (*msb.Volume, error) {
	// The msb of a killed apply lives on, and may be making the volume at this moment.
	earlier, _, _ := hostfile.Load[Claim](s.path(claim.Name))
	resumed := earlier.Owner == claim.Owner && earlier.CreatedAt == ""
	if err := s.forget(claim); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(s.Msb.VolumePath(claim.Name)); err == nil {
		return nil, fmt.Errorf("msb lists no volume %q, but %s exists and may hold someone's data: move it away, or choose another name", claim.Name, s.Msb.VolumePath(claim.Name))
	}
	if err := hostfile.Save(s.Msb.Files(), s.path(claim.Name), claim); err != nil {
		return nil, err
	}
	if err := s.Msb.CreateVolume(ctx, claim.Name, size); err != nil && (!resumed || !msb.NameTaken(err)) {
		// Unless msb got as far as making our volume, the claim must not stay to cover a later one.
		if msb.NameTaken(err) {
			return nil, errors.Join(err, s.Msb.Files().Remove(s.path(claim.Name)))
		}
		if volume, _, lookErr := s.look(ctx, claim.Name); lookErr == nil && volume == nil {
			err = errors.Join(err, s.forget(claim))
		}
		return nil, err
	}
	volume, _, err := s.look(ctx, claim.Name)
	if err == nil && volume == nil {
		err = fmt.Errorf("msb made the volume %q and does not list it", claim.Name)
	}
	return volume, err
}

// ErrNotOurs marks a volume that Release left alone, because it is no longer the holder's.
var ErrNotOurs = errors.New("it is no longer this resource's, so it was left alone")

// Release removes the volume that held names. While sandboxes of the same owner need it, it
// names them and leaves it for Sweep. A sandbox of another owner makes it an error.
func (s Store) Release(ctx context.Context, held Claim) (waitsFor []string, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	volume, claim, err := s.look(ctx, held.Name)
	switch {
	case err != nil:
		return nil, err
	case volume == nil:
		return nil, s.forget(held)
	case volume.CreatedAt != held.CreatedAt || (claim != nil && claim.Holder != "" && claim.Holder != held.Holder):
		return nil, fmt.Errorf("the volume %q: %w", held.Name, ErrNotOurs)
	}
	users, err := s.Users(ctx)
	if err != nil {
		return nil, err
	}
	for _, user := range users[held.Name] {
		if user.Owner != held.Owner {
			return nil, fmt.Errorf("the volume %q is used by the sandbox %q, which is not this configuration's: remove that sandbox first", held.Name, user.Sandbox)
		}
		waitsFor = append(waitsFor, user.Sandbox)
	}
	if len(waitsFor) == 0 {
		return nil, s.remove(ctx, held)
	}
	held.Holder = ""
	return slices.Compact(slices.Sorted(slices.Values(waitsFor))), hostfile.Save(s.Msb.Files(), s.path(held.Name), held)
}

func (s Store) remove(ctx context.Context, claim Claim) error {
	// On a full disk this note cannot be made, and the removal is what frees space.
	claim.Removing = true
	_ = hostfile.Save(s.Msb.Files(), s.path(claim.Name), claim)
	if err := s.Msb.RemoveVolume(ctx, claim.Name); err != nil {
		return err
	}
	return s.forget(claim)
}

// Sweep removes owner's volumes that no resource holds and no sandbox needs.
func (s Store) Sweep(ctx context.Context, owner string) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	claims, unreadable := hostfile.LoadAll[Claim](s.dir())
	claims = slices.DeleteFunc(claims, func(c Claim) bool { return c.Holder != "" || c.Owner != owner })
	if len(claims) == 0 {
		return unreadable
	}
	users, err := s.Users(ctx)
	if err != nil {
		return err
	}
	volumes, err := s.Msb.Volumes(ctx)
	if err != nil {
		return err
	}
	for _, claim := range claims {
		switch {
		case len(users[claim.Name]) > 0:
		case claim.covers(volumes[claim.Name]):
			err = errors.Join(err, s.remove(ctx, claim))
		case volumes[claim.Name] == msb.Volume{}:
			err = errors.Join(err, s.forget(claim))
		default:
			err = errors.Join(err, s.Msb.Files().Remove(s.path(claim.Name)))
		}
	}
	return errors.Join(unreadable, err)
}

// CheckUnused makes sure that no sandbox needs the named volume.
func (s Store) CheckUnused(ctx context.Context, name string) error {
	users, err := s.Users(ctx)
	var names []string
	for _, user := range users[name] {
		names = append(names, user.Sandbox)
	}
	if err == nil && len(names) > 0 {
		return fmt.Errorf("the volume %q is in use by: %s", name, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
	}
	return err
}
