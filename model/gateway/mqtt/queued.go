package mqtt

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
)

// watchPause is how often a session's queue is looked at while its client has messages in flight.
const watchPause = time.Second

// queued is a connection's deliveries from queues that have yet to be written.
type queued struct {
	// staged is in order. Some must wait until something about them is safe, and the rest wait behind those.
	staged ordered.Ring[*staged]
	// blocked waits for its packet identifier, which an earlier message has.
	blocked *durable.Deliver
	// missedBefore is how many messages the session's queue had missed when the client connected.
	missedBefore int64
}

type staged struct {
	outgoing
	// message is the ID of one from the session's own queue, or zero.
	message uint64
	ready   bool
}

// resumeQueue takes up a stored session's deliveries where its last connection left them.
func (c *connection) resumeQueue() {
	s := c.session
	c.missedBefore = c.gateway.missed(s.queue)
	c.resumeExchanges()
	c.watchBacklog()
	c.sources.Put(c.link.Consume(&durable.Consume{Queue: s.queue, Prefetch: c.window}), 0)
}

// watchBacklog tells a client that its queue has missed a message, in the only way that MQTT has.
// It also ends the exchanges that are left once the queue is empty.
func (c *connection) watchBacklog() {
	switch g := c.gateway; {
	case c.phase != serving || c.connect != nil || !c.session.stored || c.conn.Closed():
	case g.missed(c.session.queue) > c.missedBefore:
		g.env.Cover("mqtt.backlog-full")
		c.conn.Close(errTooSlow)
	case c.unresumed && g.backlog(c.session.queue) == 0:
		c.abandonExchanges(unknownMessage)
		c.commit()
	case c.inFlight > 0 || c.unresumed:
		c.conn.Env.WakeAt(g.env.Now.Add(watchPause))
	}
}

func (c *connection) stopConsuming(consumer uint64) {
	c.commit()
	c.sources.Delete(consumer)
	c.link.Settle(&durable.Report{Consumer: consumer, Leaving: true})
	if c.blocked != nil && c.blocked.Consumer == consumer {
		c.blocked = nil
	}
}

func (c *connection) fillFromQueues(out *machine.Outgoing) {
	for limit := out.Len() + c.gateway.env.Limit(gateway.WriteBytes); out.Len() < limit; {
		if c.staged.Len() > 0 && (*c.staged.At(0)).ready {
			c.writeStaged(out, c.staged.Pop())
		} else if !c.stageNext() {
			return
		}
	}
}

func (c *connection) writeStaged(out *machine.Outgoing, m *staged) {
	if s := c.session; m.message != 0 && s.sentUpTo != unknownMessage {
		s.sentUpTo = max(s.sentUpTo, m.message)
	}
	if m.qos > 0 {
		c.setState(m.id, sent)
	}
	c.write(out, &m.outgoing)
}

// stageNext deals with the next delivery, and reports whether there was one that it could.
func (c *connection) stageNext() bool {
	if c.sources.Len() == 0 || !c.hasRoom() || c.staged.Len() >= c.window {
		return false
	}
	d := c.blocked
	if d == nil {
		d = c.link.NextDelivery()
	}
	if d == nil {
		return false
	}
	c.blocked = nil
	m := &staged{outgoing: outgoing{topic: []byte(d.Topic), record: d.Record, own: readOwnHeader(&d.Record)}}
	if expiry := d.Record.Expiry(); expiry > 0 {
		m.left = expiry - max(0, time.Duration(c.gateway.env.Wall()-d.Record.UnixNanos))
	}
	if serial := c.sources.Get(d.Consumer); serial != 0 {
		c.stageShared(d, m, c.session.subscriptions.bySerial.Get(serial))
	} else {
		c.stageOwn(d, m)
	}
	return c.blocked == nil
}

// hasExpired reports whether a message has run out since its queue handed it over. Only MQTT's
// own messages bear the broker's time, and the rest are left to the queue.
func (m *outgoing) hasExpired() bool { return m.left < 0 && !m.own.absent }

func ackOf(d *durable.Deliver) durable.AckID { return durable.AckID{Consumer: d.Consumer, Tag: d.Tag} }

// discard acknowledges a delivery that the client is not to have.
func (c *connection) discard(d *durable.Deliver) {
	c.pending.acks = append(c.pending.acks, ackOf(d))
	c.link.Live.Count(0, -1)
}

// stageAfterAck stages a message that must never be sent twice, and whose exchange is not stored.
func (c *connection) stageAfterAck(d *durable.Deliver, m *staged) {
	c.pending.acks, c.pending.staged = append(c.pending.acks, ackOf(d)), append(c.pending.staged, m)
	c.staged.Push(m)
}

