package model_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
)

// cloneWorld has a real repository on the host, and a directory that stands for the guest's clone.
// The clone's scripts run on that directory, whenever the simulated msb would have run them.
type cloneWorld struct {
	*world
	host, guest string
	// hung makes the sandbox's own VM answer no command.
	hung bool
}

func withClone(t *testing.T, test func(*cloneWorld, module)) {
	t.Helper()
	skipIfShort(t)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	// The world is below /dev, where a guest can have no clone.
	guestDisk := must(os.MkdirTemp("", "guest"))
	t.Cleanup(func() { check(os.RemoveAll(guestDisk)) })
	inWorld(t, func(w *world) {
		c := &cloneWorld{world: w, host: filepath.Join(w.dir, "app"), guest: filepath.Join(guestDisk, "app")}
		c.sh(w.dir, "git init -qb main app && cd app && echo one >file && git add . && git commit -qm one")
		w.answer = c.answer
		m := plain().with(func(m *module) { m.CloneHost, m.CloneGuest = c.host, c.guest })
		test(c, m)
	})
}

func (c *cloneWorld) sh(dir, script string) string {
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=a -c user.email=a@example.com "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func (c *cloneWorld) answer(ctx context.Context, cmd *exec.Cmd) (int, error) {
	args := cmd.Args[slices.Index(cmd.Args, "--")+1:]
	if cmd.Args[1] != "exec" || len(args) < 4 {
		return c.call(ctx, cmd)
	}
	if c.hung && cmd.Args[2] == name {
		<-ctx.Done()
		return -1, nil
	}
	var simulated bytes.Buffer
	stdout := cmd.Stdout
	cmd.Stdout = &simulated
	status, err := c.call(ctx, cmd)
	switch sound := status == 0 && err == nil && simulated.Len() == 0; {
	case sound && args[3] == "quiesce": // The real script would end this machine's processes.
		simulated.WriteString("quiet\n")
	case sound && slices.Contains([]string{"probe", "receive", "publish", "list", "pack", "snapshot"}, args[3]):
		// The real sync would wait for all that this machine is writing.
		script := exec.Command(args[0], slices.Concat([]string{"-c", "sync() { :; }\n" + args[2]}, args[3:])...)
		script.Stdin, script.Stdout, script.Stderr = cmd.Stdin, stdout, cmd.Stderr
		_ = script.Run()
		return script.ProcessState.ExitCode(), nil
	}
	_, _ = stdout.Write(simulated.Bytes())
	return status, err
}

// start gives the sandbox a commit, a stash and an untracked file.
func (c *cloneWorld) start(m module) {
	c.converge(m)
	c.sh(c.guest, "echo committed >file && git commit -qam two && echo stashed >file && git stash -q && echo untracked >new")
}

func (c *cloneWorld) isSaved() bool {
	return c.sh(c.host, `for ref in $(git for-each-ref --format='%(refname)' refs/remotes refs/msb); do git grep -h . "$ref"; done |
		grep -xE 'committed|stashed|untracked' | sort -u | wc -l`) == "3"
}

func (c *cloneWorld) requireNothingRuns() {
	for name, vm := range c.msb.Machines {
		require.Nil(c.t, vm.Active, "%s runs", name)
	}
}

// losses are the ways in which a disk goes.
var losses = map[string]func(module) module{
	"a destroy":      func(module) module { return module{} },
	"keep is empty":  func(m module) module { return m.with(func(m *module) { m.Image, m.KeepNothing = "base:2", true }) },
	"a smaller disk": func(m module) module { return m.with(func(m *module) { m.RootDisk = "2G" }) },
}

func TestADiskGoesOnlyOnceItsWorkIsSaved(t *testing.T) {
	for way, lose := range losses {
		t.Run(way, func(t *testing.T) {
			withClone(t, func(c *cloneWorld, m module) {
				c.start(m)
				disk := c.work()
				check(os.Rename(c.host, c.host+"-moved"))
				for range 2 {
					err := c.apply(c.configure(lose(m)))
					for _, part := range []string{c.host + " does not exist", "the VM is stopped and its disk is kept", "force_destroy = true"} {
						require.ErrorContains(c.t, err, part)
					}
					require.Equal(c.t, disk, c.work())
					c.requireNothingRuns()
					c.checkRules()
				}
				kept := c.snapshot()

				off := m.with(func(m *module) { m.ForceDestroy, m.Enabled = true, false })
				c.converge(m.with(func(m *module) { m.ForceDestroy = true }))
				c.converge(off)
				c.converge(module{})
				require.Contains(c.t, c.planWarnings, "force_destroy is set")
				c.requireNoOrphans()

				c.restore(kept)
				c.host += "-moved"
				m.CloneHost = c.host
				c.converge(m)
				require.NotContains(c.t, c.warnings, "needs attention")
				require.False(c.t, c.isSaved())
				require.NoError(c.t, c.apply(c.configure(lose(m))))
				require.Contains(c.t, c.warnings, "msb/dev/main, msb/dev/@stash/")
				require.True(c.t, c.isSaved())
				require.NotEqual(c.t, disk, c.work())
			})
		})
	}
}

