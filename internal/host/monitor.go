package host

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Monitor has the operations of the process that looks after sandboxes between applies. Each takes the same
// lock as an apply, and gives ErrBusy where it would have to wait for that.
type Monitor struct {
	store   *store
	summon  func(context.Context, daemon.Summons) error
	version string
}

// The messages of the monitor.
type (
	Notice    = daemon.Notice
	Renewal   = sandbox.Renewal
	LogCursor = msb.LogCursor
)

// ErrBusy means that another operation has the sandbox.
var ErrBusy = state.ErrBusy

// Dir has the monitor's socket.
func (m Monitor) Dir() daemon.Dir {
	return daemon.Dir(filepath.Join(m.store.Msb.RecordsDir(), "monitor"))
}

// Build is that of this program.
func (m Monitor) Build() daemon.Build {
	build := daemon.Build{Version: m.version}
	path, _ := m.store.Msb.Executable()
	if info, err := os.Stat(path); err == nil {
		build.Size = info.Size()
	}
	return build
}

// Flags lead a monitor to this store and its msb from any directory.
func (m Monitor) Flags() ([]string, error) {
	program, err := m.store.Msb.Program()
	if err != nil {
		return nil, err
	}
	return shell.LocalFlags(m.store.Msb.Home(), program)
}

func (m Monitor) ensure(ctx context.Context, environments map[string][]string) error {
	return m.summon(ctx, daemon.Summons{Dir: m.Dir(), Notice: Notice{Build: m.Build(), Environments: environments}, Command: func() ([]string, error) {
		flags, err := m.Flags()
		if err != nil {
			return nil, err
		}
		program, err := shell.CopyProgram(ctx, m.store.Msb)
		return append([]string{program, daemon.Command}, flags...), err
	}})
}

// LastingProgram is a copy of this program that no clean-up removes, for a service of the system.
func (m Monitor) LastingProgram() (string, error) {
	self, err := m.store.Msb.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(self)
	if err != nil {
		return "", err
	}
	defer program.Close()
	lasting := filepath.Join(string(m.Dir()), "terraform-provider-msb")
	return lasting, hostfile.WriteFrom(lasting, program, 0o700)
}

// Watched is a sandbox that needs the monitor.
type Watched struct {
	Name string
	// Running means that the guest is set up, so that its secrets can be renewed.
	Running bool
	// Down means that its VM has gone off and NoteDown has not said why, and Paused that a backup has paused it.
	Down, Paused bool
	// Restart means that Recover is due.
	Restart bool
	// Deliveries describe the values that its VM was last given, by the secrets' names.
	Deliveries map[string]secret.Delivery
	// Cursor is how far its log has been read.
	Cursor LogCursor
}

// Survey lists the sandboxes that need the monitor, and keeps what each has been refused since its cursor. It runs
// msb once, however many there are. Only afterBoot lists those that a restart of the machine has ended.
func (m Monitor) Survey(ctx context.Context, cursors map[string]LogCursor, afterBoot bool) (watched []Watched, err error) {
	// A plan reports a record that cannot be read.
	records, _ := m.store.Records.All()
	records = slices.DeleteFunc(records, func(r state.Record) bool {
		return !r.Spec.Enabled || r.VM == nil || (r.VM.Boot == nil && !r.Recovery.Pending())
	})
	if len(records) == 0 {
		return nil, nil
	}
	statuses, err := m.store.Msb.Sandboxes.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		vm, setUp := microvm.Sandbox{Status: statuses[r.Spec.Name]}, r.VM.Boot != nil
		if vm.Status == "" || (setUp && vm.Halted() && !afterBoot && r.HostBoot != "" && r.HostBoot != m.store.HostBoot) {
			continue
		}
		w := Watched{
			Name: r.Spec.Name, Running: setUp && vm.Status == microvm.StatusRunning, Down: setUp && vm.Halted(), Paused: r.Paused,
			Restart: r.Recovery.IsDue(time.Now()), Deliveries: r.Deliveries,
		}
		if !r.Spec.Unlogged {
			// `blocked` reports a ledger that cannot be kept.
			w.Cursor, _ = blocked.Keeper{Msb: m.store.Msb, Sandbox: w.Name, VM: r.CreatedAt()}.KeepFrom(ctx, cursors[w.Name])
		}
		watched = append(watched, w)
	}
	return watched, nil
}

// Environments name those that a later read may need.
func (m Monitor) Environments() (names []string, err error) {
	records, err := m.store.Records.All()
	for _, r := range records {
		for _, delivery := range r.Deliveries {
			if r.Spec.Enabled && !r.Stopped {
				names = append(names, delivery.Reader.Environment)
			}
		}
	}
	return names, err
}

