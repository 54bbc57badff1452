// Package imagestore registers images in msb and keeps the claims on them. An image of ours
// goes when its last claim and its last sandbox are gone. No other image is ever removed.
package imagestore

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Store is our part of one msb store.
type Store struct {
	msb     *msb.Client
	exports exports
}

// New opens the store of client.
func New(client *msb.Client) *Store { return &Store{msb: client} }

// record is what we know of one reference. It is written before msb has the reference.
type record struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	// Claims has a claim for each resource that shares the image. A claim with no holder is what keep_on_destroy leaves.
	Claims []claim.Claim `json:"claims"`
	// Metadata lets an alias be added later with no builder. An alias's own record has none.
	Metadata *Documents `json:"metadata,omitempty"`
	// From is the Answer's, so that another store can get the image where this one did.
	From string `json:"from,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Reference == "" || r.Digest == "" || slices.ContainsFunc(r.Claims, func(c claim.Claim) bool { return c.Owner == "" }) {
		return errors.New("it lacks a reference, a digest or an owner")
	}
	return nil
}

func (r record) without(drop func(claim.Claim) bool) record {
	r.Claims = slices.DeleteFunc(slices.Clone(r.Claims), drop)
	return r
}

func (s *Store) dir() string { return filepath.Join(s.msb.RecordsDir(), "images") }

func (s *Store) recordPath(reference string) string {
	return filepath.Join(s.dir(), lexical.Key(reference)+".json")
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

// Lock admits one writer to the store. Images share layers, so the removal of an image must not overlap
// with the registration of another image.
func (s *Store) Lock(ctx context.Context) (unlock func(), err error) {
	return hostfile.Lock(ctx, filepath.Join(s.msb.RecordsDir(), "images.lock"))
}
