package imagestore

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// with adds who's claim, and drops the claims that who has inherited or taken over. Several owners can share an image, so another owner's claim always stays.
func (r record) with(who claim.Claimant) record {
	r = r.without(func(c claim.Claim) bool {
		return who.Holds(c) || who.Inherits(c) || (c.Owner == who.Owner && who.TakesOver(c))
	})
	r.Claims = append(r.Claims, who.Claim)
	return r
}

// ClaimOn is a claim that some resource of the owner has on a reference, or zero.
func (s *Store) ClaimOn(reference, owner string) claim.Claim {
	r, _, _ := s.load(reference) // whatever changes the record reports that it cannot be read
	if i := slices.IndexFunc(r.Claims, func(c claim.Claim) bool { return c.Owner == owner && c.Holder != "" }); i >= 0 {
		return r.Claims[i]
	}
	return claim.Claim{}
}

// HasClaim reports whether who may hold any reference.
func (s *Store) HasClaim(who claim.Claimant) bool {
	records, err := s.records()
	return err != nil || slices.ContainsFunc(records, func(r record) bool { return slices.ContainsFunc(r.Claims, who.Holds) })
}

// Adopt claims an imported image, and those of aliases that point at it, even if its owner had kept them on destroy.
func (s *Store) Adopt(ctx context.Context, who claim.Claimant, reference, digest string, aliases []string) error {
	unlock, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	r, _, err := s.load(reference)
	if err != nil {
		return err
	}
	if r.Digest != digest {
		r.Digest, r.Metadata, r.From = digest, nil, ""
	}
	kept := func(c claim.Claim) bool { return c == claim.Claim{Owner: who.Owner} }
	for _, alias := range aliases {
		if a, _, _ := s.load(alias); a.Digest == digest && slices.ContainsFunc(a.Claims, kept) {
			err = errors.Join(err, s.save(a.without(kept).with(who)))
		}
	}
	return errors.Join(err, s.save(r.without(kept).with(who)))
}

// Registered reports whether we gave a reference this digest.
func (s *Store) Registered(reference, digest string) bool {
	r, _, _ := s.load(reference)
	return r.Digest == digest
}

// CheckAliases tells a plan why a resource may not have one of the aliases. A resource of the same
// owner is no reason yet, because the apply may release the alias or share it.
func (s *Store) CheckAliases(ctx context.Context, who claim.Claimant, aliases []string) error {
	if len(aliases) == 0 {
		return nil
	}
	digests, err := s.msb.Images.Digests(ctx)
	if err != nil {
		return err
	}
	var refusals []error
	for _, alias := range aliases {
		_, err := s.acquireAlias(who, alias, digests[alias], digests[alias])
		refusals = append(refusals, err)
	}
	return errors.Join(refusals...)
}

// acquireAlias gives the record that an alias has once who has moved the alias between the digests from and to.
// One owner's resources share an alias for as long as they agree on its image.
func (s *Store) acquireAlias(who claim.Claimant, alias, from, to string) (record, error) {
	object := claim.Object{Kind: claim.Alias, Name: alias}
	next := record{Reference: alias, Digest: to}
	r, found, err := s.load(alias)
	switch {
	case err != nil || from == "":
		return next.with(who), err
	case !found:
		return next, who.Conflict(object, claim.Claim{})
	}
	for _, c := range r.Claims {
		switch {
		case c.Owner == who.Owner && from == to:
			next.Claims = append(next.Claims, c)
		case c.Owner == who.Owner && IsCommandLine(c):
		default:
			if err := who.Acquire(object, c); err != nil {
				return next, err
			}
		}
	}
	return next.with(who), nil
}

// SandboxClaim keeps an image that was copied from another store, for the sandbox that it was copied for.
func SandboxClaim(owner, sandbox string) claim.Claim {
	return claim.Claim{Owner: owner, Holder: "sandbox " + sandbox}
}

// commandLineHolder starts the holder of each claim that the command line makes.
const commandLineHolder = "build "

// CommandLineClaim keeps the newest build of a name.
func CommandLineClaim(owner, name string) claim.Claim {
	return claim.Claim{Owner: owner, Holder: commandLineHolder + name}
}

// IsCommandLine reports whether a claim is a CommandLineClaim.
func IsCommandLine(c claim.Claim) bool { return strings.HasPrefix(c.Holder, commandLineHolder) }
