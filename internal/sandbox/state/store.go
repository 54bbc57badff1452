// Package state keeps what the host remembers of each sandbox, and is the one way to lock and load it.
package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

const (
	settleTimeout = 2 * time.Minute
	settlePoll    = time.Second
)

// Store has one record and one lock for each sandbox.
type Store struct{ Msb *msb.Client }

// Access says how a sandbox is locked.
type Access struct {
	lock func(context.Context, string) (unlock func(), err error)
	// wait is zero for as long as the context allows.
	wait time.Duration
	// urgent makes the monitor give way.
	urgent bool
}

// The ways to open a sandbox.
var (
	// ForChange makes the caller the sandbox's one writer.
	ForChange = Access{lock: hostfile.Lock, urgent: true}
	// ForRefresh waits until no apply is under way.
	ForRefresh = Access{lock: hostfile.LockShared, urgent: true}
	// ForCommand waits long enough for a live change to pass unnoticed.
	ForCommand = Access{lock: hostfile.LockShared, wait: time.Minute}
	// ForList keeps one long apply from holding up a list of all sandboxes.
	ForList = Access{lock: hostfile.LockShared, wait: 2 * time.Second}
	// ForMonitor is ForChange for a writer that can come back later.
	ForMonitor = Access{lock: hostfile.Lock, wait: 2 * time.Second}
	// Unlocked may see an apply half done.
	Unlocked = Access{lock: func(context.Context, string) (func(), error) { return func() {}, nil }}
)

// ErrBusy means that another has the sandbox's lock.
var ErrBusy = errors.New("an apply, a restart or a backup is under way")

// Entry is one sandbox, open until Close.
type Entry struct {
	Name string
	// Record is nil if the name has no record.
	Record *Record
	// VM is what msb last reported under the name, whoever owns it. It is nil until Inspect or Settle.
	VM *microvm.Sandbox
	// Close gives up the lock. It may be called more than once.
	Close func()
	store Store
}

// Open locks a sandbox and loads its record.
func (s Store) Open(ctx context.Context, name string, access Access) (*Entry, error) {
	if err := microvm.CheckObjectName(name); err != nil {
		return nil, err
	}
	if access.wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, access.wait, ErrBusy)
		defer cancel()
	}
	e := &Entry{Name: name, store: s}
	if access.urgent {
		defer e.announce(ctx)()
	}
	var err error
	if e.Close, err = access.lock(ctx, e.path(".lock")); err != nil {
		if access.wait > 0 && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, err
	}
	stored, found, err := hostfile.Load[Record](e.path(".json"))
	if err != nil {
		e.Close()
		return nil, err
	}
	if found {
		if lock, err := os.Stat(e.path(".lock")); err == nil && lock.Size() > 0 && stored.Failure == "" {
			stored.Failure = "its record could not be written"
		}
		e.Record = &stored
	}
	return e, nil
}

// Save writes the record. A full disk must not leave an older record in force, so Save marks its
// failure in the length of the lock's file, which takes no space and no writable directory.
func (e *Entry) Save() error {
	if err := hostfile.Save(e.store.Msb.Files(), e.path(".json"), *e.Record); err != nil {
		_ = os.Truncate(e.path(".lock"), 1)
		return err
	}
	return os.Truncate(e.path(".lock"), 0)
}

// SaveNotes is Save for a change that asks nothing new of the VM. The older record may stay in force, so a
// full disk does not make the sandbox inactive.
func (e *Entry) SaveNotes() error {
	return hostfile.Save(e.store.Msb.Files(), e.path(".json"), *e.Record)
}

// Delete removes the record, after all that goes with it.
func (e *Entry) Delete() error {
	if err := errors.Join(e.Journal().Remove(), hostfile.Remove(e.path(waitingFile))); err != nil {
		return err
	}
	return e.store.Msb.Files().Remove(e.path(".json"))
}

// Journal has what has happened to the sandbox.
func (e *Entry) Journal() journal.Journal { return journal.Of(e.store.Msb.RecordsDir(), e.Name) }

// Inspect asks msb for the VM. After a failure, VM stays as it was.
func (e *Entry) Inspect(ctx context.Context) error {
	vm, err := e.store.Msb.Sandboxes.Inspect(ctx, e.Name)
	if err == nil {
		e.VM = vm
		e.upgrade()
	}
	return err
}

