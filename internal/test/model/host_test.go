package model_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// spoilCall lets answer take each call of one command, until it gives false or mend is called.
func (w *world) spoilCall(command string, answer func(context.Context, *exec.Cmd) (status int, taken bool)) (mend func()) {
	sound := w.answer
	w.answer = func(ctx context.Context, cmd *exec.Cmd) (int, error) {
		if (invocation{args: cmd.Args[1:]}).command() == command {
			if status, taken := answer(ctx, cmd); taken {
				return status, nil
			}
		}
		return w.call(ctx, cmd)
	}
	return func() { w.answer = sound }
}

// requireIntact shows that the VM and the volumes of a snapshot are still there.
func (w *world) requireIntact(before snapshot) {
	require.Equal(w.t, before.msb.Machines[name].CreatedAt, w.machineID())
	require.DirExists(w.t, w.msb.dir("sandboxes", name))
	for volume, listed := range before.msb.Volumes {
		require.Equal(w.t, listed.CreatedAt, w.msb.Volumes[volume].CreatedAt)
		require.DirExists(w.t, w.msb.dir("volumes", volume))
	}
}

func TestOnlyTheGuestsOwnAnswerRestartsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(everything())
		boot := w.machine().BootID
		mend := w.spoilCall("exec", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
			fmt.Fprint(cmd.Stderr, "error: database is locked")
			return 1, true
		})
		require.ErrorContains(w.t, w.apply(w.configure(everything())), "so it was left running")
		require.NotContains(w.t, w.planWarnings, "restarted")
		require.False(w.t, w.state[dev].active())
		mend()
		w.converge(everything())
		require.Equal(w.t, boot, w.machine().BootID)

		w.machine().Started = nil
		w.converge(everything())
		require.NotEqual(w.t, boot, w.machine().BootID)
	})
}

func TestAPassedVariableIsNotForgotten(t *testing.T) {
	t.Setenv("PASSED", "yes")
	sandbox := func(arguments string) []block {
		return []block{declare(dev, `{"name": "dev", "image": "base:1", %s}`, arguments)}
	}
	const passing = `"env_passthrough": ["PASSED"]`
	for what, before := range map[string]func(*world){
		"taken out by an apply that failed": func(w *world) {
			require.NoError(w.t, w.apply(sandbox(passing)))
			defer w.spoilCall("start", func(context.Context, *exec.Cmd) (int, bool) { return 1, true })()
			require.Error(w.t, w.apply(sandbox(`"enabled": true`)))
		},
		"added while an outdated VM is kept": func(w *world) {
			require.NoError(w.t, w.apply(sandbox(`"docker": {}`)))
			require.NoError(w.t, w.apply(sandbox(`"enabled": false, "prevent_recreate": true, `+passing)))
			require.NoError(w.t, w.apply(sandbox(`"docker": {}, `+passing)))
			require.Equal(w.t, "yes", w.machine().Config.variable("PASSED"))
		},
	} {
		inWorld(t, func(w *world) {
			before(w)
			require.NoError(w.t, w.apply(sandbox(passing)), what)
			require.Equal(w.t, "yes", w.machine().Config.variable("PASSED"), what)
		})
	}
}

func TestAPausedSandboxIsResumed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.converge(everything())
		boot := w.machine().BootID
		w.machine().Status = "Paused"
		require.Equal(w.t, nowhere, w.shell())
		w.converge(everything())
		require.Contains(w.t, w.planWarnings, "will be resumed")
		require.Equal(w.t, boot, w.machine().BootID)
		for _, m := range []module{everything().with(func(m *module) { m.Enabled = false }), {}} {
			w.converge(everything())
			w.machine().Status = "Paused"
			w.converge(m)
		}
	})
}

