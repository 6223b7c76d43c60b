package mqtt

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/wire"
)

const (
	// receiveMaximum is how many messages a client of MQTT 5 may have unacknowledged. Only those
	// of QoS 2 are counted, since any others beyond it merely wait.
	receiveMaximum = 1024
	// maxAliases bounds a connection's topic aliases, each way.
	maxAliases = 128
	// maxFollowers is how many plain messages may follow a confirmed one through the log, so as
	// not to overtake it. The next waits until they are all confirmed, and goes the quick way.
	maxFollowers = 256
)

// publisher is the publishing half of a connection.
type publisher struct {
	// held is the link's last word on whether to stop publishing.
	held bool
	// unflushed says that there has been a plain publish since the last Flush.
	unflushed bool
	// unconfirmed counts the publishes in the log, and followers the plain ones since the last that is not.
	unconfirmed, followers int
	// topics is by the client's alias.
	topics map[uint32][]byte
}

// flush must come between a plain publish and any other use of the edge.
func (c *connection) flush() {
	if c.unflushed {
		c.unflushed = false
		c.link.Live.Flush()
		c.held = c.link.Live.Held()
	}
}

func (c *connection) takePublish(frame packet.Frame) (taken bool, err error) {
	// A client that has gone can send no more, and its session may be wanted.
	if (c.held || c.link.Full()) && !c.conn.Closed() {
		return false, nil
	}
	var p packet.Publish
	if err := p.Decode(frame, c.version); err != nil {
		return true, err
	}
	if len(p.Properties) > 0 {
		if err := c.resolveAlias(&p); err != nil {
			return true, err
		}
	}
	g := c.gateway
	plain := p.QoS == 0 && !p.Retain && !g.host.Edge.IsChecked(p.Topic)
	repeated := p.QoS == packet.MaxQoS && c.session.received.Has(p.ID)
	if c.unconfirmed > 0 && (repeated || plain && c.followers >= g.env.Limit(maxFollowers)) {
		return false, nil
	}
	g.headers = g.appendHeaders(g.headers[:0], &p, c.signature(&p))
	g.record = wire.Record{UnixNanos: g.env.Wall(), Headers: g.headers, Payload: p.Payload}
	err = g.checkMessage(p.Topic, &g.record)
	switch {
	case err != nil:
	case repeated:
		g.env.Cover("mqtt.repeat-discarded")
		c.reply(packet.PUBREC, p.ID, packet.Success, nil)
	case plain && c.unconfirmed == 0:
		c.unflushed = true
		c.link.Live.Publish(p.Topic, &g.record)
	default:
		c.followers++
		if !plain {
			c.followers = 0
		}
		err = c.publishConfirmed(&p, g.record)
	}
	g.record, g.headers = wire.Record{}, edge.Recycle(g.headers)
	return true, err
}

// signature returns the client's fingerprint if No Local may need it, and otherwise zero.
func (c *connection) signature(p *packet.Publish) uint64 {
	if c.session.subscriptions.noLocal > 0 || p.Retain && c.version == packet.V5 {
		return c.session.fingerprint
	}
	return 0
}

// resolveAlias gives a packet the topic that its alias stands for, or remembers that.
func (c *connection) resolveAlias(p *packet.Publish) error {
	if p.Properties.Has(packet.SubscriptionID) {
		return packet.Errorf(packet.ProtocolError, "a client's PUBLISH has a subscription identifier")
	}
	switch alias, found := p.Properties.Find(packet.TopicAlias); {
	case !found:
	case alias.Number == 0 || alias.Number > maxAliases:
		return packet.Errorf(packet.BadAlias, "a topic alias is %d; it must be from 1 to %d", alias.Number, maxAliases)
	case len(p.Topic) > 0:
		if c.topics == nil {
			c.topics = map[uint32][]byte{}
		}
		c.topics[alias.Number] = append(c.topics[alias.Number][:0], p.Topic...)
	case c.topics[alias.Number] == nil:
		return packet.Errorf(packet.ProtocolError, "the topic alias %d has not been given a topic on this connection", alias.Number)
	default:
		p.Topic = c.topics[alias.Number]
	}
	return nil
}

