//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/cluster"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// clusterCost is that of one operation on a fleet.
type clusterCost struct {
	ours, plain     timings
	requests, execs int
}

var fleetOperations = [][]string{{"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}, {"destroy", "-auto-approve"}}

func benchCluster(t *testing.T) {
	testenv.Offline(t, func() struct{} { return struct{}{} }, func(t *testing.T, _ struct{}) {
		c := cluster.New(t)
		// A round of 1,000 takes minutes, which evens out the noise.
		few, many := measureFleet(t, c, 100, 3), measureFleet(t, c, 1000, 1)
		for i, operation := range fleetOperations {
			few, many := &few[i], &many[i]
			growth, plainGrowth := many.ours.median()/few.ours.median(), many.plain.median()/few.plain.median()
			row(growth <= 10, "%s of 100 and 1,000 disabled sandboxes on a cluster: %.1f times as long (target: at most 10). %v and %v", operation[0], growth, &few.ours, &many.ours)
			note("as many terraform_data grow %.1f times: %v and %v", plainGrowth, &few.plain, &many.plain)
			row(many.requests <= 10*few.requests && few.execs+many.execs == 0, "it sends %d and %d requests, and enters %d pods (target: at most 10 times, and none)",
				few.requests, many.requests, few.execs+many.execs)
		}
	})
}

func measureFleet(t *testing.T, c *cluster.Cluster, count, rounds int) []clusterCost {
	costs := make([]clusterCost, len(fleetOperations))
	namespace := c.NewNamespace(t)
	w, _ := newWorkspace(t)
	w.Env = append(w.Env, "KUBECONFIG="+namespace.Kubeconfig, "HOME="+testenv.Dir(t))
	w.Write("main.tf", fmt.Sprintf(`
provider "msb" {
  host       = %q
  kubernetes = { image = %q }
}
resource "msb_sandbox" "s" {
  count   = %d
  name    = "s-${count.index}"
  image   = "agent:1"
  enabled = false
}`, namespace.Address(), cluster.PodImage, count))
	var plain *testenv.Workspace
	for range rounds {
		for i, operation := range fleetOperations {
			requests := namespace.During(func() { costs[i].ours.measure(t, func() { w.Run(operation...) }) })
			costs[i].requests = max(costs[i].requests, len(requests))
			for _, request := range requests {
				if request.ObjectRef.Subresource == "exec" {
					costs[i].execs++
				}
			}
			if plain == nil {
				require.Len(t, namespace.Objects(), count)
				require.Equal(t, count, strings.Count(w.CLI("ls", "--host", namespace.Address()).Stdout, "it is disabled"))
				set := namespace.Kubectl("get", "--raw", "/apis/apps/v1/namespaces/"+namespace.Name+"/statefulsets/msb-s-0")
				note("each of %d sandboxes takes %d bytes of JSON in the cluster, and %d in the state", count, len(set), len(w.Read("terraform.tfstate"))/count)
				plain = plainFleet(t, w)
				require.NoError(t, os.Remove(plain.Path("terraform.tfstate")))
			}
			costs[i].plain.measure(t, func() { plain.Run(operation...) })
		}
		require.Empty(t, namespace.Objects())
	}
	return costs
}

// benchStart compares the way in to a sandbox with that of the last commit before any work for Kubernetes.
func benchStart(t *testing.T) {
	git := func(args ...string) *exec.Cmd {
		return exec.Command("git", append([]string{"-C", testenv.Root()}, args...)...)
	}
	first := strings.Fields(run(t, git("log", "--reverse", "--format=%H", "-S", "func Pattern(", "--", "internal/lexical")))[0]
	dir := testenv.Dir(t)
	run(t, git("archive", "--output", filepath.Join(dir, "source.tar"), first+"^"))
	run(t, exec.Command("sh", "-ec", `cd "$0" && tar -xf source.tar && go build -ldflags=-w -o before .`, dir))
	w, _ := newWorkspace(t)
	w.Write("main.tf", `
resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = "agent:1"
  enabled  = false
  when_off = "host"
}`)
	w.Apply()
	hundred := func(program string) func() {
		return func() {
			for range 100 {
				run(t, w.Command(program, "exec", "dev", "--", "true"))
			}
		}
	}
	ofNow, ofBefore := inTurn(t, 11, hundred(testenv.Provider(t)), hundred(filepath.Join(dir, "before")))
	atMostTimes(1.1, "100 runs of msbtf exec", ofNow, "the program without the client of Kubernetes", ofBefore)
}
