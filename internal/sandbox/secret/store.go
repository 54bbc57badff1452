package secret

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// lockTimeout is ample, because nobody who has the lock runs msb or a user's command.
const lockTimeout = 2 * time.Minute

// Store holds one private record for each secret.
type Store struct {
	Dir   string
	Files hostfile.FS
	// Users names the sandboxes that need the secret with this ID.
	Users func(id string) ([]string, error)
}

type record struct {
	Name     string   `json:"name"`
	Revision Revision `json:"revision"`
	Source   Source   `json:"source"`
	// Digest is the value's HMAC under Key, by which a change is seen. It is empty when the
	// value is not known to be that of Revision.
	Key    string `json:"key"`
	Digest []byte `json:"digest"`
	// Released means that the resource is gone, and only a sandbox keeps the record here.
	Released bool `json:"released,omitempty"`
	// Unconfirmed is the owner that made the secret, until a later run finds the secret in its state.
	// A kill can tear the state that was to get it. 0.1.0 has used the key "unconfirmed" for an object.
	Unconfirmed string `json:"unconfirmed_owner,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Key == "" || r.Source == (Source{}) {
		return errors.New("it lacks a key or a source")
	}
	return r.Revision.check()
}

func (r record) digest(value string) []byte {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write([]byte(value))
	return mac.Sum(nil)
}

func (r record) holds(value string) bool { return hmac.Equal(r.Digest, r.digest(value)) }

func (r record) readsFrom(source Source) bool {
	return r.Source.Env == source.Env && r.Source.File == source.File && r.Source.Command.equal(source.Command)
}

func (s Store) path(id string) string { return filepath.Join(s.Dir, id+".json") }

// lock also removes what a killed write left, which may hold a value.
func (s Store) lock(ctx context.Context) (func(), error) {
	return hostfile.LockDir(ctx, s.Dir, lockTimeout)
}

func (s Store) load(revision Revision) (record, bool, error) {
	if err := revision.check(); err != nil {
		return record{}, false, err
	}
	return hostfile.Load[record](s.path(revision.ID()))
}

// Current is the latest revision of the secret, or empty when this host does not have it.
func (s Store) Current(revision Revision) (Revision, error) {
	stored, _, err := s.load(revision)
	if stored.Released {
		return "", nil
	}
	return stored.Revision, err
}

// Changed reports whether Update would have something to write. The error may be ErrUnavailable.
func (s Store) Changed(ctx context.Context, revision Revision, source Source) (bool, error) {
	stored, found, err := s.load(revision)
	if err != nil {
		return false, err
	}
	value, err := source.read(ctx)
	return !found || !stored.readsFrom(source) || (err == nil && !stored.holds(value)), err
}

// Create records a new secret. Several may have one name, so its holder is its ID and nothing is ever in its way.
func (s Store) Create(ctx context.Context, claims *claim.Registry, owner, name string, source Source) (revision Revision, err error) {
	value, err := source.read(ctx)
	if err != nil {
		return "", err
	}
	_, err = claims.Create(ctx, claim.Creation{
		Object: claim.Object{Kind: claim.Secret, Name: name}, Owner: owner,
		Make: func(who claim.Claimant, abandoned []string) error {
			unlock, err := s.lock(ctx)
			if err != nil {
				return err
			}
			defer unlock()
			for _, id := range append(s.lost(who, name), abandoned...) {
				if _, err := s.release(id); err != nil {
					return err
				}
			}
			made := newRecord(who.Holder, value)
			made.Unconfirmed = owner
			revision, err = s.save(made, name, source)
			return err
		},
		Left: func(who claim.Claimant) bool {
			_, err := os.Lstat(s.path(who.Holder))
			return err == nil
		},
	})
	return revision, err
}

// lost lists the secrets that who takes over: those of its owner and name that no state has ever shown.
// Without take_over, such a secret may be in a state that has not been planned since, beside `terraform test`.
func (s Store) lost(who claim.Claimant, name string) (ids []string) {
	records, _ := hostfile.LoadAll[record](s.Dir) // A record that cannot be read is not known to be lost.
	for _, stored := range records {
		if id := stored.Revision.ID(); stored.Unconfirmed != "" && stored.Unconfirmed == who.Owner && stored.Name == name && who.TakesOver(claim.Claim{Holder: id}) {
			ids = append(ids, id)
		}
	}
	return ids
}

// ReleaseLost removes the lost secrets that those of a sandbox have replaced. Create cannot, where
// take_over was set only after the sandbox had asked for it.
func (s Store) ReleaseLost(ctx context.Context, who claim.Claimant, bound []Binding) error {
	for _, binding := range bound {
		for _, id := range s.lost(who, binding.Name) {
			if id == binding.Revision.ID() {
				continue
			}
			unlock, err := s.lock(ctx)
			if err != nil {
				return err
			}
			_, err = s.release(id)
			if unlock(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Confirm notes that a state has the secret. A plan must work where it cannot write, and the next one tries again.
func (s Store) Confirm(ctx context.Context, revision Revision) {
	if stored, _, _ := s.load(revision); stored.Unconfirmed == "" {
		return
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	if stored, found, _ := s.load(revision); found {
		stored.Unconfirmed = ""
		_ = hostfile.Save(s.Files, s.path(revision.ID()), stored)
	}
}

// Update reads a secret's value again. The revision changes when the value has, or when renew asks for it.
func (s Store) Update(ctx context.Context, previous Revision, name string, source Source, renew bool) (Revision, error) {
	if err := previous.check(); err != nil {
		return "", err
	}
	value, readErr := source.read(ctx)
	unlock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, found, err := s.load(previous)
	switch {
	case err != nil:
		return "", err
	case errors.Is(readErr, ErrUnavailable) && found && stored.readsFrom(source):
		// The value is needed only when a sandbox boots, which reports its absence.
	case readErr != nil:
		return "", readErr
	case renew || !found || !stored.holds(value):
		stored = newRecord(previous.ID(), value)
	}
	return s.save(stored, name, source)
}

func newRecord(id, value string) record {
	r := record{Revision: Revision(id + "." + strings.ToLower(rand.Text()[:10])), Key: rand.Text()}
	r.Digest = r.digest(value)
	return r
}

func (s Store) save(r record, name string, source Source) (Revision, error) {
	r.Name, r.Source, r.Released = name, source, false
	return r.Revision, hostfile.Save(s.Files, s.path(r.Revision.ID()), r)
}

// Origin is where a secret's value is read from, without the value.
func (s Store) Origin(revision Revision) (Source, error) {
	stored, _, err := s.load(revision)
	return Source{Env: stored.Source.Env, File: stored.Source.File}, err
}

// SourceFiles gives the name of each secret that is read from a file, by that file.
func (s Store) SourceFiles() (map[string]string, error) {
	records, err := hostfile.LoadAll[record](s.Dir)
	files := map[string]string{}
	for _, stored := range records {
		if stored.Source.File != "" {
			files[stored.Source.File] = stored.Name
		}
	}
	return files, err
}

// Value reads a secret's value, to be given to msb and to nothing else.
func (s Store) Value(ctx context.Context, binding Binding) (string, error) {
	stored, found, err := s.load(binding.Revision)
	if err != nil {
		return "", err
	}
	if !found {
		return "", fmt.Errorf("this host has no record of the secret %s: apply its msb_secret with the same msb_home", binding.Name)
	}
	value, err := stored.Source.read(ctx)
	if err != nil {
		return "", fmt.Errorf("the secret %s: %w", binding.Name, err)
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if stored, found, err = s.load(binding.Revision); found && !stored.holds(value) {
		// A sandbox now gets a value that no revision names. The next plan must rotate it, even
		// if the source has changed back by then.
		stored.Digest = nil
		err = hostfile.Save(s.Files, s.path(binding.Revision.ID()), stored)
	}
	return value, err
}

// Release deletes a secret's record. While sandboxes need it, it names them, and leaves the
// record for Sweep.
func (s Store) Release(ctx context.Context, revision Revision) (users []string, err error) {
	if err := revision.check(); err != nil {
		return nil, err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.release(revision.ID())
}

func (s Store) release(id string) (users []string, err error) {
	if users, err = s.Users(id); err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, s.Files.Remove(s.path(id))
	}
	stored, found, err := hostfile.Load[record](s.path(id))
	if !found {
		return nil, err
	}
	stored.Released = true
	return users, hostfile.Save(s.Files, s.path(id), stored)
}

// Sweep deletes the released records that no sandbox needs any more.
func (s Store) Sweep(ctx context.Context) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	records, err := hostfile.LoadAll[record](s.Dir)
	for _, stored := range records {
		if !stored.Released {
			continue
		}
		users, sweepErr := s.Users(stored.Revision.ID())
		if sweepErr == nil && len(users) == 0 {
			sweepErr = s.Files.Remove(s.path(stored.Revision.ID()))
		}
		err = errors.Join(err, sweepErr)
	}
	return err
}
