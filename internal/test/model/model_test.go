package model_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// theirs names a volume that somebody else made.
const theirs = "theirs"

// walk is one random sequence of steps.
type walk struct {
	*world
	random  *rand.Rand
	module  module
	history []string
	// cure undoes the one thing that may rightly make an apply fail, and is nil without one.
	cure func()
	// lost are the records of the secrets of a lost state, which nothing can tell from another workspace's.
	lost []string
	// recordDeleted means that the record has been deleted by hand at some time.
	recordDeleted bool
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestRandomSequencesKeepTheRules(t *testing.T) {
	seeds, steps := count(3, 40), 30
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := &walk{world: w, random: rand.New(rand.NewPCG(uint64(seed), 0)), module: everything()}
				defer func() {
					if w.t.Failed() {
						w.t.Logf("seed %d, after:\n%s", seed, strings.Join(s.history, "\n"))
					}
				}()
				s.run(steps)
			})
		})
	}
	t.Logf("%d sequences of %d steps", seeds, steps)
}

func (s *walk) note(format string, args ...any) {
	s.history = append(s.history, fmt.Sprintf(format, args...))
}

func (s *walk) run(steps int) {
	must(s.msb.run(invocation{args: []string{"volume", "create", theirs}}))
	for range steps {
		switch roll := s.random.IntN(10); {
		case s.cure != nil && roll < 4:
			s.heal()
		case roll < 3:
			s.meddle()
		default:
			s.editAndApply()
		}
		s.checkRules()
	}
	s.heal()
	s.note("apply everything, then destroy")
	// What a fault kept from being removed goes with the next change to a sandbox.
	s.converge(everything().with(func(m *module) { m.Mode = "last" }))
	s.requireNoOrphans(s.lost...)
	s.converge(module{})
	s.requireNoOrphans(s.lost...)
	require.Contains(s.t, s.msb.Volumes, theirs)
}

func (s *walk) heal() {
	if s.cure != nil {
		s.note("undo the obstacle")
		s.cure()
		s.cure = nil
	}
}

func (s *walk) edit() {
	m, r := &s.module, s.random
	toggle := func(flag *bool) func() { return func() { *flag = !*flag } }
	rotate := func(value *string, kind string) func() {
		return func() { *value = pick(r, mark+kind, mark+kind+"-2", mark+kind+"-3", "") }
	}
	pick(r,
		toggle(&m.Enabled), toggle(&m.Enabled), toggle(&m.HostWhenOff), toggle(&m.KeepImage), toggle(&m.KeepNothing), toggle(&m.Volume), toggle(&m.Docker), toggle(&m.OnStart), toggle(&m.Namesake),
		rotate(&m.FromFile, "file"), rotate(&m.Stored, "stored"), rotate(&m.Stored, "stored"),
		func() { m.Enabled = true },
		func() { m.Image = pick(r, "base:1", "base:2") },
		func() { m.Mode = pick(r, "a", "b") },
		func() { m.CPUs, m.Memory = pick[int64](r, 1, 2), pick(r, "512M", "1G", "2G") },
		func() { m.RootDisk = pick(r, "4G", "8G") },
		func() { m.Allow = pick(r, nil, []string{"a.test"}, []string{"*.b.test", "stored.test", "file.test"}) },
		func() { m.Deny = pick(r, nil, nil, []string{"x.b.test"}, []string{"a.test"}) },
	)()
}

