//go:build bench

package bench_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// idleLogRate is in bytes a second, as benchLog has measured it.
const idleLogRate = 6500

// benchMonitor has the real monitor and the real msb look at fifty sandboxes. No emulated machine runs so many VMs,
// so their records and msb's list are edited to say that they run, and the benchmark writes their logs.
func benchMonitor(t *testing.T) {
	const count, seconds = 50, 120
	built := buildImage(t, "sudo = false")
	w, home := stoppedFleet(t, built, count), built.Store.Home
	withoutKVM := built.Store.WithoutKVM(t)
	var logs []string
	for n := range count {
		name := fmt.Sprintf("of-%d-%d", count, n)
		require.NotZero(t, testenv.Run(t, withoutKVM.Command("create", "--name", name, "--pull", "never", built.Image)).Status)
		path := filepath.Join(home, "terraform", "sandboxes", name+".json")
		record, found, err := hostfile.Load[state.Record](path)
		require.True(t, found, err)
		record.Spec.Enabled, record.Spec.Unlogged, record.VM = true, false, &plan.VMRecord{CreatedAt: "then", Boot: &plan.BootRecord{ID: "boot"}}
		require.NoError(t, hostfile.Save(hostfile.OS{}, path, record))
		logs = append(logs, filepath.Join(home, "sandboxes", name, "logs", "runtime.log"))
		testenv.WriteFiles(t, filepath.Dir(logs[n]), map[string]string{"runtime.log": ""})
	}
	running := built.Store.Bootless(t).Behind(t, `[ "$1" != ls ] || { "$real" "$@" | sed -E 's/"(Stopped|Crashed)"/"Running"/'; exit; }`)
	start := func(cmd *exec.Cmd) int {
		cmd.Stderr = t.Output()
		require.NoError(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
		return cmd.Process.Pid
	}
	monitor := start(w.Command(testenv.Provider(t), "monitor", "--msb-path", running.Binary))
	tail := start(exec.Command("tail", append([]string{"-F"}, logs...)...))

	began, tick := time.Now(), time.Tick(time.Second)
	for second := range seconds {
		stamp := (<-tick).UTC().Format(time.RFC3339Nano)
		line := stamp + " DEBUG msb_krun_devices::virtio::fs::worker: Fs: queue event: 1\n"
		text := strings.Repeat(line, idleLogRate/len(line))
		if second == seconds/2 {
			text += stamp + " DEBUG microsandbox_network::dns::forwarder: DNS query denied by network policy domain=a.test\n"
		}
		for _, log := range logs {
			file, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
			require.NoError(t, err)
			_, err = file.WriteString(text)
			require.NoError(t, errors.Join(err, file.Close()))
		}
	}
	share, megabytes := costOf(t, monitor, began)
	tailShare, tailMegabytes := costOf(t, tail, began)
	ledgers, _ := filepath.Glob(filepath.Join(home, "terraform", "journals", "*", "refusals.json"))
	require.Len(t, ledgers, count)
	for _, ledger := range ledgers {
		require.Contains(t, testenv.ReadFile(t, ledger), "a.test")
	}
	row(megabytes < 50, "the idle monitor with %d sandboxes: at most %.0f MB (target: under 50). tail -F on their logs has %.0f MB", count, megabytes, tailMegabytes)
	row(share < 2, "the same, with its calls of msb: %.2f%% of one core (target: under 2). tail -F takes %.2f%%", share, tailShare)
}

// costOf gives a process's percentage of one core, with the children that it has waited for, and its peak memory.
func costOf(t *testing.T, id int, since time.Time) (share, megabytes float64) {
	_, stat, _ := strings.Cut(testenv.ReadFile(t, fmt.Sprintf("/proc/%d/stat", id)), ") ")
	for _, field := range strings.Fields(stat)[11:15] {
		hundredths, err := strconv.ParseFloat(field, 64)
		require.NoError(t, err)
		share += hundredths / time.Since(since).Seconds()
	}
	peak := regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(testenv.ReadFile(t, fmt.Sprintf("/proc/%d/status", id)))
	require.NotNil(t, peak, "the process has ended")
	kibibytes, err := strconv.ParseFloat(peak[1], 64)
	require.NoError(t, err)
	return share, kibibytes * 1024 / 1e6
}
