package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// maxPlans is more than any apply needs, so that an msb which does not do as it says cannot keep an apply going.
const maxPlans = 8

// errObserve ends a plan early, because the sandbox must be looked at again.
var errObserve = errors.New("the sandbox keeps changing, so the apply gave up: apply again")

// Apply is one change of a sandbox: Begin, Converge and Commit, or Fail after an error in any of them.
type Apply struct {
	*Sandbox
	goal plan.Goal
	seen plan.Observation
	plan plan.Plan
	// begun lists the steps so far, of all the apply's plans.
	begun []plan.Step
	// found is what there was before the apply.
	found struct{ storage, failure bool }
	boot  supplies
	// again means that the recorded spec is applied once more, by start or by the monitor.
	again bool
}

// Apply needs a sandbox that is open for a change.
func (s *Sandbox) Apply(wanted spec.Spec) *Apply {
	return &Apply{Sandbox: s, goal: s.Records.Goal(wanted, s.ID.Owner)}
}

// Begin takes the name, and records that an apply is under way before anything changes.
func (a *Apply) Begin(ctx context.Context, creating bool) error {
	id, err := a.acquire(ctx, creating)
	if err != nil {
		return err
	}
	earlier := a.Record
	next := &state.Record{Claim: id.Claim, Spec: a.goal.Spec, DesiredRevision: a.goal.Revision(), Failure: state.Interrupted}
	if earlier != nil {
		next.AppliedRevision, next.Clones, a.found.failure = earlier.AppliedRevision, earlier.Clones, earlier.Failure != ""
		next.HasFiles, next.HostBoot, next.Deliveries = earlier.HasFiles, earlier.HostBoot, maps.Clone(earlier.Deliveries)
		maps.DeleteFunc(next.Deliveries, func(name string, _ secret.Delivery) bool { return a.goal.SecretRevisions()[name] == "" })
		next.LeavingVolumes = slices.DeleteFunc(earlier.CloneVolumes(), a.goal.Attaches)
	} else if a.found.storage {
		next.Clones = a.goal.Clones // The record is lost, and the disk may have any of the clones.
	}
	if next.VM, err = a.vmRecord(ctx, id, a.goal); err != nil {
		return err
	}
	forgetStrays(next)
	a.seen.Policy = a.policy()
	a.ID, a.Record = id, next
	if err := a.Save(); err != nil {
		return err
	}
	if err := a.retireEarlierShell(ctx, earlier); err != nil {
		return err
	}
	// Turning off needs no image.
	if err := a.shell(id.Owner).Install(ctx); err != nil || !a.goal.Enabled {
		return err
	}
	return a.lookUpImages(ctx)
}

// acquire gives the identity under which the record, the VM and the kept disk may be changed.
func (a *Apply) acquire(ctx context.Context, creating bool) (state.Identity, error) {
	// The record comes first, because Settle waits only for a VM that is ours.
	id, err := a.Acquire(a.ID, creating)
	if err != nil {
		return id, err
	}
	if err := a.Settle(ctx, id); err != nil {
		return id, err
	}
	if id, err = a.Acquire(id, creating); err != nil || a.VM != nil {
		a.found.storage = true
		return id, err
	}
	kept, err := a.disk().Inspect(nil)
	if a.found.storage = err != nil || kept.Exists(); err == nil && a.Record == nil {
		err = a.checkKeptDisk(id, kept, creating)
	}
	if err != nil {
		return id, err
	}
	return id, a.clearLeftovers(id)
}

// Reapply takes the place of Begin for an apply of the recorded spec, after a reboot or a crash. It
// records nothing, so a failure does not count against the last apply, and can be tried again.
func (s *Sandbox) Reapply(ctx context.Context) (*Apply, error) {
	if err := s.RequireApplied(); err != nil {
		return nil, err
	}
	if !s.Record.Spec.Enabled {
		return nil, state.ErrDisabled
	}
	s.ID = s.Record.Identity()
	if err := s.Settle(ctx, s.ID); err != nil {
		return nil, err
	}
	if s.Record.VM == nil || !s.HasVMOf(s.ID) {
		return nil, fmt.Errorf("%s. Run terraform apply", s.Status(s.ID).Problem)
	}
	a := s.Apply(s.Record.Spec)
	a.again = true
	return a, nil
}

