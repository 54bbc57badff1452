package model_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked"
)

const (
	// tick is how often the sources have a new token, and how often the rules are checked.
	tick = 5 * time.Minute
	day  = 24 * time.Hour
)

// renewed are the secrets of a month, each with its refresh. A token says when it was made, and for which account.
var renewed = map[string]time.Duration{"FILE": 30 * time.Minute, "COMMAND": 4 * time.Hour}

// month is one sandbox's life.
type month struct {
	*watcher
	random *rand.Rand
	// allow and hosts are those of the last apply, and account is the one that a user last read COMMAND for.
	allow, hosts []string
	account      string
	// off means that the user has stopped or disabled the sandbox.
	off, disabled bool
	// brokenUntil is when the sources work again.
	brokenUntil time.Time
	refused     int
	happened    map[string]int
}

func TestAMonthBetweenApplies(t *testing.T) {
	days := 30
	if testing.Short() {
		days = 1
	}
	t.Setenv("AWS_PROFILE", "")
	for seed := range uint64(count(1, 5)) {
		inWorld(t, func(w *world) {
			m := &month{watcher: watch(w), random: rand.New(rand.NewPCG(seed, 25)), hosts: []string{"file.test"}, happened: map[string]int{}}
			// The long run has the monitor's own pace.
			if m.bootTime = 20 * time.Second; !soak {
				m.interval = time.Minute
			}
			defer func() { w.t.Logf("seed %d, until %s: %v", seed, time.Now().Format(time.DateTime), m.happened) }()
			m.live(days)
		})
	}
}