// Supply is one secret of a sandbox whose value the host does not keep.
type Supply struct {
	Sandbox string
	Binding secret.Binding
	Source  secret.Source
	// Reader is that of the value which the VM was last given.
	Reader secret.Reader
	// Obstacle is why Source must not be read for the sandbox.
	Obstacle string
	// SetUp means that the sandbox's guest ran when it was last seen.
	SetUp bool
}

// Supplies are those of one sandbox.
func (m Monitor) Supplies(ctx context.Context, name string) (supplies []Supply, err error) {
	e, err := m.store.Records.Open(ctx, name, state.Unlocked)
	if err == nil {
		err = e.RequireRecord()
	}
	if err != nil {
		return nil, err
	}
	for _, binding := range e.Record.Spec.Secrets {
		if source, err := m.store.Secrets.AppliedSource(binding); source.Value == "" {
			supplies = append(supplies, Supply{name, binding, source, e.Record.Deliveries[binding.Name].Reader, textOf(err), e.Record.VM != nil && e.Record.VM.Boot != nil})
		}
	}
	return supplies, nil
}

func (m Monitor) change(ctx context.Context, name string, ask func(Need, io.Writer) Answer, do func(*sandbox.Sandbox) error) (Outcome, error) {
	return sandboxes{m.store}.changeAs(ctx, name, state.Identity{}, state.ForMonitor, ask, do)
}

// Renew gives a running VM a secret's new value, or records why there is none.
func (m Monitor) Renew(ctx context.Context, name string, renewal Renewal) error {
	_, err := m.change(ctx, name, nil, func(box *sandbox.Sandbox) error {
		ctx, stop := box.GiveWayAfter(ctx, renewalGrace)
		defer stop()
		return box.Renew(ctx, renewal)
	})
	return err
}

// RenewNow is Renew for a user, who waits until no apply is under way.
func (m Monitor) RenewNow(ctx context.Context, name string, renewal Renewal) error {
	_, err := sandboxes{m.store}.change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) error { return box.Renew(ctx, renewal) })
	return err
}

// renewalGrace is far longer than a rotation takes, so that only an msb which hangs is cut short.
const renewalGrace = 10 * time.Second

// NoteDown records whether a VM that has gone off was stopped, or is to be started again. It reports whether Recover is due at once.
func (m Monitor) NoteDown(ctx context.Context, name string) (due bool, err error) {
	_, err = m.change(ctx, name, nil, func(box *sandbox.Sandbox) error {
		err := box.NoteDown(ctx)
		due = err == nil && box.Record.Recovery.IsDue(time.Now())
		return err
	})
	return due, err
}

// NoteUnreadable records that a VM stays off for the sake of a secret. With a negative wait no try follows.
func (m Monitor) NoteUnreadable(ctx context.Context, name, why string, wait time.Duration) error {
	_, err := m.change(ctx, name, nil, func(box *sandbox.Sandbox) error { return box.NoteUnreadable(why, wait) })
	return err
}

// Resume ends the pause of a backup that was killed.
func (m Monitor) Resume(ctx context.Context, name string) error {
	_, err := m.change(ctx, name, nil, func(box *sandbox.Sandbox) error { return box.EndPause(ctx) })
	return err
}

// Halt shuts a sandbox down, and keeps it off until Wake, start or an apply. It waits until no apply is under way.
func (m Monitor) Halt(ctx context.Context, name, why string) error {
	_, err := sandboxes{m.store}.change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) error { return box.Halt(ctx, why) })
	return err
}

// Wake makes Recover due for a sandbox whose last apply left it running, whatever has stopped it since.
func (m Monitor) Wake(ctx context.Context, name string) error {
	_, err := sandboxes{m.store}.change(ctx, name, state.Identity{}, nil, func(box *sandbox.Sandbox) error { return box.Wake(ctx) })
	return err
}

// Recover is Sandboxes.Start for a VM that has crashed. It ends as soon as an apply or a plan waits for the sandbox.
func (m Monitor) Recover(ctx context.Context, name string) *Change {
	return Begin(func(ask func(Need, io.Writer) Answer) (Outcome, error) {
		return m.change(ctx, name, ask, func(box *sandbox.Sandbox) error {
			ctx, stop := box.GiveWayAfter(ctx, 0)
			defer stop()
			return box.Recover(ctx, func() error { return sandboxes{m.store}.reapply(ctx, box) })
		})
	})
}
