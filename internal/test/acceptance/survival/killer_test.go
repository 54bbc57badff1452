package survival_test

import (
	"bufio"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// The programs to kill. everything is a power cut, or a CI job that is cancelled.
const (
	terraform  = "terraform"
	provider   = "terraform-provider-msb"
	msbProgram = "msb"
	buildkitd  = "buildkitd"
	everything = "everything"
)

// killer runs Terraform on one module, and kills a program of that run.
type killer struct {
	*testenv.Workspace
	t *testing.T
	// mark is in the environment of every process of this module, its private buildkitd included.
	mark, cache string
	random      *rand.Rand
	// exitTimeout is how long what is left of a killed run may take to end by itself.
	exitTimeout time.Duration
}

func newKiller(t *testing.T, store testenv.Msb, seed uint64) *killer {
	k := &killer{Workspace: testenv.NewWorkspace(t, store), t: t, cache: testenv.Dir(t), random: rand.New(rand.NewPCG(seed, 0)), exitTimeout: 2 * time.Minute}
	k.mark = "TMPDIR=" + testenv.Dir(t)
	k.Env = append(k.Env, k.mark, "XDG_CACHE_HOME="+k.cache)
	t.Cleanup(func() {
		for _, process := range testenv.ProcessesWith(k.mark) {
			_ = syscall.Kill(process.ID, syscall.SIGTERM)
		}
		require.Eventually(t, func() bool { return len(testenv.ProcessesWith(k.mark)) == 0 }, k.exitTimeout, 50*time.Millisecond)
	})
	return k
}

// usePrivateBuilder gives the module a buildkitd that can be killed without harm to other tests.
func (k *killer) usePrivateBuilder() {
	k.Env = append(k.Env, "BUILDKIT_HOST=private", "PATH="+testenv.Tool(k.t, "bin")+":"+os.Getenv("PATH"))
}

// lasting reports a process that is meant to outlive a run: the private buildkitd, its supervisor, a VM and the monitor.
func lasting(p testenv.Process) bool {
	return p.Program() == buildkitd || slices.Contains(p.Args, "supervise-buildkitd") || p.IsVM() || p.IsMonitor()
}

// kill ends the victim, and reports whether it was running.
func (k *killer) kill(victim string) (killed bool) {
	if victim == terraform {
		victim = filepath.Base(k.Terraform)
	}
	for _, process := range testenv.ProcessesWith(k.mark) {
		if victim == everything || (process.Program() == victim && (victim == buildkitd || !lasting(process))) {
			killed = syscall.Kill(process.ID, syscall.SIGKILL) == nil || killed
		}
	}
	return killed
}

var (
	changeBegins = regexp.MustCompile(`: (Creating|Modifying|Destroying)\.\.\.`)
	// Each is a step of an apply: a call of the provider, a run of msb, or Terraform writing its state.
	step = regexp.MustCompile(`applying the planned|ran msb|Calling provider defined Resource (Create|Update|Delete)|Called provider defined Resource (Create|Update|Delete)|writeResourceInstanceState|(Creation|Modifications|Destruction) complete`)
)

// run runs Terraform, and calls at as each step of the changes begins. It returns how many there were.
func (k *killer) run(args []string, at func(step int, ended *atomic.Bool)) (steps int) {
	cmd := k.Command(testenv.Terraform(k.t), args...)
	cmd.Env = append(cmd.Env, "TF_LOG=TRACE")
	output, err := cmd.StdoutPipe()
	require.NoError(k.t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(k.t, cmd.Start())
	var ended atomic.Bool
	for lines, changing := bufio.NewReader(output), false; ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		begins := !changing && changeBegins.MatchString(line)
		if changing = changing || begins; begins || (changing && step.MatchString(line)) {
			at(steps, &ended)
			steps++
		}
	}
	ended.Store(true)
	_ = cmd.Wait()
	return steps
}

// interrupt kills the victim soon after one of the run's steps. It reports whether that was in time.
func (k *killer) interrupt(args []string, victim string, steps int, longest time.Duration) bool {
	// Cubed, because the waits that land between two writes are short, and those in a build long.
	point, share := k.random.IntN(steps), k.random.Float64()
	wait := time.Duration(share * share * share * float64(longest))
	var outcome chan bool
	k.run(args, func(step int, ended *atomic.Bool) {
		if step != point {
			return
		}
		outcome = make(chan bool, 1)
		go func() {
			time.Sleep(wait)
			// msb runs only now and then, so wait for it.
			for !ended.Load() {
				if k.kill(victim) {
					outcome <- true
					return
				}
				time.Sleep(time.Millisecond)
			}
			outcome <- false
		}()
	})
	k.t.Logf("%s: kill %s %s after step %d of %d", args[0], victim, wait.Round(time.Millisecond), point, steps)
	return outcome != nil && <-outcome
}

func (k *killer) requireNoProcessLeft() {
	k.t.Helper()
	for deadline := time.Now().Add(k.exitTimeout); ; time.Sleep(20 * time.Millisecond) {
		left := slices.DeleteFunc(testenv.ProcessesWith(k.mark), lasting)
		if len(left) == 0 {
			return
		}
		require.True(k.t, time.Now().Before(deadline), "orphans: %v", left)
	}
}

// restoreTornState does what a user must when a kill cuts Terraform's own write of its state
// short: the local backend rewrites the file in place. No provider can mend that.
func (k *killer) restoreTornState() (torn bool) {
	files := filesIn(k.t, k.Dir)
	if torn = !json.Valid([]byte(files["terraform.tfstate"])); torn {
		k.t.Log("Terraform tore its state, so its backup is restored")
		k.Write("terraform.tfstate", files["terraform.tfstate.backup"])
	}
	return torn
}

// recoverLostState follows the threat model's advice for a state that may lack what was created.
func (k *killer) recoverLostState(args []string) {
	k.Write("provider.tf", `provider "msb" { take_over = true }`)
	k.Run(args...)
	k.Write("provider.tf", "")
}

// records is our files in the store, but for the locks, which must all be free.
func (k *killer) records() map[string]string {
	k.t.Helper()
	dir := filepath.Join(k.Store.Home, "terraform")
	files := filesIn(k.t, dir)
	for name := range files {
		require.False(k.t, strings.HasPrefix(filepath.Base(name), ".") || strings.HasPrefix(name, "spool/"), "a temporary file is left: %s", name)
		// A destroyed sandbox's shell stays on purpose, to refuse whoever still has its path.
		if strings.Contains(files[name], "this sandbox does not exist") || name == "store.json" {
			delete(files, name)
		}
		// The monitor keeps its log and its lock's file. It holds that lock for as long as a sandbox runs.
		if name == "monitor/monitor.log" || name == "monitor/running" {
			delete(files, name)
		}
		if strings.HasSuffix(name, ".lock") {
			unlock, err := hostfile.TryLock(filepath.Join(dir, name))
			require.NoError(k.t, err)
			require.NotNil(k.t, unlock, "%s is held", name)
			unlock()
			delete(files, name)
		}
	}
	return files
}