// Converge observes, plans and carries the steps out, until a plan has run to its end. It decides
// nothing itself, and no plan does more than is accepted.
func (a *Apply) Converge(ctx context.Context, accepted plan.Accepted) error {
	err := errObserve
	for plans := 0; errors.Is(err, errObserve) && plans < maxPlans; plans++ {
		a.observe(ctx)
		next := plan.Make(a.goal, a.seen).Within(accepted)
		// A later plan knows better only where it has found more to do.
		if plans == 0 || (next.Running == a.plan.Running && (next.Cost > a.plan.Cost || next.Loss > a.plan.Loss)) {
			a.Outcome.Summary = next.Summary
		}
		a.plan = next
		err = a.carryOut(ctx)
	}
	if err != nil {
		return err
	}
	return a.verify()
}

// observe brings a.seen up to date, and keeps what the apply has learned on its way.
func (a *Apply) observe(ctx context.Context) {
	before := a.seen
	var err error
	a.seen, err = a.observation(a.Record.VM)
	a.seen.Policy, a.seen.Digests, a.seen.Unready, a.seen.Findings = before.Policy, before.Digests, before.Unready, before.Findings
	if a.seen.DiskError = ""; err != nil {
		a.seen.DiskError = err.Error()
	}
	// Asking keeps a half-formatted disk from being taken for the sandbox's.
	if a.VM != nil && !a.VM.Booted() && !a.began(plan.CheckStorage) {
		if err := a.run(ctx, plan.CheckStorage); err != nil && !a.seen.Incomplete {
			a.seen.Unbootable = err.Error()
		}
	}
}

func (a *Apply) carryOut(ctx context.Context) error {
	for _, step := range a.plan.Steps {
		if err := a.run(ctx, step); err != nil {
			return err
		}
	}
	if a.plan.Refusal != "" {
		return errors.New(a.plan.Refusal)
	}
	return nil
}

// run does one step. Two of msb's refusals tell something new about a VM, and so lead to a new plan.
func (a *Apply) run(ctx context.Context, step plan.Step) error {
	a.begun = append(a.begun, step)
	hclog.FromContext(ctx).Debug("begins a step", "sandbox", a.Name, "step", step)
	switch err := a.do(ctx, step); {
	case errors.Is(err, msb.ErrIncomplete) && a.VM != nil && !a.VM.Booted():
		a.seen.Incomplete = true
	case step == plan.StartVM && msb.DiskGone(err):
		a.seen.HalfRemoved = true
	default:
		return err
	}
	return errObserve
}

func (a *Apply) began(steps ...plan.Step) bool {
	return slices.ContainsFunc(a.begun, func(step plan.Step) bool { return slices.Contains(steps, step) })
}

// MayHaveFreedImage reports whether an image may have lost its last user, in this apply or in an apply that did not end.
func (a *Apply) MayHaveFreedImage() bool {
	return a.found.failure || a.began(plan.RemoveVM, plan.DiscardVM, plan.DeleteDisk, plan.FitDisk, plan.CreateVM)
}

// verify makes sure that msb reports what was asked for.
func (a *Apply) verify() error {
	if known := a.Record.VM; known != nil {
		known.Settle(a.goal, a.plan, a.VM)
	}
	if problem := a.applied().Status(a.ID).Problem; problem != "" {
		return fmt.Errorf("msb accepted the configuration, but %s. Compare with: msb inspect %s", problem, a.Name)
	}
	return nil
}

// applied is the entry as it is once the apply counts.
func (a *Apply) applied() *state.Entry {
	entry := *a.Entry
	entry.Record = new(*a.Record)
	entry.Record.AppliedRevision, entry.Record.Failure = entry.Record.DesiredRevision, ""
	return &entry
}

// Commit records the apply as done. Only now does the sandbox's shell run commands again.
func (a *Apply) Commit(ctx context.Context) error {
	done := a.applied()
	done.Record.Stopped, done.Record.Paused, done.Record.Recovery = false, false, done.Record.Recovery.Done()
	if err := done.Save(); err != nil {
		return err
	}
	if !a.again {
		a.Journal().Note(journal.Apply, "%s", a.Outcome.Summary)
	}
	a.Record = done.Record
	a.Outcome.Report = a.describe(ctx)
	return nil
}
