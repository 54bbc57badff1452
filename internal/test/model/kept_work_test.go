package model_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (w *world) lastChange() string { return w.state[dev].text("last_change") }

func TestThePlanSaysWhatEachChangeCostsTheDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		m := plain()
		w.converge(m)
		require.Equal(w.t, "create, new disk", w.lastChange())
		work := w.work()
		for _, step := range []struct {
			edit func()
			says string
		}{
			{func() { m.Allow = []string{"a.test", "b.test"} }, "restart, disk kept: allow + b.test"},
			{func() { m.CPUs = 2 }, "live: cpus goes from 1 to 2"},
			{func() { m.PreventRecreate = true }, "no restart"},
			{func() { m.Volume, m.Mode = true, "b" }, "restart, disk kept: the mounts or volumes differ; the environment differs in MODE"},
			{func() { m.RootDisk = "8G" }, "restart, disk kept: the root disk grows from 4G to 8G"},
			{func() { m.KeepImage, m.Image, m.Allow = true, "base:2", nil }, "restart, disk kept: allow - a.test, allow - b.test"},
			{func() { m.Enabled = false }, "stop, disk kept"},
			{func() { m.Deny = []string{"a.test"} }, "stays stopped, disk kept: deny + a.test"},
			{func() { m.Enabled = true }, "start, disk kept"},
			{func() { m.KeepImage, m.PreventRecreate = false, false }, "restart, disk lost outside ~ and the workdir: the image changes from base:1 to base:2"},
			{func() { m.Enabled, m.Image, m.KeepNothing = false, "base:1", true }, "stop, disk kept: the image changes from base:2 to base:1"},
		} {
			step.edit()
			changes := must(w.plan(w.configure(m)))
			assert.Equal(w.t, step.says, changes[len(changes)-1].planned.text("last_change"))
			w.converge(m)
			require.Equal(w.t, work, w.work(), step.says)
		}
		m.Enabled, m.PreventRecreate = true, true
		require.ErrorContains(w.t, w.apply(w.configure(m)), "prevent_recreate forbids")
		m.PreventRecreate = false
		w.converge(m)
		assert.Equal(w.t, "start, disk lost, because keep is empty: the image changes from base:2 to base:1", w.lastChange())
		assert.NotEqual(w.t, work, w.work())
		w.converge(module{})
		assert.Contains(w.t, w.planWarnings, "The sandbox dev will be destroyed: Its root disk is lost")
		w.requireNoOrphans()
	})
}

func TestAnUpdateLeavesUnknownOnlyWhatItChanges(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		changes := must(w.plan(w.configure(plain().with(func(m *module) { m.Mode = "b" }))))
		for attribute, value := range entries(changes[0].planned.value) {
			assert.Equal(w.t, attribute != "applied_revision", value.IsKnown(), attribute)
		}
	})
}

// snapshotted leaves the journal that msb writes when a snapshot splits a root disk.
func (w *world) snapshotted() {
	check(os.WriteFile(filepath.Join(w.msb.dir("sandboxes", name), "root-disk.json"), []byte(`{"schema": "microsandbox.runtime-root-disk/1",
		"layers": [{"path": "upper.ext4", "format": "raw"}, {"path": "head.qcow2", "format": "qcow2"}]}`), 0o600))
}

func TestADiskThatMsbCannotMoveIsLostOnlyByAPlanThatSaysSo(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		work, wider := w.work(), plain().with(func(m *module) { m.Allow = []string{"a.test", "b.test"} })
		saved := must(w.plan(w.configure(wider)))
		w.snapshotted()
		require.ErrorContains(w.t, w.applyPlan(saved), "which the plan did not say")
		require.ErrorContains(w.t, w.apply(w.configure(wider.with(func(m *module) { m.PreventRecreate = true }))), "prevent_recreate forbids")
		w.converge(wider.with(func(m *module) { m.Enabled = false }))
		require.Equal(w.t, work, w.work())
		w.converge(wider)
		assert.Contains(w.t, w.planWarnings, "root disk is lost, because a snapshot")
		assert.NotEqual(w.t, work, w.work())
	})
}

