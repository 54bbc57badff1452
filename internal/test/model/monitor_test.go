package model_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/monitor"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
)

// watcher runs the real monitor in a world, as its process would.
type watcher struct {
	*world
	// inbox is nil while no monitor runs.
	inbox   *daemon.Inbox
	kill    func()
	running sync.WaitGroup
	// notices wait until the command that sent them has ended, because a world serves one caller at a time.
	notices []daemon.Notice
	// turn also tells the race detector what the simulated clock does not: that the monitor wakes after the test's changes.
	turn sync.Mutex

	// interval is the time between two rounds, and bootTime how long a start takes.
	interval, bootTime time.Duration
	asleepUntil        time.Time
	// crashAtBoot ends each VM that the monitor starts.
	crashAtBoot bool
	boots       []time.Time
}

func watch(w *world) *watcher {
	m := &watcher{world: w, interval: monitor.Interval, kill: func() {}}
	w.summon = func(_ context.Context, s daemon.Summons) error {
		m.notices = append(m.notices, s.Notice)
		return nil
	}
	w.provider = provider.New("test", w.system())
	w.server = w.provider.Server()
	w.t.Cleanup(func() { m.kill() })
	return m
}

// processFiles writes nothing once its process has been killed.
type processFiles struct {
	hostfile.OS
	life context.Context
}

func (f processFiles) Write(path string, data []byte, mode fs.FileMode) error {
	if f.life.Err() != nil {
		return errKilled
	}
	return f.OS.Write(path, data, mode)
}

// open gives the store to the monitor or to a command of msbtf's, which run outside an apply.
func (m *watcher) open(life context.Context) (*host.Machine, error) {
	system := m.system()
	system.Files, system.Runner = processFiles{life: life}, msb.RunnerFunc(func(ctx context.Context, cmd *exec.Cmd) (int, error) {
		if cmd.Args[1] == "start" {
			select {
			case <-ctx.Done():
			case <-time.After(m.bootTime):
			}
		}
		if ctx.Err() != nil {
			return -1, nil
		}
		m.turn.Lock()
		defer m.turn.Unlock()
		return m.run(cmd)
	})
	return host.Open(system, host.Settings{MsbPath: standIn, MsbHome: m.msb.Home})
}

func (m *watcher) run(cmd *exec.Cmd) (int, error) {
	call := invocation{args: cmd.Args[1:], env: map[string]string{}}
	for _, pair := range cmd.Env {
		key, value, _ := strings.Cut(pair, "=")
		call.env[key] = value
	}
	assert.NotContains(m.t, strings.Join(call.args, " "), mark)
	out, err := m.msb.run(call)
	if call.command() == "start" {
		if m.boots = append(m.boots, time.Now()); m.crashAtBoot {
			m.machine().halt("Crashed")
		}
	}
	if _, _ = io.WriteString(cmd.Stdout, out); err != nil {
		fmt.Fprintln(cmd.Stderr, "error:", err)
		return 1, nil
	}
	return 0, nil
}

func (m *watcher) start(first daemon.Notice) {
	life, kill := context.WithCancel(m.t.Context())
	inbox := daemon.NewInbox(first)
	m.inbox, m.kill = inbox, func() { kill(); m.running.Wait() }
	m.running.Go(func() {
		// The odd start keeps the monitor from ever acting at the same instant as the test.
		time.Sleep(137 * time.Nanosecond)
		assert.NoError(m.t, (&monitor.Monitor{Open: func() (*host.Machine, error) { return m.open(life) }, Inbox: inbox, Pause: func(ctx context.Context, _ <-chan struct{}) {
			for wait := m.interval; wait > 0 && ctx.Err() == nil; wait = m.sleepLeft() {
				select {
				case <-ctx.Done():
				case <-time.After(wait):
				}
			}
		}}).Run(life))
		m.inbox = nil
	})
}

func (m *watcher) sleepLeft() time.Duration {
	m.turn.Lock()
	defer m.turn.Unlock()
	return time.Until(m.asleepUntil)
}

// pass lets time go by.
func (m *watcher) pass(d time.Duration) {
	m.deliver()
	time.Sleep(d)
	synctest.Wait()
}

func (m *watcher) deliver() {
	m.turn.Lock()
	defer m.turn.Unlock()
	for _, notice := range m.notices {
		if notice.Build = (daemon.Build{}); m.inbox == nil {
			m.start(notice)
		} else if _, taken := m.inbox.Add(notice); !taken {
			m.t.Fatal("a monitor that runs has refused a notice")
		}
	}
	m.notices = nil
}

func (m *watcher) door() *host.Machine { return must(m.open(m.t.Context())) }

func (m *watcher) summary() host.Summary { return must(m.door().Sandboxes.List(m.ctx))[0] }

func (m *watcher) startByHand() {
	must(caller.Start(m.ctx, m.door().Host, name))
}

func (m *watcher) reboot(autostart bool) {
	m.kill()
	if m.hostBoot += "+"; m.machine().Active != nil {
		m.machine().halt("Crashed")
	}
	m.provider = provider.New("test", m.system())
	m.server = m.provider.Server()
	m.start(daemon.Notice{AfterBoot: autostart})
}

func (m *watcher) events() (kinds []string) {
	must(host.Receive(m.door().Streams.Events(m.ctx, name, time.Time{}, false), func(event host.Event) {
		kinds = append(kinds, string(event.Kind)+choose(event.Failed, " failed", ""))
	}))
	return kinds
}