func TestAnMsbThatCannotBeBelievedDestroysNothing(t *testing.T) {
	testenv.NotInShort(t)
	printing := func(text string) func(context.Context, *exec.Cmd) (int, bool) {
		return func(_ context.Context, cmd *exec.Cmd) (int, bool) {
			fmt.Fprint(cmd.Stdout, text)
			return 0, true
		}
	}
	inWorld(t, func(w *world) {
		w.converge(everything())
		before := w.snapshot()
		for _, command := range []string{"inspect", "volume ls"} {
			for _, c := range []struct {
				wanted string
				answer func(context.Context, *exec.Cmd) (int, bool)
			}{
				{"was stopped: no answer in 2m0s", func(ctx context.Context, _ *exec.Cmd) (int, bool) { <-ctx.Done(); return -1, true }},
				{"was killed by a signal", func(context.Context, *exec.Cmd) (int, bool) { return -1, true }},
				{"printed more than 32 MiB", func(ctx context.Context, cmd *exec.Cmd) (int, bool) {
					for chunk := make([]byte, 17<<20); ctx.Err() == nil; {
						_, _ = cmd.Stdout.Write(chunk)
					}
					return -1, true
				}},
				{"exited with status 101", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
					fmt.Fprint(cmd.Stderr, strings.Repeat("panicked: sandbox not found\n", 10_000))
					return 101, true
				}},
				{"cannot read the output", printing("")}, {"cannot read the output", printing("null\n")},
				{"cannot read the output", printing("{}")}, {"cannot read the output", printing("[{}]")},
				{"cannot read the output", printing(string(recordedInspect()))},
			} {
				mend := w.spoilCall(command, c.answer)
				err := w.apply(w.configure(module{}))
				require.ErrorContains(w.t, err, c.wanted)
				require.ErrorContains(w.t, err, "msb "+command)
				require.Less(w.t, len(err.Error()), 20_000)
				mend()
				w.requireIntact(before)
				require.Len(w.t, w.state, len(before.state))
			}
		}
		for status, wanted := range map[string]string{"Hibernating": "does not know", "Starting": `stays in the status "starting"`} {
			w.machine().Status = status
			for _, m := range []module{everything().with(func(m *module) { m.Image = "base:2" }), {}} {
				require.ErrorContains(w.t, w.apply(w.configure(m)), wanted)
				w.requireIntact(before)
			}
		}
		w.machine().Status = "Running"
		w.converge(everything())
		w.requireIntact(before)
	})
}

func TestARemovalIsTriedAgain(t *testing.T) {
	for _, command := range []string{"rm", "volume rm", "image rm"} {
		for _, failures := range []int{3, 1000} {
			inWorld(t, func(w *world) {
				w.converge(plain().with(func(m *module) { m.Volume = true }))
				calls := 0
				w.spoilCall(command, func(_ context.Context, cmd *exec.Cmd) (int, bool) {
					if calls++; calls > failures {
						return 0, command == "image rm"
					}
					fmt.Fprint(cmd.Stderr, "error: io error: Device or resource busy (os error 16)")
					return 1, true
				})
				err := w.apply(w.configure(module{}))
				if command == "image rm" {
					err = must(msb.New(w.system().System, standIn, w.msb.Home)).Images.Remove(w.ctx, "base:1")
				}
				if failures == 3 {
					require.NoError(w.t, err, command)
					require.Equal(w.t, 4, calls, command)
					w.requireNoOrphans()
					return
				}
				require.ErrorContains(w.t, err, "`msb "+command+"` exited with status 1: error: io error: Device or resource busy")
				require.Less(w.t, calls, 30, "the waits grow")
			})
		}
	}
}

func TestRecordsThatAreDamagedNewerOrGone(t *testing.T) {
	testenv.NotInShort(t)
	inWorld(t, func(w *world) {
		w.converge(everything())
		before := w.snapshot()
		for _, kind := range []string{"sandboxes", "secrets", "volumes"} {
			for wanted, spoil := range map[string]func(string) string{
				"is damaged (unexpected end": func(text string) string { return text[:len(text)/2] },
				"is damaged (invalid char":   func(text string) string { return strings.Repeat("\x00", len(text)) },
				"is damaged (it ":            func(string) string { return `{"version":1,"record":{}}` },
				"upgrade terraform-provider": func(text string) string { return strings.Replace(text, `"version": 1`, `"version": 2`, 1) },
			} {
				w.restore(before)
				spoilt := map[string]string{}
				for _, path := range must(filepath.Glob(w.records(kind, "*.json"))) {
					spoilt[path] = spoil(string(must(os.ReadFile(path))))
					check(os.WriteFile(path, []byte(spoilt[path]), 0o600))
				}
				for _, m := range []module{plain().with(func(m *module) { m.Image = "base:2" }), {}} {
					err := w.apply(w.configure(m))
					require.ErrorContains(w.t, err, wanted)
					require.ErrorContains(w.t, err, w.records(kind))
					w.requireIntact(before)
				}
				for path, text := range spoilt {
					require.Equal(w.t, text, string(must(os.ReadFile(path))), "a record that was not understood is left as it is")
				}
			}
			w.restore(before)
			check(os.RemoveAll(w.records(kind)))
			w.converge(everything().with(func(m *module) { m.Mode = "restart" }))
			w.requireIntact(before)
			w.converge(module{})
			var spared []string
			if kind == "volumes" {
				// Deleting its claim is how a user keeps Docker's disk.
				spared = must(filepath.Glob(w.msb.dir("volumes", "dev-docker-*")))
				require.Len(w.t, spared, 1)
			}
			w.requireNoOrphans(spared...)
		}
	})
}

