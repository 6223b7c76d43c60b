package tcp

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/sim/internal/network"
)

// QueueWait is a packet's wait behind others on a wire.
type QueueWait struct {
	Wire network.WireID
	Wait time.Duration
}

// flight is the way of one copy of a segment.
type flight struct {
	Left, Arrived              time.Duration // the sender, and the end of the last wire
	Propagation, Serialization time.Duration
	Queues                     []QueueWait
}

func (f *flight) cross(wire *network.Wire, crossing network.Crossing) {
	f.Propagation += crossing.Propagation
	f.Serialization += crossing.Serialization
	if crossing.Wait > 0 {
		f.Queues = append(f.Queues, QueueWait{wire.WireID, crossing.Wait})
	}
}

// Journey is what happened to the bytes of one segment. Its flight is that of
// the copy that got through.
type Journey struct {
	flight
	FirstLeft time.Duration
	// Recovering is the sender's RecoveryTime when the first copy left.
	Recovering time.Duration
	// Processed is when the receiving host had got to the packet, and Readable is
	// when all bytes before it had come too.
	Processed, Readable time.Duration

	end     int64
	arrived bool
}

// Tracer is the further duty of a socket whose Stack is Traced.
type Tracer interface {
	// Journey returns the journey of the byte that lies skip beyond those read, and
	// how many bytes from there on share it. It forgets the earlier journeys.
	Journey(skip int) (journey *Journey, bytes int)
	// RecoveryTime returns how long this end has spent recovering from losses so far.
	RecoveryTime() time.Duration
}

func (c *socket) Journey(skip int) (*Journey, int) {
	offset := c.read + int64(skip)
	for c.journeys.Items()[0].end <= offset {
		c.journeys.Drop(1)
	}
	journey := &c.journeys.Items()[0]
	return journey, int(journey.end - offset)
}

func (c *socket) RecoveryTime() time.Duration {
	if c.loss.phase == steady {
		return c.loss.spent
	}
	return c.loss.spent + c.clock.Now() - c.loss.since
}

// traceDeparture begins the journey of new data.
func (c *socket) traceDeparture(data span) {
	if c.stack.Traced {
		c.peer.journeys.Push(Journey{FirstLeft: c.clock.Now(), Recovering: c.RecoveryTime(), end: data.end})
	}
}

// traceArrival notes a packet that has just made so many more bytes readable.
func (c *socket) traceArrival(p *packet, readable int) {
	journeys := c.journeysIn(p.data)
	for i := range journeys {
		if j := &journeys[i]; !j.arrived {
			j.flight, j.Processed, j.arrived = p.flight, c.clock.Now(), true
		}
	}
	journeys = c.journeysIn(span{c.received - int64(readable), c.received})
	for i := range journeys {
		journeys[i].Readable = c.clock.Now()
	}
}

func (c *socket) journeysIn(data span) []Journey {
	all := c.journeys.Items()
	firstBeyond := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(all, offset+1, func(j Journey, end int64) int { return cmp.Compare(j.end, end) })
		return i
	}
	return all[firstBeyond(data.start):firstBeyond(data.end)]
}
