package remote

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// closeTimeout is less than Terraform waits for a provider to end.
const closeTimeout = 1500 * time.Millisecond

// store answers from the greeting where it can, because a plan asks for each resource.
type store struct {
	client     *Client
	identified atomic.Pointer[claim.Location]
	ensured    atomic.Bool
}

func (s *store) Describe(ctx context.Context) (host.Facts, error) {
	a, err := s.client.connect(ctx)
	if err != nil {
		return host.Facts{}, err
	}
	facts := a.Greeting.Facts
	if later := s.identified.Load(); later != nil {
		facts.Location = *later
	}
	return facts, nil
}

var identify = define("Identify", func(ctx context.Context, f far, _ none) (claim.Location, error) { return f.Identify(ctx) })

func (s *store) Identify(ctx context.Context) (claim.Location, error) {
	if facts, err := s.Describe(ctx); err != nil || facts.Location != "" {
		return facts.Location, err
	}
	here, err := identify.call(ctx, s.client, none{})
	if err == nil {
		s.identified.Store(&here)
	}
	return here, err
}

type locateArguments struct {
	Object claim.Object
	Made   claim.Location
}

var locate = define("Locate", func(ctx context.Context, f far, a locateArguments) (*claim.Elsewhere, error) {
	return f.Locate(ctx, a.Object, a.Made)
})

func (s *store) Locate(ctx context.Context, object claim.Object, made claim.Location) (*claim.Elsewhere, error) {
	if facts, err := s.Describe(ctx); err != nil || made == facts.Location {
		return nil, err
	}
	return locate.call(ctx, s.client, locateArguments{object, made})
}

var check = defineAction("Check", func(ctx context.Context, f far, _ none) error { return f.Check(ctx) })

func (s *store) Check(ctx context.Context) error {
	return check.run(ctx, s.client, none{}, wire.Side{})
}

var examine = define("Examine", func(ctx context.Context, f far, _ none) ([]host.Finding, error) { return f.Examine(ctx) })

func (s *store) Examine(ctx context.Context) ([]host.Finding, error) {
	return examine.call(ctx, s.client, none{})
}

var pass = defineAction("Pass", func(ctx context.Context, f far, variables []host.Variable) error { return f.Pass(ctx, variables) })

func (s *store) Pass(ctx context.Context, variables []host.Variable) error {
	return pass.run(ctx, s.client, variables, wire.Side{})
}

var ensureMonitor = defineAction("EnsureMonitor", func(ctx context.Context, f far, environments map[string][]string) error {
	return f.EnsureMonitor(ctx, environments)
})

// EnsureMonitor takes nil from each refresh of a plan, and one of those is enough.
func (s *store) EnsureMonitor(ctx context.Context, environments map[string][]string) error {
	if s.ensured.Swap(true) && environments == nil {
		return nil
	}
	return ensureMonitor.run(ctx, s.client, environments, wire.Side{})
}

var closeStore = defineAction("Close", func(_ context.Context, f far, _ none) error { return f.Close() })

// Close waits for the host's answer only if this run may have created something there.
func (s *store) Close() error {
	return s.client.hangUp(func() error {
		if !s.client.creates.Load() {
			return nil
		}
		done := make(chan error, 1)
		go func() { done <- closeStore.run(context.Background(), s.client, none{}, wire.Side{}) }()
		select {
		case err := <-done:
			return err
		case <-time.After(closeTimeout):
			return nil // The next plan confirms what was created.
		}
	})
}
