package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Release gives up a claim on every reference but those in except, and removes what nobody needs
// any more. It returns the released references that a sandbox still uses, which a later sweep removes.
func (s *Store) Release(ctx context.Context, who claim.Claimant, except ...string) (inUse []string, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	released, err := s.rewrite(who, except, func(r record) record { return r.without(who.Holds) })
	if err != nil {
		return nil, err
	}
	// No later plan shows an image that is left now, so a failure gets a second try.
	if inUse, err = s.sweep(ctx); err != nil && ctx.Err() == nil {
		inUse, err = s.sweep(ctx)
	}
	return slices.DeleteFunc(inUse, func(reference string) bool { return !slices.Contains(released, reference) }), err
}

// Keep leaves a claim's references in the store after its holder is gone.
func (s *Store) Keep(ctx context.Context, who claim.Claimant) error {
	unlock, err := s.lock(ctx)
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

// Recorded reports whether we have a record of reference. One that cannot be read is an error.
func (s *Store) Recorded(reference string) (bool, error) {
	_, found, err := s.load(reference)
	return found, err
}

// Sweep removes our images that nobody claims and no sandbox uses.
func (s *Store) Sweep(ctx context.Context) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	_, err = s.sweep(ctx)
	return err
}

func (s *Store) rewrite(who claim.Claimant, except []string, change func(record) record) (changed []string, err error) {
	records, _ := s.records() // an unreadable record keeps its image, and the sweep reports it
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

// sweep also clears what a killed registration left.
func (s *Store) sweep(ctx context.Context) (inUse []string, err error) {
	digests, err := s.msb.ImageDigests(ctx)
	if err != nil {
		return nil, err
	}
	records, err := s.records()
	failures := []error{err, os.RemoveAll(s.spoolDir()), s.removeLoopbackNames(ctx, digests)}
	// msb itself refuses to remove the image of a VM, but knows nothing of a kept disk's.
	used := sync.OnceValues(func() (map[string]bool, error) { return s.msb.DigestsInUse(ctx) })
	for _, r := range records {
		if len(r.Claims) > 0 {
			continue
		}
		// Under another digest, the name is no longer ours to remove.
		var err error
		if digests[r.Reference] == r.Digest {
			err = s.removeUnused(ctx, r, used)
		}
		switch {
		case errors.Is(err, msb.ErrImageInUse):
			inUse = append(inUse, r.Reference)
		case err != nil:
			failures = append(failures, err)
		default:
			failures = append(failures, hostfile.Remove(s.recordPath(r.Reference)))
		}
	}
	return inUse, errors.Join(failures...)
}

func (s *Store) removeUnused(ctx context.Context, r record, used func() (map[string]bool, error)) error {
	switch digests, err := used(); {
	case err != nil:
		return err
	case digests[r.Digest]:
		return msb.ErrImageInUse
	}
	return s.msb.RemoveImage(ctx, r.Reference)
}

func (s *Store) removeLoopbackNames(ctx context.Context, digests map[string]string) error {
	named := map[string]bool{}
	for reference, digest := range digests {
		named[digest] = named[digest] || !loopbackName.MatchString(reference)
	}
	var failures []error
	var unnamed []string
	for reference, digest := range digests {
		switch {
		case !loopbackName.MatchString(reference):
		case named[digest]:
			failures = append(failures, s.msb.Untag(ctx, reference))
		default:
			unnamed = append(unnamed, reference)
		}
	}
	if len(unnamed) > 0 {
		failures = append(failures, s.msb.RemoveImage(ctx, unnamed...))
	}
	return errors.Join(failures...)
}
