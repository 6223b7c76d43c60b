package mqtt

import (
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// sendValues gives a subscription the retained values that it matches. They are chosen in the step
// in which the edge begins to match it, so each later change comes behind them.
//
// A stored session's messages of QoS 1 and 2 all come from its queue, which is what lets them
// survive. So those values are copied there.
func (r *request) sendValues(sub *subscription) {
	c := r.connection
	var live, queued []*wire.Value
	for name, value := range c.gateway.host.Edge.Values(sub.filter) {
		switch own := readOwnHeader(&value.Record); {
		case !c.conn.Peer.Grant.Subscribe.Permits(name) || c.isLocal(sub, &own):
		case value.Ends != 0 && value.Ends <= c.gateway.env.Wall():
		case c.session.stored && sub.isQueued() && own.qos > 0:
			queued = append(queued, value)
		default:
			live = append(live, value)
		}
	}
	c.pushValues(live, sub)
	if len(queued) > 0 {
		r.copyValues(queued, sub, r.await())
	}
}

func (c *connection) pushValues(values []*wire.Value, sub *subscription) {
	if !c.conn.Closed() {
		c.outbox.PushValues(values, sub)
	}
}

// copyValues copies values a page at a time, since a wildcard may match very many.
func (r *request) copyValues(values []*wire.Value, sub *subscription, done func()) {
	const pageValues = 1024
	c := r.connection
	page := values[:min(len(values), c.gateway.env.Limit(pageValues))]
	var refused []*wire.Value
	for i, value := range page {
		own, left := readOwnHeader(&value.Record), time.Duration(0)
		own.subscription, own.value, own.retain = sub.serial, value.ID.Sequence, true
		if value.Ends != 0 {
			left = max(time.Duration(value.Ends-c.gateway.env.Wall()), 1)
		}
		c.link.Publish(c.copyOf(value.Topic, &value.Record, own, left), func(_ uint64, err error) {
			if err != nil {
				refused = append(refused, value)
			}
			if i < len(page)-1 {
				return
			}
			// A client must be able to subscribe, and so to consume, even while the disk is short of room.
			c.pushValues(refused, sub)
			if len(page) < len(values) {
				r.copyValues(values[len(page):], sub, done)
			} else {
				done()
			}
		})
	}
}

// copyOf returns a message for the session's queue alone, which expires after left unless that is zero.
func (c *connection) copyOf(name string, record *wire.Record, own ownHeader, left time.Duration) durable.Publication {
	own.properties = appendProperties(nil, record, &own)
	headers := own.append(wire.AppendHeaders(nil, &message.Message{Expiry: left}))
	return durable.Publication{
		Topic: name, Record: wire.Record{UnixNanos: c.gateway.env.Wall(), Headers: headers, Payload: record.Payload},
		Directions: durable.Directions{Private: true, Queues: []string{c.session.queue}},
	}
}

// isCurrent reports whether a value is still its topic's. A stored session gets its messages by two
// ways, so one that has been replaced might come after its replacement, and is not sent.
func (g *Gateway) isCurrent(name string, id uint64) bool {
	value := g.host.Edge.Value(name)
	return value != nil && value.ID.Sequence == id
}
