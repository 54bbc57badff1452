package kubernetes

import (
	"context"
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

func (s sandboxes) Start(ctx context.Context, name string) *host.Change {
	return host.Begin(func(ask ask) (outcome host.Outcome, err error) {
		b, err := s.require(ctx, name)
		if err == nil {
			err = b.requireEnabled()
		}
		if err == nil && (b.set == nil || b.edited() || b.lostClaim()) {
			err = errors.New(b.drift() + ". Run terraform apply")
		}
		if err != nil {
			return outcome, err
		}
		wasOff := b.replicas() == 0
		if outcome, err = b.start(ctx, ask); err != nil && wasOff {
			ctx, cancel := cleanup(ctx)
			defer cancel()
			err = errors.Join(err, b.lower(ctx))
		}
		return outcome, err
	})
}

func (b *box) start(ctx context.Context, ask ask) (host.Outcome, error) {
	if err := b.raise(ctx); err != nil {
		return host.Outcome{}, err
	}
	pod := b.share()
	if answer := ask(host.Need{Pod: true}, nil); answer.Error != "" {
		return host.Outcome{}, errors.New(answer.Error)
	}
	outcome, err := host.Serve(pod.Sandboxes.Start(ctx, b.name), ask)
	if err != nil {
		return outcome, err
	}
	b.note(outcome.Report)
	b.record.Stopped = false
	if err := b.commit(ctx); err != nil {
		return outcome, err
	}
	b.awaitReady(ctx)
	return outcome, nil
}

func (s sandboxes) Stop(ctx context.Context, name string) (sessions []string, err error) {
	b, err := s.require(ctx, name)
	if err != nil || b.set == nil {
		return nil, err
	}
	if b.claimIsGoing() {
		return nil, errClaimGoes
	}
	b.record.Stopped = b.record.Spec.Enabled
	if err := b.commit(ctx); err != nil {
		return nil, err
	}
	if b.started() {
		sessions, _ = b.share().Sandboxes.Stop(ctx, name) // Ending the pod stops the guest in any case.
	}
	return sessions, b.lower(ctx)
}
