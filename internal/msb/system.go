package msb

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// System is the machine that a store is on.
type System struct {
	Runner Runner
	// Files takes the records that we keep inside the store.
	Files hostfile.FS
	// Executable finds this program, of which the store keeps a copy for the sandboxes' shells.
	Executable func() (string, error)
}

// Runner runs msb.
type Runner interface {
	// Run runs cmd to its end. The status is negative after a signal.
	Run(ctx context.Context, cmd *exec.Cmd) (status int, err error)
	// CheckHypervisor says why no microVM can boot, if that can be told without trying.
	CheckHypervisor() error
}

// Local is this machine.
func Local() System {
	return System{Runner: processes{}, Files: hostfile.OS{}, Executable: os.Executable}
}

// RunnerFunc is a Runner that needs no hypervisor.
type RunnerFunc func(ctx context.Context, cmd *exec.Cmd) (status int, err error)

// Run calls f.
func (f RunnerFunc) Run(ctx context.Context, cmd *exec.Cmd) (int, error) { return f(ctx, cmd) }

// CheckHypervisor finds nothing wrong.
func (RunnerFunc) CheckHypervisor() error { return nil }

type processes struct{}

// ending reaches an msb behind a launcher, such as npm's. A VM makes a session of its own, and so stays.
var ending = child.Ending{Signal: syscall.SIGTERM, Grace: stopGrace, Shield: startGrace, Linger: stopGrace}

func (processes) Run(ctx context.Context, cmd *exec.Cmd) (int, error) {
	err := child.Run(ctx, cmd, ending)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode(), nil
	}
	return 0, err
}

func (processes) CheckHypervisor() error { return checkHypervisor() }

// CheckHypervisor says why the store's machine cannot boot a microVM.
func (c *Client) CheckHypervisor() error { return c.system.Runner.CheckHypervisor() }

// Files is the file system of RecordsDir.
func (c *Client) Files() hostfile.FS { return c.system.Files }

// Executable is the file of this program.
func (c *Client) Executable() (string, error) { return c.system.Executable() }
