package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// cleanupTimeout is for the work that must follow a failure even when time has run out.
const cleanupTimeout = 5 * time.Minute

// Outcome is what an apply left, whether or not it succeeded.
type Outcome struct {
	Status
	// Summary is that of the apply's Effect.
	Summary  string
	Warnings []string
	// Saved says where the work of a clone is on the host, after its last fetch.
	Saved []string
}

// applier is one apply of one sandbox, which holds its lock.
type applier struct {
	*Manager
	id     Identity
	spec   Spec
	record *record          // nil until the name is known to be ours
	vm     *microvm.Sandbox // nil while there is none
	// policy is the one that the VM was under, if that is known.
	policy   *egress.Policy
	accepted Accepted
	// digests is nil where a tag that has moved is to be overlooked.
	digests imageDigests
	// found says whether there was a VM or a disk before this apply, and madeVM whether it tried to make a VM.
	found, madeVM bool
	// stoppedFirst means that the VM was stopped for running with more than the Spec gives it, and still has its disk.
	stoppedFirst bool
	// freedImage means that an image may have lost its last user, in this apply or in one that did not end.
	freedImage bool
	// features are known once a boot is prepared.
	features msb.Features
	outcome  Outcome
}

// Create is the first Apply of a resource, and gives its claim. When it fails it removes what it
// made, apart from a log and a shell that refuses. A VM that it took over is never removed.
func (m *Manager) Create(ctx context.Context, claims *claim.Registry, owner string, spec Spec) (held claim.Claim, outcome Outcome, err error) {
	held, err = claims.Create(ctx, claim.Creation{
		Object: Object(spec.Name), Owner: owner,
		Make: func(who claim.Claimant, _ []string) (err error) {
			outcome, err = m.apply(ctx, Identity{Name: spec.Name, Claimant: who}, spec, Anything, true)
			return err
		},
		Left: func(who claim.Claimant) bool {
			found, err := m.ClaimOn(spec.Name)
			return err != nil || who.Holds(found)
		},
	})
	return held, outcome, err
}

// Apply brings the sandbox to spec by the least disruptive means, and does no more than is
// accepted. After a failure the sandbox is not active until an Apply succeeds.
func (m *Manager) Apply(ctx context.Context, id Identity, spec Spec, accepted Accepted) (Outcome, error) {
	return m.apply(ctx, id, spec, accepted, false)
}

func (m *Manager) apply(ctx context.Context, id Identity, spec Spec, accepted Accepted, first bool) (Outcome, error) {
	unlock, err := m.lock(ctx, id.Name)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	a := &applier{Manager: m, id: id, spec: spec, accepted: accepted}
	if err = a.begin(ctx, first); err == nil {
		err = a.lookUpImages(ctx)
	}
	if err == nil {
		err = a.convergeAnew(ctx)
	}
	if err == nil {
		err = a.commit(ctx)
	}
	if err != nil && a.record == nil && first {
		// What a create that was killed has applied is no longer what is asked for.
		_ = m.noteFailure(id, err) // A record that cannot be read is in err already, and runs nothing.
	}
	if err != nil && a.record != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		err = errors.Join(err, a.fail(ctx, err, first))
	}
	return a.outcome, err
}

// begin claims the name, and records that an apply is under way before anything changes.
func (a *applier) begin(ctx context.Context, first bool) error {
	stored, err := a.load(a.id.Name)
	if err != nil {
		return err
	}
	if a.id.holds(stored) {
		a.record = stored
	}
	if a.id, err = a.id.acquire(stored, nil, first); err != nil {
		return err
	}
	if a.vm, err = a.settled(ctx, a.id, stored); err != nil {
		return err
	}
	if a.id, err = a.id.acquire(stored, a.vm, first); err != nil {
		return err
	}
	if a.found = a.vm != nil; !a.found {
		kept, err := a.disk(a.id).Inspect(nil)
		if a.found = err != nil || kept.Exists(); err == nil && stored == nil {
			err = a.acquireDisk(a.id, kept, first)
		}
		if err != nil {
			return err
		}
		if err := a.clearLeftovers(a.id, stored); err != nil {
			return err
		}
	}
	next := &record{Claim: a.id.Claim, Spec: a.spec, DesiredRevision: a.spec.Revision(), Failure: interrupted}
	if stored != nil {
		next.AppliedRevision, next.Clones, a.freedImage = stored.AppliedRevision, stored.Clones, stored.Failure != ""
		next.LeavingVolumes = slices.DeleteFunc(stored.cloneVolumes(), a.spec.attaches)
	} else if a.found {
		next.Clones = a.spec.Clones // The record is lost, and the disk may have any of them.
	}
	if a.policy = a.policyOf(stored, a.vm); a.vm != nil {
		if next.VM, err = a.recall(ctx, a.id, stored, a.spec, a.vm); err != nil {
			return err
		}
	}
	a.record = next
	if err := a.save(next); err != nil {
		return err
	}
	if stored != nil && stored.Owner != a.id.Owner {
		if err := a.Shell(stored.identity()).Retire(ctx); err != nil {
			return err
		}
	}
	return a.Shell(a.id).Install(ctx)
}

