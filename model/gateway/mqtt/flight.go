package mqtt

import (
	"cmp"
	"math"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
)

const (
	// maxWindow bounds the messages of QoS 1 and 2 that a client has been sent and has not acknowledged.
	maxWindow = 256
	// derivedIDs is how many packet identifiers, from 1, a stored session keeps for its own queue. It is
	// a prime, because messages' IDs jump to a round number at each restart, and would then collide.
	derivedIDs = 32749
)

// flightState is how far a message of QoS 1 or 2 has come toward the client.
type flightState uint8

const (
	// The zero state is staged, and not yet sent.
	_ flightState = iota
	// sent waits for a PUBACK or a PUBREC.
	sent
	// releasing waits for the PUBREC to be safe. After a PUBREL, the message must never be sent again.
	releasing
	// released waits for a PUBCOMP.
	released
	// landing is over for the client. Its identifier is not used again until that is safe.
	landing
)

type flight struct {
	qos   uint8
	state flightState
	// ack is zero unless a queue waits for the client's acknowledgement.
	ack durable.AckID
}

// flights is a connection's messages of QoS 1 and 2.
type flights struct {
	flying ordered.Map[uint16, flight]
	// inFlight counts those that take up the client's window, which is all that are not landing.
	inFlight int
	lastID   uint16
	pending  pendingCommit
	// unresumed says that an earlier connection may have left exchanges whose messages have gone.
	unresumed bool
}

// exchange is a stored session's record of a message of QoS 2 that it may have sent.
type exchange struct {
	// message is the ID of the message, which is in the queue until it has been released.
	message  uint64
	released bool
}

// pendingCommit gathers what one read or one write has to make safe, and what is to follow that.
type pendingCommit struct {
	acks    []durable.AckID
	changes []durable.Change

	exchanges []identifiedExchange
	staged    []*staged
	// advanced is the flights that are releasing or landing.
	advanced []uint16
	// completed is the PUBCOMPs for the client's own messages.
	completed []packet.Ack
}

type identifiedExchange struct {
	id uint16
	exchange
}

// setExchange writes an exchange, or deletes one if it is given the zero value.
func (p *pendingCommit) setExchange(s *session, id uint16, e exchange) {
	p.changes, p.exchanges = append(p.changes, s.exchangeChange(id, e)), append(p.exchanges, identifiedExchange{id, e})
}

// hasRoom reports whether another message may take off. A client that acknowledges faster than
// the disk syncs is made to wait, or it would use up the identifiers.
func (c *connection) hasRoom() bool {
	const landingWindows = 16
	return c.inFlight < c.window && c.flying.Len() < landingWindows*maxWindow
}

// freeID returns a packet identifier for a message that is never sent twice.
func (c *connection) freeID() uint16 {
	for {
		c.lastID = c.lastID%math.MaxUint16 + 1
		if c.session.stored {
			c.lastID = max(c.lastID, derivedIDs+1)
		}
		if !c.flying.Has(c.lastID) {
			return c.lastID
		}
	}
}

func (c *connection) takeOff(id uint16, f flight) {
	c.flying.Put(id, f)
	c.inFlight++
}

func (c *connection) setState(id uint16, state flightState) {
	f := c.flying.Get(id)
	f.state = state
	c.flying.Put(id, f)
}

// takeAcknowledgement takes a PUBACK, a PUBREC or a PUBCOMP. One that fits no flight is no fault,
// since a client may answer on a new connection what it was sent on the last.
func (c *connection) takeAcknowledgement(frame packet.Frame) error {
	var p packet.Ack
	if err := p.Decode(frame, c.version); err != nil {
		return err
	}
	f, known := c.flying.Get(p.ID), c.flying.Has(p.ID)
	switch {
	case p.Type == packet.PUBREC && !known && !c.session.exchanges.Has(p.ID) && !p.Reason.Failed():
		c.reply(packet.PUBREL, p.ID, packet.NoSuchPacketID, nil)
	case f.state == sent && (p.Type == packet.PUBACK && f.qos == 1 || p.Type == packet.PUBREC && f.qos == packet.MaxQoS && p.Reason.Failed()):
		c.land(p.ID, f)
	case f.state == sent && p.Type == packet.PUBREC && f.qos == packet.MaxQoS:
		c.release(p.ID, f)
	case f.state == sent:
		return packet.Errorf(packet.ProtocolError, "%v does not answer message %d, which has QoS %d", p.Type, p.ID, f.qos)
	case f.state == released && p.Type == packet.PUBCOMP:
		c.land(p.ID, f)
	case f.state == released && p.Type == packet.PUBREC:
		c.reply(packet.PUBREL, p.ID, packet.Success, nil)
	}
	return nil
}

