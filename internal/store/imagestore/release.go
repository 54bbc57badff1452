package imagestore

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
)

// Release gives up who's claim on every reference but those in except, and lists what it has released.
func (s *Store) Release(ctx context.Context, who claim.Claimant, except ...string) (released []string, err error) {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return s.rewrite(who, except, func(r record) record { return r.without(who.Holds) })
}

// Keep leaves a claim's references in the store after its holder is gone.
func (s *Store) Keep(ctx context.Context, who claim.Claimant) error {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	kept := claim.Claim{Owner: who.Owner}
	_, err = s.rewrite(who, nil, func(r record) record {
		r = r.without(func(c claim.Claim) bool { return who.Holds(c) || c == kept })
		r.Claims = append(r.Claims, kept)
		return r
	})
	return err
}

// Recorded reports whether we have a record of reference. A record that cannot be read is an error.
func (s *Store) Recorded(reference string) (bool, error) {
	_, found, err := s.load(reference)
	return found, err
}

func (s *Store) rewrite(who claim.Claimant, except []string, change func(record) record) (changed []string, err error) {
	records, _ := s.records() // an unreadable record keeps its image, and the collector reports it
	for _, r := range records {
		if slices.ContainsFunc(r.Claims, who.Holds) && !slices.Contains(except, r.Reference) {
			if err := s.save(change(r)); err != nil {
				return nil, err
			}
			changed = append(changed, r.Reference)
		}
	}
	return changed, nil
}

// Unheld lists our references that nobody claims, after what a killed registration has left. With all, the claims
// of the command line and of keep_on_destroy do not count. The caller must hold the lock.
func (s *Store) Unheld(ctx context.Context, all bool) ([]usage.Unheld, error) {
	digests, err := s.msb.Images.Digests(ctx)
	if err != nil {
		return nil, err
	}
	unheld := []usage.Unheld{{Remove: func(ctx context.Context) error {
		return errors.Join(os.RemoveAll(s.spoolDir()), s.removeLoopbackNames(ctx, digests))
	}}}
	records, err := s.records()
	for _, r := range records {
		if slices.ContainsFunc(r.Claims, func(c claim.Claim) bool { return !all || (c.Holder != "" && !IsCommandLine(c)) }) {
			continue
		}
		// Under another digest the name is no longer ours to remove, and only its record goes.
		if digests[r.Reference] != r.Digest {
			unheld = append(unheld, usage.Unheld{Remove: func(context.Context) error { return hostfile.Remove(s.recordPath(r.Reference)) }})
			continue
		}
		unheld = append(unheld, usage.Unheld{Name: r.Reference, Key: r.Digest, Remove: func(ctx context.Context) error {
			if err := s.msb.Images.Remove(ctx, r.Reference); err != nil {
				return err
			}
			return hostfile.Remove(s.recordPath(r.Reference))
		}})
	}
	return unheld, err
}

func (s *Store) removeLoopbackNames(ctx context.Context, digests map[string]string) error {
	named := map[string]bool{}
	for reference, digest := range digests {
		named[digest] = named[digest] || !loopbackName().MatchString(reference)
	}
	var failures []error
	var unnamed []string
	for reference, digest := range digests {
		switch {
		case !loopbackName().MatchString(reference):
		case named[digest]:
			failures = append(failures, s.msb.Images.Untag(ctx, reference))
		default:
			unnamed = append(unnamed, reference)
		}
	}
	if len(unnamed) > 0 {
		failures = append(failures, s.msb.Images.Remove(ctx, unnamed...))
	}
	return errors.Join(failures...)
}
