package survival_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// scenario is resources to create, update and destroy. Each of their versions is a new number.
type scenario struct {
	name    string
	victims []string
	// points is how many kills the long run makes, and longest bounds the wait before one.
	points  int
	longest time.Duration
	write   func(k *killer, version int)
	// check sees version 0 after a destroy.
	check func(k *killer, version int)
}

var applyArgs, destroyArgs = []string{"apply", "-auto-approve"}, []string{"destroy", "-auto-approve"}

// trial makes points kills. After each, one more run must do all that the killed one should have.
func (s scenario) trial(k *killer, points int) {
	var steps [3]int
	before := k.records()
	landed := 0
	for round := 0; landed < points || round%3 != 0; round++ {
		require.Less(k.t, round, 12*points+3, "too few kills land")
		args, version := applyArgs, round+1
		if round%3 == 2 {
			args, version = destroyArgs, 0
		} else {
			s.write(k, version)
		}
		// The first life is left alone, to count its steps.
		if round < 3 {
			steps[round] = k.run(args, func(int, *atomic.Bool) {})
			require.Positive(k.t, steps[round])
		} else {
			if k.interrupt(args, s.victims[k.random.IntN(len(s.victims))], steps[round%3], s.longest) {
				landed++
			}
			k.requireNoProcessLeft()
			// An msb that is killed as it starts leaves its lease, which only time or the user can end.
			setLease(k.t, k.Store, "2000")
			// Only a state that was written, and then torn, is a lost one.
			if k.restoreTornState() && len(filesIn(k.t, filepath.Join(k.Store.Home, "terraform", "creating"))) == 0 {
				k.recoverLostState(args)
			} else {
				k.Run(args...)
			}
		}
		if version != 0 {
			k.RequireEmptyPlan()
		}
		s.check(k, version)
		if records := k.records(); version == 0 {
			require.Equal(k.t, before, records)
		}
	}
	k.t.Logf("%d kills landed", landed)
}

func listed(k *killer, command ...string) []string {
	return strings.Fields(k.Store.Run(k.t, append(command, "--quiet")...))
}

func token(version int) string { return fmt.Sprintf("marked-token-%d-", version) }

const secretModule = `
variable "token" { ephemeral = true }
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["api.test"]
  value_wo = var.token
}
`

func requireOnlyToken(k *killer, version int) {
	stored := fmt.Sprint(filesIn(k.t, filepath.Join(k.Store.Home, "terraform")))
	require.Equal(k.t, min(version, 1), strings.Count(stored, "marked-token-"), "stored values")
	if version != 0 {
		require.Contains(k.t, stored, token(version))
	}
	require.NotContains(k.t, fmt.Sprint(filesIn(k.t, k.Dir)), "marked-token-")
}

var scenarios = []scenario{{
	name: "image", victims: []string{terraform, provider, msbProgram, msbProgram, buildkitd, buildkitd, everything}, points: 60, longest: 600 * time.Millisecond,
	write: func(k *killer, version int) {
		k.Write("file", fmt.Sprint(version))
		k.Write("main.tf", imageOf(k.t, `aliases = ["agent:latest"]`+"\n"+`steps = [{ copy = "file", to = "/file" }, { run = "cp /file /copy" }]`))
	},
	check: func(k *killer, version int) {
		images := k.Store.Images(k.t)
		if version == 0 {
			require.Empty(k.t, images)
			return
		}
		reference := k.Output("reference")
		require.Equal(k.t, map[string]string{reference: images[reference], "agent:latest": images[reference]}, images)
		require.Equal(k.t, reference, "agent:"+k.Store.Config(k.t, reference).Labels[hash.SourceHashLabel][:12])
		require.Equal(k.t, fmt.Sprint(version), k.Store.ReadFile(k.t, reference, "copy"))
	},
}, {
	name: "secret", victims: []string{terraform, provider, everything}, points: 36, longest: 5 * time.Millisecond,
	write: func(k *killer, version int) {
		k.Write("main.tf", secretModule)
		k.Env = append(k.Env, "TF_VAR_token="+token(version))
	},
	check: requireOnlyToken,
}, {
	name: "policy", victims: []string{terraform, provider, everything}, points: 30, longest: 5 * time.Millisecond,
	write: func(k *killer, version int) {
		k.Write("main.tf", fmt.Sprintf("resource \"msb_egress_policy\" \"p\" {\nallow = [\"v%d.test\"]\npath = \"out/net.yaml\"\n}", version))
	},
	check: func(k *killer, version int) {
		files := filesIn(k.t, filepath.Join(k.Dir, "out"))
		require.Len(k.t, files, min(version, 1))
		if version != 0 {
			require.Contains(k.t, files["net.yaml"], fmt.Sprintf("v%d.test", version))
		}
	},
}, {
	name: "volume", victims: []string{terraform, provider, msbProgram, everything}, points: 42, longest: 30 * time.Millisecond,
	write: func(k *killer, version int) {
		k.Write("main.tf", fmt.Sprintf(`resource "msb_volume" "v" { name = "data-%d" }`, version))
	},
	check: func(k *killer, version int) {
		require.Equal(k.t, []string{fmt.Sprintf("data-%d", version)}[:min(version, 1)], listed(k, "volume", "ls"))
	},
}, {
	name: "sandbox that is off", victims: []string{terraform, provider, msbProgram, everything}, points: 36, longest: 30 * time.Millisecond,
	write: func(k *killer, version int) {
		k.Env = append(k.Env, "TF_VAR_token="+token(version))
		k.Write("main.tf", secretModule+sandboxOf("absent:1", false, version))
	},
	check: func(k *killer, version int) {
		requireOnlyToken(k, version)
		if version != 0 {
			require.Equal(k.t, "false", k.Output("active"))
		}
	},
}}

