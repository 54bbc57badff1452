// Package guest runs our scripts in a VM: the set-up that follows a boot, and the checks after it.
package guest

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

const (
	// answerTimeout is for a guest command that does next to nothing.
	answerTimeout = 3 * time.Minute
	// setUpTimeout is for seeding, and for Docker's daemon.
	setUpTimeout = 10 * time.Minute
	// quiesceTimeout is how long a guest has to end its processes. After that the guest counts as hung.
	quiesceTimeout = 90 * time.Second
)

//go:embed *.sh
var scripts embed.FS

// Guest is a VM that runs. The caller must hold its lock, because msb boots a stopped VM for a command.
type Guest struct {
	Msb  *msb.Client
	Name string
}

// script is a command that runs one of our scripts. What a user wrote reaches the script only as arguments.
func (g Guest) script(name string, args ...string) msb.GuestCommand {
	return msb.GuestCommand{Sandbox: g.Name, Args: append([]string{"/bin/sh", "-c", textOf(name), name}, args...)}
}

func textOf(script string) string {
	text, err := scripts.ReadFile(script + ".sh")
	if err != nil {
		panic(err)
	}
	return string(text)
}

// refusal is a failure that a command in the guest reported, as against a failure of msb itself.
type refusal struct{ error }

// Answered reports whether an error is the guest's own answer. Only such an error says anything about the guest.
func Answered(err error) bool {
	_, answered := errors.AsType[refusal](err)
	return answered
}

// run gives a command's output. Its error is what the command printed.
func (g Guest) run(ctx context.Context, command msb.GuestCommand, timeout time.Duration) (string, error) {
	out, err := g.Msb.Sandboxes.Exec(ctx, command, timeout)
	if failure, ok := errors.AsType[*msb.Error](err); ok && failure.Stderr != "" {
		if err = errors.New(failure.Stderr); len(failure.Stdout) > 0 {
			err = refusal{err}
		}
		return "", err
	}
	return out, err
}

// Quiesce ends the guest's processes, so that nothing writes to a clone during its last fetch. It reports whether that worked.
func (g Guest) Quiesce(ctx context.Context) bool {
	command := g.script("quiesce")
	command.User, command.Workdir = "root", "/"
	out, err := g.run(ctx, command, quiesceTimeout)
	return err == nil && out == "quiet\n"
}
