package circuit

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// maxUnackedBytes bounds what a circuit keeps for resending, give or take one
// turn of its feeds. At the limit it takes nothing more from its link.
const maxUnackedBytes = 64 << 20

// piece is one step of a circuit's sequence.
type piece struct {
	kind ring.Type
	bulk bool
	// number is as in ring.Target: a channel in Data, and otherwise a round.
	number uint64
	body   []byte
}

func (p piece) cost() int { return len(p.body) + wire.BatchOverhead }

// circuit is one end of a connection across the ring. It implements link.Carrier.
type circuit struct {
	key
	owner *Switch
	link  *link.Link

	// unacked holds the pieces from number acked on.
	unacked                   ordered.Ring[piece]
	acked                     uint64
	unackedBytes, unackedBulk int
	// round counts the resends, so that each loss is resent once however many
	// probes have found it.
	round  uint64
	probed bool
	// overdue says that the oldest unacknowledged piece was so at the last tick.
	overdue bool
	spoke   machine.Time

	expected uint64
	early    ordered.Map[uint64, piece]
	owesAck  bool

	// starved says that the link woke while the circuit was at its limit.
	starved bool
	closeBy machine.Time
	removed bool
}

func (c *circuit) next() uint64 { return c.acked + uint64(c.unacked.Len()) }

// Wake implements link.Carrier.
func (c *circuit) Wake() {
	c.owner.awake = append(c.owner.awake, c)
	c.owner.node.WakeToward(c.peer)
}

// drain takes all that the link has.
func (c *circuit) drain() {
	if c.starved = c.unackedBytes >= maxUnackedBytes; c.starved || c.removed {
		return
	}
	out := &c.owner.outbox.scratch
	for out.Reset(); ; out.Reset() {
		if c.link.Poll(out); out.Len() == 0 {
			return
		}
		c.sendFrames(out.Buffer)
	}
}

// Share implements link.Carrier.
func (c *circuit) Share(out *machine.Outgoing, batch *wire.Batch, topic, sender string) {
	c.sendFrames(out.Buffer)
	out.Reset()
	channel := batch.Channel
	for _, body := range c.owner.outbox.share(batch, topic, sender) {
		c.push(piece{kind: ring.Data, bulk: true, number: channel, body: body})
		channel = 0
	}
}

// sendFrames sends control frames. They overtake other circuits' bulk, but
// never this one's, which would only make them wait for it at the far end.
func (c *circuit) sendFrames(frames []byte) {
	for len(frames) > 0 {
		size := min(len(frames), ring.MaxBodyBytes)
		c.push(piece{kind: ring.Data, bulk: c.unackedBulk > 0, body: c.owner.outbox.intern(frames[:size])})
		frames = frames[size:]
	}
}

// Close implements link.Carrier. The circuit stays until its peer has read to
// the end, or for the reach time.
func (c *circuit) Close(last []byte) {
	if c.removed {
		return
	}
	c.sendFrames(last)
	c.push(piece{kind: ring.End, bulk: c.unackedBulk > 0})
	c.closeBy = c.owner.env.Now.Add(c.owner.terms.Reach)
	c.owner.node.WakeToward(c.peer)
}

func (c *circuit) push(p piece) {
	c.send(p, c.next())
	c.unacked.Push(p)
	c.count(p, 1)
}

func (c *circuit) count(p piece, sign int) {
	if c.unackedBytes += sign * p.cost(); p.bulk {
		c.unackedBulk += sign
	}
}

func (c *circuit) send(p piece, sequence uint64) {
	c.spoke, c.owesAck = c.owner.env.Now, false
	c.owner.outbox.add(p, ring.Target{Node: c.peer, Circuit: c.number, Sequence: sequence, Ack: c.expected, Number: p.number})
}

func (c *circuit) tick() {
	s := c.owner
	if s.env.Now >= c.closeBy {
		s.env.Cover("circuit.end-unanswered")
		s.remove(c, nil)
		return
	}
	quiet := s.env.Now.Sub(c.spoke) >= s.terms.Heartbeat-s.terms.Heartbeat/(2*ticksPerHeartbeat)
	// A probe may be long on its way, behind bulk. An Ack goes ahead of that, to
	// say that the circuit is alive and that more is coming.
	if c.overdue && c.unackedBulk > 0 || !c.overdue && (c.owesAck || quiet) {
		c.send(piece{kind: ring.Ack}, c.next())
	}
	if c.overdue {
		c.probed = true
		c.send(piece{kind: ring.Probe, bulk: c.unackedBulk > 0, number: c.round}, c.next())
	}
	c.overdue = c.unacked.Len() > 0
}

func (c *circuit) receive(packet *ring.Packet, target ring.Target) {
	if c.removed {
		return
	}
	c.link.Heard = c.owner.env.Now
	c.acknowledged(target.Ack)
	switch packet.Type {
	case ring.Data, ring.End:
		c.take(piece{kind: packet.Type, number: target.Number, body: packet.Body}, target.Sequence)
	case ring.Ack:
		if c.expected < target.Sequence && !c.link.Closed() {
			c.owner.owner.Received(c.link, nil)
		}
	case ring.Probe:
		if c.owesAck = true; c.expected < target.Sequence {
			c.send(piece{kind: ring.Resend, number: target.Number}, target.Sequence)
		}
	case ring.Resend:
		c.resend(target.Number, target.Sequence)
	}
}

func (c *circuit) acknowledged(ack uint64) {
	for ; c.acked < ack && c.unacked.Len() > 0; c.acked++ {
		c.count(c.unacked.Pop(), -1)
		c.overdue = false
	}
	if c.starved && c.unackedBytes < maxUnackedBytes {
		c.starved = false
		c.Wake()
	}
}

func (c *circuit) resend(round, end uint64) {
	if round != c.round || !c.probed {
		return
	}
	c.owner.env.Cover("circuit.resend")
	c.round, c.probed = c.round+1, false
	for sequence := c.acked; sequence < min(end, c.next()); sequence++ {
		c.send(*c.unacked.At(int(sequence - c.acked)), sequence)
	}
}

// take gives the link a piece in its turn, and those that were waiting for it.
func (c *circuit) take(p piece, sequence uint64) {
	s := c.owner
	c.owesAck = true
	if sequence > c.expected && !c.early.Has(sequence) && s.earlyBytes < s.earlyLimit {
		s.env.Cover("circuit.reordered")
		c.early.Put(sequence, p)
		s.earlyBytes += p.cost()
	}
	if sequence != c.expected {
		return
	}
	for c.apply(p); c.early.Has(c.expected); c.apply(p) {
		p = c.early.Get(c.expected)
		c.early.Delete(c.expected)
		s.earlyBytes -= p.cost()
	}
}

func (c *circuit) apply(p piece) {
	s := c.owner
	c.expected++
	switch {
	case p.kind == ring.End:
		s.remove(c, errReset)
		s.reset(c.key)
	case c.link.Closed():
	case p.number != 0:
		s.outbox.frame = wire.Rechannel(s.outbox.frame[:0], p.body, p.number)
		s.owner.Received(c.link, s.outbox.frame)
	case len(p.body) > 0:
		s.owner.Received(c.link, p.body)
	}
}