func sandboxOf(image string, enabled bool, version int) string {
	return fmt.Sprintf(`
resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = %q
  enabled = %t
  memory  = "512M"
  secrets = [msb_secret.token.binding]
  env     = { VERSION = "%d" }
}
output "active" { value = msb_sandbox.dev.active }
output "shell" { value = msb_sandbox.dev.shell }
`, image, enabled, version)
}

func TestKills(t *testing.T) {
	t.Parallel()
	for i, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			k := newKiller(t, testenv.NewMsb(t, testenv.MsbVersions[0]), uint64(i))
			k.usePrivateBuilder()
			s.trial(k, testenv.Rounds(2, s.points))
		})
	}
}

// Terraform writes its state once more after it has ended the provider, when no marker of a create is left.
func TestAStateThatIsTornAfterACreate(t *testing.T) {
	t.Parallel()
	for name, waitsToBeAsked := range map[string]bool{"take_over at once": false, "take_over when asked": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := newKiller(t, testenv.NewMsb(t, testenv.MsbVersions[0]), 0)
			k.Env = append(k.Env, "TF_VAR_token="+token(1))
			k.Write("main.tf", `variable "token" { ephemeral = true }`)
			k.Apply()
			k.Write("main.tf", secretModule+sandboxOf("absent:1", false, 1))
			k.Apply()
			k.Write("terraform.tfstate", "")
			require.True(t, k.restoreTornState())
			require.NotContains(t, k.Read("terraform.tfstate"), "msb_secret")
			if waitsToBeAsked {
				require.Contains(t, k.Fail(applyArgs...), "take_over")
			}
			k.recoverLostState(applyArgs)
			k.RequireEmptyPlan()
			requireOnlyToken(k, 1)
			k.Run(destroyArgs...)
			requireOnlyToken(k, 0)
		})
	}
}

// A provider that dies during an update costs the resource its private state.
func TestStateThatLostItsPrivatePart(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Env = append(m.Env, "TF_VAR_token=value")
	write := func(version int) {
		m.Write("main.tf", imageOf(t, fmt.Sprintf("env = { VERSION = %d }", version))+secretModule+sandboxOf("absent:1", false, version)+`resource "msb_volume" "v" { name = "data" }`)
	}
	write(1)
	m.Apply()
	state := filesIn(t, m.Dir)["terraform.tfstate"]
	lost := regexp.MustCompile(`"private":\s*"[^"]*"`).ReplaceAllString(state, `"private": ""`)
	// A state from before the attribute has no holder either.
	lost = regexp.MustCompile(`"holder":\s*"[^"]*"`).ReplaceAllString(lost, `"holder": null`)
	require.NotEqual(t, state, lost)
	m.Write("terraform.tfstate", lost)
	write(2)
	m.Apply()
	require.Equal(t, []string{m.Output("reference")}, m.References())
	m.Run(destroyArgs...)
	require.Empty(t, m.Store.Run(t, "volume", "ls", "--quiet"))
	for name := range filesIn(t, m.Store.Home+"/terraform") {
		require.NotRegexp(t, `/.*\.json$`, name)
	}
}

func TestKillsAroundAMicroVM(t *testing.T) {
	testenv.OnlyInSoak(t, "each boot takes a minute")
	t.Parallel()
	type built struct {
		Store testenv.Msb
		Image string
	}
	testenv.OnVMHost(t, func() built {
		m := newModule(t)
		m.Write("main.tf", strings.Replace(imageOf(t, `packages = ["git"]`), "rootfs://"+testenv.SlimBase(t), testenv.Base(t), 1))
		m.Apply()
		return built{m.Store, m.Output("reference")}
	}, func(t *testing.T, image built) {
		k := newKiller(t, image.Store, 1)
		var work []string
		repository := testenv.Dir(t)
		git := func(args ...string) string {
			done := testenv.Run(t, k.Command("git", append([]string{"-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.test"}, args...)...))
			require.Zero(t, done.Status, done.Stderr)
			return done.Stdout
		}
		git("init")
		git("commit", "--allow-empty", "--message=one")
		s := scenario{
			victims: []string{terraform, provider, msbProgram}, longest: time.Second,
			write: func(k *killer, version int) {
				k.Env = append(k.Env, "TF_VAR_token="+token(version))
				k.Write("main.tf", secretModule+sandboxOf(image.Image, true, version))
				// Each update moves the disk to a new VM, and has a helper VM grow it.
				k.Write("disk_override.tf", fmt.Sprintf(`
resource "msb_sandbox" "dev" {
  ports     = [{ guest = %d }]
  root_disk = "%dG"
  clones    = [{ host = %q, guest = "/workspace" }]
}`, 18000+version, version, repository))
			},
			check: func(k *killer, version int) {
				requireOnlyToken(k, version)
				require.Len(t, listed(k, "ls"), min(version, 1))
				if version != 0 {
					work = append(work, fmt.Sprint(version))
					require.Equal(t, work, strings.Fields(testenv.Run(t, k.Command(k.Output("shell"), "-c", "echo $VERSION >>/workspace/work; cat /workspace/work")).Stdout))
				} else {
					require.Equal(t, work, strings.Fields(git("show", "msb/dev/@uncommitted:work")), "the destroy saved the work")
					work = nil
					require.Eventually(t, func() bool { return len(testenv.Monitors(k.Store.Home)) == 0 }, 2*time.Minute, time.Second, "the monitor outlives the last sandbox")
				}
			},
		}
		s.trial(k, 3)
	})
}
