// Package secretstore keeps what a host must know to hand msb a secret's value at each boot.
package secretstore

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
)

// lockTimeout is ample, because nobody who has the lock runs msb or a user's command.
const lockTimeout = 2 * time.Minute

// Store holds one private record for each secret.
type Store struct{ Msb *msb.Client }

// Dir holds the records.
func (s Store) Dir() string { return filepath.Join(s.Msb.RecordsDir(), "secrets") }

// Reading is what the caller has found at a source.
type Reading struct {
	Source secret.Source
	// Value is the source's Proof of the value. It is empty for a source on the host, and for one that could not be read. Failure then says why.
	Value, Failure string
}

// String keeps the value out of anything that prints a Reading.
func (r Reading) String() string { return r.Source.String() }

type record struct {
	Name     string          `json:"name"`
	Revision secret.Revision `json:"revision"`
	Source   secret.Source   `json:"source"`
	// Digest is the value's HMAC under Key, by which a change is seen. It is empty when the
	// value is not known to be that of Revision.
	Key    string `json:"key"`
	Digest []byte `json:"digest"`
	// Released means that the resource is gone, and only a sandbox keeps the record here.
	Released bool `json:"released,omitempty"`
	// Borrowed means that the resource's own record is in another store.
	Borrowed bool `json:"borrowed,omitempty"`
	// Unconfirmed is the owner that made the secret, until a later run finds the secret in its state.
	// A kill can tear the state that was to get the secret. Records of 0.1.0 have the key "unconfirmed" with another type.
	Unconfirmed string `json:"unconfirmed_owner,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Key == "" || r.Source == (secret.Source{}) {
		return errors.New("it lacks a key or a source")
	}
	return r.Revision.Check()
}

func (r record) digest(value string) []byte {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write([]byte(value))
	return mac.Sum(nil)
}

func (r record) holds(value string) bool { return hmac.Equal(r.Digest, r.digest(value)) }

func (s Store) path(id string) string { return filepath.Join(s.Dir(), id+".json") }

// Lock makes the caller the one writer of the secrets. It also removes what a killed write left, which may hold a value.
func (s Store) Lock(ctx context.Context) (func(), error) {
	return hostfile.LockDir(ctx, s.Dir(), lockTimeout)
}

func (s Store) load(revision secret.Revision) (record, bool, error) {
	if err := revision.Check(); err != nil {
		return record{}, false, err
	}
	return hostfile.Load[record](s.path(revision.ID()))
}

// Current is the latest revision of the secret, or empty when this host does not have it.
func (s Store) Current(revision secret.Revision) (secret.Revision, error) {
	stored, _, err := s.load(revision)
	if stored.Released {
		return "", nil
	}
	return stored.Revision, err
}

// Changed reports whether Update would have something to write.
func (s Store) Changed(revision secret.Revision, read Reading) (bool, error) {
	stored, found, err := s.load(revision)
	return err == nil && (!found || !stored.Source.Same(read.Source) || (read.Value != "" && !read.Source.Renews() && !stored.holds(read.Value))), err
}

// Create records a new secret. Several secrets may share a name, so the holder is the ID, and no create meets a conflict.
func (s Store) Create(ctx context.Context, claims *claim.Registry, owner, name string, read Reading) (revision secret.Revision, err error) {
	_, err = claims.Create(ctx, claim.Creation{
		Object: claim.Object{Kind: claim.Secret, Name: name}, Owner: owner,
		Make: func(who claim.Claimant, abandoned []string) error {
			unlock, err := s.Lock(ctx)
			if err != nil {
				return err
			}
			defer unlock()
			for _, id := range append(s.lost(who, name), abandoned...) {
				if _, err := s.release(ctx, id); err != nil {
					return err
				}
			}
			made := newRecord(who.Holder, read.Value)
			made.Unconfirmed = owner
			revision, err = s.save(made, name, read.Source)
			return err
		},
		Left: func(who claim.Claimant) bool {
			_, err := os.Lstat(s.path(who.Holder))
			return err == nil
		},
	})
	return revision, err
}

// lost lists the secrets that a claimant takes over. They have its owner and the given name, and no state has ever shown them.
// Without take_over, such a secret may be in a state that has not been planned since, beside `terraform test`.
func (s Store) lost(who claim.Claimant, name string) (ids []string) {
	records, _ := hostfile.LoadAll[record](s.Dir()) // A record that cannot be read is not known to be lost.
	for _, stored := range records {
		if id := stored.Revision.ID(); stored.Unconfirmed != "" && stored.Unconfirmed == who.Owner && stored.Name == name && who.TakesOver(claim.Claim{Holder: id}) {
			ids = append(ids, id)
		}
	}
	return ids
}

// ReleaseLost removes the lost secrets that have the names of a sandbox's secrets. Create has missed them
// where the user set take_over only after the sandbox had asked for it.
func (s Store) ReleaseLost(ctx context.Context, who claim.Claimant, bound []secret.Binding) error {
	for _, binding := range bound {
		for _, id := range s.lost(who, binding.Name) {
			if id == binding.Revision.ID() {
				continue
			}
			unlock, err := s.Lock(ctx)
			if err != nil {
				return err
			}
			_, err = s.release(ctx, id)
			if unlock(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Confirm notes that a state has the secret. A plan must work where it cannot write, and the next one tries again.
func (s Store) Confirm(ctx context.Context, revision secret.Revision) {
	if stored, _, _ := s.load(revision); stored.Unconfirmed == "" {
		return
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	if stored, found, _ := s.load(revision); found {
		stored.Unconfirmed = ""
		_ = hostfile.Save(s.Msb.Files(), s.path(revision.ID()), stored)
	}
}

// Update records what a source has now. The revision changes when the value has, or when renew asks for it.
func (s Store) Update(ctx context.Context, previous secret.Revision, name string, read Reading, renew bool) (secret.Revision, error) {
	if err := previous.Check(); err != nil {
		return "", err
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, found, err := s.load(previous)
	switch {
	case err != nil:
		return "", err
	case read.Value == "" && found && stored.Source.Same(read.Source):
		// The value is needed only when a sandbox boots, which reports its absence.
	case read.Value == "" && !read.Source.OnHost:
		return "", errors.New(read.Failure)
	case found && stored.Source.Renews() && stored.Source.Same(read.Source):
		// The monitor gives the sandboxes each new value of this source.
	// The digest says nothing of what the sandboxes have from a source that renews, so a change to or from such a source rotates.
	case renew || !found || !stored.holds(read.Value) || stored.Source.Renews() || read.Source.Renews():
		stored = newRecord(previous.ID(), read.Value)
	}
	return s.save(stored, name, read.Source)
}

func newRecord(id, value string) record {
	r := record{Revision: secret.Revision(id + "." + strings.ToLower(rand.Text()[:10])), Key: rand.Text()}
	r.Digest = r.digest(value)
	return r
}

func (s Store) save(r record, name string, source secret.Source) (secret.Revision, error) {
	r.Name, r.Source, r.Released, r.Borrowed = name, source, false, false
	return r.Revision, hostfile.Save(s.Msb.Files(), s.path(r.Revision.ID()), r)
}

// SourceOf says where a boot gets a secret's value.
func (s Store) SourceOf(binding secret.Binding) (secret.Source, error) {
	stored, found, err := s.load(binding.Revision)
	if err == nil && !found {
		err = fmt.Errorf("this host has no record of the secret %s: apply its msb_secret with the same msb_home", binding.Name)
	}
	return stored.Source, err
}

// AppliedSource is SourceOf for the monitor. It refuses a secret that has changed since the binding was applied,
// because the new value may be meant for other hosts.
func (s Store) AppliedSource(binding secret.Binding) (secret.Source, error) {
	if stored, found, _ := s.load(binding.Revision); found && stored.Revision != binding.Revision.Bare() {
		return secret.Source{}, errors.New("its msb_secret has changed since the sandbox was applied. Run terraform apply")
	}
	return s.SourceOf(binding)
}

// NoteDelivery precedes giving a sandbox a value. If no revision names that value, the next plan must
// rotate the secret, even if the source has changed back by then.
func (s Store) NoteDelivery(ctx context.Context, revision secret.Revision, value string) error {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, found, err := s.load(revision)
	if !found || stored.holds(stored.Source.Proof(value)) || stored.Source.Renews() {
		return err
	}
	stored.Digest = nil
	return hostfile.Save(s.Msb.Files(), s.path(revision.ID()), stored)
}

// Fingerprint is a hash of a value under the secret's private key. It is empty if the secret's record cannot be read.
func (s Store) Fingerprint(revision secret.Revision, value string) string {
	stored, found, _ := s.load(revision)
	if !found {
		return ""
	}
	return hex.EncodeToString(stored.digest(value))
}

// Release deletes a secret's record. While sandboxes need the secret, Release names them, and leaves
// the record to the collector.
func (s Store) Release(ctx context.Context, revision secret.Revision) (users []string, err error) {
	if err := revision.Check(); err != nil {
		return nil, err
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.release(ctx, revision.ID())
}

func (s Store) release(ctx context.Context, id string) ([]string, error) {
	all, err := usage.Reader{Msb: s.Msb}.Secrets(ctx)
	if err != nil {
		return nil, err
	}
	users := all.Names(id)
	if len(users) == 0 {
		return nil, s.Msb.Files().Remove(s.path(id))
	}
	stored, found, err := hostfile.Load[record](s.path(id))
	if !found {
		return nil, err
	}
	stored.Released = true
	return users, hostfile.Save(s.Msb.Files(), s.path(id), stored)
}

// Unheld lists the secrets that have been released. The caller must hold the lock.
func (s Store) Unheld(context.Context) (unheld []usage.Unheld, err error) {
	records, err := hostfile.LoadAll[record](s.Dir())
	for _, stored := range records {
		if id := stored.Revision.ID(); stored.Released {
			unheld = append(unheld, usage.Unheld{Name: stored.Name, Key: id, Remove: func(context.Context) error { return s.Msb.Files().Remove(s.path(id)) }})
		}
	}
	return unheld, err
}
