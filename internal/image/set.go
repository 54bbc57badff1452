package image

import (
	"context"
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// CheckSet says what a plan would have against prebaking a lockfile of the directory dir.
func (m *Manager) CheckSet(ctx context.Context, dir, lockfile string) error {
	from, err := hash.OpenContext(dir, "")
	if err != nil {
		return err
	}
	selections := recipe.New(spec.Image{Prebake: map[string]spec.Prebake{"set": {Lockfile: lockfile}}}).Selections()
	trees, err := m.Hasher.Select(ctx, from.Unfiltered(), selections)
	if problems, ok := errors.AsType[strict.Problems](err); ok {
		return errors.New(problems[0].Message)
	} else if err != nil {
		return err
	}
	credentials, err := from.Credentials(selections[0], trees[selections[0]])
	if refusals := from.Refusals(credentials); refusals != nil {
		return errors.New(refusals[0])
	}
	return err
}