func TestAKeptDiskOutlastsItsRecordAndIsNotTakenUnasked(t *testing.T) {
	inWorld(t, func(w *world) {
		off := plain().with(func(m *module) { m.Enabled, m.Allow = false, nil })
		w.converge(plain())
		work := w.work()
		w.converge(off)
		check(os.Remove(w.records("sandboxes", name+".json")))
		without := w.snapshot()
		delete(w.state, dev)
		require.ErrorContains(w.t, w.apply(w.configure(plain())), w.records("disks", name))
		w.restore(without)
		w.converge(plain())
		require.Equal(w.t, work, w.work())
	})
}

func TestAFailedApplyLeavesNoVMWithMoreThanWasAskedFor(t *testing.T) {
	const stopped = "the VM was stopped, and its disk is kept"
	for command, edit := range map[string]func(*module){
		"image inspect": func(m *module) { m.Allow = nil },
		"create":        func(m *module) { m.Deny = []string{"a.test"} },
		"volume ls":     func(m *module) { m.Volume = false },
		"modify":        func(m *module) { m.Stored = "" },
	} {
		inWorld(t, func(w *world) {
			start := everything().with(func(m *module) { m.Allow = []string{"a.test", "stored.test"} })
			w.converge(start)
			work := w.work()
			w.removeLast = true
			changes := must(w.plan(w.configure(start.with(edit))))
			mend := w.spoilCall(command, func(_ context.Context, cmd *exec.Cmd) (int, bool) {
				fmt.Fprint(cmd.Stderr, "error: it broke")
				return 1, true
			})
			require.ErrorContains(w.t, w.applyPlan(changes), stopped, command)
			require.True(w.t, w.machine() == nil || w.machine().Active == nil, command)
			mend()
			w.converge(start.with(edit))
			require.Equal(w.t, work, w.work())
		})
	}
}

func TestAFailedApplyThatOnlyWidensLeavesTheVMRunning(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		boot := w.machine().BootID
		require.ErrorContains(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Image, m.Allow = "missing:1", []string{"a.test", "b.test"} }))), "has no image")
		require.Equal(w.t, boot, w.machine().BootID)
	})
}

func TestASecretIsRemovedFromAGuestThatDoesNotAnswer(t *testing.T) {
	inWorld(t, func(w *world) {
		start := everything().with(func(m *module) { m.Allow = []string{"stored.test"} })
		w.converge(start)
		w.spoilCall("exec", func(ctx context.Context, _ *exec.Cmd) (int, bool) { <-ctx.Done(); return -1, true })
		w.removeLast = true
		require.Error(w.t, w.apply(w.configure(start.with(func(m *module) { m.Stored = "" }))))
		require.NotContains(w.t, w.machine().Values, "STORED")
		w.converge(start.with(func(m *module) { m.Enabled = false }))
	})
}

func TestAMountThatHasGoneKeepsNoVMRunning(t *testing.T) {
	inWorld(t, func(w *world) {
		start := plain().with(func(m *module) { m.Mount = filepath.Join(w.dir, "checkout") })
		check(os.MkdirAll(filepath.Join(start.Mount, ".git"), 0o700))
		w.converge(start)
		work, before := w.work(), w.snapshot()
		check(os.Rename(start.Mount, start.Mount+"-moved"))

		require.ErrorContains(w.t, w.apply(w.configure(start.with(func(m *module) { m.Mode = "b" }))), "does not exist")
		require.Equal(w.t, "Running", w.machine().Status, "a plan that takes nothing away just fails")
		for _, narrow := range []func(*module){func(m *module) { m.Allow = nil }, func(m *module) { m.ReadOnly = true }} {
			w.restore(before)
			err := w.apply(w.configure(start.with(narrow)))
			require.ErrorContains(w.t, err, "does not exist")
			require.ErrorContains(w.t, err, "the VM was stopped")
			require.Equal(w.t, "Stopped", w.machine().Status)
		}
		w.restore(before)
		w.converge(start.with(func(m *module) { m.Enabled = false }))
		require.Equal(w.t, work, w.work())
		w.converge(module{})
		w.requireNoOrphans()
	})
}