// Refresh is Inspect for a plan, which has begun at begun. If the sandbox has not been changed since, one listing of
// the store serves the whole plan: the questions under the context that it gives share it too.
func (e *Entry) Refresh(ctx context.Context, begun hostfile.Instant) (context.Context, error) {
	if e.Record == nil || begun.MayPrecede(e.path(".json")) {
		return ctx, e.Inspect(ctx)
	}
	ctx = hostfile.AskedAt(ctx, begun.Moment)
	if e.Record.VM == nil {
		// If the listing fails, the report of this sandbox decides.
		if has, err := e.store.Msb.Sandboxes.Has(ctx, e.Name); err == nil && !has {
			return ctx, nil
		}
	}
	return ctx, e.Inspect(ctx)
}

// A record of 0.1.0 reads like one that asks for msb's debug log, although its VM has no such log. msb cannot
// change the log of a VM, so upgrade lets the VM of a finished apply say what that apply asked for.
func (e *Entry) upgrade() {
	if r := e.Record; r != nil && r.Failure == "" && r.VM != nil && e.VM != nil && r.VM.CreatedAt == e.VM.CreatedAt && !e.VM.DebugLog {
		r.Spec.Unlogged = true
	}
}

// Settle is Inspect for a change. If the VM is id's, Settle waits for it to leave a transient status.
func (e *Entry) Settle(ctx context.Context, id Identity) error {
	deadline := time.Now().Add(settleTimeout)
	if limit, ok := ctx.Deadline(); ok {
		// Giving up early leaves time to say why.
		deadline = time.Now().Add(min(settleTimeout, time.Until(limit)/2))
	}
	for {
		switch err := e.Inspect(ctx); {
		case err != nil || !e.HasVMOf(id):
			return err
		case !e.VM.Transient():
			return e.CheckStatusKnown()
		case time.Now().After(deadline):
			return fmt.Errorf("the sandbox %q stays in the status %q, so nothing was changed. End it with `msb stop --force %[1]s`, which keeps its disk, and try again", e.Name, e.VM.Status)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(settlePoll):
		}
	}
}

// CheckStatusKnown refuses a VM whose status a later msb has introduced.
func (e *Entry) CheckStatusKnown() error {
	if vm := e.VM; vm != nil && !vm.Booted() && !vm.Halted() && !vm.Transient() {
		return fmt.Errorf("msb reports the status %q for the sandbox %q, which this release does not know, so nothing was changed. Upgrade the provider, or look with: msb inspect %[2]s", vm.Status, vm.Name)
	}
	return nil
}

// RequireRecord is for a command that names a sandbox.
func (e *Entry) RequireRecord() error {
	if e.Record == nil {
		return fmt.Errorf("%s has no record of it. Run terraform apply, or check the name and --host with `msbtf ls`", e.store.Msb.Home())
	}
	return nil
}

// RequireApplied is RequireRecord for a command that must not follow a failed apply.
func (e *Entry) RequireApplied() error {
	if e.Record != nil && e.Record.unapplied() != "" {
		return fmt.Errorf("%s. Run terraform apply", e.Record.unapplied())
	}
	return e.RequireRecord()
}

func (s Store) dir() string { return filepath.Join(s.Msb.RecordsDir(), "sandboxes") }

func (e *Entry) path(extension string) string { return filepath.Join(e.store.dir(), e.Name+extension) }

// Names are those of the sandboxes that have a record.
func (s Store) Names() ([]string, error) { return hostfile.RecordNames(s.dir()) }

// All gives the records that can be read, with no lock. The error tells of the others.
func (s Store) All() ([]Record, error) { return hostfile.LoadAll[Record](s.dir()) }

// Goal adds this host's facts to a spec.
func (s Store) Goal(wanted spec.Spec, owner string) plan.Goal {
	unset := slices.DeleteFunc(slices.Clone(wanted.Passthrough), func(name string) bool { _, set := os.LookupEnv(name); return set })
	return plan.Goal{Spec: wanted, Owner: owner, CADir: CADir(s.Msb.RecordsDir()), Unset: unset}
}

// CADir is plan.Goal.CADir for a store's records.
func CADir(records string) string { return filepath.Join(records, "authorities") }

// Goal is that of the last apply. The entry must have a record.
func (e *Entry) Goal() plan.Goal { return e.store.Goal(e.Record.Spec, e.Record.Owner) }
