package client

import (
	"sync"
	"time"
)

// A payload that the receiver keeps is fresh memory. Go collects whenever the
// heap has doubled, so a program with a small heap and a fast stream would
// collect hundreds of times a second, and spend most of its time on that.
//
// While a stream is fast, the process therefore holds a reserve that it never
// reads or writes. The collector counts it as live, and lets as much again be
// allocated between collections. Beside a large heap it makes no difference.
const (
	reserveBytes = 12 << 20
	// reserveBlockBytes is small because a block that overlaps memory which was
	// used before is cleared, and so made resident, as a whole.
	reserveBlockBytes = 1 << 20
	// A stream is fast if it brings fastBytes within fastWithin.
	fastBytes  = 4 << 20
	fastWithin = 250 * time.Millisecond
	// reserveLinger is how long the reserve outlasts the stream.
	reserveLinger = 2 * time.Second
)

// headroom is shared by all the clients of a process, as the heap is.
var headroom reserve

type reserve struct {
	mutex   sync.Mutex
	blocks  [][]byte
	expiry  *time.Timer
	arrived int
	since   time.Time
}

// note counts bytes that have arrived.
func (r *reserve) note(bytes int, now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.arrived += bytes
	if r.arrived < fastBytes {
		return
	}
	fast := now.Sub(r.since) < fastWithin
	r.arrived, r.since = 0, now
	switch {
	case fast && r.blocks == nil:
		for range reserveBytes / reserveBlockBytes {
			r.blocks = append(r.blocks, make([]byte, reserveBlockBytes))
		}
		r.expiry = time.AfterFunc(reserveLinger, r.release)
	case fast:
		r.expiry.Reset(reserveLinger)
	}
}

func (r *reserve) release() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.blocks = nil
}
