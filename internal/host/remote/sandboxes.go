package remote

import (
	"context"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

type sandboxes struct{ *Client }

// relay puts the needs of a change to the caller, apart from a secret that this machine reads for itself.
func (f far) relay(ctx context.Context, change *host.Change) (host.Outcome, error) {
	return host.Serve(change, func(need host.Need, _ io.Writer) host.Answer {
		if need.Secret != nil && need.Secret.OnHost {
			value, err := source.Read(ctx, *need.Secret)
			if err != nil {
				return host.Answer{Error: err.Error()}
			}
			reader, _ := source.Surroundings(*need.Secret)
			return host.Answer{Value: value.Text, Delivery: secret.Delivery{Reader: reader, At: value.At, Due: value.Due}}
		}
		answer, err := ask[host.Answer](f.Call, need, nil)
		if err != nil {
			return need.Unanswered(err.Error())
		}
		// The monitor compares the time with this machine's clock.
		answer.Delivery.At = time.Now().Round(0)
		return answer
	})
}

func change[Arguments any](ctx context.Context, c *Client, o operation[Arguments, host.Outcome], arguments Arguments) *host.Change {
	return exchange[host.Need, host.Answer](ctx, c, o, arguments, nil)
}

var resolveSandbox = define("Sandboxes.Resolve", func(ctx context.Context, f far, request host.ResolveRequest) (host.Resolution, error) {
	return f.Sandboxes.Resolve(ctx, request)
})

func (s sandboxes) Resolve(ctx context.Context, request host.ResolveRequest) (host.Resolution, error) {
	return resolveSandbox.call(ctx, s.Client, request)
}

type refAndSpec struct {
	Ref     host.Ref
	Spec    spec.Spec
	Unready bool
}

var previewSandbox = define("Sandboxes.Preview", func(ctx context.Context, f far, a refAndSpec) (host.Preview, error) {
	return f.Sandboxes.Preview(ctx, a.Ref, a.Spec, a.Unready)
})

func (s sandboxes) Preview(ctx context.Context, ref host.Ref, wanted spec.Spec, unready bool) (host.Preview, error) {
	return previewSandbox.call(ctx, s.Client, refAndSpec{ref, wanted, unready})
}

var observeSandbox = define("Sandboxes.Observe", func(ctx context.Context, f far, ref host.Ref) (host.Report, error) {
	return f.Sandboxes.Observe(ctx, ref)
})

func (s sandboxes) Observe(ctx context.Context, ref host.Ref) (host.Report, error) {
	return observeSandbox.call(ctx, s.Client, ref)
}

var lookUpSandbox = define("Sandboxes.Lookup", func(ctx context.Context, f far, name string) (host.Report, error) {
	return f.Sandboxes.Lookup(ctx, name)
})

func (s sandboxes) Lookup(ctx context.Context, name string) (host.Report, error) {
	return lookUpSandbox.call(ctx, s.Client, name)
}

type importArguments struct{ Name, Owner string }

type imported[Object any] struct {
	Ref    host.Ref
	Object Object
}

var importSandbox = define("Sandboxes.Import", func(ctx context.Context, f far, a importArguments) (r imported[host.Report], err error) {
	r.Ref, r.Object, err = f.Sandboxes.Import(ctx, a.Name, a.Owner)
	return r, err
})

func (s sandboxes) Import(ctx context.Context, name, owner string) (host.Ref, host.Report, error) {
	r, err := importSandbox.call(ctx, s.Client, importArguments{name, owner})
	return r.Ref, r.Object, err
}

var applySandbox = define("Sandboxes.Apply", func(ctx context.Context, f far, request host.SandboxRequest) (host.Outcome, error) {
	return f.relay(ctx, f.Sandboxes.Apply(ctx, request))
})

func (s sandboxes) Apply(ctx context.Context, request host.SandboxRequest) *host.Change {
	s.creates.Store(true)
	return change(ctx, s.Client, applySandbox, request)
}

type failArguments struct {
	Request host.SandboxRequest
	Cause   string
}

// A VM must lose what the apply has taken away, even if the connection ends now.
var failSandbox = defineAction("Sandboxes.Fail", func(ctx context.Context, f far, a failArguments) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
	defer cancel()
	return f.Sandboxes.Fail(ctx, a.Request, a.Cause)
})

func (s sandboxes) Fail(ctx context.Context, request host.SandboxRequest, cause string) error {
	return failSandbox.run(ctx, s.Client, failArguments{request, cause}, wire.Side{})
}

var startSandbox = define("Sandboxes.Start", func(ctx context.Context, f far, name string) (host.Outcome, error) {
	return f.relay(ctx, f.Sandboxes.Start(ctx, name))
})

func (s sandboxes) Start(ctx context.Context, name string) *host.Change {
	return change(ctx, s.Client, startSandbox, name)
}

var stopSandbox = define("Sandboxes.Stop", func(ctx context.Context, f far, name string) ([]string, error) {
	return f.Sandboxes.Stop(ctx, name)
})

func (s sandboxes) Stop(ctx context.Context, name string) ([]string, error) {
	return stopSandbox.call(ctx, s.Client, name)
}

var removeSandbox = define("Sandboxes.Remove", func(ctx context.Context, f far, a refAndSpec) (host.Outcome, error) {
	return f.relay(ctx, f.Sandboxes.Remove(ctx, a.Ref, a.Spec))
})

func (s sandboxes) Remove(ctx context.Context, ref host.Ref, last spec.Spec) *host.Change {
	return change(ctx, s.Client, removeSandbox, refAndSpec{Ref: ref, Spec: last})
}

var listClones = define("Sandboxes.Clones", func(ctx context.Context, f far, name string) (host.Clones, error) {
	return f.Sandboxes.Clones(ctx, name)
})

func (s sandboxes) Clones(ctx context.Context, name string) (host.Clones, error) {
	return listClones.call(ctx, s.Client, name)
}

var fetchSandbox = define("Sandboxes.Fetch", func(ctx context.Context, f far, name string) (host.Outcome, error) {
	return f.relay(ctx, f.Sandboxes.Fetch(ctx, name))
})

func (s sandboxes) Fetch(ctx context.Context, name string) *host.Change {
	return change(ctx, s.Client, fetchSandbox, name)
}

var nameSandboxes = define("Sandboxes.Names", func(ctx context.Context, f far, _ none) ([]string, error) { return f.Sandboxes.Names(ctx) })

func (s sandboxes) Names(ctx context.Context) ([]string, error) {
	return nameSandboxes.call(ctx, s.Client, none{})
}

var listSandboxes = define("Sandboxes.List", func(ctx context.Context, f far, _ none) ([]host.Summary, error) { return f.Sandboxes.List(ctx) })

func (s sandboxes) List(ctx context.Context) ([]host.Summary, error) {
	return listSandboxes.call(ctx, s.Client, none{})
}