// acknowledge tells a flight's queue, unless the client has left that share.
func (c *connection) acknowledge(f flight) bool {
	held := c.sources.Has(f.ack.Consumer)
	if held {
		c.pending.acks = append(c.pending.acks, f.ack)
	}
	return held
}

// release follows a PUBREC. A stored session's message leaves its queue in the step in which its
// exchange is marked as released.
func (c *connection) release(id uint16, f flight) {
	s := c.session
	if !s.exchanges.Has(id) {
		c.setState(id, released)
		c.reply(packet.PUBREL, id, packet.Success, nil)
		return
	}
	c.acknowledge(f)
	c.flying.Put(id, flight{qos: packet.MaxQoS, state: releasing})
	c.pending.setExchange(s, id, exchange{message: s.exchanges.Get(id).message, released: true})
	c.pending.advanced = append(c.pending.advanced, id)
}

func (c *connection) land(id uint16, f flight) {
	c.inFlight--
	c.conn.Wake()
	acknowledged, recorded := c.acknowledge(f), c.session.exchanges.Has(id)
	if recorded {
		c.pending.setExchange(c.session, id, exchange{})
	}
	if acknowledged || recorded {
		c.setState(id, landing)
		c.pending.advanced = append(c.pending.advanced, id)
	} else {
		c.flying.Delete(id)
	}
}

// exchangesInOrder returns the identifiers of those exchanges that pass a test, oldest first.
func (s *session) exchangesInOrder(test func(id uint16, e exchange) bool) (ids []uint16) {
	for id, e := range s.exchanges.All() {
		if test(id, e) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b uint16) int { return cmp.Compare(s.exchanges.Get(a).message, s.exchanges.Get(b).message) })
	return ids
}

// resumeExchanges sends the PUBRELs that an earlier connection may not have brought.
func (c *connection) resumeExchanges() {
	for _, id := range c.session.exchangesInOrder(func(_ uint16, e exchange) bool { return e.released }) {
		c.gateway.env.Cover("mqtt.release-resumed")
		c.takeOff(id, flight{qos: packet.MaxQoS, state: released})
		c.reply(packet.PUBREL, id, packet.Success, nil)
	}
	c.unresumed = c.session.exchanges.Len() > c.inFlight
}

// abandonExchanges ends the exchanges of messages before a given one, which the queue has not
// brought again, and so has lost to their expiry.
func (c *connection) abandonExchanges(before uint64) {
	if !c.unresumed {
		return
	}
	c.unresumed = false
	for _, id := range c.session.exchangesInOrder(func(id uint16, e exchange) bool { return e.message < before && !c.flying.Has(id) }) {
		c.abandon(id)
	}
}

// abandon releases an identifier whose message will not be sent again. The client may still hold
// it, and would then take the next message that has it for a repeat.
func (c *connection) abandon(id uint16) {
	c.gateway.env.Cover("mqtt.exchange-abandoned")
	c.takeOff(id, flight{})
	c.release(id, flight{})
}

// commit makes safe what has been gathered.
func (c *connection) commit() {
	if len(c.pending.acks)+len(c.pending.changes) == 0 {
		return
	}
	c.flush()
	p := c.pending
	c.pending = pendingCommit{}
	// QoS 1 allows the repeat that a lost PUBACK brings, and a sync for it would hold up the publishers'.
	request := &durable.Commit{Deliveries: p.acks, Changes: p.changes, Unsynced: len(p.changes)+len(p.staged) == 0}
	if request.Unsynced {
		c.gateway.env.WakeAt(c.gateway.env.Now.Add(syncPause))
	}
	c.call().Commit(request, func(_ uint64, err error) {
		if err == nil {
			c.committed(&p)
		} else {
			c.stop(err)
		}
		c.answered()
	})
}

func (c *connection) committed(p *pendingCommit) {
	for _, e := range p.exchanges {
		if e.message == 0 {
			c.session.exchanges.Delete(e.id)
		} else {
			c.session.exchanges.Put(e.id, e.exchange)
		}
	}
	for _, m := range p.staged {
		m.ready = true
	}
	for _, id := range p.advanced {
		if c.flying.Get(id).state == landing {
			c.flying.Delete(id)
		} else {
			c.setState(id, released)
			c.reply(packet.PUBREL, id, packet.Success, nil)
		}
	}
	for _, ack := range p.completed {
		c.reply(packet.PUBCOMP, ack.ID, ack.Reason, nil)
	}
	c.conn.Wake()
}
