//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// timings are the runs of one side, in seconds.
type timings struct{ wall, busy []float64 }

// measure starts with nothing waiting to be written, so that no side pays for the one before.
func (s *timings) measure(t *testing.T, work func()) {
	unix.Sync()
	busy, started := busySeconds(t), time.Now()
	work()
	s.wall, s.busy = append(s.wall, time.Since(started).Seconds()), append(s.busy, busySeconds(t)-busy)
}

// inTurn times two sides by turns, so that a slow minute hits both.
func inTurn(t *testing.T, rounds int, first, second func()) (ofFirst, ofSecond *timings) {
	ofFirst, ofSecond = &timings{}, &timings{}
	for range rounds {
		ofFirst.measure(t, first)
		ofSecond.measure(t, second)
	}
	return ofFirst, ofSecond
}

func (s *timings) median() float64 { return median(s.wall) }

func (s *timings) String() string {
	return fmt.Sprintf("%.3g s (%.3g to %.3g, n=%d)", s.median(), slices.Min(s.wall), slices.Max(s.wall), len(s.wall))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// busySeconds is the work of all processors, daemons and the kernel included.
func busySeconds(t *testing.T) float64 {
	stat, err := os.ReadFile("/proc/stat")
	require.NoError(t, err)
	var user, nice, system, idle, waiting, interrupts, soft float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &waiting, &interrupts, &soft)
	require.NoError(t, err)
	const ticksPerSecond = 100
	return (user + nice + system + interrupts + soft) / ticksPerSecond
}

func note(format string, args ...any) { fmt.Printf("       "+format+"\n", args...) }

func row(met bool, format string, args ...any) {
	verdict := "MISSED "
	if met {
		verdict = "met    "
	}
	fmt.Printf(verdict+format+"\n", args...)
}

func atMostTimes(target float64, work string, ours *timings, baselineName string, baseline *timings) {
	ratio := ours.median() / baseline.median()
	row(ratio <= target, "%s: %.2f times %s (target: at most %g). %v against %v", work, ratio, baselineName, target, ours, baseline)
}

func timesFaster(target float64, work string, ours *timings, baselineName string, baseline *timings) {
	ratio := baseline.median() / ours.median()
	row(ratio >= target, "%s: %.2f times faster than %s (target: at least %g). %v against %v", work, ratio, baselineName, target, ours, baseline)
}

// growth allows a tenth more than tenfold.
func growth(what string, small, large float64) {
	row(large/small <= 11, "%s, at ten times the files: %.1f times (target: at most about 10)", what, large/small)
}
