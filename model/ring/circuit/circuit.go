package circuit

import (
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// maxUnackedBytes bounds what a circuit keeps for resending, give or take one
// turn of its feeds. At the limit it takes nothing more from its link.
const maxUnackedBytes = 64 << 20

// segment is one step of a circuit's sequence.
type segment struct {
	kind ring.Type
	bulk bool
	// number is as in ring.Target: a channel in Data, a count of the segments read in End,
	// of earlier segments in an urgent one, and otherwise of resends.
	number uint64
	body   []byte
}

func (seg segment) cost() int { return len(seg.body) + wire.BatchOverhead }

// circuit is one end of a connection across the ring. It implements link.Carrier.
type circuit struct {
	key
	parent *Switch
	link   *link.Link

	// unacked holds the segments from number acked on.
	unacked                   ordered.Ring[segment]
	acked                     uint64
	unackedBytes, unackedBulk int
	// resends counts the times that segments were sent again. Probes carry it, so
	// that each loss is resent once however many probes have found it.
	resends uint64
	probed  bool
	// overdue says that the oldest unacknowledged segment was already waiting
	// at the last tick.
	overdue  bool
	lastSent machine.Time

	expected   uint64
	outOfOrder ordered.Map[uint64, segment]
	owesAck    bool
	// read counts the segments that the link has taken. Those that arrive after the link
	// has closed are acknowledged, but not read.
	read uint64

	urgent urgentSegments

	// throttled says that the link had data while the circuit was at maxUnackedBytes.
	throttled bool
	closeBy   machine.Time
	removed   bool
}

func (c *circuit) next() uint64 { return c.acked + uint64(c.unacked.Len()) }

// Wake implements link.Carrier.
func (c *circuit) Wake() {
	c.parent.awake = append(c.parent.awake, c)
	c.parent.node.WakeToward(c.peer)
}

// drain sends all that the link has queued, unless too much is unacknowledged.
func (c *circuit) drain() {
	c.throttled = c.unackedBytes >= maxUnackedBytes
	if c.throttled || c.removed {
		return
	}
	out := &c.parent.outbox.scratch
	for {
		out.Reset()
		c.link.Poll(out)
		if out.Len() == 0 {
			return
		}
		c.sendFrames(out.Buffer)
	}
}

// Share implements link.Carrier.
func (c *circuit) Share(out *machine.Outgoing, batch *wire.Batch, topic, sender string) {
	c.sendFrames(out.Buffer)
	out.Reset()
	if batch.Urgency > 0 || batch.Deadline != 0 {
		c.shareBody(batch, topic, sender)
		return
	}
	channel := batch.Channel
	for _, body := range c.parent.outbox.share(batch, topic, sender) {
		c.push(segment{kind: ring.Data, bulk: true, number: channel, body: body})
		channel = 0
	}
}

// shareBody sends a batch whose head differs between subscribers by more than its channel.
func (c *circuit) shareBody(batch *wire.Batch, topic, sender string) {
	for head := range slices.Chunk(batch.AppendHead(nil, topic, sender), ring.MaxBodyBytes) {
		c.pushData(batch.Urgency, head)
	}
	for _, body := range c.parent.outbox.shareBody(batch) {
		c.pushData(batch.Urgency, body)
	}
}

// sendFrames sends control frames. They overtake other circuits' bulk, but
// not this circuit's: the receiver would only hold them until that bulk arrived.
func (c *circuit) sendFrames(frames []byte) {
	for len(frames) > 0 {
		size := min(len(frames), ring.MaxBodyBytes)
		c.push(segment{kind: ring.Data, bulk: c.unackedBulk > 0, body: c.parent.outbox.intern(frames[:size])})
		frames = frames[size:]
	}
}

// Close implements link.Carrier. The circuit stays until its peer has read to
// the end, or for a lease.
func (c *circuit) Close(last []byte) {
	if c.removed {
		return
	}
	c.sendFrames(last)
	c.push(segment{kind: ring.End, bulk: c.unackedBulk > 0, number: c.read})
	c.closeBy = c.parent.env.Now.Add(c.parent.terms.Lease)
	c.parent.node.WakeToward(c.peer)
}

func (c *circuit) push(seg segment) {
	c.send(seg, c.next())
	c.unacked.Push(seg)
	c.count(seg, 1)
}

func (c *circuit) count(seg segment, sign int) {
	c.unackedBytes += sign * seg.cost()
	if seg.bulk {
		c.unackedBulk += sign
	}
}

func (c *circuit) send(seg segment, sequence uint64) {
	c.lastSent, c.owesAck = c.parent.env.Now, false
	c.parent.outbox.add(seg, ring.Target{Node: c.peer, Circuit: c.number, Sequence: sequence, Ack: c.expected, Number: seg.number})
}

func (c *circuit) tick() {
	s := c.parent
	if s.env.Now >= c.closeBy {
		s.env.Cover("circuit.end-unanswered")
		s.remove(c, nil)
		return
	}
	c.tickUrgent()
	quiet := s.env.Now.Sub(c.lastSent) >= s.terms.Heartbeat-s.terms.Heartbeat/(2*ticksPerHeartbeat)
	// A probe may be long on its way, behind bulk. An Ack goes ahead of that, to
	// say that the circuit is alive and that more is coming.
	if c.overdue && c.unackedBulk > 0 || !c.overdue && (c.owesAck || quiet) {
		c.send(segment{kind: ring.Ack}, c.next())
	}
	if c.overdue {
		c.probed = true
		c.send(segment{kind: ring.Probe, bulk: c.unackedBulk > 0, number: c.resends}, c.next())
	}
	c.overdue = c.unacked.Len() > 0
}

func (c *circuit) receive(packet *ring.Packet, target ring.Target) {
	if c.removed {
		return
	}
	c.link.Heard = c.parent.env.Now
	c.acknowledged(target.Ack)
	switch packet.Type {
	case ring.Ack:
		if c.expected < target.Sequence && !c.link.Closed() {
			c.parent.owner.Received(c.link, nil)
		}
	case ring.Probe:
		c.owesAck = true
		if c.expected < target.Sequence {
			c.send(segment{kind: ring.Resend, number: target.Number}, target.Sequence)
		}
	case ring.Resend:
		c.resend(target.Number, target.Sequence)
	default:
		c.take(segment{kind: packet.Type, number: target.Number, body: packet.Body}, target.Sequence)
	}
}

func (c *circuit) acknowledged(ack uint64) {
	for ; c.acked < ack && c.unacked.Len() > 0; c.acked++ {
		c.count(c.unacked.Pop(), -1)
		c.overdue = false
	}
	if c.throttled && c.unackedBytes < maxUnackedBytes {
		c.throttled = false
		c.Wake()
	}
}

func (c *circuit) resend(resends, end uint64) {
	if resends != c.resends || !c.probed {
		return
	}
	c.parent.env.Cover("circuit.resend")
	c.resends, c.probed = c.resends+1, false
	for sequence := c.acked; sequence < min(end, c.next()); sequence++ {
		c.send(*c.unacked.At(int(sequence - c.acked)), sequence)
	}
}

// take gives the link a segment, and any later ones that were waiting for it. A
// segment that has overtaken another is kept until its turn.
func (c *circuit) take(seg segment, sequence uint64) {
	s := c.parent
	c.owesAck = true
	if sequence > c.expected && !c.outOfOrder.Has(sequence) && s.outOfOrderBytes < s.outOfOrderLimit {
		s.env.Cover("circuit.reordered")
		c.outOfOrder.Put(sequence, seg)
		s.outOfOrderBytes += seg.cost()
		c.takeUrgent(seg)
	}
	if sequence != c.expected {
		return
	}
	c.apply(seg)
	for c.outOfOrder.Has(c.expected) {
		seg = c.outOfOrder.Get(c.expected)
		c.outOfOrder.Delete(c.expected)
		s.outOfOrderBytes -= seg.cost()
		c.apply(seg)
	}
}

func (c *circuit) apply(seg segment) {
	s := c.parent
	c.expected++
	if !c.link.Closed() {
		c.read = c.expected
	}
	switch {
	case seg.kind == ring.End:
		s.endedByPeer(c, errReset, seg.number)
		s.reset(c.key, c.read)
	case seg.kind.Urgency() > 0:
		c.takeUrgent(seg)
	case c.link.Closed():
	case seg.number != 0:
		s.outbox.frame = wire.Rechannel(s.outbox.frame[:0], seg.body, seg.number)
		s.owner.Received(c.link, s.outbox.frame)
	case len(seg.body) > 0:
		s.owner.Received(c.link, seg.body)
	}
}
