package remote

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// relayed are the signals that a command gets in our place. They go by name, since systems number them differently.
var relayed = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}

type attachArguments struct {
	Command host.Command
	// Terminal is nil for pipes.
	Terminal *terminal
}

type terminal struct {
	Columns, Rows int
	// Env says what the terminal can do.
	Env []string
}

// control has one of its fields.
type control struct {
	Signal string
	Resize *terminal
}

func ownTerminal() *terminal {
	columns, rows, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	t := &terminal{Columns: columns, Rows: rows}
	for _, name := range []string{"TERM", "COLORTERM"} {
		if value, set := os.LookupEnv(name); set {
			t.Env = append(t.Env, name+"="+value)
		}
	}
	return t
}

func (s streams) Attach(ctx context.Context, command host.Command) (host.Ending, error) {
	if err := checkText(append([]string{command.Workdir}, command.Args...)); err != nil {
		return host.Ending{}, err
	}
	if _, err := s.connect(ctx); err != nil {
		return host.Ending{}, err
	}
	// From here on a signal is the command's to act on.
	signals := make(chan os.Signal, len(relayed))
	signal.Notify(signals, relayed...)
	defer signal.Stop(signals)
	ctx, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	controls := make(chan json.RawMessage)
	go relaySignals(ctx, signals, controls)

	command.Dir, command.Away = "", true
	arguments := attachArguments{command, ownTerminal()}
	if arguments.Terminal != nil && (command.Session == nil || !command.Session.Detach) {
		before, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return host.Ending{}, err
		}
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }()
	} else {
		arguments.Terminal = nil
	}
	return attachCommand.callWith(ctx, s.Client, arguments, wire.Side{Input: os.Stdin, Output: os.Stdout, Errors: os.Stderr, Controls: controls})
}

func relaySignals(ctx context.Context, signals <-chan os.Signal, controls chan<- json.RawMessage) {
	for {
		var next control
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			if next.Signal = unix.SignalName(received.(syscall.Signal)); received == syscall.SIGWINCH {
				next = control{Resize: ownTerminal()}
			}
		}
		select {
		case <-ctx.Done():
		case controls <- wire.Encode(next):
		}
	}
}

// Run runs one of our own commands on the host, in its store, and gives its exit status. It is for
// the commands that need nothing of the caller's machine.
func (c *Client) Run(ctx context.Context, args []string, stdout, stderr io.Writer) (int, error) {
	return runCommand.callWith(ctx, c, args, wire.Side{Output: stdout, Errors: stderr})
}
