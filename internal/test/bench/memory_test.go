//go:build bench

package bench_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const memoryTarget = 256e6

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory is the most that any process of the provider held during work. Terraform starts
// them, so we cannot wait for them, and their children's memory must not count.
func peakMemory(t *testing.T, work func()) (bytes float64) {
	provider, done := testenv.Provider(t), make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
			processes, _ := filepath.Glob("/proc/[0-9]*")
			for _, process := range processes {
				if program, _ := os.Readlink(process + "/exe"); program != provider {
					continue
				}
				status, _ := os.ReadFile(process + "/status")
				if found := highWaterMark.FindSubmatch(status); found != nil {
					kilobytes, _ := strconv.ParseFloat(string(found[1]), 64)
					bytes = max(bytes, kilobytes*1024)
				}
			}
		}
	})
	defer watching.Wait()
	defer close(done)
	work()
	return
}

func benchMemory(t *testing.T) {
	module := func(t *testing.T) *testenv.Workspace {
		w, _ := newWorkspace(t)
		w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(t))
		w.Write("main.tf", copies(t, 1, "."))
		return w
	}
	var peaks []float64
	for _, files := range []int{smallTree, largeTree} {
		t.Run(strconv.Itoa(files), func(t *testing.T) {
			w := module(t)
			writeTree(t, filepath.Join(w.Dir, "src"), files, 100)
			first := peakMemory(t, func() { w.Apply() })
			edited := filepath.Join("src", treeFile(files/2))
			w.Write(edited, rand.Text())
			second := peakMemory(t, func() { require.Contains(t, w.Run("plan"), edited+" changed") })
			peaks = append(peaks, max(first, second))
			reportMemory(t, fmt.Sprintf("%d files, in the first apply", files), first)
			reportMemory(t, fmt.Sprintf("%d files, in the plan after an edit", files), second)
		})
	}
	if len(peaks) == 2 {
		growth("peak memory", peaks[0], peaks[1])
	}
	t.Run("5GB", func(t *testing.T) {
		w := module(t)
		w.Write("src/model", "")
		require.NoError(t, os.Truncate(filepath.Join(w.Dir, "src/model"), 5e9))
		reportMemory(t, "a 5 GB image, in the first apply", peakMemory(t, func() { w.Apply() }))
	})
}

func reportMemory(t *testing.T, work string, bytes float64) {
	require.Positive(t, bytes, "no process of the provider was seen")
	row(bytes < memoryTarget, "the provider's peak memory for %s: %.0f MB (target: under %.0f)", work, bytes/1e6, memoryTarget/1e6)
}
