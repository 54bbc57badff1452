package msb

import (
	"context"
	"errors"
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

// execute runs cmd to its end. The status is negative after a signal.
func execute(ctx context.Context, cmd *exec.Cmd) (status int, err error) {
	if simulator, simulated := ctx.Value(simulatorKey{}).(Simulator); simulated {
		return simulator(ctx, cmd)
	}
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode(), nil
	}
	return 0, err
}