func (c *connection) stageShared(d *durable.Deliver, m *staged, sub *subscription) {
	c.addTerms(&m.outgoing, sub)
	switch {
	case m.hasExpired() || !c.fits(&m.outgoing):
		c.discard(d)
	case m.qos == 0:
		c.stageAfterAck(d, m)
	case m.qos == 1:
		m.id, m.ready = c.freeID(), true
		c.takeOff(m.id, flight{qos: 1, ack: ackOf(d)})
		c.staged.Push(m)
	case c.session.stored:
		c.move(d, m, sub)
	default:
		m.id = c.freeID()
		c.takeOff(m.id, flight{qos: packet.MaxQoS})
		c.stageAfterAck(d, m)
	}
}

// move takes a message of QoS 2 from a share into the session's own queue. No other member may
// have it once it has been sent, and this one must get it again if it comes back.
func (c *connection) move(d *durable.Deliver, m *staged, sub *subscription) {
	c.gateway.env.Cover("mqtt.moved-from-share")
	own, left := m.own, time.Duration(0)
	own.subscription, own.value, own.retain = sub.serial, 0, d.Record.Retains()
	if d.Record.Expiry() > 0 {
		left = max(m.left, shortestExpiry)
	}
	c.link.Live.Count(-1, -1)
	request := &durable.Commit{Deliveries: []durable.AckID{ackOf(d)}, Messages: []durable.Publication{c.copyOf(d.Topic, &d.Record, own, left)}}
	c.call().Commit(request, func(_ uint64, err error) {
		if err != nil && c.sources.Has(d.Consumer) {
			c.stop(err)
		}
		c.answered()
	})
}

// stageOwn stages a delivery from the session's queue. Its packet identifier follows from its ID,
// so it has the same one after any failure, and a message of QoS 1 needs no record.
func (c *connection) stageOwn(d *durable.Deliver, m *staged) {
	s := c.session
	m.message, m.id = d.ID, uint16(d.ID%derivedIDs+1)
	begun := s.exchanges.Get(m.id) == exchange{message: d.ID}
	if !begun && !d.Redelivered {
		c.abandonExchanges(d.ID)
		if s.sentUpTo == unknownMessage {
			s.sentUpTo = 0
		}
	}
	c.addOwnTerms(d, m, begun)
	switch {
	case !m.wanted || !m.duplicate && m.hasExpired() || !c.fits(&m.outgoing):
		c.discard(d)
		if begun {
			c.abandon(m.id)
		}
	case m.qos == 0:
		m.id, m.message = 0, 0
		c.stageAfterAck(d, m)
	case c.flying.Has(m.id):
		c.blocked = d
	case s.exchanges.Has(m.id) && !begun:
		c.abandon(m.id)
		c.blocked = d
	default:
		c.takeOff(m.id, flight{qos: m.qos, ack: ackOf(d)})
		c.staged.Push(m)
		c.conn.Env.WakeAt(c.gateway.env.Now.Add(watchPause))
		m.ready = m.qos == 1 || begun
		if !m.ready {
			c.pending.setExchange(s, m.id, exchange{message: d.ID})
			c.pending.staged = append(c.pending.staged, m)
		}
	}
}

// addOwnTerms decides how a delivery from the session's queue is sent. One that the client may
// have had already is sent again whatever has become of its subscription.
func (c *connection) addOwnTerms(d *durable.Deliver, m *staged, begun bool) {
	s, local, outdated := c.session, false, false
	if !c.conn.Peer.Grant.Subscribe.Permits(d.Topic) {
		return
	}
	if m.own.subscription == 0 {
		subs := match(c, d.Topic)
		for _, sub := range subs {
			c.addTerms(&m.outgoing, sub)
		}
		local = len(subs) > 0 && !m.wanted
		if !slices.ContainsFunc(subs, (*subscription).isQueued) {
			m.qos = 1 // It was queued for a subscription that has gone. At QoS 0 it would be behind newer messages.
		}
	} else if sub := s.subscriptions.bySerial.Get(m.own.subscription); sub != nil && sub.filter.Matches(d.Topic) {
		c.addTerms(&m.outgoing, sub)
	} else if m.own.value == 0 {
		m.wanted, m.qos = true, 1 // The share has let it go, so nobody else will get it.
	}
	if m.own.value != 0 {
		m.retain, outdated = true, !c.gateway.isCurrent(d.Topic, m.own.value)
	}
	switch {
	case begun:
		c.gateway.env.Cover("mqtt.exchange-resumed")
		m.wanted, m.duplicate, m.qos = true, true, packet.MaxQoS
	case outdated:
		m.wanted = false
	case m.qos < packet.MaxQoS && d.Redelivered && d.ID <= s.sentUpTo && !local:
		m.wanted, m.duplicate, m.qos = true, true, 1
	}
}