// checkMessage applies the broker's limits.
func (g *Gateway) checkMessage(topic []byte, record *wire.Record) error {
	terms := g.host.Terms
	if !record.Fits(terms.PayloadBytes) {
		return packet.Errorf(packet.TooLarge, "a message may have %d bytes of payload, and about %d of properties", terms.PayloadBytes, wire.MaxHeaderBytes/2)
	}
	if len(topic) < min(terms.TopicBytes, terms.Levels) {
		return nil
	}
	if err := terms.Names().CheckTopic(string(topic)); err != nil {
		return packet.Errorf(packet.BadTopic, "%v", err)
	}
	return nil
}

// publishConfirmed sends a message through the log. At QoS 2, a stored session's record of the
// packet identifier is written with it, so no failure can leave one without the other.
func (c *connection) publishConfirmed(p *packet.Publish, record wire.Record) error {
	s, qos, id := c.session, p.QoS, p.ID
	content := slices.Concat(record.Headers, record.Payload)
	record.Headers, record.Payload = content[:len(record.Headers):len(record.Headers)], content[len(record.Headers):]
	publication := durable.Publication{Topic: string(p.Topic), Record: record}
	if qos > 0 && c.version != packet.V5 {
		publication.Round = 1 // The client will send again what a full disk refuses, and nothing may have passed that.
	}
	if qos == packet.MaxQoS {
		if c.version == packet.V5 && s.received.Len() >= receiveMaximum {
			return packet.Errorf(packet.OverReceiveMaximum, "the client has more than %d messages of QoS 2 unreleased", receiveMaximum)
		}
		s.received.Put(id, false)
		if s.stored {
			publication.Changes = []durable.Change{s.receivedChange(id, true)}
		}
	}
	c.flush()
	c.unconfirmed++
	name := publication.Topic
	c.call().Publish(publication, func(_ uint64, err error) {
		c.unconfirmed--
		c.confirmed(name, qos, id, err)
		c.calls--
		if c.unconfirmed == 0 || len(c.deferred) > 0 {
			c.proceed()
		}
	})
	return nil
}

func (c *connection) confirmed(name string, qos uint8, id uint16, err error) {
	answer, reason := packet.PUBACK, packet.Success
	if qos == packet.MaxQoS {
		answer = packet.PUBREC
		c.session.received.Put(id, true)
	}
	if err != nil {
		reason = reasonFor(err)
		c.link.Live.Refused(name, err)
		if qos == packet.MaxQoS {
			c.session.received.Delete(id)
		}
	}
	switch {
	case qos == 0:
	case err == nil || c.version == packet.V5 && reason != packet.ShuttingDown:
		c.reply(answer, id, reason, err)
	default:
		// An older version cannot be told of a refusal, and an acknowledgement would be untrue.
		c.gateway.env.Cover("mqtt.refused-by-closing")
		c.stop(fmt.Errorf("a message on %.80q is refused: %w", name, err))
	}
}

// takeRelease ends the exchange of a client's message of QoS 2. The client may use the
// identifier again after the PUBCOMP, so that waits until the identifier is safely forgotten.
func (c *connection) takeRelease(frame packet.Frame) (taken bool, err error) {
	s := c.session
	var p packet.Ack
	if err := p.Decode(frame, c.version); err != nil {
		return true, err
	}
	known, reason := s.received.Has(p.ID), packet.Success
	switch {
	case !known:
		reason = packet.NoSuchPacketID
	case !s.received.Get(p.ID):
		return false, nil
	}
	s.received.Delete(p.ID)
	if !s.stored {
		c.reply(packet.PUBCOMP, p.ID, reason, nil)
		return true, nil
	}
	c.pending.changes = append(c.pending.changes, s.receivedChange(p.ID, false))
	c.pending.completed = append(c.pending.completed, packet.Ack{ID: p.ID, Reason: reason})
	return true, nil
}
