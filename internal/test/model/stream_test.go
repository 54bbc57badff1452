package model_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	hostpool "github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/overssh"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
)

// far puts the store of each new world on another machine.
var far bool

func overTheStream(t *testing.T) {
	skipIfShort(t)
	far = true
	t.Cleanup(func() { far = false })
}

// errCut is like a kill in that nobody knows how far the apply got.
var errCut = fmt.Errorf("the connection was cut, as if %w", errKilled)

// link is the connection to a far store. Its methods take a nil link for a store on this machine.
type link struct {
	mu   sync.Mutex
	ends []net.Conn
	// fault strikes once bytes has reached it. carried is what the last apply took in all.
	fault          fault
	bytes, carried int
	broken         bool
	running        sync.WaitGroup
}

// moveAway leaves the provider a machine with no msb.
func (w *world) moveAway() {
	w.t.Setenv("MSB_HOME", filepath.Join(w.dir, "near"))
	near := host.Local()
	near.Executable = w.system().Executable
	w.link, w.provider = &link{}, provider.New("test", near)
	w.provider.Dial = func(ctx context.Context, _ overssh.Address, settings host.Settings) (remote.Connection, error) {
		server := must(remote.NewServer(w.system(), settings))
		ours, theirs := w.link.connect()
		w.link.running.Go(func() { server.Serve(w.ctx, theirs) })
		return remote.Connection{Conn: ours, Greeting: must(server.Greeting(ctx))}, nil
	}
}

func (l *link) connect() (ours, theirs net.Conn) {
	ours, a := net.Pipe()
	theirs, b := net.Pipe()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ends = append(l.ends, a, b)
	go l.carry(a, b)
	go l.carry(b, a)
	return ours, theirs
}

func (l *link) carry(to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		read, err := from.Read(buffer)
		passing, strikes := l.count(read)
		if passing > 0 {
			_, _ = to.Write(buffer[:passing])
		}
		if strikes == stall {
			_, _ = io.Copy(io.Discard, from) // Each side must find out for itself.
			return
		}
		if err != nil || strikes == cut {
			_, _ = to.Close(), from.Close()
			return
		}
	}
}

func (l *link) count(bytes int) (passing int, strikes faultKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.bytes
	if l.bytes += bytes; (l.fault.kind != cut && l.fault.kind != stall) || l.bytes < l.fault.at {
		return bytes, ""
	}
	l.broken = true
	return max(l.fault.at-before-1, 0), l.fault.kind
}

func (l *link) arm(f fault) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.fault, l.bytes = f, 0
	}
}

func (l *link) isBroken() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, end := range l.ends {
		_ = end.Close()
	}
	l.ends = nil
}

// cutNow returns once the far side has noticed.
func (l *link) cutNow() {
	l.mu.Lock()
	first := !l.broken
	l.broken = true
	l.mu.Unlock()
	if first {
		l.close()
		synctest.Wait()
	}
}

// awaitFarSide would never return if the far side did not give up a connection that has stalled.
func (l *link) awaitFarSide() { l.running.Wait() }

func (l *link) hangUp() {
	if l == nil {
		return
	}
	l.close()
	l.running.Wait()
	synctest.Wait()
	l.fault, l.broken, l.carried = fault{}, false, l.bytes
}

func TestKillsOverTheStream(t *testing.T) {
	overTheStream(t)
	sweep(t, kills, count(17, 1))
}

func TestACutOrAStallAtRandomBytes(t *testing.T) {
	overTheStream(t)
	sweep(t, []faultKind{cut, stall}, count(2000, 400))
}

func TestACutWhileTheFarSideWorks(t *testing.T) {
	overTheStream(t)
	sweep(t, []faultKind{cutAtWork}, count(3, 1))
}

func TestNoCutLosesWorkThatIsNotSaved(t *testing.T) {
	overTheStream(t)
	// A stall would never end here, because synctest's clock stands still while a real git waits.
	strikeClones(t, &striker{kinds: []faultKind{cut}, stride: count(6000, 1000)})
	strikeClones(t, &striker{kinds: []faultKind{cutAtWork}, stride: count(13, 2)})
}

func TestOwnershipOverTheStream(t *testing.T) {
	overTheStream(t)
	// A policy's file stays on the caller's machine.
	require.NotZero(t, contend(t, count(5, 20), "msb_sandbox", "msb_volume", "msb_secret", "msb_image")["refused"])
}

func TestRandomSequencesOverTheStream(t *testing.T) {
	overTheStream(t)
	TestRandomSequencesKeepTheRules(t)
}

func TestABorrowedSecretFollowsItsSource(t *testing.T) {
	overTheStream(t)
	inWorld(t, func(w *world) {
		w.borrows = true
		address, token := "ssh://far.test"+(&url.URL{Path: w.msb.Home}).EscapedPath(), filepath.Join(w.dir, "token")
		source := func(value string) { check(os.WriteFile(token, []byte(mark+value), 0o600)) }
		blocks := []block{
			declare("msb_secret.file", `{"name": "FILE", "hosts": ["file.test"], "from_file": %q}`, token),
			declare(dev, `{"host": %q, "name": %q, "image": "base:1", "secrets": ["ref:msb_secret.file.binding"]}`, address, name),
		}
		w.wanted = plain()
		requireApplied := func(value string) {
			require.NoError(w.t, w.apply(blocks))
			require.Equal(w.t, mark+value, w.machine().Values["FILE"])
			require.Empty(w.t, must(w.plan(blocks)))
		}
		restart := func() {
			pool := &hostpool.Pool{System: host.Local(), Settings: host.Settings{MsbPath: standIn}, Dial: w.provider.Dial}
			h := must(pool.Open(address))
			w.operation = &operation{}
			must(h.Sandboxes.Stop(w.ctx, name))
			must(caller.Start(w.ctx, h, name))
			check(pool.Close())
		}
		source("one")
		requireApplied("one")
		source("two")
		requireApplied("two")
		restart()
		require.Empty(w.t, must(w.plan(blocks)))

		// A start reads another value, and the source changes back before the next plan.
		source("three")
		restart()
		require.Equal(w.t, mark+"three", w.machine().Values["FILE"])
		source("two")
		require.Len(w.t, must(w.plan(blocks)), 1)
		require.True(w.t, w.state[dev].active())
		require.Contains(w.t, w.warnings, "the secret FILE is rotated")
		requireApplied("two")
	})
}