func (s *walk) editAndApply() {
	for range s.random.IntN(3) {
		s.edit()
	}
	m := s.module
	switch s.random.IntN(20) {
	case 0:
		m = module{}
	case 1:
		m.Deny = []string{"stored.test"}
	case 2, 3:
		m.PreventRecreate = true
	}
	var planned fault
	if s.random.IntN(5) < 2 {
		planned = fault{kind: pick(s.random, slices.Concat(kills, failures)...), at: 1 + s.random.IntN(1+s.random.IntN(30)), lasting: s.random.IntN(3) == 0}
	}
	s.fault, s.removeLast, s.replan = planned, m.Sandbox && s.random.IntN(2) == 0, s.random.IntN(4) == 0
	s.note("apply %+v with the fault %+v", m, planned)
	s.points = 0
	paused := s.machine() != nil && s.machine().Status == "Paused"
	err := s.apply(s.configure(m))
	s.fault = fault{}
	s.note("  gave: %v", err)
	struck := planned.at > 0 && s.points >= planned.at
	switch {
	case m.deniesASecret():
		require.Error(s.t, err, "closed network: a secret's host is denied")
	case s.cure != nil || errors.Is(err, errKilled):
	case err == nil && !struck:
		s.requireConverged()
	case s.recordDeleted && strings.Contains(fmt.Sprint(err), "All that is left of it is its root disk"):
		// Nothing says whose the disk is, so it is taken only when asked for.
		s.takeOver = true
		s.converge(everything())
		s.takeOver = false
	case paused && !struck && strings.Contains(fmt.Sprint(err), "is not ready. Make a new plan"):
		// A plan cannot ask a paused guest whether it is ready, so only the next plan shows the restart.
		s.converge(m)
	case m.PreventRecreate && !struck:
		require.ErrorContains(s.t, err, "prevent_recreate")
	default:
		require.True(s.t, struck, "an apply failed for no reason: %v", err)
	}
}

// meddle changes the host behind Terraform's back.
func (s *walk) meddle() {
	vm, record := s.machine(), s.records("sandboxes", name+".json")
	changes := map[string]func(){"delete the shell": func() { _ = os.Remove(choose(far, s.state[dev].text("shell"), s.shellPath())) }}
	if s.cure == nil && (vm != nil || !exists(s.msb.dir("sandboxes", name))) {
		changes["put another's VM in its place"] = func() {
			s.removeByHand()
			must(s.msb.run(invocation{args: []string{"create", "base:1", "--name=dev", "--cpus=1", "--label=terraform.owner=" + pick(s.random, "", "you")}}))
			s.machine().Foreign, s.cure = true, s.removeByHand
		}
		if content, err := os.ReadFile(record); err == nil {
			if _, inState := s.state[dev]; inState {
				changes["delete the record"] = func() { check(os.Remove(record)); s.recordDeleted = true }
			}
			changes["spoil the record"] = func() {
				check(os.WriteFile(record, pick(s.random, content[:len(content)/2], []byte(`{"version":2,"record":{}}`)), 0o600))
				s.cure = func() { check(os.WriteFile(record, content, 0o600)) }
			}
		}
		changes["lose the state"] = func() {
			s.lost, s.state = append(s.lost, must(filepath.Glob(s.records("secrets", "*.json")))...), map[string]instance{}
			s.takeOver = true
			s.converge(everything())
			s.takeOver = false
		}
	}
	if vm != nil && s.cure == nil {
		changes["remove the VM"] = s.removeByHand
		changes["report another status"] = func() {
			status := vm.Status
			vm.Status, s.cure = pick(s.random, "Hibernating", "Starting"), func() { s.machine().Status = status }
		}
	}
	if vm != nil && s.cure == nil && vm.Status == "Running" {
		values := vm.Values
		changes["stop the VM"] = func() { vm.halt(pick(s.random, "Stopped", "Crashed")) }
		changes["pause the VM"] = func() { vm.Status = "Paused" }
		changes["restart the VM"] = func() { vm.halt("Stopped"); _ = s.msb.start(vm, values) }
		changes["recreate the VM as it was"] = func() { vm.halt("Stopped"); vm.CreatedAt = s.msb.now(); _ = s.msb.start(vm, values) }
		changes["end on_start"] = func() { vm.Started = slices.DeleteFunc(vm.Started, func(run string) bool { return run == "agent" }) }
		changes["change its processors"] = func() { must(vm.modify(invocation{args: []string{"modify", name, "--format", "json", "--cpus=2"}})) }
		changes["change its next boot"] = func() { check(vm.Config.set(pick(s.random, "--env=MODE=by hand", "--max-cpus=8"), nil)) }
	}
	if vm != nil && s.cure == nil && vm.Status == "Stopped" {
		changes["start the VM"] = func() { _ = s.msb.start(vm, s.verdict.told.secrets()) }
	}
	chosen := pick(s.random, slices.Sorted(maps.Keys(changes))...)
	s.note("by hand: %s", chosen)
	changes[chosen]()
}

func (w *world) removeByHand() {
	delete(w.msb.Machines, name)
	check(os.RemoveAll(w.msb.dir("sandboxes", name)))
}