func (a *applier) assess() (Effect, error) {
	seen, err := a.observe(a.id, a.record, a.record.VM, a.vm)
	seen.Policy, seen.Digests = a.policy, a.digests
	return a.Manager.assess(a.spec, a.id.Owner, seen), err
}

// lookUpImages is left out for a disabled sandbox, since turning off needs no image.
func (a *applier) lookUpImages(ctx context.Context) (err error) {
	if !a.spec.Enabled {
		return nil
	}
	// A disk that cannot be read is reported once the VM has been stopped.
	root, _ := a.disk(a.id).Inspect(a.vm)
	a.digests, err = a.digestsFor(ctx, a.spec.Image, root)
	return err
}

func (a *applier) converge(ctx context.Context) error {
	e, err := a.assess()
	a.outcome.Summary = e.Summary()
	// What follows can take long or be killed, and the VM must not keep what it is to lose meanwhile.
	if !a.spec.Enabled || (e.Narrows && e.cost >= Restart) {
		if err := a.stop(ctx); err != nil {
			return err
		}
		a.stoppedFirst = e.Narrows
	}
	if err == nil && a.spec.Enabled {
		err = a.checkAccepted(e)
	}
	if err == nil {
		err = a.saveLeavingVolumes(ctx)
	}
	switch {
	case err != nil:
		return err
	case !a.spec.Enabled:
		return a.disable(ctx)
	case e.cost == Recreate:
		return a.recreate(ctx, e)
	case e.cost == Restart || !e.Running:
		return a.restart(ctx)
	case e.Paused:
		if err := a.msb.ResumeSandbox(ctx, a.id.Name); err != nil {
			return fmt.Errorf("the VM is paused, and stays so (%w). Try: msb resume %s", err, a.id.Name)
		}
		if err := a.inspect(ctx); err != nil {
			return err
		}
	}
	// This comes before the probe, so that removing a secret waits for no guest.
	if e.cost == Live {
		if err := a.changeLive(ctx, e.change); err != nil {
			return err
		}
	}
	switch err := a.probe(ctx, a.spec, a.record.VM.Boot); {
	case isUnready(err) && !a.accepted.Restart:
		return a.refuseRestart(firstLine(err))
	case isUnready(err):
		return a.restart(ctx)
	case err != nil:
		return fmt.Errorf("the guest could not be asked if it is ready (%w), so it was left running. Apply again. If it stays so, first run: msb stop --force %s", err, a.id.Name)
	}
	return a.changeClones(ctx)
}

// disable follows the stop. A VM that is out of date is removed at once if its disk can be kept,
// so that nobody can boot it by hand under its old policy.
func (a *applier) disable(ctx context.Context) error {
	if err := a.disk(a.id).RemoveHelper(ctx); err != nil || a.vm == nil {
		return err
	}
	// A stopped VM reports its next boot, which can differ from what was running.
	e, err := a.assess()
	switch a.record.VM.Spared = ""; {
	case err != nil || e.cost == Nothing:
		return err
	case e.cost < Recreate:
		return a.modify(ctx, e.modify, nil)
	case a.spec.spares(e):
		a.record.VM.Spared = a.vm.CreatedAt
		return nil
	}
	return a.removeVM(ctx, true)
}

func (a *applier) changeLive(ctx context.Context, c change) error {
	changed := slices.DeleteFunc(slices.Clone(a.spec.Secrets), func(b secret.Binding) bool { return !c.sets(b.Name) })
	if _, err := a.Manager.features(ctx, a.spec); err != nil {
		return err
	}
	values, err := a.values(ctx, changed)
	if err != nil {
		return err
	}
	// Should the call end halfway, these secrets have no known revision.
	maps.DeleteFunc(a.record.VM.Boot.Secrets, func(name string, _ secret.Revision) bool { return values[name] != "" })
	if err := a.save(a.record); err != nil {
		return err
	}
	if err := a.modify(ctx, c.modify, values); err != nil {
		if !msb.NeedsRestart(err) {
			return err
		}
		return a.refuseRestart(err.Error())
	}
	a.record.VM.Boot.Secrets = a.spec.secretRevisions()
	if !c.setUpGit {
		return nil
	}
	// Should the call end halfway, git has no known settings.
	a.record.VM.Boot.Git = interrupted
	if err := a.save(a.record); err != nil {
		return err
	}
	if err := a.setUpGit(ctx, []string{gitHelper}); err != nil {
		return err
	}
	a.record.VM.Boot.Git = a.spec.gitRevision()
	return nil
}