func (m *month) live(days int) {
	m.mint()
	m.applyAnew()
	var heap uint64
	for began := time.Now(); time.Since(began) < time.Duration(days)*day; m.requireRules() {
		m.mint()
		m.guestLogs()
		m.somethingHappens()
		m.pass(tick)
		if heap == 0 && time.Since(began) > 3*day {
			heap = liveHeap()
		}
	}
	if days > 3 {
		require.Less(m.t, liveHeap(), heap+2<<20, "the memory grows")
		require.Len(m.t, m.happened, 10, "a kind of event is missing")
	}
	size := 0
	for _, f := range m.files() {
		if m.requireNoSecret(f.path, string(f.content)); strings.HasPrefix(f.path, m.records()) {
			size += len(f.content)
		}
	}
	require.Less(m.t, size, 2<<20, "the records grow")
	total := 0
	for _, entry := range must(host.Receive(m.door().Streams.Blocked(m.ctx, name, time.Time{}, false), func(blocked.Entry) {})).Entries {
		total += entry.Count
	}
	require.Equal(m.t, m.refused, total, "a refusal is lost, or counted twice")
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (m *month) mint() {
	if path := filepath.Join(m.dir, "token"); time.Now().Before(m.brokenUntil) {
		_ = os.Remove(path)
	} else {
		check(os.WriteFile(path, fmt.Appendf(nil, "%s%d", mark, time.Now().Unix()), 0o600))
	}
}

func (m *month) blocks() []block {
	return []block{
		declare("msb_secret.file", `{"name": "FILE", "hosts": %s, "from_file": %q, "refresh": %q}`, encode(m.hosts), m.dir+"/token", renewed["FILE"]),
		declare("msb_secret.command", `{"name": "COMMAND", "hosts": ["stored.test"], "from_command": ["sh", "-c", "cat \"$0\" && echo @$AWS_PROFILE", %q], "refresh": %q}`, m.dir+"/token", renewed["COMMAND"]),
		declare("msb_egress_policy.dev", `{"allow": %s}`, encode(m.allow)),
		declare(dev, `{"name": "dev", "image": "base:1", "enabled": %t, "egress": "ref:msb_egress_policy.dev.policy", "secrets": ["ref:msb_secret.file.binding", "ref:msb_secret.command.binding"]}`, !m.disabled),
	}
}

// asUser runs a command in a shell that has an account of its own. The monitor's process has another.
func (m *month) asUser(command func()) {
	check(os.Setenv("AWS_PROFILE", pick(m.random, "dev", "test")))
	command()
	check(os.Setenv("AWS_PROFILE", "prod"))
	if _, account, runs := strings.Cut(cmp.Or(m.machine(), &machine{}).Values["COMMAND"], "@"); runs {
		m.account = account
	}
	m.log.Reset()
}

func (m *month) applyAnew() {
	m.asUser(func() {
		began := time.Now()
		require.NoError(m.t, m.apply(m.blocks()))
		require.Less(m.t, time.Since(began), time.Second, "the monitor has held an apply up")
	})
	m.off = m.disabled
}

func (m *month) somethingHappens() {
	now, running := time.Now(), !m.off && m.machine().Status == "Running"
	working := !now.Before(m.brokenUntil)
	events := []struct {
		name     string
		perDay   int
		possible bool
		happen   func()
	}{
		{"the monitor is killed", 3, m.inbox != nil, func() { m.kill(); m.start(daemon.Notice{}) }},
		{"the laptop sleeps", 1, working, func() {
			m.asleepUntil = now.Add(time.Duration(1+m.random.IntN(12)) * time.Hour)
			m.pass(time.Until(m.asleepUntil) - time.Second)
			m.mint()
		}},
		{"the sources fail", 1, working, func() { m.brokenUntil = now.Add(time.Duration(1+m.random.IntN(60)) * tick); m.mint() }},
		{"the VM crashes", 1, running, func() { m.machine().halt("Crashed") }},
		{"the host reboots", 1, running && m.random.IntN(2) == 0, func() { m.pass(0); m.reboot(true) }},
		{"the user stops it", 1, running, func() { must(m.door().Sandboxes.Stop(m.ctx, name)); m.off = true }},
		{"the user starts it", 30, m.off && !m.disabled && working, func() { m.asUser(m.startByHand); m.off = false }},
		{"the user refreshes it", 1, running && working, func() { must(caller.Refresh(m.ctx, m.door(), pick(m.random, name, "COMMAND"))) }},
		{"the user plans", 3, running, func() {
			require.Empty(m.t, must(m.plan(m.blocks())), "a renewal is drift")
			m.log.Reset()
			if failing := len(m.summary().Troubles) > 0; failing || working {
				require.Equal(m.t, failing, strings.Contains(m.warnings, "is not being renewed"))
			}
		}},
		{"the user applies", map[bool]int{true: 30, false: 2}[m.disabled], working, func() {
			m.allow, m.hosts = pick(m.random, nil, []string{"a.test"}), pick(m.random, []string{"file.test"}, []string{"file.test", "b.test"})
			m.disabled = !m.disabled && m.random.IntN(6) == 0
			m.applyAnew()
		}},
	}
	for _, event := range events {
		if m.random.IntN(int(day/tick)) < event.perDay && event.possible {
			m.happened[event.name]++
			event.happen()
			return
		}
	}
}

// guestLogs has the guest ask for names that it has made up.
func (m *month) guestLogs() {
	if vm := m.msb.Machines[name]; vm == nil || vm.Status != "Running" || m.random.IntN(20) > 0 {
		return
	}
	path := filepath.Join(m.msb.dir("sandboxes", name), "logs", "runtime.log")
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	log := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	for range 20 {
		m.refused++
		fmt.Fprintf(log, "%s DEBUG microsandbox_network::dns: DNS query denied by network policy domain=n%d.test\n", time.Now().Format(time.RFC3339), m.refused)
	}
}

func (m *month) requireRules() {
	vm, now := m.machine(), time.Now()
	if m.off {
		require.True(m.t, vm == nil || vm.Active == nil, "what the user has turned off runs")
		return
	}
	// A source that works again has had a whole tick since its last token was written.
	calm := now.Sub(m.brokenUntil) >= 2*tick
	if vm.Active == nil {
		require.True(m.t, !calm || strings.Contains(m.summary().Why, "is about to start it"), "it has not come back: %s", m.summary().Why)
		return
	}
	for _, host := range hosts {
		require.Equal(m.t, slices.Contains(slices.Concat(m.allow, m.hosts, []string{"stored.test"}), host), vm.Active.reaches(host, 443), host)
	}
	require.Len(m.t, vm.Active.Network.Secrets.Secrets, len(renewed))
	for _, use := range vm.Active.Network.Secrets.Secrets {
		made, account, _ := strings.Cut(strings.TrimPrefix(vm.Values[use.Name], mark), "@")
		if use.Name == "COMMAND" {
			require.Equal(m.t, m.account, account, "the token is another account's")
		} else {
			require.Len(m.t, use.Hosts, len(m.hosts), "the token goes to other hosts than were applied")
		}
		minted := time.Unix(must(strconv.ParseInt(made, 10, 64)), 0)
		if age := now.Sub(minted); calm {
			require.LessOrEqual(m.t, age, renewed[use.Name]+tick+2*m.interval, "%s is stale while its source works", use.Name)
			require.False(m.t, minted.Before(m.asleepUntil.Add(-tick)), "%s was not renewed after a sleep", use.Name)
		} else if age > renewed[use.Name]+2*tick && now.Before(m.brokenUntil) {
			require.Contains(m.t, strings.Join(m.summary().Troubles, "\n"), use.Name+" has not been renewed since")
		}
	}
}
