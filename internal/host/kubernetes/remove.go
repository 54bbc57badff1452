package kubernetes

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

func (s sandboxes) Remove(ctx context.Context, ref host.Ref, last spec.Spec) *host.Change {
	return host.Begin(func(ask ask) (host.Outcome, error) {
		b, err := s.load(ctx, ref.Name)
		if err != nil || b.record == nil {
			return host.Outcome{}, err
		}
		if !s.claimant(ref).Holds(b.record.Claim) {
			return host.Outcome{Warnings: []string{"The sandbox " + ref.Name + " was left alone, because another resource holds it now."}}, nil
		}
		return b.remove(ctx, last, ask)
	})
}

// remove has the pod save the work in the clones, and then deletes every object. With no work to save it needs no pod.
func (b *box) remove(ctx context.Context, last spec.Spec, ask ask) (outcome host.Outcome, err error) {
	// A claim that has never been bound holds nothing.
	if !last.ForceDestroy && len(b.record.Clones) > 0 && b.claim != nil && !b.lostClaim() && (b.started() || b.claim.Status.Phase != corev1.ClaimPending) {
		if !b.started() {
			// The pod that saves the work must not boot the sandbox.
			b.record.Stopped = true
		}
		reached := false
		err = b.visit(ctx, ask, func(pod *connection) (err error) {
			reached = true
			outcome, err = host.Serve(pod.Sandboxes.Remove(ctx, b.podRef(), last), ask)
			return err
		})
		if err != nil && !reached {
			err = errors.Join(err, errors.New("\nThe work in its clones has not been saved, so nothing was removed. To give that work up, apply force_destroy = true with enabled = false, and destroy again"))
		}
		if err != nil {
			return outcome, err
		}
	}
	if b.set != nil {
		b.record.Failure, b.record.Clones = "its destroy was interrupted", nil
		if err := b.lower(ctx); err != nil {
			return outcome, err
		}
	}
	// The StatefulSet goes last, so that a destroy which is cut short is found again.
	if b.claim != nil {
		if err := explain(b.api.Claims.Delete(ctx, b.claim)); err != nil {
			return outcome, err
		}
		if err := b.awaitNoClaim(ctx); err != nil {
			return outcome, err
		}
	}
	if b.set != nil {
		err = explain(b.api.StatefulSets.Delete(ctx, b.set))
	}
	return outcome, err
}
