package overssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host/launch"
)

// exitWait is how long ssh may take to say why a connection has ended.
const exitWait = 2 * time.Second

// process is one run of ssh. If this process is killed, its input ends, and so do the far side and ssh.
type process struct {
	input  io.WriteCloser
	output *os.File
	// end kills it, with the ssh of each jump host.
	end    func()
	exited chan struct{}
	errors launch.Tail
}

func startSSH(ctx context.Context, address Address) (*process, error) {
	ctx, end := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "ssh", address.arguments()...)
	// The ssh of a jump host gets none of our options. With no terminal and no dialog it cannot ask either, and it gets no Ctrl-C.
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never"), &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }, time.Second
	p := &process{end: end, exited: make(chan struct{})}
	// Wait would close a pipe of exec's own, with the last of the output unread.
	output, into, err := os.Pipe()
	if err != nil {
		end()
		return nil, err
	}
	defer into.Close()
	p.output, cmd.Stdout, cmd.Stderr = output, into, &p.errors
	context.AfterFunc(ctx, func() { _ = output.Close() })
	if p.input, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if errors.Is(err, exec.ErrNotFound) {
		err = errors.New("ssh is not on PATH: install OpenSSH's client")
	}
	if err != nil {
		end()
		return nil, err
	}
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); err != nil && ctx.Err() == nil && p.errors.String() == "" {
			fmt.Fprintf(&p.errors, "ssh: %v", err)
		}
	}()
	return p, nil
}

func (p *process) lastWords() string {
	select {
	case <-p.exited:
	case <-time.After(exitWait):
	}
	return p.errors.String()
}
