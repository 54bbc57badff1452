package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/launch"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// connection leads to the store in one pod.
type connection struct {
	*host.Host
	client *remote.Client
}

// podHolder holds the sandbox in every pod. Which resource may speak for it has been settled before the pod is entered.
const podHolder = "statefulset"

func (b *box) podRef() host.Ref {
	return host.Ref{Name: b.name, Claim: claim.Claim{Owner: b.record.Owner, Holder: podHolder}}
}

func (c *Cluster) newConnection(sandbox string, dial func(context.Context) (remote.Connection, error)) *connection {
	client := &remote.Client{Address: c.Near.Address + "/" + podName(sandbox), Dial: dial, Redial: c.Redial}
	return &connection{client.Host(c.Near), client}
}

// enter gives a connection that nobody else has, to a pod that has started.
func (b *box) enter() *connection { return b.cluster.newConnection(b.name, b.dial) }

// share is enter for an operation whose caller works in the pod too.
func (b *box) share() *connection {
	b.cluster.hangUp(b.name)
	shared := b.cluster.shared(b.name, b.enter())
	b.cluster.pods.Store(b.name, shared)
	return shared
}

// connectionTo is the shared connection, or else one that reaches the sandbox only if that is meant to run.
func (c *Cluster) connectionTo(sandbox string) *connection {
	found, _ := c.pods.LoadOrStore(sandbox, c.shared(sandbox, c.newConnection(sandbox, func(ctx context.Context) (remote.Connection, error) {
		b, err := c.require(ctx, sandbox)
		if err == nil {
			err = b.requireRunning()
		}
		if err != nil {
			return remote.Connection{}, remote.Refusal(err.Error())
		}
		return b.dial(ctx)
	})))
	return found.(*connection)
}

// Run runs a command of this program in a sandbox's pod.
func (c *Cluster) Run(ctx context.Context, sandbox string, args []string, stdout, stderr io.Writer) (status int, err error) {
	return c.connectionTo(sandbox).client.Run(ctx, args, stdout, stderr)
}

// forgotten is a store whose Close also makes way for the next connection.
type forgotten struct {
	host.Store
	forget func()
}

func (f forgotten) Close() error {
	f.forget()
	return f.Store.Close()
}

func (c *Cluster) shared(sandbox string, to *connection) *connection {
	to.Store = forgotten{to.Store, func() { c.pods.CompareAndDelete(sandbox, to) }}
	return to
}

func (c *Cluster) hangUp(sandbox string) {
	if found, open := c.pods.Load(sandbox); open {
		_ = found.(*connection).Close() // A pod keeps no marker that an orderly end would remove.
	}
}

func (b *box) requireEnabled() error {
	switch r := b.record; {
	case r.Failure != "":
		return fmt.Errorf("the last apply failed: %s. Run terraform apply", r.Failure)
	case !r.Spec.Enabled:
		return state.ErrDisabled
	}
	return nil
}

func (b *box) requireRunning() error {
	switch err := b.requireEnabled(); {
	case err != nil:
		return err
	case b.record.Stopped || b.replicas() == 0:
		return fmt.Errorf("it has been stopped. Run terraform apply, or: msbtf start --host %s %s", b.cluster.Near.Address, b.name)
	case !b.started():
		return errors.New("its pod does not run: " + b.podTrouble())
	}
	return nil
}

// dial runs the pod's own program. Where that is of another version, it brings ours, so that an upgrade need not restart the pod.
func (b *box) dial(ctx context.Context) (remote.Connection, error) {
	settings := host.Settings{Version: b.cluster.Host.Version}
	connection, err := launch.Installed(pod.Program, settings, func(command ...string) launch.Process { return b.exec(ctx, command...) })
	if errors.Is(err, launch.ErrOtherVersion) {
		return launch.ThroughShell(ctx, settings, b.cluster.Programs, func() (launch.Process, error) { return b.exec(ctx, "/bin/sh", "-s"), nil })
	}
	return connection, err
}

// exitWait is how long the stream may take to say why it has ended.
const exitWait = 2 * time.Second

func (b *box) exec(ctx context.Context, command ...string) launch.Process {
	ctx, end := context.WithCancel(ctx)
	theirInput, input := io.Pipe()
	output, theirOutput := io.Pipe()
	context.AfterFunc(ctx, func() { _, _ = theirInput.Close(), theirOutput.Close() })
	said, exited := &launch.Tail{}, make(chan struct{})
	go func() {
		defer end()
		defer close(exited)
		if err := b.api.Exec(ctx, podName(b.name), container, command, theirInput, theirOutput, said); err != nil && ctx.Err() == nil {
			fmt.Fprintf(said, "\n%v", explain(err))
		}
	}()
	return launch.Process{Input: input, Output: output, End: end, Carrier: "the stream to its pod", LastWords: func() string {
		select {
		case <-exited:
		case <-time.After(exitWait):
		}
		return said.String()
	}}
}
