package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

const interrupted = state.Interrupted

var errClaimGoes = errors.New("its volume claim is being deleted, and takes the disk with it as soon as the pod ends. Save what you need with msbtf fetch or msbtf backup, and then delete the pod")

// ask puts a need to the caller.
type ask = func(host.Need, io.Writer) host.Answer

// cleanup is for the work that must follow a failure even when time has run out.
func cleanup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
}

func (s sandboxes) Apply(ctx context.Context, request host.SandboxRequest) *host.Change {
	return host.Begin(func(ask ask) (host.Outcome, error) {
		if request.Create {
			request.Holder = claim.NewHolder()
			s.made.Store(request.Holder, true)
		}
		var b *box
		err := claim.Await(ctx, func() (err error) {
			if b, err = s.load(ctx, request.Name); err != nil {
				return err
			}
			return b.acquire(request.Ref, request.Create)
		})
		if err == nil {
			err = b.checkImage(request.Spec)
		}
		if err != nil {
			return host.Outcome{}, err
		}
		a := &apply{box: b, request: request, ask: ask, before: b.seen(), isNew: request.Create && (b.record == nil || (b.record.Creating && b.claim == nil))}
		if err := a.run(ctx); err != nil {
			s.made.Delete(request.Holder)
			return a.outcome, a.fail(ctx, err)
		}
		return a.outcome, nil
	})
}

// apply is one change of a sandbox.
type apply struct {
	*box
	request host.SandboxRequest
	ask     ask
	before  plan.Observation
	// isNew means that there was nothing to lose before it.
	isNew   bool
	outcome host.Outcome
}

func (a *apply) goal() plan.Goal { return goalOf(a.request.Spec, a.request.Owner) }

func (a *apply) wasRunning() bool { return a.before.VM != nil && a.before.VM.Booted() }

func (a *apply) run(ctx context.Context) (err error) {
	wanted, foreseen := a.request.Spec, plan.Make(a.goal(), a.before)
	if err := a.begin(); err != nil {
		return err
	}
	if wanted.Enabled {
		err = a.enable(ctx)
	} else {
		err = a.disable(ctx)
	}
	if err != nil {
		return err
	}
	r := a.record
	r.Applied, r.Failure, r.Creating = wanted.Revision(), "", false
	if err := a.commit(ctx); err != nil {
		r.Creating = a.request.Create
		return err
	}
	if wanted.Enabled {
		a.awaitReady(ctx)
	}
	// The pod knows nothing of the restart that it has itself been through.
	if a.outcome.Report = a.report(ctx, false); a.outcome.Summary == "" || (a.wasRunning() && foreseen.Cost >= plan.Restart) {
		a.outcome.Summary = foreseen.Summary
	}
	return nil
}

// begin notes that an apply is under way. The first write saves that, and from then on no new pod boots what the claim holds.
func (a *apply) begin() error {
	if a.record == nil {
		a.record = &record{}
	} else if a.lostClaim() {
		a.record.Seen, a.record.Clones, a.record.HasClaim = plan.Observation{}, nil, false
	}
	r, wanted := a.record, a.request.Spec
	needsPod := a.set == nil || a.edited() || a.outdated(wanted)
	r.Claim, r.Creating, r.Spec, r.Failure, r.Stopped = a.request.Claim, a.request.Create, wanted, interrupted, false
	switch {
	case a.claimIsGoing() && (needsPod || !wanted.Enabled):
		return errClaimGoes
	case needsPod && wanted.Enabled && a.wasRunning() && !a.request.Accepted.Restart:
		return errors.New(plan.UnplannedRestart("it needs another pod"))
	}
	return nil
}

func (a *apply) enable(ctx context.Context) error {
	if err := a.fit(ctx); err != nil {
		return err
	}
	if err := a.raise(ctx); err != nil {
		return err
	}
	pod := a.share()
	if answer := a.ask(host.Need{Pod: true}, nil); answer.Error != "" {
		return errors.New(answer.Error)
	}
	r := a.record
	if r.addClones() {
		if err := a.commit(ctx); err != nil {
			return err
		}
	}
	err := a.applyIn(ctx, pod)
	if err == nil {
		r.Clones = r.Spec.Clones
		r.keepUnsaved()
	}
	return err
}

