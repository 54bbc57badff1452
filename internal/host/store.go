package host

import (
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
)

// Store has the operations on a store as a whole.
type Store interface {
	// Describe writes nothing.
	Describe(ctx context.Context) (Facts, error)
	// Identify gives the store's location, which a resource keeps in its state.
	Identify(ctx context.Context) (claim.Location, error)
	// Locate is nil unless an object was surely made in another store.
	Locate(ctx context.Context, object claim.Object, made claim.Location) (*claim.Elsewhere, error)
	// Check says why the host's msb cannot be used.
	Check(ctx context.Context) error
	// Examine checks msb, the hypervisor and the store's disk. It boots nothing.
	Examine(ctx context.Context) ([]Finding, error)
	// Pass gives the operations that follow the caller's variables, for env_passthrough.
	Pass(ctx context.Context, variables []Variable) error
	// EnsureMonitor sees to it that a monitor runs, and has these environments. It waits for none of the monitor's work.
	EnsureMonitor(ctx context.Context, environments map[string][]string) error
	// Close says that Terraform has ended the run in order, and so has every resource that was created.
	Close() error
}

// Facts describe a host.
type Facts struct {
	// Home is msb's, and Architecture is as in runtime.GOARCH.
	Home, Architecture string
	// Memory is in bytes.
	CPUs   int
	Memory int64
	// Location is empty until something has called Identify.
	Location claim.Location
}

// Variable is one of the caller's. Value is nil if it is not set.
type Variable struct {
	Name  string
	Value *string
}

type wholeStore struct {
	store   *store
	monitor Monitor
}

func (w wholeStore) Describe(context.Context) (Facts, error) {
	return Facts{Home: w.store.Msb.Home(), Architecture: runtime.GOARCH, CPUs: runtime.NumCPU(), Memory: memoryBytes(), Location: w.store.claims.Known()}, nil
}

func (w wholeStore) Identify(ctx context.Context) (claim.Location, error) {
	return w.store.claims.Here(ctx)
}

func (w wholeStore) Locate(_ context.Context, object claim.Object, made claim.Location) (*claim.Elsewhere, error) {
	return w.store.claims.Locate(object, made)
}

// Pass changes this process's own variables, because each caller has a process to itself.
func (wholeStore) Pass(_ context.Context, variables []Variable) (err error) {
	for _, v := range variables {
		if v.Value == nil {
			err = errors.Join(err, os.Unsetenv(v.Name))
		} else {
			err = errors.Join(err, os.Setenv(v.Name, *v.Value))
		}
	}
	return err
}

func (w wholeStore) EnsureMonitor(ctx context.Context, environments map[string][]string) error {
	return w.monitor.ensure(ctx, environments)
}

func (w wholeStore) Close() error {
	w.store.images.CloseExports()
	return w.store.claims.Close()
}
