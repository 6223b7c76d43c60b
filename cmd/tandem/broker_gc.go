package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections, because their cost usually grows with the heap.
// A heap of large messages has few pointers and is collected almost for free, so doubling it
// only wastes memory. The broker lets its heap grow by what a collection has to scan instead.
const (
	leastGrowthBytes     = 32 << 20
	growthPerScannedByte = 4
	leastGCPercent       = 10
	defaultGCPercent     = 100
)

// paceCollector sets the collector's percentage after every collection, unless GOGC has set it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	// The next collection finds this object unreachable. Having a pointer, it shares its memory with no other.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func gcPercent(liveBytes, scannedBytes uint64) int {
	growth := max(growthPerScannedByte*scannedBytes, leastGrowthBytes)
	return int(min(max(100*growth/max(liveBytes, 1), leastGCPercent), defaultGCPercent))
}

// A burst, such as thousands of clients connecting, leaves garbage that a quiet broker would keep
// for minutes. A broker is quiet if it allocates less than quietBytes between two looks.
const (
	lookInterval    = 500 * time.Millisecond
	quietBytes      = 1 << 20
	leastSpareBytes = 16 << 20
)

// releaseWhenQuiet gives spare memory back to the system until ctx ends, unless GOGC is set.
func releaseWhenQuiet(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	looks := time.NewTicker(lookInterval)
	defer looks.Stop()
	for allocated := uint64(0); ; allocated = heap[0].Value.Uint64() {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		metrics.Read(heap)
		if worthReleasing(heap[0].Value.Uint64()-allocated, heap[1].Value.Uint64(), heap[2].Value.Uint64()+heap[3].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// worthReleasing asks for an eighth of the heap to be spare, which bounds the cost of the collection.
func worthReleasing(allocatedBytes, liveBytes, heldBytes uint64) bool {
	return allocatedBytes < quietBytes && heldBytes > liveBytes+max(leastSpareBytes, liveBytes/8)
}
