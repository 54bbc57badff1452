package caller

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Run runs a command in its sandbox if that is active, and gives its exit status. If the sandbox was
// disabled with when_off = "host", this process becomes the command. All else is an error.
func Run(ctx context.Context, h *host.Host, command host.Command) (host.Ending, error) {
	if h.Far() {
		return runFar(ctx, h, command)
	}
	// The host refuses a command that needs a working directory and has none.
	if dir, err := os.Getwd(); err == nil {
		command.Dir = hostfile.Canonical(dir)
	}
	ending, err := h.Streams.Attach(ctx, command)
	if ending.OnHost {
		return ending, become(command)
	}
	return ending, err
}

// runFar runs a command on this machine only if the configuration here says so too, and never on the host's word alone.
func runFar(ctx context.Context, h *host.Host, command host.Command) (host.Ending, error) {
	g, err := loadGrant(ctx, h, command.Sandbox)
	if err != nil {
		return host.Ending{}, err
	}
	// This is asked apart, because the host would take the command's input.
	if g.OnThisMachine && !command.GuestOnly {
		r, err := h.Sandboxes.Lookup(ctx, command.Sandbox)
		if err != nil {
			return host.Ending{}, err
		}
		if r.Spec != nil && !r.Spec.Enabled && r.Spec.HostWhenOff && r.Problem == "" && cmp.Or(command.Owner, r.Claim.Owner) == r.Claim.Owner {
			return host.Ending{OnHost: true}, become(command)
		}
	}
	if err := g.pass(ctx, h.Of(command.Sandbox)); err != nil {
		return host.Ending{}, err
	}
	command.GuestOnly = true
	return h.Streams.Attach(ctx, command)
}

func become(command host.Command) error {
	args := command.Args
	if command.Shell {
		own := os.Getenv("SHELL")
		// An agent may have set SHELL to the sandbox's shell, which would then call itself.
		if own == "" || filepath.Base(hostfile.Canonical(own)) == host.ShellName {
			own = "/bin/sh"
		}
		args = append([]string{own}, args...)
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, args, os.Environ())
}
