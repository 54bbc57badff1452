package model_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// laterMsb makes the simulated msb a release from 0.7.12 on, in what that does to a sandbox's storage.
type laterMsb struct {
	// cutShort ends the next create of the sandbox before its disk is formatted.
	cutShort bool
	// incomplete is the creation time of the VM that such a create has left.
	incomplete string
	// needsRepair is the state of an older sandbox on macOS.
	needsRepair bool
}

func (w *world) upgradeMsb(version string) *laterMsb {
	later, earlier := &laterMsb{}, w.answer
	w.answer = func(ctx context.Context, cmd *exec.Cmd) (int, error) {
		refuse := func(text string) (int, error) { return 1, errorOf(fmt.Fprintln(cmd.Stderr, "error:", text)) }
		incomplete := later.incomplete != "" && later.incomplete == w.machineID()
		cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return arg == "--net-strict=false" })
		if at := slices.Index(cmd.Args, "--net-strict=true"); at > 0 {
			cmd.Args[at] = "--net-strict"
		}
		switch command := cmd.Args[1]; {
		case command == "--version":
			return 0, errorOf(fmt.Fprintln(cmd.Stdout, "msb", version))
		case command == "doctor":
			require.NotEqual(w.t, "0.7.12", version, "that release's doctor takes no sandbox")
			finding, status := `"status": "ready", "reason": null`, 0
			if incomplete {
				finding, status = `"status": "recovery_required", "reason": "incomplete_creation"`, 2
			} else if later.needsRepair {
				finding, status = `"status": "maintenance_required", "reason": null`, 2
			}
			return status, errorOf(fmt.Fprintf(cmd.Stdout, `{"sandboxes": [{"name": %q, %s}]}`, name, finding))
		case incomplete && (command == "start" || command == "modify"):
			return refuse(`invalid config: sandbox "` + name + `" has an incomplete creation or cleanup; remove or replace it before using it`)
		case later.needsRepair && command == "start":
			return refuse("runtime error: macOS legacy storage requires explicit maintenance recovery")
		case later.cutShort && command == "create":
			must(earlier(ctx, cmd))
			w.machine().halt("Crashed")
			if w.machine().Config.Image.Oci.RootDisk.Path == "" {
				writeDisk(w.msb.rootDisk(w.machine().Config), diskHeader{})
			}
			later.cutShort, later.incomplete = false, w.machineID()
			w.kill()
			return 0, errKilled
		}
		return earlier(ctx, cmd)
	}
	return later
}

func errorOf(_ int, err error) error { return err }

func TestAnApplyGoesOnAfterACreateThatWasKilled(t *testing.T) {
	wider := plain().with(func(m *module) { m.Allow = []string{"a.test", "b.test"} })
	for _, version := range []string{"0.7.12", "0.8.3"} {
		inWorld(t, func(w *world) {
			later := w.upgradeMsb(version)
			w.converge(plain())
			work := w.work()
			later.cutShort = true
			require.ErrorIs(w.t, w.apply(w.configure(wider)), errKilled)
			w.converge(wider.with(func(m *module) { m.PreventRecreate = true }))
			assert.Equal(w.t, work, w.work(), version)
			assert.NotEqual(w.t, later.incomplete, w.machineID(), version)
		})
	}
}

func TestADestroySavesTheWorkOfAVMThatMsbWillNotStart(t *testing.T) {
	for cause, spoil := range map[string]func(*cloneWorld, *laterMsb, module){
		"its create was killed": func(c *cloneWorld, later *laterMsb, m module) {
			later.cutShort = true
			require.ErrorIs(c.t, c.apply(c.configure(m.with(func(m *module) { m.Allow = []string{"a.test", "b.test"} }))), errKilled)
		},
		"it needs a repair": func(c *cloneWorld, later *laterMsb, _ module) {
			later.needsRepair = true
			c.machine().halt("Stopped")
		},
	} {
		t.Run(cause, func(t *testing.T) {
			withClone(t, func(c *cloneWorld, m module) {
				later := c.upgradeMsb("0.8.3")
				c.start(m)
				spoil(c, later, m)
				c.converge(module{})
				assert.True(c.t, c.isSaved())
				c.requireNoOrphans()
			})
		})
	}
}