func (a *apply) applyIn(ctx context.Context, pod *connection) (err error) {
	request := a.request
	request.Ref, request.Create = a.podRef(), false
	a.outcome, err = host.Serve(pod.Sandboxes.Apply(ctx, request), a.ask)
	a.note(a.outcome.Report)
	return err
}

// disable works with no pod, and with one that does not answer. Ending the pod stops the guest in any case.
func (a *apply) disable(ctx context.Context) error {
	if a.set != nil && a.started() {
		if err := a.write(ctx, nil); err != nil {
			return err
		}
		_ = a.applyIn(ctx, a.share()) // The next visit brings the claim in line.
	}
	if err := a.fit(ctx); err != nil {
		return err
	}
	if r := a.record; r.Seen.VM == nil {
		r.Seen.Policy = &r.Spec.Policy
	}
	return a.lower(ctx)
}

// fail leaves no pod that has nothing to run, or that runs with more than was asked for. A create leaves nothing.
func (a *apply) fail(ctx context.Context, cause error) error {
	// What the caller gets says only that the apply has failed, because the next refresh reads the rest.
	a.outcome.Report = host.Report{}
	if a.set == nil || errors.Is(cause, errOvertaken) {
		return cause
	}
	ctx, cancel := cleanup(ctx)
	defer cancel()
	if a.record.Failure = state.FirstLine(cause); errors.Is(cause, context.Canceled) {
		a.record.Failure = "it was cancelled"
	}
	if a.isNew {
		outcome, err := a.remove(ctx, a.request.Spec, func(need host.Need, w io.Writer) host.Answer {
			need.Cleanup = true
			return a.ask(need, w)
		})
		if a.outcome.Saved = append(a.outcome.Saved, outcome.Saved...); err == nil {
			return cause
		}
		cause = errors.Join(cause, fmt.Errorf("what it made is left for the next apply: %w", err))
	} else if a.started() {
		_, _ = a.look(ctx) // Without an answer the VM counts as it was before.
	}
	err := errors.Join(a.commit(ctx), a.shutOff(ctx, a.goal()))
	if err == nil && a.pod == nil && a.claim != nil && !a.before.Disk.Exists() {
		err = a.dropUnboundClaim(ctx)
	}
	return errors.Join(cause, err)
}

// dropUnboundClaim deletes a claim that has never had a volume. It would keep its class, whatever the user corrects.
func (b *box) dropUnboundClaim(ctx context.Context) error {
	now, err := b.api.Claims.Get(ctx, b.claim.Name)
	if err != nil || now == nil || now.UID != b.claim.UID || now.Status.Phase != corev1.ClaimPending || now.Spec.VolumeName != "" {
		return explain(err)
	}
	b.record.HasClaim = false
	return errors.Join(b.api.Claims.Delete(ctx, now), b.write(ctx, nil))
}

// shutOff follows a failure. It keeps the pod only for a VM that still runs, and has no more than the goal gives.
func (b *box) shutOff(ctx context.Context, goal plan.Goal) error {
	vm := b.record.Seen.VM
	running := b.started() && vm != nil && vm.Booted()
	if (running && !goal.Narrows(vm)) || (b.claimIsGoing() && !running) {
		return nil
	}
	if b.claimIsGoing() {
		// Ending the pod would take the disk, so only the VM is stopped.
		_, err := b.share().Sandboxes.Stop(ctx, b.name)
		return err
	}
	if err := b.lower(ctx); err != nil || !running {
		return err
	}
	return plan.ErrShutOff
}

func (s sandboxes) Fail(ctx context.Context, request host.SandboxRequest, cause string) error {
	ctx, cancel := cleanup(ctx)
	defer cancel()
	b, err := s.load(ctx, request.Name)
	if err != nil || b.set == nil || !s.claimant(request.Ref).Holds(b.record.Claim) {
		return err
	}
	b.record.Failure = state.FirstLine(errors.New(cause))
	return errors.Join(b.commit(ctx), b.shutOff(ctx, goalOf(request.Spec, request.Owner)))
}
