package main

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
	// ceiling is what we stay under, unless the live heap leaves too little room below it.
	ceiling = 180 << 20
)

// paceHeap tunes the garbage collector for a process that lives for a moment, and now and then holds
// a very large tree. It does nothing if the user has set GOGC or GOMEMLIMIT.
func paceHeap() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		retarget(struct{}{})
	}
}

func retarget(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	held := int(live[0].Value.Uint64())
	debug.SetGCPercent(max(100*(floor-held)/max(held, goFloor), minPercent))
	// This also holds while the percentage is still that of a far smaller heap.
	debug.SetMemoryLimit(int64(max(ceiling, held+held/3)))
	// The next collection finds this unreachable.
	runtime.AddCleanup(new(*byte), retarget, struct{}{})
}
