//go:build bench

// Package bench_test measures the provider beside what a user would run without it. `make bench`
// runs it. A missed target is reported and is no failure; a wrong result is one.
package bench_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var once = flag.Bool("once", false, "run each build that installs packages once")

func TestMain(m *testing.M) {
	processor := "unknown"
	info, _ := os.ReadFile("/proc/cpuinfo")
	if found := regexp.MustCompile(`(?m)^model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	fmt.Printf("%d cores (%s), msb %s\n", runtime.NumCPU(), processor, testenv.MsbVersions[0])
	testenv.Main(m)
}

func Test(t *testing.T) {
	t.Run("Hash", benchHash)
	t.Run("Plan", benchPlan)
	t.Run("Lock", benchLock)
	t.Run("Limits", benchLimits)
	t.Run("Fleet", benchFleet)
	t.Run("SSH", benchSSH)
	t.Run("Cluster", benchCluster)
	t.Run("Start", benchStart)
	t.Run("Allow", benchAllow)
	t.Run("Shell", benchShell)
	t.Run("Log", benchLog)
	t.Run("Monitor", benchMonitor)
	t.Run("Copy", benchCopy)
	t.Run("Backup", benchBackup)
	t.Run("Memory", benchMemory)
	t.Run("Traffic", benchTraffic)
	t.Run("Image", benchImage)
}

func slowRounds(n int) int {
	if *once {
		return 1
	}
	return n
}

func newWorkspace(t *testing.T) (*testenv.Workspace, testenv.Msb) {
	store := testenv.NewMsb(t, testenv.MsbVersions[0])
	return testenv.NewWorkspace(t, store).WithPluginTLS(), store
}

// run gives the output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := testenv.Run(t, cmd)
	require.Zero(t, result.Status, "%v:\n%s%s", cmd.Args, result.Stdout, result.Stderr)
	return result.Stdout
}
