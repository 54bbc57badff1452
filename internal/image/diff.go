package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Desired is what a configuration asks for beside its Source.
type Desired struct {
	Name string
	// Aliases is those that are known. AliasesUnknown says that there may be more.
	Aliases        []string
	AliasesUnknown bool
	FollowBaseTag  bool
	// PushChanged says that how the image is pushed is not as in the last apply, or is not known yet.
	PushChanged bool
}

// Change is what an apply would do to an image. Nothing in it depends on the host that planned
// it, so another may apply it.
type Change struct {
	// Next has no Digest or RepoDigest where only the apply can tell them.
	Prior, Next State
	// Registers says that msb is to get an image that it lacks.
	Registers    bool
	AddedAliases []string
	// Leaks are the secrets' files that an image holds, where that is no error.
	Leaks []string

	plan *Plan
}

// Builds reports whether the apply is expected to build or pull the image.
func (c *Change) Builds() bool { return c.Registers || c.Next.Reference != c.Prior.Reference }

// Diff hashes source, and compares it with what the last apply left.
func (m *Manager) Diff(ctx context.Context, source *Source, prior State, desired Desired) (*Change, error) {
	// Terraform refreshes a resource only once all that it depends on is done, a data source that
	// writes files included. So any walk that began after the refresh can be shared.
	if begun, found := m.refreshedAt(prior.Reference); found {
		ctx = hostfile.AskedAt(ctx, begun)
	}
	plan, err := m.planAfter(ctx, source, prior, desired.FollowBaseTag)
	if err != nil {
		return nil, err
	}
	next := State{
		Name: desired.Name, Reference: spec.Reference(desired.Name, plan.SourceHash), SourceHash: plan.SourceHash,
		BaseName: plan.Resolved.Name, BaseDigest: plan.Resolved.Digest, Inputs: plan.Inputs,
		Registers: source.Delivery.Registers(), Aliases: desired.Aliases, RepoTag: plan.RepoTag(),
	}
	change := &Change{
		Prior: prior, plan: plan,
		Registers:    next.Registers && (next.Reference != prior.Reference || prior.Digest == ""),
		AddedAliases: slices.DeleteFunc(slices.Clone(next.Aliases), func(alias string) bool { return slices.Contains(prior.Aliases, alias) }),
	}
	// Another version of this program may describe the same image in other words, and that is no change.
	if next.SourceHash == prior.SourceHash && prior.Inputs != nil && maps.Equal(next.Inputs.Images(), prior.Inputs.Images()) {
		next.Inputs = prior.Inputs
	}
	// msb cannot tag, so in rare cases a new alias takes a build.
	if next.Registers && !change.Registers && len(change.AddedAliases) == 0 && !desired.AliasesUnknown {
		next.Digest = prior.Digest
	}
	// No registry is asked: what was pushed is taken to be there.
	if next.RepoTag == prior.RepoTag && !desired.PushChanged {
		next.RepoDigest = prior.RepoDigest
	}
	change.Next = next
	pushes := next.RepoTag != "" && next.RepoDigest == ""
	if change.Leaks, err = m.checkLeaks(ctx, desired.Name, plan, change.Builds() || pushes); err != nil {
		return nil, err
	}
	return change, nil
}

// planAfter plans on the base that prior was built on, unless its tag is to be followed.
func (m *Manager) planAfter(ctx context.Context, source *Source, prior State, followBaseTag bool) (*Plan, error) {
	known := prior.base()
	if followBaseTag {
		known.Name, known.Images = "", nil
	} else if known.Name == "" && known.Digest != "" {
		// An imported image tells its base's digest and not its name. The hash shows whether they belong together.
		assumed := ResolvedBase{Name: source.Image.WithDefaults().Base, Digest: known.Digest}
		if plan, err := m.Plan(ctx, source, assumed); err != nil || plan.SourceHash == prior.SourceHash {
			return plan, err
		}
	}
	return m.Plan(ctx, source, known)
}

// RebuildReason says why an image that has been built is built again, in words that are the same on
// every host. It is empty when it is not.
func (c *Change) RebuildReason() string {
	reason := strings.Join(c.reasons(hash.ExplainAnywhere, func() string { return "the image is missing from msb, or was retagged" }), "; ")
	// Terraform hides a value that stays the same, as it would for a second edit of one file.
	if reason != "" && c.Next.SourceHash != c.Prior.SourceHash {
		reason += " (since " + c.Prior.Reference + ")"
	}
	return reason
}

// RebuildReasons is RebuildReason, a line each, with what only this host knows.
func (m *Manager) RebuildReasons(ctx context.Context, change *Change) []string {
	return change.reasons(m.Hasher.Explain, func() string {
		if found, err := m.host.Images.Lookup(ctx, change.Next.Reference); err == nil {
			if found.Registered {
				return "an earlier run did not find the image in msb, which has it again"
			}
			return fmt.Sprintf("%s was retagged: in msb it now has the digest %.19s", found.Reference, found.Digest)
		}
		if m.host.IsCluster() {
			return "the image is not pushed, and this machine lacks its layers. With push, no other machine would build it again"
		}
		if m.host.Far() {
			return "the image is missing from msb on " + m.host.Near.Address
		}
		facts, _ := m.host.Describe(ctx) // This machine's cannot fail.
		return "the image is missing from msb, whose store is " + hostfile.Abbreviate(facts.Home)
	})
}

func (c *Change) reasons(explain func(before, after hash.Inputs) []string, drift func() string) []string {
	prior, next := c.Prior, c.Next
	switch {
	case prior.Reference == "":
		return nil
	case next.SourceHash != prior.SourceHash && prior.Inputs == nil:
		return []string{"the imported image was built from other inputs"}
	case next.SourceHash != prior.SourceHash:
		return explain(prior.Inputs, next.Inputs)
	case !c.Registers:
		return nil
	case next.Name != prior.Name:
		return []string{fmt.Sprintf("name: %s -> %s", prior.Name, next.Name)}
	}
	return []string{drift()}
}

// Replan gives the plan that a Change's Next came from. It fails if source is no longer what it was then.
func (m *Manager) Replan(ctx context.Context, source *Source, planned State) (*Plan, error) {
	plan, err := m.Plan(ctx, source, planned.base())
	if err == nil && (plan.SourceHash != planned.SourceHash || plan.RepoTag() != planned.RepoTag) {
		return nil, fmt.Errorf("its inputs changed after the plan, so nothing was built. Plan again.\n\n%s",
			strings.Join(m.Hasher.Explain(planned.Inputs, plan.Inputs), "\n"))
	}
	return plan, err
}
