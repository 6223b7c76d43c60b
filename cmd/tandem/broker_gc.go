package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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
