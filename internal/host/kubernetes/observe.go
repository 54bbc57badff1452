package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

type sandboxes struct{ *Cluster }

func goalOf(wanted spec.Spec, owner string) plan.Goal {
	return plan.Goal{Spec: wanted, Owner: owner, CADir: state.CADir(path.Join(pod.Store, "terraform"))}
}

// Resolve has no mounts to add.
func (s sandboxes) Resolve(ctx context.Context, request host.ResolveRequest) (host.Resolution, error) {
	wanted, k := request.Spec, request.Checker
	if wanted.Mounts = microvm.SortedMounts(wanted.Mounts); !k.TooLarge {
		k.Totals(wanted)
	}
	r := host.Resolution{Goal: goalOf(wanted, request.Owner), Problems: k.Problems}
	if len(wanted.Clones) > 0 {
		// Preview reports a record that cannot be read.
		if b, err := s.load(ctx, wanted.Name); err == nil && b.record != nil && b.record.Failure == "" && !b.lostClaim() {
			r.Given = b.record.Clones
		}
	}
	return r, store(s).Check(ctx)
}

// seen is the record's observation, with what the cluster says of the pod.
func (b *box) seen() plan.Observation {
	if b.record == nil || b.lostClaim() {
		return plan.Observation{}
	}
	seen := b.record.Seen
	if seen.VM != nil && (!b.started() || b.record.Stopped || !b.record.Spec.Enabled) {
		seen.VM, seen.Known = new(*seen.VM), new(*seen.Known)
		seen.VM.Status, seen.Known.Boot, seen.Unready, seen.UnsettledClones = microvm.StatusStopped, nil, false, false
	}
	seen.Pod = &plan.Pod{Secrets: b.record.Spec.KubernetesKeys()}
	switch {
	case b.set == nil:
		seen.Pod.Outdated = "its StatefulSet has been deleted"
	case b.edited():
		seen.Pod.Outdated = "its StatefulSet has been edited outside Terraform"
	case b.record.Spec.Enabled && b.outdated(b.record.Spec):
		seen.Pod.Outdated = "its pod changes with the provider's version or its kubernetes setting"
	}
	return seen
}

// drift is what the objects alone show to be wrong.
func (b *box) drift() string {
	r, wanted := b.record, int32(0)
	if r.shouldRun() {
		wanted = 1
	}
	switch {
	case b.lostClaim():
		return "its volume claim has been deleted, and its disk with it"
	case b.claimIsGoing():
		return errClaimGoes.Error()
	case r.Failure != "":
		return "the last apply failed: " + r.Failure
	case b.set == nil || b.edited():
		return b.seen().Pod.Outdated
	case r.Stopped && r.Spec.Enabled:
		return "it has been stopped"
	case b.replicas() != wanted:
		return fmt.Sprintf("its StatefulSet has been scaled to %d", b.replicas())
	case r.Spec.Enabled && !b.started():
		return "its pod does not run: " + b.podTrouble()
	}
	return ""
}

// report enters the pod only if that runs and does not say that all is well, or if the caller must know its sessions.
func (b *box) report(ctx context.Context, closely bool) host.Report {
	r := b.record
	report := host.Report{Claim: r.Claim, Status: state.Status{Problem: b.drift(), DesiredRevision: r.Spec.Revision(), AppliedRevision: r.Applied, Spec: &r.Spec}}
	var unready bool
	if b.started() && r.Spec.Enabled && !r.Stopped && (closely || !b.ready() || r.Failure != "") {
		inside, err := b.look(ctx)
		if err != nil {
			inside.Problem = "its pod does not answer: " + oneLine(err.Error())
		}
		report.Problem, report.Troubles, report.Sessions = cmp.Or(report.Problem, inside.Problem), inside.Troubles, inside.Sessions
		unready = inside.Seen != nil && inside.Seen.Unready
	}
	seen := b.seen()
	seen.Sessions, seen.Unready = report.Sessions, unready
	report.Active, report.VMStatus, report.VM, report.Seen = r.Spec.Enabled && report.Problem == "", plan.StatusAbsent, seen.VM, &seen
	if seen.VM != nil {
		report.VMStatus = seen.VM.Status
	}
	if seen.VM == nil || !r.Spec.Enabled || goalOf(r.Spec, r.Owner).Enforces(seen.VM) {
		report.Policy = r.Spec.Policy.Encode()
	}
	// A pod that is only out of date still runs the sandbox as it was configured.
	if seen.Pod != nil {
		report.Problem = cmp.Or(report.Problem, seen.Pod.Outdated)
	}
	return report
}

