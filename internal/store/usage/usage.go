// Package usage reads which sandboxes need each secret, volume and image.
//
// Terraform destroys a resource before it updates the sandboxes that use it. So an object that no resource
// holds any more must stay until its last user has let go, and this package says when that is.
package usage

import (
	"context"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// User is a sandbox that needs an object. The User of a snapshot is zero.
type User struct{ Sandbox, Owner string }

// Users has the users of each object, by the object's key.
type Users map[string][]User

func (u Users) add(key string, user User) { u[key] = append(u[key], user) }

// Names are those of an object's users, in order.
func (u Users) Names(key string) (names []string) {
	for _, user := range u[key] {
		names = append(names, user.Sandbox)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Unheld is an object that no resource holds.
type Unheld struct {
	Name string
	// Key is the object's in Users. It is empty for a leftover, which nothing can use.
	Key    string
	Remove func(context.Context) error
}

// Reader reads the uses in one store. Where anything cannot be read it gives an error, and nothing may then be removed.
type Reader struct {
	Msb *msb.Client
	// Except names a sandbox that is being removed, whose record no longer keeps anything.
	Except string
	// Keys, if set, are all that the caller asks about, and one user of each is enough. Otherwise each removal
	// of a fleet would ask msb about all the rest.
	Keys []string
}

func (r Reader) lacks(users Users) bool {
	return r.Keys == nil || slices.ContainsFunc(r.Keys, func(key string) bool { return users[key] == nil })
}

func (r Reader) records() ([]state.Record, error) {
	records, err := state.Store{Msb: r.Msb}.All()
	return slices.DeleteFunc(records, func(record state.Record) bool { return record.Spec.Name == r.Except }), err
}

// Secrets are keyed by their IDs.
func (r Reader) Secrets(context.Context) (Users, error) {
	users := Users{}
	records, err := r.records()
	for _, record := range records {
		for _, binding := range record.Spec.Secrets {
			users.add(binding.Revision.ID(), User{record.Spec.Name, record.Owner})
		}
	}
	return users, err
}

// Volumes are keyed by their names. A record counts as well as a VM, because a disabled sandbox may have no VM.
func (r Reader) Volumes(ctx context.Context) (Users, error) {
	users := Users{}
	records, err := r.records()
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		for _, mount := range slices.Concat(record.Spec.Mounts, record.LeavingVolumes) {
			users.add(mount.Volume, User{record.Spec.Name, record.Owner})
		}
	}
	if r.lacks(users) {
		err = r.Msb.Sandboxes.Uses(ctx, func(name string, uses msb.Uses) bool {
			for _, mount := range uses.Mounts {
				users.add(mount.Name, User{name, uses.Labels[plan.OwnerLabel]})
			}
			return r.lacks(users)
		})
	}
	return users, err
}

// Images are keyed by their digests. Every VM counts, whoever owns it, and so does every snapshot and kept disk.
func (r Reader) Images(ctx context.Context) (Users, error) {
	users := Users{}
	addPins := func() error {
		return disk.Pinned(r.Msb, func(name, digest string) bool {
			users.add(digest, User{Sandbox: name})
			return r.lacks(users)
		})
	}
	// The pins are files, and so the quickest to read.
	if r.Keys != nil {
		if err := addPins(); err != nil || !r.lacks(users) {
			return users, err
		}
	}
	err := r.Msb.Sandboxes.Uses(ctx, func(name string, uses msb.Uses) bool {
		users.add(uses.Digest, User{name, uses.Labels[plan.OwnerLabel]})
		return r.lacks(users)
	})
	if err != nil {
		return nil, err
	}
	for digest := range r.Msb.Images.SnapshotDigests() {
		users.add(digest, User{})
	}
	// A disk pins its image before its VM goes, so reading the pins after the VMs misses neither.
	return users, addPins()
}
