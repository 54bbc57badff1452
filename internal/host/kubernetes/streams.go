package kubernetes

import (
	"context"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
)

type streams struct{ *Cluster }

func (s streams) Attach(ctx context.Context, command host.Command) (host.Ending, error) {
	return s.connectionTo(command.Sandbox).Streams.Attach(ctx, command)
}

func (s streams) Exec(ctx context.Context, program host.Program, stdin io.Reader, stdout, stderr io.Writer) error {
	return s.connectionTo(program.VM).Streams.Exec(ctx, program, stdin, stdout, stderr)
}

func (s streams) SSH(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	return s.connectionTo(name).Streams.SSH(ctx, name, in, out)
}

func (streams) PublicKey(context.Context) (string, error) { return "", errOfAPod }

// history passes on the messages of an exchange that reads the sandbox's claim.
func history[Message, Result any](ctx context.Context, c *Cluster, name string, open func(host.Streams) *host.Exchange[Message, struct{}, Result]) *host.Exchange[Message, struct{}, Result] {
	return host.Begin(func(pass func(Message, io.Writer) struct{}) (result Result, err error) {
		err = c.visitDisk(ctx, name, askNobody, func(pod *connection) (err error) {
			result, err = host.Serve(open(pod.Streams), pass)
			return err
		})
		return result, err
	})
}

func (s streams) Logs(ctx context.Context, name, only string, follow bool) *host.Exchange[host.LogLine, struct{}, struct{}] {
	return history(ctx, s.Cluster, name, func(pod host.Streams) *host.Exchange[host.LogLine, struct{}, struct{}] {
		return pod.Logs(ctx, name, only, follow)
	})
}

func (s streams) Events(ctx context.Context, name string, since time.Time, follow bool) *host.Exchange[host.Event, struct{}, struct{}] {
	return history(ctx, s.Cluster, name, func(pod host.Streams) *host.Exchange[host.Event, struct{}, struct{}] {
		return pod.Events(ctx, name, since, follow)
	})
}

func (s streams) Blocked(ctx context.Context, name string, since time.Time, follow bool) *host.Exchange[blocked.Entry, struct{}, host.Refusals] {
	return history(ctx, s.Cluster, name, func(pod host.Streams) *host.Exchange[blocked.Entry, struct{}, host.Refusals] {
		return pod.Blocked(ctx, name, since, follow)
	})
}
