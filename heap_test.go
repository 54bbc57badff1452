package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheTargetFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	paceHeap()
	requireGoal := func(low, high uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
			metrics.Read(goal)
			return goal[0].Value.Uint64()>>20 >= low && goal[0].Value.Uint64()>>20 <= high
		}, time.Minute, 10*time.Millisecond)
	}
	requireGoal(48, 80)
	large := make([]byte, 100<<20)
	requireGoal(150, 160)
	larger := make([]byte, 200<<20)
	requireGoal(350, 400)
	runtime.KeepAlive(large)
	runtime.KeepAlive(larger)
	requireGoal(48, 80)
}
