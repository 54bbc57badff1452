package host

import (
	"cmp"
	"context"
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Sandboxes are the operations on sandboxes.
type Sandboxes struct{ store *store }

// Report is how a sandbox stands.
type Report = sandbox.Report

func (s Sandboxes) identity(ref Ref) state.Identity {
	return state.Identity{Claimant: s.store.claimant(ref), Adopt: ref.Adopt}
}

func (s Sandboxes) open(ctx context.Context, name string, id state.Identity, access state.Access) (*sandbox.Sandbox, error) {
	entry, err := s.store.Records.Open(ctx, name, access)
	return &sandbox.Sandbox{Stores: s.store.Stores, Entry: entry, ID: id}, err
}

func (s Sandboxes) guard() mount.Guard {
	return mount.Guard{Msb: s.store.Msb, Secrets: s.store.Secrets}
}

// Resolution is a spec with all that this host adds to it. With any problem, the goal must not be booted.
type Resolution struct {
	Goal     plan.Goal
	Problems strict.Problems
	Warnings []string
	// LeftOut says what of the caller's files stays behind.
	LeftOut []string
	// Shell is the path of the sandbox's shell.
	Shell string
	// Given are the clones that the guest has, and SecretFiles the file of each of the goal's secrets that has one,
	// by the secret's name. The caller needs both to check its repositories.
	Given       []spec.Clone
	SecretFiles map[string]string
}

// Resolve adds the host's mounts to a spec, and changes nothing. k has the problems that have been found so far.
func (s Sandboxes) Resolve(ctx context.Context, wanted spec.Spec, owner string, mounts []spec.MountConfig, k spec.Checker) Resolution {
	r := Resolution{Shell: shell.Script{Msb: s.store.Msb, Sandbox: wanted.Name, Owner: owner}.Path(), SecretFiles: map[string]string{}}
	if !k.TooLarge {
		r.Warnings = s.guard().Resolve(&k, &wanted, mounts)
		k.Totals(wanted)
	}
	// Preview reports a record that cannot be read.
	if entry, err := s.store.Records.Open(ctx, wanted.Name, state.Unlocked); err == nil && entry.Record != nil {
		r.Given = entry.Record.Clones
	}
	for _, binding := range wanted.Secrets {
		if origin, _ := s.store.Secrets.Origin(binding.Revision); origin.File != "" {
			r.SecretFiles[binding.Name] = origin.File
		}
	}
	r.Goal, r.Problems = s.store.Records.Goal(wanted, owner), k.Problems
	return r
}

// Preview is what Apply would do to a sandbox as it is now.
type Preview struct {
	sandbox.Preview
	// NoHypervisor is why no VM can boot here. It is set beside an error too.
	NoHypervisor string
	// Exposures are what the new mounts open to the guest.
	Exposures []mount.Exposure
}

// Preview changes nothing. unready says that the last refresh found the guest not ready.
func (s Sandboxes) Preview(ctx context.Context, ref Ref, wanted spec.Spec, unready bool) (preview Preview, err error) {
	preview.NoHypervisor = textOf(s.store.Msb.CheckHypervisor())
	box, err := s.open(ctx, ref.Name, s.identity(ref), state.Unlocked)
	if err != nil {
		return preview, err
	}
	if preview.Preview, err = box.Preview(ctx, s.store.Records.Goal(wanted, ref.Owner), unready); err == nil {
		preview.Exposures = s.guard().Exposures(wanted.Mounts, cmp.Or(box.Record, &state.Record{}).Spec.Mounts)
	}
	return preview, err
}

// Observe reports how a resource's sandbox stands, once no apply is under way. It is for the refresh of a plan.
func (s Sandboxes) Observe(ctx context.Context, ref Ref) (Report, error) {
	box, err := s.open(ctx, ref.Name, state.Identity{}, state.ForRefresh)
	if err != nil {
		return Report{}, err
	}
	defer box.Close()
	if ctx, err = box.Refresh(ctx, s.store.opened); err != nil {
		return Report{}, err
	}
	box.ID = s.identity(s.store.confirm(ref, box.Claim()))
	return box.Report(ctx)
}

// Lookup is Observe for whoever has the name. The Claim has no owner for a sandbox that was made by hand.
func (s Sandboxes) Lookup(ctx context.Context, name string) (Report, error) {
	return s.report(ctx, name, state.ForRefresh, (*state.Entry).Holder)
}

func (s Sandboxes) report(ctx context.Context, name string, access state.Access, asker func(*state.Entry) state.Identity) (Report, error) {
	box, err := s.open(ctx, name, state.Identity{}, access)
	if err != nil {
		return Report{}, err
	}
	defer box.Close()
	if err := box.Inspect(ctx); err != nil {
		return Report{}, err
	}
	box.ID = asker(box.Entry)
	return box.Report(ctx)
}

// Import is Lookup for a resource of owner that is to take the sandbox over. It changes nothing, since a plan runs it too.
func (s Sandboxes) Import(ctx context.Context, name, owner string) (Ref, Report, error) {
	var recorded claim.Claim
	report, err := s.report(ctx, name, state.ForRefresh, func(entry *state.Entry) state.Identity {
		recorded = entry.Claim()
		return entry.Holder()
	})
	if err == nil && report.VM == nil && report.Spec == nil && !report.Disk.Exists() {
		err = fmt.Errorf("msb has no sandbox %q: see `msb ls`", name)
	}
	if err != nil {
		return Ref{}, report, err
	}
	// A sandbox that is disabled, or whose VM was removed, still holds its name.
	ref := Ref{Name: name, Adopt: cmp.Or(report.VM, &microvm.Sandbox{CreatedAt: plan.StatusAbsent}).CreatedAt, Predecessor: recorded.Holder}
	ref.Claim, err = s.store.claims.Import(state.Object(name), owner, recorded)
	report.Shell = shell.Script{Msb: s.store.Msb, Sandbox: name, Owner: owner}.Path()
	return ref, report, err
}
