// Package secretstore keeps what a host must know to hand msb a secret's value at each boot.
package secretstore

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func (s Store) path(id string) string { return filepath.Join(s.Dir(), id+".json") }

// Lock makes the caller the one writer of the secrets. It also removes what a killed write left, which may hold a value.
func (s Store) Lock(ctx context.Context) (func(), error) {
	return hostfile.LockDir(ctx, s.Dir(), lockTimeout)
}

func (s Store) load(revision secret.Revision) (Record, bool, error) {
	if err := revision.Check(); err != nil {
		return Record{}, false, err
	}
	return hostfile.Load[Record](s.path(revision.ID()))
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
	stored, _, err := s.load(revision)
	return err == nil && stored.Differs(read), err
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
			made.Name, made.Source, made.Unconfirmed = name, read.Source, owner
			revision, err = s.save(made)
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
	records, _ := hostfile.LoadAll[Record](s.Dir()) // A record that cannot be read is not known to be lost.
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

// Update saves Record.Updated.
func (s Store) Update(ctx context.Context, previous secret.Revision, name string, read Reading, renew bool) (secret.Revision, error) {
	if err := previous.Check(); err != nil {
		return "", err
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, _, err := s.load(previous)
	if err == nil {
		stored, err = stored.Updated(previous.ID(), name, read, renew)
	}
	if err != nil {
		return "", err
	}
	return s.save(stored)
}

func (s Store) save(r Record) (secret.Revision, error) {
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
	stored, found, err := hostfile.Load[Record](s.path(id))
	if !found {
		return nil, err
	}
	stored.Released = true
	return users, hostfile.Save(s.Msb.Files(), s.path(id), stored)
}

// Unheld lists the secrets that have been released. The caller must hold the lock.
func (s Store) Unheld(context.Context) (unheld []usage.Unheld, err error) {
	records, err := hostfile.LoadAll[Record](s.Dir())
	for _, stored := range records {
		if id := stored.Revision.ID(); stored.Released {
			unheld = append(unheld, usage.Unheld{Name: stored.Name, Key: id, Remove: func(context.Context) error { return s.Msb.Files().Remove(s.path(id)) }})
		}
	}
	return unheld, err
}
