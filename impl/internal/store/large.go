package store

import (
	"runtime"
	"runtime/metrics"
)

// largeValueBytes is the size from which the copies of a value are dropped at once.
const largeValueBytes = 4 << 20

// dropCopies collects garbage after work on so many bytes, if that is large. The machine and
// Pebble each make several copies of a large value, and the heap would grow to twice the sum
// of them. It does nothing in a process whose collections cost far more than such a copy.
func dropCopies(size int) {
	const mostScannedPerByte = 4
	if size <= largeValueBytes {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(scanned)
	if scanned[0].Value.Uint64() <= mostScannedPerByte*uint64(size) {
		runtime.GC()
	}
}

// settleLarge follows a write. One that is larger than a memory table stays in memory until
// it has been flushed, which must not coincide with the next.
func (d *database) settleLarge(size int) error {
	if size <= largestMemTable {
		return nil
	}
	dropCopies(size)
	err := d.flush()
	dropCopies(size)
	return err
}
