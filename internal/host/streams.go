package host

import (
	"context"
	"io"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/access"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy"
)

// Streams are the operations that open a stream to a guest or to its logs.
type Streams interface {
	// Attach runs a user's command in an active sandbox. Its stream is the input, the output, the terminal and
	// the signals of the caller's process.
	Attach(ctx context.Context, command Command) (Ending, error)
	// Exec runs a program in a running guest, and carries its streams byte for byte. stdin must not be nil.
	Exec(ctx context.Context, program Program, stdin io.Reader, stdout, stderr io.Writer) error
	// Logs gives the boot log and then what each on_start command printed, or only the log that is named. With
	// follow it goes on until ctx ends.
	Logs(ctx context.Context, name, only string, follow bool) *Exchange[LogLine, struct{}, struct{}]
	// Events gives a sandbox's events from since on, the oldest first. With follow it goes on until ctx ends.
	Events(ctx context.Context, name string, since time.Time, follow bool) *Exchange[Event, struct{}, struct{}]
	// Blocked gives what a sandbox has been refused from since on. With follow it sends each entry whose count has risen, until ctx ends.
	Blocked(ctx context.Context, name string, since time.Time, follow bool) *Exchange[blocked.Entry, struct{}, Refusals]
	// SSH serves one SSH connection to an active sandbox. It asks for no login, since whoever can open the store can enter the guest.
	SSH(ctx context.Context, name string, in io.Reader, out io.Writer) error
	// PublicKey is the host key that SSH shows.
	PublicKey(ctx context.Context) (string, error)
}

type streams struct {
	sandboxes  access.Store
	admissions *admissions
}

// The messages of the streams.
type (
	Command  = access.Command
	Ending   = access.Ending
	LogLine  = access.LogLine
	Session  = access.Session
	Refusals = access.Refusals
	Event    = journal.Event
)

// ExitRefused is the status of a shell or an exec that did not run its command.
const ExitRefused = shell.ExitRefused

// ShellName is the name of the executable that an agent uses as its shell.
const ShellName = shell.Name

func (s streams) Attach(ctx context.Context, command Command) (Ending, error) {
	return s.sandboxes.Attach(ctx, command)
}

// Program is one of our own programs, for a guest.
type Program struct {
	VM   string
	Args []string
	Root bool
	// InWorkdir starts it in the sandbox's workdir, and not in /.
	InWorkdir bool
	// InChange says that the program serves a Need. That change has the sandbox's lock, and has seen to it that the VM runs.
	InChange bool
}

func (s streams) Exec(ctx context.Context, program Program, stdin io.Reader, stdout, stderr io.Writer) error {
	command := msb.GuestCommand{Sandbox: program.VM, Args: program.Args, Workdir: "/"}
	if program.Root {
		command.User = "root"
	}
	if program.InWorkdir {
		command.Workdir = ""
	}
	if program.InChange {
		return s.admissions.run(ctx, program.VM, func(ctx context.Context) error {
			return s.sandboxes.Msb.Sandboxes.Stream(ctx, command, stdin, stdout, stderr)
		})
	}
	return s.sandboxes.Stream(ctx, command, stdin, stdout, stderr)
}

func (s streams) Logs(ctx context.Context, name, only string, follow bool) *Exchange[LogLine, struct{}, struct{}] {
	return Begin(func(send func(LogLine, io.Writer) struct{}) (struct{}, error) {
		return struct{}{}, s.sandboxes.Logs(ctx, name, only, follow, func(line LogLine) { send(line, nil) })
	})
}

func (s streams) Events(ctx context.Context, name string, since time.Time, follow bool) *Exchange[Event, struct{}, struct{}] {
	return Begin(func(send func(Event, io.Writer) struct{}) (struct{}, error) {
		return struct{}{}, s.sandboxes.Events(ctx, name, since, follow, func(event Event) { send(event, nil) })
	})
}

func (s streams) Blocked(ctx context.Context, name string, since time.Time, follow bool) *Exchange[blocked.Entry, struct{}, Refusals] {
	return Begin(func(send func(blocked.Entry, io.Writer) struct{}) (Refusals, error) {
		return s.sandboxes.Blocked(ctx, name, since, follow, func(entry blocked.Entry) { send(entry, nil) })
	})
}

func (s streams) SSH(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	return s.sandboxes.SSH(ctx, name, in, out)
}

func (s streams) PublicKey(ctx context.Context) (string, error) {
	return sshproxy.PublicKey(ctx, s.sandboxes.Msb)
}

// Receive is Serve for an exchange whose messages need no answer.
func Receive[Message, Result any](e *Exchange[Message, struct{}, Result], each func(Message)) (Result, error) {
	return Serve(e, func(message Message, _ io.Writer) struct{} {
		each(message)
		return struct{}{}
	})
}
