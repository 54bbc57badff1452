package model_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnApplyRestartsNoVMThatItsPlanLeftRunning(t *testing.T) {
	faster := everything().with(func(m *module) { m.CPUs = 2 })
	for cause, spoil := range map[string]func(*world){
		"msb refuses the live change": func(w *world) {
			w.spoilCall("modify", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
				if w.machine().Active == nil {
					return 0, false
				}
				fmt.Fprint(cmd.Stdout, `{"applied":false,"changes":[{"field":"cpus","disposition":"requires restart"}]}`)
				return 1, true
			})
		},
		"on_start has ended since the plan": func(w *world) { w.machine().Started = nil },
		"the VM was changed since the plan": func(w *world) { check(w.machine().Active.set("--env=MODE=by hand", nil)) },
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.converge(everything())
				boot, saved := w.machine().BootID, must(w.plan(w.configure(faster)))
				require.Equal(w.t, "live: cpus goes from 1 to 2", saved[0].planned.text("last_change"))
				spoil(w)
				require.ErrorContains(w.t, w.applyPlan(saved), "the plan did not say so")
				require.Equal(w.t, boot, w.machine().BootID)

				w.converge(faster)
				require.Contains(w.t, w.planWarnings, "will be restarted")
				require.Contains(w.t, w.lastChange(), "restart, disk kept")
				require.NotEqual(w.t, boot, w.machine().BootID)
			})
		})
	}
}

func TestALiveChangeThatMsbRefuses(t *testing.T) {
	inWorld(t, func(w *world) {
		start := everything().with(func(m *module) { m.Allow = []string{"stored.test"} })
		w.converge(start)
		boot := w.machine().BootID
		w.spoilCall("modify", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
			fmt.Fprint(cmd.Stderr, "error: that requires restart")
			return 1, true
		})
		require.Error(w.t, w.apply(w.configure(start.with(func(m *module) { m.CPUs = 2 }))))
		w.converge(start)
		require.Equal(w.t, boot, w.machine().BootID, "undoing the change keeps the agent's processes")

		w.removeLast = true
		require.ErrorContains(w.t, w.apply(w.configure(start.with(func(m *module) { m.Stored = "" }))), "the VM was stopped")
		require.Nil(w.t, w.machine().Active)
	})
}

func TestAHelperIsNotRemovedAfterAStopHasFailed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		w.converge(plain().with(func(m *module) { m.Allow = nil }))
		w.spoilCall("stop", func(context.Context, *exec.Cmd) (int, bool) { return 1, true })
		// Removing the helper would clear its name from the disk's record.
		path := w.records("disks", name, "disk.json")
		record := overlay(must(os.ReadFile(path)), []byte(`{"record": {"helper": "dev-disk-left"}}`))
		check(os.WriteFile(path, record, 0o600))
		require.ErrorContains(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Allow, m.Mode = nil, "b" }))), "`msb stop`")
		require.Equal(w.t, string(record), string(must(os.ReadFile(path))))
	})
}

func TestAStoreThatLooksEmptyRemovesNothingFromAState(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(everything())
		mounted := w.snapshot()
		check(os.RemoveAll(w.msb.Home))
		check(os.Mkdir(w.msb.Home, 0o700))
		clear(w.msb.Machines)
		clear(w.msb.Volumes)
		for _, m := range []module{{}, everything().with(func(m *module) { m.Mode = "b" })} {
			err := w.apply(w.configure(m))
			require.ErrorContains(w.t, err, "empty or another store")
			require.ErrorContains(w.t, err, "take_over")
			require.Subset(w.t, slices.Collect(maps.Keys(w.state)), []string{dev, "msb_volume.data", "msb_secret.file", "msb_secret.namesake", "msb_secret.stored"})
		}
		unmounted := w.snapshot()
		w.restoreHost(mounted)
		w.converge(everything())
		w.requireIntact(mounted)

		w.restore(unmounted)
		w.takeOver = true
		w.converge(everything())
	})
}

func TestATagThatHasMovedIsAnImageChange(t *testing.T) {
	const old, moved = "sha256:111111111111", "sha256:222222222222"
	tagged := plain().with(func(m *module) { m.Image = "agent:latest" })
	inWorld(t, func(w *world) {
		w.msb.Images["agent:latest"], w.msb.Images["agent:1"] = old, old
		w.converge(tagged)
		work, wider := w.work(), tagged.with(func(m *module) { m.Allow = []string{"a.test", "b.test"} })
		saved := must(w.plan(w.configure(wider)))
		w.msb.Images["agent:latest"] = moved
		before := w.snapshot()
		active, _ := w.checkRules()
		require.True(w.t, active, "the agent works on until an apply")
		require.ErrorContains(w.t, w.applyPlan(saved), "which the plan did not say")

		for _, m := range []module{tagged, wider} {
			w.restore(before)
			w.converge(m)
			require.Regexp(w.t, "^restart, disk lost outside ~ and the workdir: .*the image agent:latest changes from "+old+" to "+moved, w.lastChange())
			require.Equal(w.t, moved, w.machine().Config.Digest)
			require.Contains(w.t, string(must(os.ReadFile(w.records("disks", name, "disk.json")))), moved, "the disk was pruned for the new image")
			require.Equal(w.t, work, w.work())
		}

		// The old image under its other name is no change to the disk.
		for _, m := range []module{wider.with(func(m *module) { m.KeepImage = true }), wider.with(func(m *module) { m.Image = "agent:1" })} {
			w.restore(before)
			require.NoError(w.t, w.apply(w.configure(m)))
			require.Contains(w.t, w.lastChange(), "restart, disk kept")
			require.Equal(w.t, old, w.machine().Config.Digest)
			require.Empty(w.t, must(w.plan(w.configure(m))))
		}

		w.restore(before)
		delete(w.msb.Images, "agent:1")
		require.ErrorContains(w.t, w.apply(w.configure(wider.with(func(m *module) { m.KeepImage = true }))), "has moved to another image")
		require.Equal(w.t, before.msb.Machines[name].BootID, w.machine().BootID)
	})
}
