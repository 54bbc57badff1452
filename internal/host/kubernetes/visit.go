package kubernetes

import (
	"context"
	"errors"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

// visit does something in a sandbox's store. A sandbox that is off gets a pod for that long, in which its VM stays off.
func (b *box) visit(ctx context.Context, ask ask, do func(*connection) error) error {
	defer b.cluster.hangUp(b.name)
	if b.started() && b.replicas() > 0 {
		return do(b.share())
	}
	wasOff := b.replicas() == 0
	err := b.fit(ctx)
	if err == nil {
		err = b.raise(ctx)
	}
	if err == nil {
		err = b.catchUp(ctx, ask, do)
	}
	if !wasOff || b.set == nil {
		return err
	}
	ctx, cancel := cleanup(ctx)
	defer cancel()
	// An apply that has come meanwhile decides whether the pod stays.
	if failure := b.lower(ctx); !errors.Is(failure, errOvertaken) {
		err = errors.Join(err, failure)
	}
	return err
}

// catchUp first gives the store the spec that was applied while it had no pod.
func (b *box) catchUp(ctx context.Context, ask ask, do func(*connection) error) error {
	pod := b.share()
	if wanted := b.record.Spec; !wanted.Enabled {
		request := host.SandboxRequest{Ref: b.podRef(), Spec: wanted, Accepted: plan.Accepted{Restart: true, NewVM: true}}
		outcome, _ := host.Serve(pod.Sandboxes.Apply(ctx, request), ask) // The operation itself says what is wrong with the store.
		b.note(outcome.Report)
	}
	return do(pod)
}

// askNobody is for an operation that has no caller to ask.
func askNobody(need host.Need, _ io.Writer) host.Answer {
	return need.Unanswered("only an apply can do that")
}

// visitDisk is visit for a command that reads what the sandbox has stored.
func (c *Cluster) visitDisk(ctx context.Context, sandbox string, ask ask, do func(*connection) error) error {
	b, err := c.require(ctx, sandbox)
	if err != nil {
		return err
	}
	if b.claim == nil && b.drift() != "" {
		return errors.New("it has no disk, and " + b.drift())
	} else if b.claim == nil {
		return errors.New("it has no disk yet. Enable it, and run terraform apply")
	}
	return b.visit(ctx, ask, do)
}

func (s sandboxes) Fetch(ctx context.Context, name string) *host.Change {
	return host.Begin(func(ask ask) (outcome host.Outcome, err error) {
		err = s.visitDisk(ctx, name, ask, func(pod *connection) (err error) {
			outcome, err = host.Serve(pod.Sandboxes.Fetch(ctx, name), ask)
			return err
		})
		return outcome, err
	})
}

func (s sandboxes) Clones(ctx context.Context, name string) (host.Clones, error) {
	return s.connectionTo(name).Sandboxes.Clones(ctx, name)
}
