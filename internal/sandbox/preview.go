package sandbox

import (
	"context"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

// Preview is what an apply would do to the sandbox as it is now.
type Preview struct {
	plan.Plan
	// Obstacle is why the apply would be refused, unless something else removes the cause first.
	Obstacle string
	// Warnings are what will not work on this msb.
	Warnings []string
}

// Preview changes nothing. unready says that the last refresh found the guest not ready.
func (s *Sandbox) Preview(ctx context.Context, goal plan.Goal, unready bool) (Preview, error) {
	if s.Record != nil {
		forgetStrays(s.Record)
	}
	features, err := s.features(ctx, goal)
	if err != nil {
		return Preview{}, err
	}
	if err := s.Inspect(ctx); err != nil {
		return Preview{}, err
	}
	preview, creating := Preview{Warnings: cutRequests(goal.Spec, features)}, s.ID.Holder == ""
	id, obstacle := s.Acquire(s.ID, creating)
	if obstacle != nil {
		preview.Obstacle = obstacle.Error()
		return preview, nil //nolint:nilerr // the obstacle may be gone by the apply
	}
	known, err := s.vmRecord(ctx, id, goal)
	if err != nil {
		return Preview{}, err
	}
	seen, err := s.observation(known)
	if err == nil && goal.Enabled {
		seen.Digests, err = s.digestsFor(ctx, goal.Image, seen.Disk)
	}
	switch {
	case err != nil && goal.Enabled:
		return Preview{}, err
	case err != nil:
		obstacle = err
	case s.Record == nil && s.VM == nil:
		obstacle = s.checkKeptDisk(id, seen.Disk, creating)
	default:
		obstacle = s.CheckStatusKnown()
	}
	if obstacle != nil {
		preview.Obstacle = obstacle.Error()
	}
	seen.Unready = unready
	preview.Plan = plan.Make(goal, seen)
	return preview, nil
}
