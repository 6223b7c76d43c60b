package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// delivery is a message on its way to a consumer.
type delivery struct {
	consumer    *consumer
	tag         uint64
	message     *ledger.Message
	attempt     int
	redelivered bool
	follows     bool
	// body is nil if the message has its own record.
	body *body
}

func (c *consumer) deliver(m *cachedMessage) {
	b := c.backlog
	if err := c.session.maySeeMessage(b.queue, m.Message); err != nil {
		m.window.comeBack(m)
		c.dismiss(err)
		return
	}
	c.setListed(impatient, false)
	if needsBody(m.Message) {
		m.body = b.service.acquireBody(m)
	}
	b.service.timeWait(m)
	c.lastTag++
	c.unacked.Put(c.lastTag, m)
	c.count(m, 1)
	d := delivery{consumer: c, tag: c.lastTag, message: m.Message, attempt: m.Progress.Attempts + 1, redelivered: m.returned, body: m.body}
	if c.steady() && m.Message.ID < b.service.firstID {
		d.redelivered = true // Nothing records whether an earlier leader delivered it.
	}
	if m.chain != nil {
		d.follows = m.chain.out > 1
		if c.Batches && !c.NoAck {
			m.chain.holder = c
		}
	}
	if w := b.service.witness; w != nil {
		w.Lent(c.session, m.Place, d.frame())
	}
	var first *proposal // This must be safe before the message is sent.
	switch {
	case c.NoAck:
		first = b.remove(m, ledger.Acknowledge)
	case b.queue.Config.ExactlyOnce:
		m.Progress.Lease = c.deadline
		first = b.saveProgress(m, ledger.SaveProgress)
	case c.sentTag+1 < d.tag:
		first = b.service.gathering() // The queue has just stopped being exactly-once, and tags must leave in order.
	default:
		d.send()
		return
	}
	first.deliveries = append(first.deliveries, d)
}

func (d delivery) send() {
	c := d.consumer
	c.sentTag = d.tag
	if c.unacked.Has(d.tag) && c.state != detached && !c.session.closed {
		c.session.outbox.Push(d)
		if d.ready() {
			c.session.handler.Wake()
		} else {
			d.body.waiting = append(d.body.waiting, c.session)
		}
	}
}

func (d delivery) ready() bool { return d.body == nil || d.body.loaded }

func (d delivery) frame() *durable.Deliver {
	m, record := d.message, d.message.Record
	if d.body != nil {
		record = d.body.record
	}
	return &durable.Deliver{
		Consumer: d.consumer.Consumer, Tag: d.tag, ID: m.ID, Attempt: d.attempt, Redelivered: d.redelivered,
		Dead: m.Dead, Topic: m.Topic, Sender: m.Sender, Record: record, Follows: d.follows,
	}
}