func TestWorkIsSavedFromEveryStateOfTheVM(t *testing.T) {
	for state, reach := range map[string]func(*cloneWorld, module){
		"hung":                                func(c *cloneWorld, _ module) { c.hung = true },
		"paused":                              func(c *cloneWorld, _ module) { c.machine().Status = "Paused" },
		"crashed":                             func(c *cloneWorld, _ module) { c.machine().halt("Crashed") },
		"removed":                             func(c *cloneWorld, m module) { c.converge(m.with(func(m *module) { m.Enabled, m.Allow = false, nil })) },
		"stopped, on a disk that cannot move": func(c *cloneWorld, _ module) { c.snapshotted(); c.machine().halt("Stopped") },
		"with no record":                      func(c *cloneWorld, _ module) { check(os.Remove(c.records("sandboxes", name+".json"))) },
		"replaced by another's": func(c *cloneWorld, m module) {
			c.converge(m.with(func(m *module) { m.Allow = nil }))
			c.removeByHand()
			must(c.msb.run(invocation{args: []string{"create", "base:1", "--name=dev", "--cpus=1"}}))
			c.machine().Foreign = true
		},
	} {
		t.Run(state, func(t *testing.T) {
			withClone(t, func(c *cloneWorld, m module) {
				c.start(m)
				reach(c, m)
				require.NoError(c.t, c.apply(c.configure(module{})))
				require.True(c.t, c.isSaved())
				require.Empty(c.t, c.work())
			})
		})
	}
}

func TestADiskThatAVMMadeByHandDisplacedIsFetchedToo(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		c.start(m)
		c.converge(m.with(func(m *module) { m.Allow = nil }))
		c.removeByHand()
		must(c.msb.run(invocation{args: []string{"create", "base:1", "--name=dev", "--cpus=1", "--label=terraform.owner=" + owner}}))
		require.NoError(c.t, c.apply(c.configure(module{})))
		require.Contains(c.t, c.warnings, "msb/dev-earlier/main")
	})
}

func TestACloneStaysOnRecordUntilItsLastFetchHasWorked(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		c.start(m)
		check(os.Rename(c.host, c.host+"-moved"))
		require.NoError(c.t, c.apply(c.configure(plain())))
		require.Contains(c.t, c.warnings, "the clone stays on record")
		require.ErrorContains(c.t, c.apply(c.configure(module{})), "could not all be saved")

		check(os.Rename(c.host+"-moved", c.host))
		c.converge(plain())
		require.True(c.t, c.isSaved())
		check(os.RemoveAll(c.host))
		c.converge(module{})
	})
}

func TestAVolumeWithACloneGoesOnlyOnceItsWorkIsSaved(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		c.start(m.with(func(m *module) { m.Volume, m.VolumeGuest = true, filepath.Dir(c.guest) }))
		check(os.Rename(c.host, c.host+"-moved"))
		off := plain().with(func(m *module) { m.Enabled = false })
		require.ErrorContains(c.t, c.apply(c.configure(off)), "could not all be saved")
		c.requireNothingRuns()
		require.Contains(c.t, c.msb.Volumes, "data")

		check(os.Rename(c.host+"-moved", c.host))
		c.converge(off)
		require.True(c.t, c.isSaved())
		require.Empty(c.t, c.msb.Volumes)
	})
}

func TestAFailedFirstBootSavesWhatOnStartDid(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		c.world.answer = func(ctx context.Context, cmd *exec.Cmd) (int, error) {
			if !slices.Contains(cmd.Args, "ready") {
				return c.answer(ctx, cmd)
			}
			c.sh(c.guest, "printf 'committed\nstashed\nuntracked\n' >new")
			_, err := fmt.Fprint(cmd.Stdout, "it is not ready")
			return 1, err
		}
		require.ErrorContains(c.t, c.apply(c.configure(m.with(func(m *module) { m.OnStart = true }))), "it is not ready")
		require.True(c.t, c.isSaved())
		require.Empty(c.t, c.msb.Machines)
	})
}

