package caller

import (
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
