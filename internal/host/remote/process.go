package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/containerd/console"
	"golang.org/x/sys/unix"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// AttachCommand is the program's hidden command that runs AttachHere. A user's command takes over the streams, the terminal
// and the signals of a process, so the server starts one for it.
const AttachCommand = "attach-here"

// hangUpGrace is how long such a process may take to end once its caller has gone.
const hangUpGrace = 3 * time.Second

// The descriptors by which that process gets its host.Command, and gives its ending.
const commandFile, endingFile = 3, 4

type attachEnding struct {
	Ending host.Ending
	Error  string
}

// AttachHere is that process.
func AttachHere(ctx context.Context, h *host.Host) error {
	syscall.CloseOnExec(commandFile)
	syscall.CloseOnExec(endingFile)
	var command host.Command
	var ending attachEnding
	err := json.NewDecoder(os.NewFile(commandFile, "command")).Decode(&command)
	if err == nil {
		ending.Ending, err = h.Streams.Attach(ctx, command)
	}
	if err != nil {
		ending.Error = err.Error()
	}
	return json.NewEncoder(os.NewFile(endingFile, "ending")).Encode(ending)
}

// command is this program, on this store.
func (s *Server) command(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	program, err := s.system.Executable()
	flags := []string{name, "--host=local", "--msb-home=" + s.settings.MsbHome, "--msb-path=" + s.settings.MsbPath}
	cmd := exec.CommandContext(ctx, program, append(flags, args...)...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGHUP) }, hangUpGrace
	return cmd, err
}

var runCommand = define("Run", func(ctx context.Context, f far, args []string) (int, error) {
	cmd, err := f.server.command(ctx, args[0], args[1:]...)
	if err != nil {
		return 0, err
	}
	cmd.Stdout, cmd.Stderr = f.Output(), f.Errors()
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Exited() {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
})

var attachCommand = define("Streams.Attach", func(ctx context.Context, f far, a attachArguments) (host.Ending, error) {
	cmd, err := f.server.command(ctx, AttachCommand)
	if err != nil {
		return host.Ending{}, err
	}
	p := &process{cmd: cmd}
	defer p.close()
	if err := p.start(f, a); err != nil {
		return host.Ending{}, err
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	go p.obey(ctx, f.Controls)
	return p.wait()
})

// process is one run of AttachHere.
type process struct {
	cmd *exec.Cmd
	// screen is nil with pipes.
	screen console.Console
	ending *os.File
	// theirs are closed once the process has them, and ours at the end.
	theirs, ours []io.Closer
	output       sync.WaitGroup
}

func (p *process) start(f far, a attachArguments) (err error) {
	command, commandOut, commandErr := os.Pipe()
	ending, endingOut, endingErr := os.Pipe()
	p.theirs, p.ours, p.ending = []io.Closer{command, endingOut}, []io.Closer{commandOut, ending}, ending
	if err := errors.Join(commandErr, endingErr); err != nil {
		return err
	}
	p.cmd.ExtraFiles = []*os.File{command, endingOut}
	var keys io.WriteCloser
	if a.Terminal != nil {
		keys, err = p.giveTerminal(*a.Terminal)
	} else {
		keys, err = p.givePipes(f)
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if closeAll(p.theirs); err != nil {
		return err
	}
	input := f.Input()
	p.ours = append(p.ours, input)
	go func() {
		if _, _ = io.Copy(keys, input); p.screen == nil {
			_ = keys.Close()
		}
	}()
	if p.screen != nil {
		p.output.Go(func() { _, _ = io.Copy(f.Output(), p.screen) })
	}
	return json.NewEncoder(commandOut).Encode(a.Command)
}

// givePipes makes its own pipes, because exec would cut the output short for a caller that reads it slowly.
func (p *process) givePipes(f far) (keys io.WriteCloser, err error) {
	pipeTo := func(to io.Writer) *os.File {
		from, into, failure := os.Pipe()
		err, p.theirs = errors.Join(err, failure), append(p.theirs, into)
		p.output.Go(func() {
			_, _ = io.Copy(to, from)
			_ = from.Close()
		})
		return into
	}
	if p.cmd.Stdout, p.cmd.Stderr = pipeTo(f.Output()), pipeTo(f.Errors()); err != nil {
		return nil, err
	}
	return p.cmd.StdinPipe()
}

func (p *process) giveTerminal(t terminal) (keys io.WriteCloser, err error) {
	screen, path, err := console.NewPty()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal: %w", err)
	}
	p.screen, p.ours = screen, append(p.ours, screen)
	device, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	p.theirs = append(p.theirs, device)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = device, device, device
	p.cmd.Env, p.cmd.SysProcAttr = append(os.Environ(), t.Env...), &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return screen, p.resize(t)
}

func (p *process) resize(t terminal) error {
	return p.screen.Resize(console.WinSize{Width: uint16(t.Columns), Height: uint16(t.Rows)})
}

func (p *process) obey(ctx context.Context, controls <-chan json.RawMessage) {
	for {
		select {
		case <-ctx.Done():
			return
		case text := <-controls:
			// A process that has just ended needs neither.
			if c, _ := wire.Decode[control](text); c.Signal != "" {
				_ = p.cmd.Process.Signal(unix.SignalNum(c.Signal))
			} else if c.Resize != nil && p.screen != nil {
				_ = p.resize(*c.Resize)
			}
		}
	}
}

func (p *process) wait() (host.Ending, error) {
	err := p.cmd.Wait()
	p.output.Wait()
	var ending attachEnding
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return host.Ending{Status: 128 + int(status.Signal())}, nil
	} else if unreadable := json.NewDecoder(p.ending).Decode(&ending); unreadable != nil {
		return host.Ending{}, errors.Join(err, unreadable)
	}
	if ending.Error != "" {
		return ending.Ending, errors.New(ending.Error)
	}
	return ending.Ending, nil
}

func (p *process) close() { closeAll(append(p.theirs, p.ours...)) }

func closeAll(all []io.Closer) {
	for _, each := range all {
		_ = each.Close()
	}
}
