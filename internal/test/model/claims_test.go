package model_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/stretchr/testify/require"
)

// Every resource of every state wants the same name.
const contested = "shared"

// party is one resource in one state, from its create or import on.
type party struct {
	instance
	address string
	// dir is where it was created, which is its owner.
	dir int
	// abandoned means that no state received it.
	abandoned bool
	// imported is what it may take, until an apply has.
	imported string
}

// contest is several states, in several directories, that act on two stores. What it knows of
// who holds what comes from watching the stores, and never from the provider's records.
type contest struct {
	*world
	random *rand.Rand
	dirs   []string
	stores []store
	at     int
	states [3]map[string]*party
	// holders has, for each object, the parties that may hold it. true marks those that surely do.
	holders map[string]map[*party]bool
	history []string
	seen    map[string]int
}

func TestNothingIsChangedByAResourceThatDoesNotHoldIt(t *testing.T) {
	skipIfShort(t)
	seen := contend(t, count(2, 60), "msb_sandbox", "msb_volume", "msb_secret", "msb_egress_policy", "msb_image")
	for _, event := range []string{"refused", "in another store", "killed", "finished", "imported", "taken over", "removed"} {
		require.NotZero(t, seen[event], "no step was %s", event)
	}
}

// contend counts what has happened in its contests.
func contend(t *testing.T, seeds int, kinds ...string) map[string]int {
	seen := map[string]int{}
	for _, kind := range kinds {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, ",seed=", seed), func(t *testing.T) {
				t.Chdir(t.TempDir())
				inWorld(t, func(w *world) {
					c := newContest(w, seed, seen)
					defer func() {
						if w.t.Failed() {
							w.t.Logf("after:\n%s", strings.Join(c.history, "\n"))
						}
					}()
					for range 60 {
						c.step(kind)
					}
				})
			})
		}
	}
	t.Log(seen)
	return seen
}

func newContest(w *world, seed int, seen map[string]int) *contest {
	c := &contest{world: w, random: rand.New(rand.NewPCG(uint64(seed), 1)), holders: map[string]map[*party]bool{}, seen: seen}
	second := clone(w.msb)
	second.Home += "2"
	check(os.Mkdir(second.Home, 0o700))
	w.owner, c.stores = "", []store{w.msb, second}
	for _, name := range []string{"here", "there"} {
		c.dirs = append(c.dirs, filepath.Join(w.dir, name))
		check(os.Mkdir(filepath.Join(w.dir, name), 0o700))
	}
	for i := range c.states {
		c.states[i] = map[string]*party{}
	}
	var base bytes.Buffer
	archive := tar.NewWriter(&base)
	check(archive.WriteHeader(&tar.Header{Name: "usr/bin/apt-get", Mode: 0o755}))
	check(archive.Close())
	check(os.WriteFile(filepath.Join(w.dir, "base.tar"), base.Bytes(), 0o600))
	return c
}

func (c *contest) note(format string, args ...any) {
	c.history = append(c.history, fmt.Sprintf(format, args...))
}

func (c *contest) key(kind, name string) string { return fmt.Sprint(c.at, " ", kind, " ", name) }

func (c *contest) policyPath() string { return filepath.Join(c.msb.Home, "net.yaml") }

// objects describes all that this store has, so that any change shows.
func (c *contest) objects() map[string]string {
	found := map[string]string{}
	if record, err := os.ReadFile(c.records("sandboxes", contested+".json")); err == nil {
		found[c.key("msb_sandbox", contested)] = string(record)
	}
	for name, vm := range c.msb.Machines {
		found[c.key("msb_sandbox", name)] += string(encode(vm))
	}
	for name, volume := range c.msb.Volumes {
		found[c.key("msb_volume", name)] = volume.CreatedAt
	}
	for reference, digest := range c.msb.Images {
		found[c.key("msb_image", reference)] = digest
	}
	for _, path := range must(filepath.Glob(c.records("secrets", "*.json"))) {
		// A refresh notes that a state has the secret, which changes nothing of the secret itself.
		record := decode[struct{ Record map[string]json.RawMessage }](must(os.ReadFile(path))).Record
		delete(record, "unconfirmed_owner")
		found[c.key("msb_secret", strings.TrimSuffix(filepath.Base(path), ".json"))] = string(encode(record))
	}
	if content, err := os.ReadFile(c.policyPath()); err == nil {
		found[c.key("msb_egress_policy", contested)] = string(content)
	}
	return found
}

