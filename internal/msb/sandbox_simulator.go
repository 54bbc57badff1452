package msb

import (
	"context"
	"os/exec"
)

// Simulator answers a command in msb's place, and gives its exit status. It is for tests that
// need more boots than a machine has time for.
type Simulator func(context.Context, *exec.Cmd) (status int, err error)

type simulatorKey struct{}

// WithSimulator sends every call that is made under the returned context to simulator.
func WithSimulator(ctx context.Context, simulator Simulator) context.Context {
	return context.WithValue(ctx, simulatorKey{}, simulator)
}

// CheckBoot is CheckHypervisor for the msb that calls under ctx go to.
func CheckBoot(ctx context.Context) error {
	if ctx.Value(simulatorKey{}) != nil {
		return nil
	}
	return CheckHypervisor()
}