// cloneTransitions each give a sandbox some work, and then the configuration that must save that work.
func cloneTransitions() map[string]func(*cloneWorld, module) module {
	all := map[string]func(*cloneWorld, module) module{
		"a clone that is dropped": func(c *cloneWorld, m module) module { c.start(m); return plain() },
		"a volume that is dropped": func(c *cloneWorld, m module) module {
			c.start(m.with(func(m *module) { m.Volume, m.VolumeGuest = true, filepath.Dir(c.guest) }))
			return plain()
		},
	}
	for way, lose := range losses {
		all[way] = func(c *cloneWorld, m module) module { c.start(m); return lose(m) }
		all[way+", while off"] = func(c *cloneWorld, m module) module {
			c.start(m)
			c.converge(m.with(func(m *module) { m.Enabled = false }))
			return lose(m)
		}
	}
	return all
}

func TestNoKillLosesWorkThatIsNotSaved(t *testing.T) {
	strikeClones(t, &striker{kinds: kills, stride: 1})
}

func TestNoFailureLosesWorkThatIsNotSaved(t *testing.T) {
	strikeClones(t, &striker{kinds: failures, stride: count(29, 1)})
}

func strikeClones(t *testing.T, s *striker) {
	all := cloneTransitions()
	for _, way := range slices.Sorted(maps.Keys(all)) {
		t.Run(way, func(t *testing.T) {
			withClone(t, func(c *cloneWorld, m module) {
				to := all[way](c, m)
				disk, volumes, pristine := c.work(), len(c.msb.Volumes), filepath.Join(c.dir, "pristine")
				check(os.CopyFS(pristine, os.DirFS(c.host)))
				reset := func() { check(errors.Join(os.RemoveAll(c.host), os.CopyFS(c.host, os.DirFS(pristine)))) }
				s.strikeEach(c.world, to, reset, func(err error) {
					require.True(c.t, (c.work() == disk && len(c.msb.Volumes) == volumes) || c.isSaved(), "saved work: the storage is gone")
					if err != nil && !errors.Is(err, errKilled) && strings.Contains(err.Error(), "could not all be saved") {
						c.requireNothingRuns()
					}
					uncollected := c.collectorFailed()
					require.NoError(c.t, c.apply(c.configure(to)))
					// A clone whose last fetch has failed stays until the next change, and so does what the collector could not remove.
					if to.Sandbox && ((to.CloneHost == "" && !c.isSaved()) || uncollected) {
						c.converge(to.with(func(m *module) { m.Mode = "b" }))
					}
					require.True(c.t, c.isSaved())
					c.requireNoOrphans()
				})
			})
		})
	}
	s.report(t)
}

func TestAPlanKnowsThatAStoppedVMWithACloneOnlyStarts(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		c.converge(m)
		c.machine().halt("Stopped")
		changes := must(c.plan(c.configure(m)))
		require.Equal(c.t, "start, disk kept", changes[len(changes)-1].planned.text("last_change"))
		c.converge(m)
	})
}

func TestASandboxThatIsOffIsFetchedAndStaysAsItWas(t *testing.T) {
	withClone(t, func(c *cloneWorld, m module) {
		m.FromFile = mark + "file"
		c.start(m)
		vm := c.machineID()
		c.operation = &operation{}
		must(c.world.host().Sandboxes.Stop(c.ctx, name))
		// A fetch that is killed leaves its helper on the disk.
		mend := c.spoilCall("exec", func(context.Context, *exec.Cmd) (int, bool) { c.kill(); return -1, true })
		_, _ = caller.Fetch(c.ctx, c.world.host(), name, "", 1<<20)
		c.restoreHost(*c.corpse)
		c.corpse = nil
		mend()
		require.Len(c.t, c.msb.Machines, 2)
		for other, helper := range c.msb.Machines {
			require.True(c.t, other == name || (len(helper.Values) == 0 && !helper.Active.reaches("a.test", 443)))
		}
		h := c.world.host()
		must(caller.Start(c.ctx, h, name))
		require.Len(c.t, c.msb.Machines, 1)

		c.converge(m.with(func(m *module) { m.Enabled = false }))
		c.operation = &operation{}
		require.Empty(c.t, must(caller.Fetch(c.ctx, c.world.host(), name, "", 1<<20))[0].Failures)
		require.True(c.t, c.isSaved())
		c.requireNothingRuns()
		c.converge(m)
		require.Equal(c.t, vm, c.machineID())
		c.requireNoOrphans()
	})
}
