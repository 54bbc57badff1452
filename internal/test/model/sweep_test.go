package model_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// transition is one kind of plan.
type transition struct {
	name     string
	from, to module
	// spoil is what happens to the host between the two applies.
	spoil func(*world)
}

// transitions cover the create, each kind of update, and the destroy of every resource.
var transitions = []transition{
	{name: "create", to: everything()},
	{name: "rotate", from: everything(), to: everything().with(func(m *module) { m.FromFile, m.Stored, m.CPUs = mark+"file-2", mark+"stored-2", 2 })},
	{
		name: "remove a secret live",
		from: plain().with(func(m *module) { m.Allow, m.Stored = []string{"stored.test"}, mark+"stored" }), to: plain().with(func(m *module) { m.Allow = []string{"stored.test"} }),
	},
	{name: "copy a file", from: plain().with(func(m *module) { m.Notes = mark + "a" }), to: plain().with(func(m *module) { m.Notes = mark + "b" })},
	{name: "restart", from: everything(), to: everything().with(func(m *module) { m.Mode, m.RootDisk = "b", "8G" })},
	{name: "resume", from: plain(), to: plain(), spoil: func(w *world) { w.machine().Status = "Paused" }},
	{name: "start after a crash", from: plain(), to: plain(), spoil: func(w *world) { w.machine().halt("Crashed") }},
	{name: "disable", from: plain(), to: plain().with(func(m *module) { m.Enabled, m.HostWhenOff, m.Mode = false, true, "b" })},
	{name: "enable", from: plain().with(func(m *module) { m.Enabled, m.HostWhenOff = false, true }), to: plain()},
	{name: "recreate with less", from: everything(), to: plain().with(func(m *module) { m.Image = "base:2" })},
	{name: "move the disk", from: plain(), to: plain().with(func(m *module) { m.Allow = nil })},
	{name: "pull, prune and grow", from: plain(), to: plain().with(func(m *module) { m.Image, m.Pull, m.RootDisk = "base:2", true, "8G" })},
	{name: "start with a new disk", from: plain(), to: plain().with(func(m *module) { m.Image, m.KeepNothing = "base:2", true })},
	{name: "disable with another policy", from: plain(), to: plain().with(func(m *module) { m.Enabled, m.KeepImage, m.Allow = false, true, nil })},
	{name: "go on after a kill in a helper", from: plain(), to: plain().with(func(m *module) { m.Image = "base:2" }), spoil: func(w *world) {
		mend := w.spoilCall("exec", func(context.Context, *exec.Cmd) (int, bool) { w.kill(); return -1, true })
		require.ErrorIs(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Image = "base:2" }))), errKilled)
		mend()
	}},
	{name: "go on after an incomplete create", from: plain(), to: plain().with(func(m *module) { m.Allow = nil }), spoil: func(w *world) {
		w.upgradeMsb("0.8.3").cutShort = true
		require.ErrorIs(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Allow = nil }))), errKilled)
	}},
	{name: "destroy", from: everything()},
}

func (c transition) prepare(w *world) {
	if w.converge(c.from); c.spoil != nil {
		c.spoil(w)
	}
}

func TestAKillAtEveryPoint(t *testing.T) {
	testenv.NotInShort(t)
	sweep(t, kills, 1)
}

func TestAFailureAtEveryPoint(t *testing.T) {
	skipIfShort(t)
	sweep(t, failures, count(41, 1))
}

func sweep(t *testing.T, kinds []faultKind, stride int) {
	s := &striker{kinds: kinds, stride: stride}
	for _, c := range transitions {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				c.prepare(w)
				recovered := 0
				s.strikeEach(w, c.to, func() {}, func(error) {
					warned := w.collectorFailed()
					w.checkRules()
					if recovered++; recovered%3 == 0 {
						w.converge(c.from) // The user changes their mind first.
					}
					w.converge(c.to)
					if warned {
						w.converge(everything()) // What could not be removed goes with the next change to a sandbox.
					}
					w.requireNoOrphans()
				})
			})
		})
	}
	s.report(t)
}

func (s *striker) report(t *testing.T) {
	t.Logf("%d of %d faults", s.tried, s.seed)
	if s.kinds[0] == cut || s.kinds[0] == cutAtWork {
		require.Greater(t, s.cuts, s.tried/2, "most cuts must strike")
	}
}

// collectorFailed reports whether the last apply warned of a secret or a volume that it could not remove.
func (w *world) collectorFailed() bool {
	return strings.Contains(w.warnings, "the next change to a sandbox tries again")
}

// striker strikes each call and write of an apply with each kind of fault, or every stride-th of those.
type striker struct {
	kinds       []faultKind
	stride      int
	seed, tried int
	// cuts counts the applies that a lost connection has failed.
	cuts int
}

// strikeEach applies one saved plan again and again. reset undoes what an apply does outside the store, and judge follows each fault.
func (s *striker) strikeEach(w *world, to module, reset func(), judge func(error)) {
	saved := must(w.plan(w.configure(to)))
	start, warnings := w.snapshot(), w.warnings
	require.NoError(w.t, w.applyPlan(saved))
	points, inBytes := w.points, s.kinds[0] == cut
	if inBytes {
		points = w.link.carried
	}
	w.requireConverged()

	var current fault
	defer func() {
		if w.t.Failed() {
			w.t.Logf("seed %d: %+v", s.seed, current)
		}
	}()
	random := rand.New(rand.NewPCG(uint64(s.seed), 2))
	judged := map[string]bool{}
	for at := range points {
		for _, kind := range s.kinds {
			if s.seed++; (!inBytes && s.seed%s.stride != 0) || (inBytes && random.IntN(s.stride) != 0) {
				continue
			}
			s.tried++
			w.restore(start)
			reset()
			w.configure(to)
			w.startRun()
			current = fault{kind: kind, at: at + 1, lasting: s.tried%2 == 0}
			w.fault, w.warnings = current, warnings
			err := w.applyPlan(saved)
			if errors.Is(err, errCut) {
				s.cuts++
			}
			require.True(w.t, inBytes || w.points >= current.at, "the fault did not strike")
			// Kills with only reads between them leave the same host and state.
			if left := fmt.Sprint(w.changes, " ", w.finished); !errors.Is(err, errKilled) || errors.Is(err, errCut) || !judged[left] {
				judged[left] = errors.Is(err, errKilled)
				judge(err)
			}
		}
	}
}

// A step that no transition takes would never meet a kill.
func TestTheTransitionsTakeEveryStepOfAPlan(t *testing.T) {
	taken := map[string]bool{string(plan.DeferRestart): true} // It changes nothing, and the apply fails right after it.
	note := func(w *world, to module) {
		w.log.Reset()
		require.NoError(w.t, w.apply(w.configure(to)))
		for _, step := range regexp.MustCompile(`"step":"([^"]+)"`).FindAllStringSubmatch(w.log.String(), -1) {
			taken[step[1]] = true
		}
	}
	for _, c := range transitions {
		inWorld(t, func(w *world) {
			c.prepare(w)
			note(w, c.to)
		})
	}
	for _, change := range cloneTransitions() {
		withClone(t, func(c *cloneWorld, m module) { note(c.world, change(c, m)) })
	}
	var all []string
	for _, step := range regexp.MustCompile(`Step = "([^"]+)"`).FindAllStringSubmatch(testenv.ReadFile(t, "../../sandbox/plan/steps.go"), -1) {
		all = append(all, step[1])
	}
	require.ElementsMatch(t, all, slices.Collect(maps.Keys(taken)))
}
