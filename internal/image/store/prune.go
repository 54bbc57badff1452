package store

import (
	"context"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// commandLineHolder starts the holder of each claim that the command line makes.
const commandLineHolder = "build "

// CommandLineClaim keeps the newest build of a name.
func CommandLineClaim(owner, name string) claim.Claimant {
	return claim.Claimant{Claim: claim.Claim{Owner: owner, Holder: commandLineHolder + name}}
}

func isCommandLine(c claim.Claim) bool { return strings.HasPrefix(c.Holder, commandLineHolder) }

// Prune removes our images that nobody claims and no sandbox uses, and lists them. With all it
// also takes those that only the command line claims, or that were kept on destroy. It never
// takes one that a Terraform resource holds.
func (s *Store) Prune(ctx context.Context, all, dryRun bool) ([]string, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	records, err := s.records()
	if err != nil {
		return nil, err
	}
	digests, err := s.msb.ImageDigests(ctx)
	if err != nil {
		return nil, err
	}
	inUse, err := s.msb.DigestsInUse(ctx)
	if err != nil {
		return nil, err
	}
	unused := []string{}
	for _, r := range records {
		r = r.without(func(c claim.Claim) bool { return all && (c.Holder == "" || isCommandLine(c)) })
		if len(r.Claims) > 0 || inUse[r.Digest] {
			continue
		}
		if digests[r.Reference] == r.Digest {
			unused = append(unused, r.Reference)
		}
		if !dryRun {
			if err := s.save(r); err != nil {
				return nil, err
			}
		}
	}
	if slices.Sort(unused); dryRun {
		return unused, nil
	}
	spared, err := s.sweep(ctx)
	return slices.DeleteFunc(unused, func(reference string) bool { return slices.Contains(spared, reference) }), err
}
