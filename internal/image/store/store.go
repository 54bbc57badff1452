// Package store registers images in msb and keeps the claims on them. An image of ours
// goes when its last claim and its last sandbox are gone. No other image is ever removed.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Store is our part of one msb store.
type Store struct {
	msb *msb.Client
}

// New opens the store of client.
func New(client *msb.Client) *Store { return &Store{msb: client} }

// Claim keeps a reference in the store. An owner has one claim on a reference at most.
type Claim struct {
	Owner string `json:"owner"`
	// Holder tells apart the resources of one owner. A new resource takes the claim over, so
	// that it adopts a leftover, and so that deleting the resource it replaces removes nothing.
	// It is empty once the resource is gone and the image is kept on purpose.
	Holder string `json:"holder"`
}

// NewClaim is the claim of a new resource.
func NewClaim(owner string) Claim { return Claim{Owner: owner, Holder: rand.Text()} }

// record is what we know of one reference. It is written before msb has the reference.
type record struct {
	Reference string  `json:"reference"`
	Digest    string  `json:"digest"`
	Claims    []Claim `json:"claims"`
	// Metadata lets an alias be added later with no builder. An alias's own record has none.
	Metadata *metadata `json:"metadata,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Reference == "" || r.Digest == "" || slices.ContainsFunc(r.Claims, func(c Claim) bool { return c.Owner == "" }) {
		return errors.New("it lacks a reference, a digest or an owner")
	}
	return nil
}

func (r record) without(drop func(Claim) bool) record {
	r.Claims = slices.DeleteFunc(slices.Clone(r.Claims), drop)
	return r
}

func (r record) with(claim Claim) record {
	r = r.without(func(c Claim) bool { return c.Owner == claim.Owner })
	r.Claims = append(r.Claims, claim)
	return r
}

func (s *Store) dir() string { return filepath.Join(s.msb.RecordsDir(), "images") }

func (s *Store) recordPath(reference string) string {
	return filepath.Join(s.dir(), hostfile.Key(reference)+".json")
}

func (s *Store) load(reference string) (record, bool, error) {
	r, found, err := hostfile.Load[record](s.recordPath(reference))
	r.Reference = reference
	return r, found, err
}

func (s *Store) save(r record) error {
	return hostfile.Save(s.msb.Files(), s.recordPath(r.Reference), r)
}

// records lists the records that can be read. The error tells of those that cannot.
func (s *Store) records() ([]record, error) { return hostfile.LoadAll[record](s.dir()) }

// lock admits one writer to the store. Images share layers, so removing one must not overlap
// with registering another.
func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	return hostfile.Lock(ctx, filepath.Join(s.msb.RecordsDir(), "images.lock"))
}

// ClaimOn is the claim that a resource of the owner has on a reference, if one has.
func (s *Store) ClaimOn(reference, owner string) (Claim, bool) {
	r, _, _ := s.load(reference) // whatever changes the record reports one that cannot be read
	return r.heldBy(owner)
}

func (r record) heldBy(owner string) (Claim, bool) {
	if i := slices.IndexFunc(r.Claims, func(c Claim) bool { return c.Owner == owner && c.Holder != "" }); i >= 0 {
		return r.Claims[i], true
	}
	return Claim{}, false
}

// Adopt claims an image that is being imported. It reuses the owner's claim if there is one,
// because the import may be a plan that is never applied.
func (s *Store) Adopt(ctx context.Context, owner string, image *msb.Image) (Claim, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Claim{}, err
	}
	defer unlock()
	r, _, err := s.load(image.Reference)
	if err != nil {
		return Claim{}, err
	}
	if claim, held := r.heldBy(owner); held {
		return claim, nil
	}
	if r.Digest != image.Digest {
		r.Digest, r.Metadata = image.Digest, nil
	}
	claim := NewClaim(owner)
	return claim, s.save(r.with(claim))
}

// CheckAliases tells why the owner may not point one of the aliases at an image.
func (s *Store) CheckAliases(ctx context.Context, owner string, aliases []string) error {
	if len(aliases) == 0 {
		return nil
	}
	digests, err := s.msb.ImageDigests(ctx)
	if err != nil {
		return err
	}
	return s.checkAliases(owner, aliases, digests)
}

func (s *Store) checkAliases(owner string, aliases []string, digests map[string]string) error {
	var refusals []error
	for _, alias := range aliases {
		r, found, err := s.load(alias)
		others := r.without(func(c Claim) bool { return c.Owner == owner }).Claims
		switch {
		case err != nil:
			refusals = append(refusals, err)
		case digests[alias] == "":
		case !found:
			refusals = append(refusals, fmt.Errorf("msb already has an image %q that this provider did not make. Choose another alias, or remove it with: msb image rm %s", alias, alias))
		case len(others) > 0:
			refusals = append(refusals, fmt.Errorf("the alias %q belongs to the owner %q. Choose another alias, or remove it with: msb image rm %s", alias, others[0].Owner, alias))
		}
	}
	return errors.Join(refusals...)
}