func TestTheDiskOfAFirstCreateThatWasKilledIsNotKept(t *testing.T) {
	wider := plain().with(func(m *module) { m.Allow = []string{"a.test", "b.test"} })
	for version, next := range map[string]module{"0.7.12": plain(), "0.8.3": wider} {
		inWorld(t, func(w *world) {
			w.upgradeMsb(version).cutShort = true
			require.ErrorIs(w.t, w.apply(w.configure(plain())), errKilled)
			w.converge(next)
			assert.NotEmpty(w.t, w.work(), "%s boots from the disk that was not formatted", version)
			assert.NoDirExists(w.t, w.records("disks", name), version)
		})
	}
}

func TestAVMThatCouldNotStartAgainIsLeftRunning(t *testing.T) {
	inWorld(t, func(w *world) {
		later := w.upgradeMsb("0.8.3")
		w.converge(plain())
		work, boot := w.work(), w.machine().BootID
		later.needsRepair = true
		for _, edit := range []func(*module){func(m *module) { m.Mode = "b" }, func(m *module) { m.Allow = []string{"a.test", "b.test"} }} {
			require.ErrorContains(w.t, w.apply(w.configure(plain().with(edit))), "Run `msb self repair --sandbox dev`")
			require.Equal(w.t, boot, w.machine().BootID)
		}
		narrower := plain().with(func(m *module) { m.Allow = nil })
		require.ErrorContains(w.t, w.apply(w.configure(narrower)), "the VM was stopped, and its disk is kept")
		later.needsRepair = false
		w.converge(narrower)
		assert.Equal(w.t, work, w.work())
	})
}

func TestAReportOfAnUnknownShapeChangesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(everything())
		before, boot := w.snapshot(), w.machine().BootID
		for _, key := range []string{"policy", "labels", "mounts", "root_disk", "reference", "secrets", "memory_mib", "env"} {
			mend := w.spoilCall("inspect", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
				must(fmt.Fprint(cmd.Stdout, strings.ReplaceAll(string(w.machine().report()), `"`+key+`":`, `"new_`+key+`":`)))
				return 0, true
			})
			for _, m := range []module{everything(), {}} {
				require.ErrorContains(w.t, w.apply(w.configure(m)), key+" is missing")
				w.requireIntact(before)
				require.Equal(w.t, boot, w.machine().BootID)
			}
			mend()
		}
		w.converge(everything())
		assert.Equal(w.t, boot, w.machine().BootID)
	})
}

func TestAJournalOfAnUnknownShapeIsNoLostDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		before := w.snapshot()
		check(os.WriteFile(filepath.Join(w.msb.dir("sandboxes", name), "root-disk.json"), []byte(`{"schema": "microsandbox.runtime-root-disk/2"}`), 0o600))
		require.ErrorContains(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Allow = []string{"a.test", "b.test"} }))), "does not know that shape")
		w.requireIntact(before)
	})
}

func TestTheAdviceForADisksDamagedRecordKeepsTheDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(plain())
		work, wider := w.work(), plain().with(func(m *module) { m.Allow = []string{"a.test", "b.test"} })
		w.converge(wider)
		record := w.records("disks", name, "disk.json")
		check(os.WriteFile(record, []byte("{"), 0o600))
		err := w.apply(w.configure(plain()))
		require.ErrorContains(w.t, err, "move it away if `msb ls` still lists the sandbox")
		assert.NotContains(w.t, err.Error(), "delete")
		check(os.Remove(record))
		w.converge(plain())
		assert.Equal(w.t, work, w.work())
	})
}