// look asks the pod, and notes its answer in b.
func (b *box) look(ctx context.Context) (host.Report, error) {
	pod := b.enter()
	defer pod.Close()
	inside, err := pod.Sandboxes.Observe(ctx, b.podRef())
	b.note(inside)
	return inside, err
}

func (b *box) note(inside host.Report) {
	if seen := inside.Seen; seen != nil && (seen.VM == nil || seen.Known != nil) {
		b.record.Seen = *seen
		b.record.Seen.Sessions, b.record.Seen.Unready, b.record.Seen.Pod = nil, false, nil
	}
}

func (s sandboxes) Observe(ctx context.Context, ref host.Ref) (host.Report, error) {
	b, err := s.load(ctx, ref.Name)
	if err != nil || b.record == nil || !s.claimant(ref).Holds(b.record.Claim) {
		return host.Report{}, err
	}
	report := b.report(ctx, false)
	if report.Claim = ref.Claim; b.record.Holder != ref.Holder {
		report.Active, report.Problem = false, "it has been imported, and no apply has taken it over yet"
	} else if b.foreign != "" {
		report.Active, report.Problem = false, b.errForeign().Error()
	}
	return report, ctx.Err()
}

func (s sandboxes) Lookup(ctx context.Context, name string) (host.Report, error) {
	b, err := s.load(ctx, name)
	if err != nil || b.record == nil {
		return host.Report{Status: state.Status{VMStatus: plan.StatusAbsent, Problem: "this host has no record of an apply"}}, err
	}
	return b.report(ctx, false), ctx.Err()
}

func (s sandboxes) Import(ctx context.Context, name, owner string) (host.Ref, host.Report, error) {
	b, err := s.require(ctx, name)
	if err != nil {
		return host.Ref{}, host.Report{}, err
	}
	ref := host.Ref{Name: name, Adopt: objectName(name), Predecessor: b.record.Holder}
	ref.Claim, err = s.claims().Import(state.Object(name), owner, b.record.Claim)
	return ref, b.report(ctx, false), err
}

// Preview plans from the record, because a sandbox that is off has no pod to ask.
func (s sandboxes) Preview(ctx context.Context, ref host.Ref, wanted spec.Spec, _ bool) (preview host.Preview, err error) {
	b, err := s.load(ctx, ref.Name)
	if err != nil {
		return preview, err
	}
	if err := b.checkImage(wanted); err != nil {
		return preview, err
	}
	if obstacle := b.acquire(ref, ref.Holder == ""); obstacle != nil {
		preview.Obstacle = obstacle.Error()
		return preview, nil //nolint:nilerr // the obstacle may be gone by the apply
	}
	var seen plan.Observation
	if b.record != nil {
		seen = *b.report(ctx, true).Seen
	}
	preview.Plan, preview.Sessions = plan.Make(goalOf(wanted, ref.Owner), seen), seen.Sessions
	return preview, nil
}

// checkImage lets a sandbox be disabled even where no pod could be made for it.
func (b *box) checkImage(wanted spec.Spec) error {
	if b.cluster.Settings.image == "" && (wanted.Enabled || b.set == nil) {
		return errHasNoPod
	}
	return nil
}

func (c *Cluster) claims() *claim.Registry {
	return &claim.Registry{TakeOver: c.Host.TakeOver, ImportSuffix: c.Host.ImportSuffix}
}

func (c *Cluster) claimant(ref host.Ref) claim.Claimant {
	return c.claims().Claimant(ref.Claim, ref.Predecessor)
}

// acquire says why a resource may not change the sandbox.
func (b *box) acquire(ref host.Ref, creating bool) error {
	who, r := b.cluster.claimant(ref), b.record
	if b.foreign != "" {
		return b.errForeign()
	}
	if r == nil || who.Holds(r.Claim) {
		return nil
	}
	switch _, madeHere := b.cluster.made.Load(r.Holder); {
	case madeHere:
		return fmt.Errorf("the sandbox %q is declared twice in this configuration. Choose another name", b.name)
	case b.cluster.Host.TakeOver, creating && r.Creating && r.Owner == ref.Owner:
		return nil
	}
	return who.Conflict(state.Object(b.name), r.Claim)
}
