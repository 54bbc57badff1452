package plan

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// editAtRandom changes one argument. It changes no slice or map in place, since the last Config shares those.
func editAtRandom(r *rand.Rand, c *spec.Config) {
	a, b := bind("A", pick[secret.Revision](r, someRevision, "aaaaaaaaaaaaaaaa.cccccccccc")), bind("B", someRevision)
	pick(r,
		func() { c.Enabled = new(r.IntN(3) > 0) },
		func() { c.Enabled = new(true) },
		func() { c.Image = pick(r, "a:1", "a:2") },
		func() { c.OnImageChange = new(pick(r, "keep", "recreate")) },
		func() { c.Keep = pick(r, nil, []string{}, []string{"/srv"}) },
		func() { c.PreventRecreate, c.ForceDestroy = r.IntN(4) == 0, r.IntN(4) == 0 },
		func() { c.CPUs, c.MaxCPUs = new(pick(r, 1, 2)), new(pick(r, 2, 4, 4)) },
		func() { c.Memory = new(pick(r, "512M", "1G", "2G")) },
		func() { c.RootDisk = pick(r, nil, new("4G"), new("8G"), new("9G")) },
		func() { c.Env = pick(r, nil, map[string]string{"MODE": "a"}, map[string]string{"PATH": "/x:$PATH"}) },
		func() { c.EnvPassthrough = pick(r, nil, []string{"OLD"}, []string{"NEW"}) },
		func() { c.Labels, c.Workdir = pick(r, nil, map[string]string{"team": "a"}), pick(r, nil, new("/tmp")) },
		func() {
			c.Egress = pick(r, nil, new(`{"version":1,"allow":["a.test"]}`), new(`{"version":1,"allow":["a.test","b.test"]}`))
		},
		func() { c.LogBlocked = new(r.IntN(2) == 0) },
		func() { c.Secrets = pick(r, nil, []secret.Binding{a}, []secret.Binding{a}, []secret.Binding{a, b}) },
		func() { c.Git = pick(r, nil, &spec.GitConfig{Name: new("Agent")}) },
		func() {
			c.Clones = pick(r, nil, []spec.CloneConfig{{Host: "/a", Guest: "/w"}}, []spec.CloneConfig{{Host: "/b", Guest: "/w"}})
		},
		func() { c.Files = pick(r, nil, []spec.FileConfig{{Host: "/a", Guest: new("/b")}}) },
		func() { c.Volumes = nil },
		func() {
			c.Volumes, c.Clones = []spec.VolumeConfig{{Name: pick(r, "v", "w"), Guest: "/w"}}, []spec.CloneConfig{{Host: "/a", Guest: "/w"}}
		},
		func() { c.Mounts = pick(r, nil, []spec.MountConfig{{Host: "/src", ReadOnly: r.IntN(2) == 0}}) },
		func() { c.Ports = pick(r, nil, []spec.PortConfig{{Guest: 80}}) },
		func() { c.Docker = pick(r, nil, &spec.DockerConfig{}) },
		func() { c.OnStart = pick(r, nil, []spec.StartConfig{{Run: "agent"}}) },
	)()
}

// meddle does to the sandbox what happens between two applies.
func (w *world) meddle(r *rand.Rand) {
	vm, root := w.seen.VM, &w.seen.Disk
	if vm == nil {
		return
	}
	pick(r,
		func() {}, func() {}, func() {}, func() {},
		func() { vm.Status = pick(r, microvm.StatusStopped, microvm.StatusCrashed) },
		func() { vm.Status = pick(r, microvm.StatusRunning, microvm.StatusPaused) },
		func() { vm.Env["MODE"] = "by hand" },
		func() { vm.CreatedAt += " by hand" },
		func() { w.seen.Unready = true },
		func() { vm.Status, root.Helper = microvm.StatusStopped, w.kept },
		func() { root.Obstacle = "a snapshot has split it" },
		func() { vm.Status, w.seen.Incomplete = microvm.StatusStopped, w.kept && root.Obstacle == "" },
		func() { w.digests["a:1"] += "1" },
	)()
}

// requireAt shows that the sandbox is at the goal, as the first plan has said that it would be.
func (w *world) requireAt(goal Goal, first Plan, before *world) {
	t, seen := w.t, w.observe()
	second := Make(goal, seen)
	require.Empty(t, second.Steps, "the second plan is not empty: %s", second.Summary)
	require.Empty(t, second.Refusal)
	require.Equal(t, goal.Enabled, seen.VM != nil && seen.VM.Booted())
	if seen.VM == nil {
		require.Equal(t, []string{StatusAbsent, ""}, []string{first.Status, first.Image})
	} else if !first.KeepsOutdatedVM {
		cost, why := Differences(goal, seen.Known, seen.VM)
		require.Equal(t, Nothing, cost, why)
		for _, name := range goal.Passthrough {
			require.Equal(t, "passed", seen.VM.Env[name], name)
		}
		require.Equal(t, []string{first.Status, first.Image}, []string{seen.VM.Status, seen.VM.Image})
	}
	if first.Disk.Exists() {
		require.Equal(t, first.Loss < LosesEverything, w.work == before.work, "kept work: %s", first.Summary)
		require.Equal(t, first.Loss == LosesUnkept, w.pruned, "kept work: %s", first.Summary)
	}
}

func TestTheStepsReachTheSpecAlsoAfterAStopAtAnyStep(t *testing.T) {
	testenv.NotInShort(t)
	taken, stops := map[Step]bool{}, 0
	for seed := range uint64(testenv.Rounds(25, 1000)) {
		random, config, w := rand.New(rand.NewPCG(seed, 0)), baseConfig(), newWorld(t)
		for round := range 20 {
			for range random.IntN(4) {
				editAtRandom(random, &config)
			}
			w.meddle(random)
			w.pruned = false
			goal, before := goalOf(t, config), w.copy()
			first := Make(goal, w.observe())
			if t.Logf("seed %d, round %d: %s %q", seed, round, first.Summary, first.Steps); first.Narrows && first.Cost != Live {
				require.Equal(t, ShutOff, first.Steps[0], "off means off")
			}
			if refusal := w.apply(goal, first.Accepted(), never); first.Refusal != "" {
				require.Equal(t, first.Refusal, refusal)
				require.Equal(t, before.work, w.work)
				continue
			} else {
				require.Empty(t, refusal)
			}
			w.requireAt(goal, first, before)
			for steps, step := range w.done {
				taken[step], stops = true, stops+1
				killed := before.copy()
				require.Equal(t, "killed", killed.apply(goal, first.Accepted(), steps))
				require.Empty(t, killed.apply(goal, first.Accepted(), never), "the rest is more than was accepted, after %q", w.done[:steps])
				killed.requireAt(goal, first, before)
			}
		}
	}
	require.Equal(t, 26, len(taken), "the seeds must reach every step but PullImage and DeferRestart, which have tests of their own: %v", taken)
	t.Logf("%d stops", stops)
}