func TestADirectoryThatIsNotOursBlocksItsNameAndStays(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, dir := range []string{w.msb.dir("volumes", "data"), w.msb.dir("sandboxes", name)} {
			check(os.MkdirAll(dir, 0o700))
			for range 2 {
				require.ErrorContains(w.t, w.apply(w.configure(everything())), dir)
				require.DirExists(w.t, dir)
			}
			check(os.Remove(dir))
		}
		w.converge(everything())
	})
}

func TestAFailedFirstBootLeavesOnlyItsLog(t *testing.T) {
	inWorld(t, func(w *world) {
		w.spoilCall("exec", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
			fmt.Fprint(cmd.Stdout, "the reason")
			return 1, true
		})
		log := w.records("logs", "sandbox-dev.log")
		require.ErrorContains(w.t, w.apply(w.configure(everything())), log)
		assert.Contains(w.t, string(must(os.ReadFile(log))), "the reason")
		w.wanted.Sandbox = false
		w.checkRules()
		w.requireNoOrphans()
	})
}

func TestAVolumeThatTheMsbOfAKilledApplyFinishesIsOurs(t *testing.T) {
	inWorld(t, func(w *world) {
		mend := w.spoilCall("volume create", func(context.Context, *exec.Cmd) (int, bool) { w.kill(); return -1, true })
		require.ErrorIs(w.t, w.apply(w.configure(module{Volume: true})), errKilled)
		mend()
		w.spoilCall("volume create", func(_ context.Context, cmd *exec.Cmd) (int, bool) {
			must(w.msb.run(invocation{args: cmd.Args[1:]}))
			return 0, false
		})
		w.converge(module{Volume: true})
		w.requireNoOrphans()
	})
}

// The destroy released the volume, and was killed before Terraform learned of it.
func TestAVolumeThatIsWantedAgainKeepsItsData(t *testing.T) {
	inWorld(t, func(w *world) {
		with := plain().with(func(m *module) { m.Volume = true })
		w.converge(with)
		before := w.snapshot()
		w.wanted = plain()
		require.NoError(w.t, w.applyOne(change{block{address: "msb_volume.data"}, instance{null, w.state["msb_volume.data"].private}, true}))
		w.state = before.state
		w.converge(with)
		w.converge(module{Volume: true})
		require.Equal(w.t, before.msb.Volumes, w.msb.Volumes)
	})
}

// Each of these changes nothing but one condition of the rule "honest status".
func TestEachConditionOfActiveCounts(t *testing.T) {
	off := plain().with(func(m *module) { m.Enabled, m.HostWhenOff = false, true })
	failing := func(w *world, m module) {
		w.fault = fault{kind: refuses, at: 1}
		require.Error(w.t, w.apply(w.configure(m)))
	}
	for _, spoil := range []func(*world){
		func(w *world) { w.converge(off) },
		func(w *world) { w.converge(off); failing(w, plain()) },
		func(w *world) { w.converge(off.with(func(m *module) { m.HostWhenOff = false })) },
		func(w *world) { failing(w, plain().with(func(m *module) { m.HostWhenOff = true })) },
		func(w *world) { w.machine().halt("Crashed") },
		func(w *world) { w.machine().CreatedAt = w.msb.now() },
		func(w *world) { w.removeByHand() },
		func(w *world) {
			w.converge(plain().with(func(m *module) { m.Stored = mark + "stored" }))
			mend := w.spoilCall("modify", func(context.Context, *exec.Cmd) (int, bool) { return 1, true })
			require.Error(w.t, w.apply(w.configure(plain().with(func(m *module) { m.Stored = mark + "stored-2" }))))
			mend()
		},
	} {
		inWorld(t, func(w *world) {
			w.converge(plain())
			spoil(w)
			active, shell := w.checkRules()
			require.False(w.t, active, "honest status")
			require.NotEqual(w.t, inGuest, shell, "honest status")
		})
	}
}
