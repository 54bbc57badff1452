package access

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux"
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
	// Away means that the caller is on another machine, so that no mount shows its working directory.
	Away bool
	// Session, when set, runs the command in a session of the guest's, or joins one.
	Session *Session
}

// Session says which session a Command is for.
type Session struct {
	// Name is empty for the one that follows from the command.
	Name string
	// Detach starts it, and does not show it.
	Detach bool
}

// Ending is what became of a Command.
type Ending struct {
	Status int
	// OnHost means that the sandbox is disabled with when_off = "host", so that the caller is to run the command itself.
	OnHost bool
	// Session names the one that was chosen.
	Session string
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
	if err := requireActive(ctx, e); err != nil {
		return Ending{}, err
	}

	inGuest := msb.GuestCommand{Sandbox: e.Name, Args: command.Args, Workdir: command.Workdir, Passthrough: e.Goal().Passed()}
	if command.Shell {
		inGuest.Args = append([]string{"/bin/sh", "-c", `exec "$(command -v bash || echo /bin/sh)" "$@"`, shell.Name}, command.Args...)
	}
	if inGuest.Workdir == "" && !command.Away {
		if command.Dir == "" {
			return Ending{}, errors.New("the working directory is gone: change to another")
		}
		if inGuest.Workdir = r.Spec.GuestPath(command.Dir); inGuest.Workdir == "" && command.Shell && r.Spec.SharesHostPaths() {
			fmt.Fprintf(os.Stderr, "%s: %s is not mounted in the sandbox, so this runs in %s\n", shell.Name, command.Dir, path.Join("/", e.VM.Workdir))
		}
	}
	// A guest that hangs never says that the command has started, and turning off waits for no guest.
	defer time.AfterFunc(startGrace, e.Close).Stop()
	var ending Ending
	if command.Session != nil {
		if ending.Session, err = s.inSession(ctx, e, command, &inGuest); err != nil {
			return ending, err
		}
		// The list may have taken so long that the lock has gone.
		if e, err = s.openActive(ctx, command.Sandbox); err != nil {
			return ending, err
		}
		defer e.Close()
		defer time.AfterFunc(startGrace, e.Close).Stop()
	}
	ending.Status, err = shell.Attach(ctx, s.Msb, inGuest, func() {
		s.noteUse(r)
		e.Close()
	})
	return ending, err
}

// inSession turns a command for the guest into one that starts or joins its session, and gives that session's name. It closes e.
func (s Store) inSession(ctx context.Context, e *state.Entry, command Command, inGuest *msb.GuestCommand) (string, error) {
	defer e.Close()
	tmux.NoteUse(e)
	sessions, err := tmux.List(ctx, s.Msb, e.Name, answerTimeout)
	if err != nil {
		return "", err
	}
	choice, err := tmux.Choose(tmux.Request{Name: command.Session.Name, Args: command.Args}, sessions)
	if command.Workdir != "" {
		choice.Dir = ""
	}
	if inGuest.Args = choice.Command(command.Session.Detach); os.Getenv("COLORTERM") != "" {
		inGuest.Passthrough = append(inGuest.Passthrough, "COLORTERM")
	}
	return choice.Name, err
}
