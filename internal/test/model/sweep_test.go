package model_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// transitions cover the create, each cost of update, and the destroy of every resource.
var transitions = []struct {
	name     string
	from, to module
}{
	{"create", module{}, everything()},
	{"rotate", everything(), everything().with(func(m *module) { m.FromFile, m.Stored, m.CPUs = mark+"file-2", mark+"stored-2", 2 })},
	{"restart", everything(), everything().with(func(m *module) { m.Mode, m.RootDisk = "b", "8G" })},
	{"disable", plain(), plain().with(func(m *module) { m.Enabled, m.HostWhenOff, m.Mode = false, true, "b" })},
	{"enable", plain().with(func(m *module) { m.Enabled, m.HostWhenOff = false, true }), plain()},
	{"recreate with less", everything(), plain().with(func(m *module) { m.Image = "base:2" })},
	{"move the disk", plain(), plain().with(func(m *module) { m.Allow = nil })},
	{"prune and grow the disk", plain(), plain().with(func(m *module) { m.Image, m.RootDisk = "base:2", "8G" })},
	{"disable with another policy", plain(), plain().with(func(m *module) { m.Enabled, m.KeepImage, m.Allow = false, true, nil })},
	{"destroy", everything(), module{}},
}

func TestAKillAtEveryPoint(t *testing.T) { sweep(t, kills, count(19, 1)) }

func TestAFailureAtEveryPoint(t *testing.T) {
	skipIfShort(t)
	sweep(t, failures, count(41, 1))
}

// sweep strikes each call and write of each transition with each kind of fault, or every stride-th of those.
func sweep(t *testing.T, kinds []faultKind, stride int) {
	var seed, tried int
	for _, c := range transitions {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.converge(c.from)
				start := w.snapshot()
				w.converge(c.to)
				var current fault
				recovered := map[string]bool{}
				defer func() {
					if w.t.Failed() {
						w.t.Logf("seed %d: %+v", seed, current)
					}
				}()
				for at := range w.points {
					for _, kind := range kinds {
						if seed++; seed%stride != 0 {
							continue
						}
						tried++
						w.restore(start)
						current = fault{kind: kind, at: at + 1, lasting: tried%2 == 0}
						w.fault = current
						err := w.apply(w.configure(c.to))
						require.GreaterOrEqual(w.t, w.points, current.at, "the fault did not strike")
						// Kills with only reads between them leave the same host and state.
						if errors.Is(err, errKilled) {
							left := fmt.Sprint(w.changes, " ", w.finished)
							if recovered[left] {
								continue
							}
							recovered[left] = true
						}
						warned := strings.Contains(w.warnings, "the next change to a sandbox tries again")
						w.checkRules()
						if tried%3 == 0 {
							w.converge(c.from) // The user changes their mind first.
						}
						w.converge(c.to)
						if warned {
							w.converge(everything()) // What could not be removed goes with the next change to a sandbox.
						}
						w.requireNoOrphans()
					}
				}
			})
		})
	}
	t.Logf("%d of %d faults", tried, seed)
}
