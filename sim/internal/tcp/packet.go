package tcp

import "time"

// span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) len() int { return int(s.end - s.start) }

// maxBlocks is how many SACK blocks fit beside the timestamps.
const maxBlocks = 3

type packet struct {
	from   *socket
	hop    int // wires crossed so far
	flight flight

	data      span
	push      bool          // its data ends a write or a batch
	probe     bool          // it asks for an acknowledgement although it has no data
	echo      time.Duration // when the peer sent the segment that is being answered
	ack       int64
	limit     int64 // the end of the receive window
	blocks    [maxBlocks]span
	blockLen  int
	duplicate bool // D-SACK: it answers data that had come before
}

func (p *packet) bytes() int {
	const optionBytes, blockBytes = 4, 8
	if p.blockLen == 0 {
		return HeaderBytes + p.data.len()
	}
	return HeaderBytes + p.data.len() + optionBytes + p.blockLen*blockBytes
}

// sendEmpty sends a bare acknowledgement, which as a probe asks for one in return.
func (c *socket) sendEmpty(probe bool) {
	c.Kernel.Sent()
	c.transmit(packet{data: span{c.sent, c.sent}, probe: probe})
}

// transmit adds an acknowledgement to a packet, and sends it.
func (c *socket) transmit(draft packet) {
	var p *packet
	if last := len(c.stack.spare) - 1; last >= 0 {
		p, c.stack.spare = c.stack.spare[last], c.stack.spare[:last]
	} else {
		p = new(packet)
	}
	*p = draft
	p.from, p.flight.Left = c, c.clock.Now()
	c.acknowledgeIn(p)
	if len(c.Route.Wires) == 0 {
		c.clock.After(0, p)
	} else {
		p.Fire()
	}
}

// Fire moves the packet onto its next wire, or into the host at the end.
func (p *packet) Fire() {
	c := p.from
	if !c.Route.Open() {
		p.recycle()
		return
	}
	if p.hop == len(c.Route.Wires) {
		p.flight.Arrived = c.clock.Now()
		c.peer.Kernel.Receive((*arrival)(p))
		return
	}
	wire := c.Route.Wires[p.hop]
	crossing, carried := wire.Carry(c.clock.Now(), p.bytes(), c.Route.Network.Rand)
	if !carried {
		p.recycle()
		return
	}
	if c.stack.Traced && p.data.len() > 0 {
		p.flight.cross(wire, crossing)
	}
	p.hop++
	c.clock.After(crossing.Total(), p)
}

func (p *packet) recycle() { p.from.stack.spare = append(p.from.stack.spare, p) }

// arrival is a packet that its host is ready to process.
type arrival packet

func (a *arrival) Fire() {
	p := (*packet)(a)
	if c := p.from.peer; !p.from.severed {
		arrived := c.takeData(p)
		c.traceArrival(p, arrived)
		c.takeAck(p)
		c.considerAck()
		if arrived > 0 {
			c.Endpoint.Arrived(arrived)
		}
	}
	p.recycle()
}