// named lists the objects that a party's state says it has.
func (c *contest) named(p *party) []string {
	switch kind := kindOf(p.address); kind {
	case "msb_secret":
		id, _, _ := strings.Cut(p.text("revision"), ".")
		return []string{c.key(kind, id)}
	case "msb_image":
		return []string{c.key(kind, p.text("reference")), c.key(kind, contested+":latest")}
	default:
		return []string{c.key(kind, contested)}
	}
}

func (c *contest) declare(address string) block {
	variant := pick(c.random, "a", "a", "b")
	switch kindOf(address) {
	case "msb_sandbox":
		return declare(address, `{"name": %q, "image": "base:1", "env": {"MODE": %q}, "enabled": %t}`, contested, variant, c.random.IntN(4) > 0)
	case "msb_volume":
		return declare(address, `{"name": %q}`, contested)
	case "msb_secret":
		return declare(address, `{"name": "SHARED", "hosts": ["a.test"], "value_wo": %q}`, mark+variant)
	case "msb_image":
		return declare(address, `{"name": %q, "base": %q, "aliases": [%q], "env": {"MODE": %q}}`, contested, "rootfs://"+c.dir+"/base.tar", contested+":latest", variant)
	}
	return declare(address, `{"path": %q, "allow": ["%s.test"]}`, c.policyPath(), variant)
}

func (c *contest) enter(dir int) int {
	check(os.Chdir(c.dirs[dir]))
	return dir
}

func (c *contest) step(kind string) {
	r := c.random
	which, address := r.IntN(len(c.states)), kind+pick(r, ".a", ".a", ".b")
	// A policy's file is in no store.
	if c.stores[c.at], c.at = c.msb, 0; r.IntN(8) == 0 && kind != "msb_egress_policy" {
		c.at = 1
	}
	c.msb, c.takeOver, c.state = c.stores[c.at], r.IntN(12) == 0, map[string]instance{}
	dir, state := c.enter(pick(r, 0, 0, 0, 1)), c.states[which]
	p := state[address]
	c.note("state %d, %s, directory %d, store %d, take_over %t:", which, address, dir, c.at, c.takeOver)
	var blocks []block
	switch roll := r.IntN(20); {
	case p != nil && roll == 0:
		c.note("  lose the state")
		delete(state, address)
		return
	case p == nil && roll < 4:
		if p = c.importOne(address, dir); p != nil {
			state[address] = p
		}
		return
	case p == nil || roll < 12:
		blocks = []block{c.declare(address)}
	}
	if p != nil {
		c.state[address] = p.instance
	}
	before := c.objects()
	changes, err := c.plan(blocks)
	c.note("  planned %d changes to %d resources: %v %s", len(changes), len(blocks), err, c.warnings)
	require.Equal(c.t, before, c.objects(), "a plan changed an object")
	if fresh, kept := c.state[address]; kept {
		p.instance = fresh
	} else if p != nil {
		c.requireDisplaced(p, before)
		delete(state, address)
		p = nil
	}
	if c.requireReason(err, kind, p, dir); err != nil || len(changes) == 0 {
		return
	}
	// The plan may be applied in another directory.
	if r.IntN(5) == 0 {
		dir = c.enter(1 - dir)
		c.note("  apply in directory %d", dir)
	}
	c.applyChange(changes[0], state, p, dir)
}

func (c *contest) importOne(address string, dir int) *party {
	kind, id := kindOf(address), contested
	if kind == "msb_image" {
		references := slices.DeleteFunc(slices.Sorted(maps.Keys(c.msb.Images)), func(reference string) bool { return strings.HasSuffix(reference, ":latest") })
		id = pick(c.random, append(references, "none:1")...)
	}
	before := c.objects()
	c.startRun()
	response := must(c.server.ImportResourceState(c.ctx, &tfprotov6.ImportResourceStateRequest{TypeName: kind, ID: id}))
	err := c.hear(response.Diagnostics)
	c.note("  import %s: %v", id, err)
	require.Equal(c.t, before, c.objects(), "an import changed an object before any apply")
	if err != nil {
		return nil
	}
	found := response.ImportedResources[0]
	p := &party{instance: c.unwire(address, found.State, found.Private), address: address, dir: dir, imported: c.key(kind, id)}
	c.hold(p.imported, p, false)
	return p
}

func (c *contest) hold(object string, p *party, surely bool) {
	if c.holders[object] == nil {
		c.holders[object] = map[*party]bool{}
	}
	c.holders[object][p] = surely
}

