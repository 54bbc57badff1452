// Package child runs a program so that neither it nor what it starts outlives a time limit, a
// cancel, or a kill of this process. A daemon, which makes a session of its own, is meant to stay.
package child

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Ending says how a program is to be cut short.
type Ending struct {
	// Signal asks the program and its children to end. Grace later they are killed.
	Signal syscall.Signal
	Grace  time.Duration
	// Relays means that the program stops its own children, so Signal goes to the program alone.
	Relays bool
	// Shield is the time after the start in which the program gets no signal.
	Shield time.Duration
	// Linger is how long the program may run on after a kill of this process. Until the program
	// has ended, the locks of hostfile.Lock stay held.
	Linger time.Duration
}

// Run is cmd.Run for a command that exec.CommandContext has made with ctx.
//
// A password manager asks on the terminal, which only the foreground process group may read. So
// the program gets no group of its own here, and its children are found in the table of processes.
func Run(ctx context.Context, cmd *exec.Cmd, ending Ending) error {
	mark := "MSBTF_CHILD_" + rand.Text() + "=1"
	cmd.Env = append(cmd.Environ(), mark)
	guard, err := startWatchdog(orders{Mark: mark, Ending: ending})
	if err != nil {
		return fmt.Errorf("cannot start the shell that watches the program: %w", err)
	}
	defer guard.dismiss()

	shielded := time.Now().Add(ending.Shield)
	cmd.Cancel = func() error {
		newFamily(mark, cmd.Process.Pid).end(time.Until(shielded), ending)
		return nil
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	guard.watch(cmd.Process.Pid)
	err = cmd.Wait()
	// Ctrl-C reaches a script before it reaches ctx, and the script's background jobs ignore it.
	if ctx.Err() != nil || wasSignalled(cmd.ProcessState) {
		ending.Relays = false
		newFamily(mark, 0).end(time.Until(shielded), ending)
	}
	return err
}

func wasSignalled(state *os.ProcessState) bool { return state != nil && !state.Exited() }

// EndNamed ends the children of this process whose name starts with prefix, and what they have
// started. It is for a library that runs a program with no context.
func EndNamed(prefix string, ending Ending) {
	for _, p := range processes() {
		if p.parent == os.Getpid() && p.isCalled(prefix) {
			newFamily("", p.id).end(0, ending)
		}
	}
}
