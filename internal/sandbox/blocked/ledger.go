package blocked

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

const (
	// A ledger keeps the hosts that were refused first, so that a flood of names cannot push them out, and those
	// that were refused last, so that it still has room after a flood. All others are counted as FurtherNames.
	keptFirst, keptLast = 500, 500
	ledgerFile          = "refusals.json"
)

// Ledger is all that a sandbox has been refused.
type Ledger struct {
	// Since is the time of the first line that was read.
	Since time.Time `json:"since"`
	// Gaps counts the times that msb had dropped a part of its log before it was read.
	Gaps int `json:"gaps,omitempty"`
	// Counts are in the order of their first refusals.
	Counts []*count `json:"counts"`
	// Cursor is how far the log has been read.
	Cursor msb.LogCursor `json:"cursor"`

	index map[key]*count
}

type key struct {
	Host   string          `json:"host"`
	Reason msb.RefusalKind `json:"reason"`
	Secret string          `json:"secret,omitempty"`
}

type count struct {
	key
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// VM is the creation time of the VM that was last refused.
	VM string `json:"vm"`
}

// FormatVersion is that of hostfile.Record.
func (Ledger) FormatVersion() int { return 1 }

// Validate is that of hostfile.Record.
func (l Ledger) Validate() error {
	if slices.Contains(l.Counts, nil) {
		return errors.New("it has an empty entry")
	}
	return nil
}

// Keeper moves one sandbox's refusals from msb's log, which lasts for hours, into its ledger.
type Keeper struct {
	Msb     *msb.Client
	Sandbox string
	// VM is the creation time of the VM whose log that is.
	VM string
}

func (k Keeper) journal() journal.Journal { return journal.Of(k.Msb.RecordsDir(), k.Sandbox) }

// Read gives the ledger with the newest lines of the log, and writes nothing.
func (k Keeper) Read() (*Ledger, error) {
	l, _, err := hostfile.Load[Ledger](k.journal().Path(ledgerFile))
	if err != nil {
		return nil, err
	}
	to, missed, err := k.Msb.Sandboxes.ReadRefusals(k.Sandbox, l.Cursor, func(at time.Time, refusal msb.Refusal) { l.add(at, refusal, k.VM) })
	if missed {
		l.Gaps++
	}
	l.compact()
	if l.Cursor = to; l.Since.IsZero() {
		l.Since = k.Msb.Sandboxes.LogBegan(k.Sandbox)
	}
	return &l, err
}

// Keep brings the ledger on disk up to date.
func (k Keeper) Keep(ctx context.Context) (msb.LogCursor, error) {
	// The journal of a sandbox that has been destroyed must not come back.
	if _, err := os.Stat(k.Msb.Sandboxes.LogDir(k.Sandbox)); err != nil {
		return msb.LogCursor{}, nil
	}
	unlock, err := hostfile.Lock(ctx, k.journal().Path("refusals.lock"))
	if err != nil {
		return msb.LogCursor{}, err
	}
	defer unlock()
	l, err := k.Read()
	if err != nil {
		return msb.LogCursor{}, err
	}
	return l.Cursor, hostfile.Save(k.Msb.Files(), k.journal().Path(ledgerFile), *l)
}

// KeepFrom is Keep for a caller that has seen the log up to seen. While the same file grows with no refusal, it writes nothing.
func (k Keeper) KeepFrom(ctx context.Context, seen msb.LogCursor) (msb.LogCursor, error) {
	if len(seen.Head) > 0 {
		refused := false
		to, _, err := k.Msb.Sandboxes.ReadRefusals(k.Sandbox, seen, func(time.Time, msb.Refusal) { refused = true })
		if err == nil && !refused && bytes.Equal(to.Head, seen.Head) {
			return to, nil
		}
	}
	return k.Keep(ctx)
}

func (l *Ledger) add(at time.Time, refusal msb.Refusal, vm string) {
	l.merge(count{keyOf(refusal), 1, at, at, vm})
	if len(l.Counts) > 2*(keptFirst+keptLast) {
		l.compact()
	}
}

func (l *Ledger) merge(more count) {
	if l.index == nil {
		l.index = map[key]*count{}
		for _, c := range l.Counts {
			l.index[c.key] = c
		}
	}
	c := l.index[more.key]
	if c == nil {
		l.index[more.key], l.Counts = &more, append(l.Counts, &more)
		return
	}
	if c.Count += more.Count; more.First.Before(c.First) {
		c.First = more.First
	}
	if !more.Last.Before(c.Last) {
		c.Last, c.VM = more.Last, more.VM
	}
}

// compact counts the hosts that the ledger has no room for as FurtherNames.
func (l *Ledger) compact() {
	if len(l.Counts) <= keptFirst+keptLast {
		return
	}
	later := slices.DeleteFunc(slices.Clone(l.Counts[keptFirst:]), func(c *count) bool { return c.Host == FurtherNames })
	slices.SortStableFunc(later, func(a, b *count) int { return a.Last.Compare(b.Last) })
	dropped := map[*count]bool{}
	for _, c := range later[:max(len(later)-keptLast, 0)] {
		dropped[c] = true
	}
	l.Counts, l.index = slices.DeleteFunc(l.Counts, func(c *count) bool { return dropped[c] }), nil
	for c := range dropped {
		c.key = key{Host: FurtherNames, Reason: c.Reason}
		l.merge(*c)
	}
}

// keyOf checks all that the guest has chosen.
func keyOf(refusal msb.Refusal) key {
	k := key{Host: InvalidNames, Reason: refusal.Kind}
	if address, err := netip.ParseAddrPort(refusal.Target); err == nil && address.Addr().Zone() == "" {
		k.Host = address.String()
	}
	name, isName := egress.HostName(refusal.Target)
	switch {
	case !isName:
	case refusal.Kind == msb.RefusedTLS:
		k.Host = net.JoinHostPort(name, refusal.Port)
	case refusal.Kind == msb.RefusedSecret && secret.CheckVariableName(refusal.Secret) == nil:
		k.Host, k.Secret = name, refusal.Secret
	default:
		k.Host = name
	}
	return k
}
