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
type Sandboxes interface {
	// Resolve adds the host's mounts to a spec, and changes nothing.
	Resolve(ctx context.Context, request ResolveRequest) (Resolution, error)
	// Preview changes nothing. unready says that the last refresh found the guest not ready.
	Preview(ctx context.Context, ref Ref, wanted spec.Spec, unready bool) (preview Preview, err error)
	// Observe reports how a resource's sandbox stands, once no apply is under way. It is for the refresh of a plan.
	Observe(ctx context.Context, ref Ref) (Report, error)
	// Lookup is Observe for whoever has the name. The Claim has no owner for a sandbox that was made by hand.
	Lookup(ctx context.Context, name string) (Report, error)
	// Import is Lookup for a resource of owner that is to take the sandbox over. It changes nothing, since a plan runs it too.
	Import(ctx context.Context, name, owner string) (Ref, Report, error)
	// Apply brings a sandbox to its spec by the least disruptive means, and does no more than is accepted. After a
	// failure the sandbox is not active until an Apply succeeds. A create that fails leaves only a log and a shell that refuses.
	Apply(ctx context.Context, request SandboxRequest) *Change
	// Fail records that the caller could not begin an apply, and stops a VM that has more than the request's spec gives.
	Fail(ctx context.Context, request SandboxRequest, cause string) error
	// Start brings a sandbox back to its last apply, after a stop, a reboot or a crash. It makes no VM.
	Start(ctx context.Context, name string) *Change
	// Stop shuts a sandbox down until Start or the next apply. It names the sessions that it has ended.
	Stop(ctx context.Context, name string) (sessions []string, err error)
	// Remove deletes a sandbox's VM, disk and record, and whatever only they kept. It first saves the work
	// in the clones, unless last, the spec in Terraform's state, has ForceDestroy.
	Remove(ctx context.Context, ref Ref, last spec.Spec) *Change
	// Clones gives those of a sandbox that runs with them.
	Clones(ctx context.Context, name string) (Clones, error)
	// Fetch asks the caller to fetch a sandbox's clones. Where its VM is off, a helper VM serves them.
	Fetch(ctx context.Context, name string) *Change
	// Names are those of the sandboxes that have a record. It runs nothing.
	Names(ctx context.Context) ([]string, error)
	// List has every sandbox that msb or a record knows, by name. A sandbox that cannot be read says so in its Why.
	List(ctx context.Context) ([]Summary, error)
}

type sandboxes struct{ store *store }

// Report is how a sandbox stands.
type Report = sandbox.Report

func (s sandboxes) identity(ref Ref) state.Identity {
	return state.Identity{Claimant: s.store.claimant(ref), Adopt: ref.Adopt}
}

func (s sandboxes) open(ctx context.Context, name string, id state.Identity, access state.Access) (*sandbox.Sandbox, error) {
	entry, err := s.store.Records.Open(ctx, name, access)
	return &sandbox.Sandbox{Stores: s.store.Stores, Entry: entry, ID: id}, err
}

func (s sandboxes) guard(loans ...Loan) mount.Guard {
	return mount.Guard{Msb: s.store.Msb, Secrets: s.store.Secrets, Loans: loans, Served: s.store.served}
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

// ResolveRequest is a checked configuration.
type ResolveRequest struct {
	Spec   spec.Spec
	Owner  string
	Mounts []spec.MountConfig
	// Checker has the problems that have been found so far.
	Checker spec.Checker
	// Loans need no values.
	Loans []Loan
}

func (s sandboxes) Resolve(ctx context.Context, request ResolveRequest) (Resolution, error) {
	wanted, owner, k, guard := request.Spec, request.Owner, request.Checker, s.guard(request.Loans...)
	r := Resolution{Shell: shell.Script{Msb: s.store.Msb, Sandbox: wanted.Name, Owner: owner}.Path(), SecretFiles: map[string]string{}}
	if !k.TooLarge {
		r.Warnings = guard.Resolve(&k, &wanted, request.Mounts)
		k.Totals(wanted)
	}
	// Preview reports a record that cannot be read.
	if entry, err := s.store.Records.Open(ctx, wanted.Name, state.Unlocked); err == nil && entry.Record != nil {
		r.Given = entry.Record.Clones
	}
	for _, binding := range wanted.Secrets {
		if origin := guard.Origin(binding); origin.File != "" {
			r.SecretFiles[binding.Name] = origin.File
		}
	}
	r.Goal, r.Problems = s.store.Records.Goal(wanted, owner), k.Problems
	return r, nil
}

// Preview is what Apply would do to a sandbox as it is now.
type Preview struct {
	sandbox.Preview
	// NoHypervisor is why no VM can boot here. It is set beside an error too.
	NoHypervisor string
	// Exposures are what the new mounts open to the guest.
	Exposures []mount.Exposure
	// Sessions are set by a host whose refresh does not look for them.
	Sessions []string
}

func (s sandboxes) Preview(ctx context.Context, ref Ref, wanted spec.Spec, unready bool) (preview Preview, err error) {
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

func (s sandboxes) Observe(ctx context.Context, ref Ref) (Report, error) {
	box, err := s.open(ctx, ref.Name, state.Identity{}, state.ForRefresh)
	if err != nil {
		return Report{}, err
	}
	defer box.Close()
	if ctx, err = box.Refresh(ctx, s.store.opened); err != nil {
		return Report{}, err
	}
	box.ID = s.identity(s.store.confirm(ref, box.Claim()))
	report, err := box.Report(ctx)
	box.ShowStrays(&report)
	return report, err
}

func (s sandboxes) Lookup(ctx context.Context, name string) (Report, error) {
	return s.report(ctx, name, state.ForRefresh, (*state.Entry).Holder)
}

func (s sandboxes) report(ctx context.Context, name string, access state.Access, asker func(*state.Entry) state.Identity) (Report, error) {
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

func (s sandboxes) Import(ctx context.Context, name, owner string) (Ref, Report, error) {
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
