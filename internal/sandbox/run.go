package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume"
)

// applyTimeout is how long a command waits for an apply, enough for a live change to pass unnoticed.
const applyTimeout = time.Minute

// Command is something to run with this process's streams, signals and working directory.
type Command struct {
	Sandbox string
	// Owner, when set, is the only one whose sandbox will do.
	Owner string
	// Args are a program and its arguments, or with Shell the arguments of a shell.
	Args  []string
	Shell bool
	// GuestOnly refuses where when_off would run it on the host.
	GuestOnly bool
	// Workdir is a guest path to use in place of the one that matches our own.
	Workdir string
}

// Run runs command in its sandbox if that is active, and gives its exit status. If the sandbox
// was disabled with when_off = "host", this process becomes the command. All else is an error.
func (m *Manager) Run(ctx context.Context, command Command) (int, error) {
	if err := microvm.CheckObjectName(command.Sandbox); err != nil {
		return 0, err
	}
	// An agent pays for every run of msb on each of its commands.
	m = New(m.msb.Trusted())
	// The lock is held until the command has started, because msb would boot a VM that an
	// apply has stopped in between.
	waiting, cancel := context.WithTimeoutCause(ctx, applyTimeout, errors.New("an apply is changing it"))
	defer cancel()
	unlock, err := hostfile.LockShared(waiting, m.lockPath(command.Sandbox))
	if err != nil {
		return 0, cmp.Or(context.Cause(waiting), err)
	}
	unlock = sync.OnceFunc(unlock)
	defer unlock()

	r, err := m.load(command.Sandbox)
	switch {
	case err != nil:
		return 0, err
	case r == nil || (command.Owner != "" && r.Owner != command.Owner):
		return 0, m.noRecord()
	case r.unapplied() != "":
		return 0, fmt.Errorf("%s. Run terraform apply", r.unapplied())
	case !r.Spec.Enabled && command.GuestOnly:
		return 0, errDisabled
	case !r.Spec.Enabled && r.Spec.HostWhenOff:
		unlock()
		return 0, becomeOnHost(command)
	case !r.Spec.Enabled:
		return 0, errors.New(`it is disabled. Set enabled = true, or when_off = "host", and run terraform apply`)
	}
	vm, err := m.msb.InspectSandbox(ctx, command.Sandbox)
	if err != nil {
		return 0, err
	}
	if status := m.status(r.identity(), r, vm); status.Status == microvm.StatusPaused {
		return 0, fmt.Errorf("it is paused. Run terraform apply, or: msb resume %s", command.Sandbox)
	} else if !status.Active {
		return 0, fmt.Errorf("%s. %s", status.Problem, r.remedy())
	}

	guest := msb.GuestCommand{Sandbox: command.Sandbox, Args: command.Args, Workdir: command.Workdir, Passthrough: r.Spec.availablePassthrough()}
	if command.Shell {
		guest.Args = append([]string{"/bin/sh", "-c", `exec "$(command -v bash || echo /bin/sh)" "$@"`, shell.Name}, command.Args...)
	}
	if guest.Workdir == "" {
		here, err := os.Getwd()
		if err != nil {
			return 0, err
		}
		guest.Workdir = r.Spec.guestPath(canonical(here))
		if guest.Workdir == "" && command.Shell && r.Spec.sharesHostPaths() {
			fmt.Fprintf(os.Stderr, "%s: %s is not mounted in the sandbox, so this runs in %s\n", shell.Name, here, filepath.Join("/", vm.Workdir))
		}
	}
	// A guest that hangs never says that the command has started, and turning off waits for no guest.
	defer time.AfterFunc(startGrace, unlock).Stop()
	return shell.Attach(ctx, m.msb, guest, func() {
		m.noteUse(r)
		unlock()
	})
}

// noteUse keeps a sandbox and its volumes from counting as what a killed apply has left over,
// which any state of their owner could take and destroy.
func (m *Manager) noteUse(r *record) {
	claims := claim.Registry{Dir: m.msb.RecordsDir(), Files: m.msb.Files()}
	claims.NoteUse(r.Owner, Object(r.Spec.Name))
	for _, mount := range r.Spec.Mounts {
		if mount.Volume != "" {
			claims.NoteUse(r.Owner, volume.Object(mount.Volume))
		}
	}
}

// guestPath is where the guest sees a host path, or empty if it does not. The closest mount wins.
func (s Spec) guestPath(host string) string {
	var closest microvm.Mount
	for _, mount := range s.Mounts {
		if mount.Host != "" && lexical.Within(host, mount.Host) && len(mount.Host) > len(closest.Host) {
			closest = mount
		}
	}
	if closest.Host == "" {
		return ""
	}
	return path.Join(closest.Guest, strings.TrimPrefix(host, closest.Host))
}

func (s Spec) sharesHostPaths() bool {
	for _, mount := range s.Mounts {
		if mount.Host != "" {
			return true
		}
	}
	return false
}

func becomeOnHost(command Command) error {
	args := command.Args
	if command.Shell {
		own := os.Getenv("SHELL")
		// An agent may have put this very shell there.
		if own == "" || filepath.Base(canonical(own)) == shell.Name {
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