func TestACrashedVMComesBackWithABackOffAndALimit(t *testing.T) {
	inWorld(t, func(w *world) {
		m := watch(w)
		w.converge(everything())
		m.pass(time.Minute)
		w.machine().halt("Crashed")
		m.pass(15 * time.Second)
		w.requireConverged()
		require.Equal(w.t, []string{"boot", "apply", "crash", "boot"}, m.events())

		m.pass(time.Hour)
		m.boots, m.crashAtBoot = nil, true
		w.machine().halt("Crashed")
		m.pass(24 * time.Hour)
		require.Len(w.t, m.boots, 5)
		require.Greater(w.t, m.boots[4].Sub(m.boots[3]), 10*m.boots[1].Sub(m.boots[0]))
		require.Contains(w.t, m.summary().Why, "gave up after 5 restarts")
		require.Nil(w.t, m.inbox, "nothing needs the monitor")

		m.crashAtBoot = false
		m.startByHand()
		m.pass(time.Minute)
		w.machine().halt("Crashed")
		m.pass(15 * time.Second)
		w.requireConverged()
		w.converge(module{})
		m.pass(time.Minute)
		require.Nil(w.t, m.inbox)
		w.requireNoOrphans()
	})
}

func TestWhatAUserHasStoppedStaysStopped(t *testing.T) {
	for _, stop := range []func(*watcher){
		func(m *watcher) { must(m.door().Sandboxes.Stop(m.ctx, name)) },
		func(m *watcher) { m.machine().halt("Stopped") },
	} {
		inWorld(t, func(w *world) {
			m := watch(w)
			w.converge(plain())
			m.pass(time.Minute)
			stop(m)
			m.pass(time.Hour)
			m.reboot(true)
			m.pass(time.Hour)
			require.Equal(w.t, "it has been stopped", m.summary().Why)
			w.converge(plain())
		})
	}
}

func TestAfterARebootOnlyAutostartBringsItBack(t *testing.T) {
	inWorld(t, func(w *world) {
		m := watch(w)
		w.converge(everything())
		m.pass(time.Minute)
		m.reboot(false)
		m.pass(time.Hour)
		require.False(w.t, m.summary().Active)

		token := filepath.Join(w.dir, "token")
		check(os.Rename(token, token+".locked"))
		m.reboot(true)
		m.pass(10 * time.Hour)
		require.Contains(w.t, m.summary().Why, "the secret FILE: the value is not available")
		check(os.Rename(token+".locked", token))
		m.pass(3 * time.Minute)
		w.requireConverged()
		require.Equal(w.t, []string{"boot", "apply", "stop", "boot failed", "boot"}, m.events())
	})
}

func TestAVariablesValueLastsOnlyInTheMonitorsMemory(t *testing.T) {
	t.Setenv("SOME_KEY", mark+"applied")
	inWorld(t, func(w *world) {
		m := watch(w)
		require.NoError(w.t, w.apply([]block{
			declare("msb_secret.key", `{"service": "anthropic", "from_env": "SOME_KEY"}`),
			declare(dev, `{"name": "dev", "image": "base:1", "secrets": ["ref:msb_secret.key.binding"]}`),
		}))
		check(os.Setenv("SOME_KEY", mark+"another configuration's"))
		m.pass(time.Minute)
		w.machine().halt("Crashed")
		m.pass(time.Minute)
		require.Equal(w.t, map[string]string{"ANTHROPIC_API_KEY": mark + "applied"}, w.machine().Values)
		for _, f := range w.files() {
			w.requireNoSecret(f.path, string(f.content))
		}
		m.reboot(true)
		m.pass(time.Hour)
		require.Contains(w.t, m.summary().Why, "it stays off: the secret ANTHROPIC_API_KEY")
		require.Contains(w.t, m.summary().Why, "the variable SOME_KEY")
		require.Nil(w.t, m.inbox)
	})
}

func TestARestartGivesWayToAnApply(t *testing.T) {
	inWorld(t, func(w *world) {
		m := watch(w)
		w.converge(plain())
		m.bootTime = 9 * time.Minute
		w.machine().halt("Crashed")
		m.pass(time.Minute)
		require.True(w.t, locked(w.records("sandboxes", name+".lock")))
		began := time.Now()
		w.converge(plain().with(func(m *module) { m.Enabled = false }))
		require.Less(w.t, time.Since(began), time.Second, "by the simulated clock")
		m.pass(time.Hour)
		require.Empty(w.t, m.boots)
	})
}

func TestAKilledBackupLeavesNoVMPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		m := watch(w)
		w.converge(plain())
		life, kill := context.WithCancel(w.ctx)
		system := w.system()
		system.Files, system.Runner = processFiles{life: life}, msb.RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (int, error) {
			if life.Err() != nil {
				return 0, errKilled
			}
			if cmd.Args[1] == "pause" {
				kill()
			}
			return m.run(cmd)
		})
		_, err := must(host.Open(system, host.Settings{MsbPath: standIn, MsbHome: w.msb.Home})).Backups.Write(life, name, io.Discard)
		require.ErrorIs(w.t, err, errKilled)
		require.Equal(w.t, "Paused", w.machine().Status)
		m.pass(time.Minute)
		w.requireConverged()
	})
}
