package access

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Command is something that a user or an agent runs.
type Command struct {
	Sandbox string
	// Owner, when set, is the only owner whose sandbox will do.
	Owner string
	// Args are a program and its arguments, or with Shell the arguments of a shell.
	Args  []string
	Shell bool
	// GuestOnly refuses the command where when_off would run it on the host.
	GuestOnly bool
	// Workdir is a guest path. Without it, the command runs where a mount shows Dir, the caller's working directory.
	Workdir, Dir string
}

// Ending is what became of a Command.
type Ending struct {
	Status int
	// OnHost means that the sandbox is disabled with when_off = "host", so that the caller is to run the command itself.
	OnHost bool
}

// Attach joins this process's streams and signals to a command in an active sandbox.
func (s Store) Attach(ctx context.Context, command Command) (Ending, error) {
	// An agent pays for every run of msb on each of its commands.
	s.Msb = s.Msb.Trusted()
	// msb would boot a VM that an apply has just stopped, so the lock is held until the command has started.
	e, err := s.Open(ctx, command.Sandbox, state.ForCommand)
	if err != nil {
		return Ending{}, err
	}
	defer e.Close()
	if e.Record != nil && command.Owner != "" && e.Record.Owner != command.Owner {
		e.Record = nil
	}
	if err := e.RequireApplied(); err != nil {
		return Ending{}, err
	}
	r := e.Record
	switch {
	case !r.Spec.Enabled && command.GuestOnly:
		return Ending{}, state.ErrDisabled
	case !r.Spec.Enabled && r.Spec.HostWhenOff:
		return Ending{OnHost: true}, nil
	case !r.Spec.Enabled:
		return Ending{}, errors.New(`it is disabled. Set enabled = true, or when_off = "host", and run terraform apply`)
	}
	if err := e.Inspect(ctx); err != nil {
		return Ending{}, err
	}
	if status := e.Status(r.Identity()); status.VMStatus == microvm.StatusPaused {
		return Ending{}, fmt.Errorf("it is paused. Run terraform apply, or: msb resume %s", e.Name)
	} else if !status.Active {
		return Ending{}, fmt.Errorf("%s. %s", status.Problem, r.Advice())
	}

	inGuest := msb.GuestCommand{Sandbox: e.Name, Args: command.Args, Workdir: command.Workdir, Passthrough: e.Goal().Passed()}
	if command.Shell {
		inGuest.Args = append([]string{"/bin/sh", "-c", `exec "$(command -v bash || echo /bin/sh)" "$@"`, shell.Name}, command.Args...)
	}
	if inGuest.Workdir == "" {
		if command.Dir == "" {
			return Ending{}, errors.New("the working directory is gone: change to another")
		}
		if inGuest.Workdir = r.Spec.GuestPath(command.Dir); inGuest.Workdir == "" && command.Shell && r.Spec.SharesHostPaths() {
			fmt.Fprintf(os.Stderr, "%s: %s is not mounted in the sandbox, so this runs in %s\n", shell.Name, command.Dir, path.Join("/", e.VM.Workdir))
		}
	}
	// A guest that hangs never says that the command has started, and turning off waits for no guest.
	defer time.AfterFunc(startGrace, e.Close).Stop()
	status, err := shell.Attach(ctx, s.Msb, inGuest, func() {
		s.noteUse(r)
		e.Close()
	})
	return Ending{Status: status}, err
}

// Any state of an owner may take over, and destroy, what a killed create of that owner has left. noteUse
// ends that for a sandbox and its volumes, which may now hold work.
func (s Store) noteUse(r *state.Record) {
	claims := claim.Registry{Dir: s.Msb.RecordsDir(), Files: s.Msb.Files()}
	claims.NoteUse(r.Owner, state.Object(r.Spec.Name))
	for _, mount := range r.Spec.Mounts {
		if mount.Volume != "" {
			claims.NoteUse(r.Owner, claim.Object{Kind: claim.Volume, Name: mount.Volume})
		}
	}
}