func (a *applier) restart(ctx context.Context) error {
	values, _, err := a.prepareBoot(ctx)
	if err != nil {
		return err
	}
	if err := a.stop(ctx); err != nil {
		return err
	}
	if err := a.disk(a.id).RemoveHelper(ctx); err != nil {
		return err
	}
	// A stopped VM reports its next boot, which can differ from what was running.
	if c := a.compare(a.spec, a.id.Owner, a.record.VM, a.vm); c.cost != Nothing {
		// Only a secret that is added anew is sure to have no option of its old self.
		if err := a.msb.ModifySandbox(ctx, a.id.Name, microvm.Modification{RemoveSecrets: c.narrowed}, nil); err != nil {
			return err
		}
		// A VM that has no secret does not show whether msb has passthrough hosts.
		c.modify.Set.Secrets = slices.DeleteFunc(a.spec.secretsFor(a.features.SecretOptions), func(use microvm.Secret) bool { return !c.sets(use.Name) })
		if err := a.modify(ctx, c.modify, values); err != nil {
			return err
		}
	}
	if err := a.msb.StartSandbox(ctx, a.id.Name, values); err != nil {
		if !msb.DiskGone(err) {
			return err
		}
		return a.replaceHalfRemoved(ctx)
	}
	return a.afterBoot(ctx)
}

// inspect looks again at a VM that must exist and be ours.
func (a *applier) inspect(ctx context.Context) error {
	vm, err := a.settled(ctx, a.id, a.record)
	switch {
	case err != nil:
		return err
	case vm == nil:
		return fmt.Errorf("the sandbox %q was removed during the apply: apply again", a.id.Name)
	case !a.id.owns(a.record, vm):
		return fmt.Errorf("another VM took the name %q during the apply, and is left alone", a.id.Name)
	}
	a.vm = vm
	return nil
}

func (a *applier) modify(ctx context.Context, modification microvm.Modification, values msb.SecretValues) error {
	if err := a.msb.ModifySandbox(ctx, a.id.Name, modification, values); err != nil {
		return err
	}
	return a.inspect(ctx)
}

func (a *applier) stop(ctx context.Context) error {
	if a.record.VM != nil {
		a.record.VM.Boot = nil
	}
	// A full disk must not keep the VM running.
	note := a.save(a.record)
	if a.vm == nil || !isBooted(a.vm) {
		return note
	}
	if err := cmp.Or(a.msb.StopSandbox(ctx, a.id.Name), note); err != nil {
		return err
	}
	return a.inspect(ctx)
}

// commit records the apply as done, provided that msb reports what was asked for.
func (a *applier) commit(ctx context.Context) error {
	done := *a.record
	done.AppliedRevision, done.Failure = done.DesiredRevision, ""
	if done.VM != nil {
		if done.VM.Passthrough = a.spec.Passthrough; done.VM.Boot != nil {
			done.VM.Boot.RestartFor = ""
		}
	}
	status := a.status(a.id, &done, a.vm)
	if status.Problem != "" {
		return fmt.Errorf("msb accepted the configuration, but %s. Compare with: msb inspect %s", status.Problem, a.id.Name)
	}
	// Once the record says done, no later plan would come back for these.
	a.outcome.Warnings = slices.Concat(a.outcome.Warnings, unswept(a.sweep(ctx, a.id.Owner)), a.sweepFreedImage(ctx))
	if err := a.save(&done); err != nil {
		return err
	}
	a.outcome.Status, a.outcome.Seen = status, a.storable(ctx, a.id, &done, a.vm)
	return nil
}

func (a *applier) sweepFreedImage(ctx context.Context) (warnings []string) {
	if !a.freedImage {
		return nil
	}
	return a.sweepImages(ctx)
}

func (a *applier) warn(format string, args ...any) {
	a.outcome.Warnings = append(a.outcome.Warnings, fmt.Sprintf(format, args...))
}

func (s Spec) secretRevisions() map[string]secret.Revision {
	revisions := map[string]secret.Revision{}
	for _, binding := range s.Secrets {
		revisions[binding.Name] = binding.Revision
	}
	return revisions
}
