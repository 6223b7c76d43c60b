package mqtt

import (
	"time"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// shortTopicBytes bounds the topics that are given an alias, and those whose messages are encoded
// ahead. An encoding repeats the topic for each message, and so could be far larger than its batch.
const shortTopicBytes = 512

var errTooSlow = packet.Errorf(packet.OverQuota, "the client has fallen too far behind, and has missed messages of QoS 1 or 2")

// receiver is the receiving half of a connection.
type receiver struct {
	outbox *edge.Outbox
	// binding is the filters that the session's queue is about to be bound to.
	binding []topic.Filter
	matched lastMatch
	// aliases is those that the client has been given, by topic.
	aliases map[string]uint32
	// queuesFirst says whose turn it is to use the window.
	queuesFirst bool

	// sources has the serial number of each consumer's shared subscription, or zero for the session's own queue.
	sources ordered.Map[uint64, uint64]
	queued
	flights
}

// lastMatch is the subscriptions that the last message's topic matched, of those that it may be read by.
type lastMatch struct {
	topic []byte
	found []*subscription
}

func (m *lastMatch) forget() { *m = lastMatch{} }

// match returns the subscriptions that match a topic, or none if the client may not read it.
func match[T string | []byte](c *connection, name T) []*subscription {
	m := &c.matched
	if string(m.topic) != string(name) {
		m.topic, m.found = append(m.topic[:0], name...), m.found[:0]
		if text := string(name); c.conn.Peer.Grant.Subscribe.Permits(text) {
			m.found = c.session.subscriptions.match(text, m.found)
		}
	}
	return m.found
}

// outgoing is a message with the terms on which one client gets it.
type outgoing struct {
	topic  []byte
	record wire.Record
	own    ownHeader
	// left is how much of its expiry is, if it has one.
	left time.Duration

	// wanted says that some subscription takes it. The rest is that of all those together.
	wanted, retain, duplicate bool
	qos                       uint8
	id                        uint16
	identifiers               []uint32
}

func (c *connection) isLocal(sub *subscription, own *ownHeader) bool {
	return sub.options.Has(packet.NoLocal) && own.publisher == c.session.fingerprint
}

// addTerms has a message go to one more subscription. The client gets one copy for them all.
func (c *connection) addTerms(m *outgoing, sub *subscription) {
	if c.isLocal(sub, &m.own) {
		return
	}
	m.wanted, m.qos = true, max(m.qos, min(sub.options.QoS(), m.own.qos))
	m.retain = m.retain || sub.options.Has(packet.RetainAsPublished) && (m.own.retain || m.record.Retains())
	if sub.identifier != 0 {
		m.identifiers = append(m.identifiers, sub.identifier)
	}
}

// Choose implements edge.Writer.
func (c *connection) Choose(name string, expires bool) edge.Handling {
	s := c.session
	if topic.AnyMatches(c.binding, name) {
		return edge.KeepAtMostOnce
	}
	plain, assured := true, false
	if s.subscriptions.special > 0 {
		for _, sub := range match(c, name) {
			plain, assured = plain && sub.isPlain(), assured || sub.options.QoS() > 0
		}
	}
	switch {
	case assured && s.stored:
		return edge.KeepAtMostOnce // The session's queue has the rest.
	case assured:
		return edge.KeepAssured
	case !plain || expires || len(name) > shortTopicBytes || c.maxAliases > 0 || c.maxPacketBytes < c.gateway.host.Terms.FrameBytes():
		return edge.Keep
	}
	return edge.Encode
}

// Fill implements gateway.Handler.
func (c *connection) Fill(out *machine.Outgoing) {
	if c.phase != serving || c.request != nil {
		return
	}
	before := out.Len()
	if c.queuesFirst {
		c.fillFromQueues(out)
	}
	c.outbox.Fill(out)
	if !c.queuesFirst {
		c.fillFromQueues(out)
	}
	// A stored session's live messages are all of QoS 0, and so do not use the window.
	c.queuesFirst = c.queuesFirst != (out.Len() > before && !c.session.stored)
	c.commit()
	if c.outbox.Lost() {
		c.gateway.host.Later(c.Wake)
	}
}

// Write implements edge.Writer.
func (c *connection) Write(out *machine.Outgoing, kept *edge.Kept) bool {
	g := c.gateway
	m := outgoing{topic: kept.Topic, record: kept.Record, own: readOwnHeader(&kept.Record), left: kept.Ends.Sub(g.env.Now), identifiers: g.identifiers[:0]}
	if sub, isValue := kept.Owner.(*subscription); !isValue {
		for _, sub := range match(c, kept.Topic) {
			c.addTerms(&m, sub)
		}
	} else if len(match(c, kept.Topic)) > 0 && (!c.session.stored || g.isCurrent(kept.Value.Topic, kept.Value.ID.Sequence)) {
		c.addTerms(&m, sub)
		m.retain = true
	}
	g.identifiers = m.identifiers
	if c.session.stored {
		m.qos = 0
	}
	switch {
	case !m.wanted:
	case m.qos > 0 && !c.hasRoom():
		return false
	case !c.fits(&m):
	default:
		if m.qos > 0 {
			m.id = c.freeID()
			c.takeOff(m.id, flight{qos: m.qos, state: sent})
		}
		c.write(out, &m)
	}
	return true
}

// packetOf returns a message's packet, whose properties are valid until the next call.
func (c *connection) packetOf(m *outgoing) packet.Publish {
	p := packet.Publish{Topic: m.topic, QoS: m.qos, Retain: m.retain, Duplicate: m.duplicate, ID: m.id, Payload: m.record.Payload}
	if c.version != packet.V5 {
		return p
	}
	p.Properties = appendProperties(c.gateway.properties[:0], &m.record, &m.own)
	if expiry := m.record.Expiry(); expiry > 0 {
		p.Properties = p.Properties.AppendNumber(packet.MessageExpiry, secondsLeft(m.left, expiry))
	}
	for _, identifier := range m.identifiers {
		p.Properties = p.Properties.AppendNumber(packet.SubscriptionID, identifier)
	}
	c.gateway.properties = p.Properties
	return p
}

// fits reports whether a message is within the client's limit on packets, and counts one that is not.
func (c *connection) fits(m *outgoing) bool {
	const numbersBytes, identifierBytes = 32, 5
	// No property takes three times the bytes of its header.
	if len(m.topic)+3*len(m.record.Headers)+identifierBytes*len(m.identifiers)+len(m.record.Payload)+numbersBytes <= c.maxPacketBytes {
		return true
	}
	if p := c.packetOf(m); p.Size(c.version) <= c.maxPacketBytes {
		return true
	}
	c.gateway.env.Cover("mqtt.too-large-for-client")
	c.gateway.counts.oversize++
	return false
}

func (c *connection) write(out *machine.Outgoing, m *outgoing) {
	p := c.packetOf(m)
	if c.maxAliases > 0 {
		c.abbreviate(&p)
	}
	out.Buffer = p.AppendHead(out.Buffer, c.version)
	edge.AppendPayload(out, p.Payload)
}

// abbreviate uses an alias for the topic. The first topics get the aliases, and keep them.
func (c *connection) abbreviate(p *packet.Publish) {
	short := *p
	alias, known := c.aliases[string(p.Topic)]
	switch {
	case known:
		short.Topic = nil
	case len(c.aliases) < c.maxAliases && len(p.Topic) <= shortTopicBytes:
		alias = uint32(len(c.aliases) + 1)
	default:
		return
	}
	short.Properties = short.Properties.AppendNumber(packet.TopicAlias, alias)
	if short.Size(c.version) > c.maxPacketBytes {
		return
	}
	if c.aliases == nil {
		c.aliases = map[string]uint32{}
	}
	if !known {
		c.aliases[string(p.Topic)] = alias
	}
	*p = short
}

// stopReceiving follows the end of the socket.
func (c *connection) stopReceiving() {
	c.flush()
	c.outbox.Discard()
	c.link.Live.StopReading()
	for consumer := range c.sources.All() {
		c.stopConsuming(consumer)
	}
}
