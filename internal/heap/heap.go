// Package heap paces the garbage collector for a process that lives for a moment, and now and then holds a very large tree.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// floor is the heap below which collecting is not worth its time. Go's own is 4 MB, which a
	// plan passes many times, and Go has no setting for it.
	floor   = 64 << 20
	goFloor = 4 << 20
	// minPercent lets a large heap grow by half between collections, where Go lets it double.
	minPercent = 50
)

// Pace takes over the collector's target, unless the user has set GOGC.
func Pace() {
	if os.Getenv("GOGC") == "" {
		retarget(struct{}{})
	}
}

func retarget(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(int(live[0].Value.Uint64())))
	// The next collection finds this unreachable.
	runtime.AddCleanup(new(*byte), retarget, struct{}{})
}

func percentFor(live int) int { return max(100*(floor-live)/max(live, goFloor), minPercent) }
