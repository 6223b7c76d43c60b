package rabbit

import (
	"bytes"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// plan is all that is to be done with a message, whatever its body. It is never changed.
type plan struct {
	envelope *envelope.Envelope
	headers  []byte
	parts    []part
	// replies are the names of the channels that get it as a direct reply.
	replies []string
}

// part is one native publish. A full queue refuses a native publish for all its queues, and in
// RabbitMQ only for itself, so each queue that can refuse has a part of its own.
type part struct {
	topic      string
	directions durable.Directions
	// bounce is where the message goes if the queue refuses it, or nil.
	bounce *deadLetterRule
}

// smallPlanBytes is the size of the largest plan that every channel may keep. A connection keeps one that is larger.
const smallPlanBytes = 16 << 10

// size returns about how much memory the plan takes.
func (p *plan) size() int {
	const partBytes, nameBytes = 256, 16
	size := len(p.headers) + tableByteBytes*len(p.envelope.Encoded) + nameBytes*len(p.envelope.BlindCopies)
	for i := range p.parts {
		size += partBytes + nameBytes*len(p.parts[i].directions.Queues)
	}
	return size
}

// lastPlan is a plan, and what it was made from. It spares a publisher who repeats itself the
// decoding and the routing.
type lastPlan struct {
	plan       *plan
	channel    *Channel
	version    uint64
	properties []byte
}

func (l *lastPlan) serves(ch *Channel, m *Message) bool {
	return l.channel == ch && l.version == ch.connection.broker.version && m.RoutingKey == l.plan.envelope.RoutingKey &&
		m.Exchange == l.plan.envelope.Exchange && bytes.Equal(m.Properties, l.properties)
}

// planFor checks a message, and routes it.
func (ch *Channel) planFor(m *Message) (*plan, error) {
	c := ch.connection
	switch {
	case len(m.Body) > c.MaxBodyBytes():
		return nil, TooLarge(uint64(len(m.Body)), c.MaxBodyBytes())
	case ch.last.serves(ch, m):
		return ch.last.plan, nil
	case c.lastLarge.serves(ch, m):
		return c.lastLarge.plan, nil
	}
	x := c.vhost.exchanges.Get(m.Exchange)
	if x == nil {
		return nil, c.vhost.exchangeNamed(m.Exchange).notFound()
	}
	properties := slices.Clone(m.Properties)
	e, err := ch.newEnvelope(m, properties)
	if err != nil {
		return nil, translate(err)
	}
	label, err := x.admit(e, &c.peer.Grant)
	if err != nil {
		return nil, err
	}
	c.broker.router.walk(x, e, &c.peer.Grant)
	p, err := c.broker.router.plan(label, nil)
	if err != nil {
		return nil, translate(err)
	}
	if last := (lastPlan{p, ch, c.broker.version, properties}); p.size()+len(properties) <= smallPlanBytes {
		ch.last = last
	} else {
		c.lastLarge = last
	}
	return p, nil
}

// TooLarge returns the error for a body that is beyond the limit.
func TooLarge(size uint64, limit int) error {
	return Errorf(codec.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
}

func (ch *Channel) newEnvelope(m *Message, encoded []byte) (*envelope.Envelope, error) {
	properties, err := codec.DecodeProperties(encoded)
	if err != nil {
		return nil, err
	}
	e := &envelope.Envelope{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Properties: properties, Encoded: encoded}
	switch login := ch.connection.login; {
	case len(m.RoutingKey) > codec.MaxShortString:
		return nil, Errorf(codec.PreconditionFailed, "a routing key may have %d bytes", codec.MaxShortString)
	case properties.UserID != "" && properties.UserID != login:
		return nil, Errorf(codec.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", properties.UserID, login)
	case properties.ReplyTo == replyQueue && ch.replyName == "":
		return nil, Errorf(codec.PreconditionFailed, "fast reply consumer does not exist")
	case properties.ReplyTo == replyQueue:
		e.Properties.ReplyTo = ch.replyName
		e.Encode()
	}
	return e, e.Accept()
}

// plan turns the result of the last walk into a plan, less the queues that skip reports, unless that is nil.
func (r *router) plan(label string, skip func(*queue) bool) (*plan, error) {
	p := &plan{envelope: r.envelope, replies: append([]string(nil), r.replies...)}
	shared, stored, splits := part{topic: label, directions: durable.Directions{Private: true}}, false, true
	if r.topic != "" {
		declared, _ := r.broker.host.Catalog.Topic(r.topic)
		// A private part would escape the topic's schema.
		shared, stored, splits = part{topic: r.topic}, true, declared.Schema == ""
	}
	for _, q := range r.queues {
		if skip != nil && skip(q) {
			continue
		}
		stored = stored || q.Durable
		if !q.refuses || !splits {
			shared.directions.Queues = append(shared.directions.Queues, q.config.Name)
			continue
		}
		own := part{topic: shared.topic, directions: durable.Directions{Private: true, Queues: []string{q.config.Name}}}
		if q.bounces {
			own.bounce = r.broker.deadLetters.ruleOf(q.config.Name)
		}
		p.parts = append(p.parts, own)
	}
	if r.topic != "" || len(shared.directions.Queues) > 0 {
		p.parts = append(p.parts, shared)
	}
	var err error
	p.headers, err = r.envelope.Headers(!stored || r.envelope.Properties.DeliveryMode != codec.Persistent)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (b *Broker) publication(p *plan, i int, body []byte) durable.Publication {
	return durable.Publication{
		Topic: p.parts[i].topic, Directions: p.parts[i].directions,
		Record: wire.Record{UnixNanos: b.env.Wall(), Headers: p.headers, Payload: body},
	}
}

// isRouted reports whether anything takes a message. In the native space a live subscriber counts,
// as it would in RabbitMQ, where every subscriber has a queue.
func (b *Broker) isRouted(p *plan) bool {
	// A transaction's queues may have gone since it was planned.
	hasQueue := func(part part) bool { return slices.ContainsFunc(part.directions.Queues, b.queues.Has) }
	last := len(p.parts) - 1
	if routed := len(p.replies) > 0 || slices.ContainsFunc(p.parts, hasQueue); routed || last < 0 || p.parts[last].directions.Private {
		return routed
	}
	publication := b.publication(p, last, nil)
	var native message.Message
	publication.Record.Fill(&native)
	return b.host.Catalog.HasLiveSubscriber(publication.Topic) || len(b.host.Catalog.Route(&publication, native.Attributes)) > 0
}

// grantOf returns a user's present rights.
func (b *Broker) grantOf(user string) *access.Grant { return new(b.host.Policy().User(user)) }