// requireDisplaced is for a resource that a refresh took out of its state.
func (c *contest) requireDisplaced(p *party, objects map[string]string) {
	for _, object := range c.named(p) {
		require.False(c.t, c.holders[object][p] && objects[object] != "", "a state forgot %s, which it holds", object)
	}
	for object, holders := range c.holders {
		if holders[p] {
			require.Contains(c.t, c.warnings, "another msb store", "a state forgot %s without a word", object)
		}
	}
}

// requireReason shows that an error has a cause: above all, that a killed create is not in the way of the next.
func (c *contest) requireReason(err error, kind string, p *party, dir int) {
	switch {
	case err == nil:
		return
	case strings.Contains(err.Error(), "is in another msb store"):
		c.seen["in another store"]++
		return
	case strings.Contains(err.Error(), "may hold someone's data"):
		// A kill in another owner's msb has left a directory that msb does not list.
		require.DirExists(c.t, filepath.Join(c.msb.Home, "volumes", contested))
		return
	case p != nil && kind != "msb_egress_policy": // A policy's state has no owner.
		dir = p.dir
	}
	require.ErrorContains(c.t, err, "take_over")
	require.False(c.t, c.takeOver, "take_over did not help: %v", err)
	object := c.key(kind, contested)
	if kind == "msb_image" {
		object += ":latest"
	}
	for other := range c.holders[object] {
		if other != p && (!other.abandoned || other.dir != dir) {
			c.seen["refused"]++
			return
		}
	}
	require.Fail(c.t, "refused, although nobody holds it", "%v", err)
}

func (c *contest) applyChange(planned change, state map[string]*party, p *party, dir int) {
	address, creating, removing := planned.address, p == nil, planned.planned.value.IsNull()
	if creating {
		p = &party{address: address, dir: dir}
	}
	if kindOf(address) == "msb_image" && !removing {
		c.build(planned.planned)
	}
	switch c.random.IntN(8) {
	case 0:
		c.fault = fault{kind: pick(c.random, kills...), at: 1 + c.random.IntN(1+c.random.IntN(12))}
	case 1:
		c.dropResults = true
	case 2:
		if far {
			c.fault = fault{kind: pick(c.random, cut, stall), at: 1 + c.random.IntN(1+c.random.IntN(8000))}
		}
	}
	c.note("  apply with the fault %+v, dropping the result: %t", c.fault, c.dropResults)
	before := c.objects()
	c.startRun()
	planned.settled = false
	err := c.applyPlan([]change{planned})
	c.dropResults = false
	c.note("  gave: %v", err)
	killed, after := errors.Is(err, errKilled), c.objects()
	if !killed {
		c.requireReason(err, kindOf(address), p, dir)
	}
	if result, kept := c.state[address]; kept {
		p.instance, state[address] = result, p
	} else {
		delete(state, address)
	}
	p.abandoned = creating && killed

	var acquired []string
	if err == nil && !removing {
		acquired = c.named(p)
	}
	for object := range maps.Keys(merge(before, after)) {
		shared := kindOf(address) == "msb_image"
		changed, has := before[object] != after[object], slices.Contains(acquired, object)
		// An image's import brings its aliases, and counts in any store, as its holder does.
		sameImage := shared && p.imported != "" && before[object] != "" && before[object] == before[fmt.Sprint(c.at)+p.imported[1:]]
		entitled := p.imported == object || sameImage || (c.takeOver && !removing)
		for other, surely := range c.holders[object] {
			inherited := other.abandoned && other.dir == p.dir
			switch {
			case other == p:
			case !entitled && !inherited:
				require.False(c.t, surely && (changed || (has && !shared)), "%s was changed or taken by a resource that does not hold it", object)
			case has && (changed || !shared):
				c.seen[choose(inherited, "finished", choose(c.takeOver, "taken over", "imported"))]++
				delete(c.holders[object], other)
			case err == nil || killed:
				c.holders[object][other] = false
			}
		}
		switch {
		case after[object] == "":
			c.seen["removed"]++
			delete(c.holders, object)
		case has:
			c.hold(object, p, true)
		case killed:
			// What it made is surely its own. Of the rest it may have taken or released any.
			c.hold(object, p, before[object] == "" && creating)
		case err == nil:
			delete(c.holders[object], p)
		}
	}
	if killed {
		c.seen["killed"]++
	} else if err == nil {
		p.imported = ""
	}
}

func merge(a, b map[string]string) map[string]string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}
