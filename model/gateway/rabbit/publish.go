package rabbit

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

const (
	// maxOutcomes holds back a publisher whose results wait behind an earlier one.
	maxOutcomes = 2 * durable.WindowMessages
	// maxBouncing holds back one whose refused messages are on their way to a dead-letter exchange.
	maxBouncing = 16
	// maxCopies holds back one whose messages in flight go to so many queues between them. Each
	// costs memory that the window, which counts messages and their bytes, does not see.
	maxCopies = 1 << 16
	// Bodies of up to smallBodyBytes are copied into blocks, so that each costs no allocation.
	smallBodyBytes = 4 << 10
	blockBytes     = 64 << 10
)

// publisher is a connection's publishes that have no result yet.
type publisher struct {
	// outcomes is in order of publishing, and finished counts those that have left it.
	outcomes ordered.Ring[outcome]
	finished uint64
	// sent has the parts that the session has yet to confirm, in its order.
	sent             ordered.Ring[sentPart]
	confirmed        func(uint64, error)
	copies, bouncing int
	// uncommittedBytes is what the connection's transactions have gathered.
	uncommittedBytes int
	lastLarge        lastPlan
	block            []byte
}

// outcome is the result of a Publish or a Sync, which is complete once no parts are left.
type outcome struct {
	channel *Channel
	done    func(error)
	parts   int
	err     error
}

// sentPart is one part of a plan, with a body.
type sentPart struct {
	outcome uint64
	plan    *plan
	index   int
	body    []byte
}

func (s *sentPart) copies() int { return len(s.plan.parts[s.index].directions.Queues) }

// keep returns a copy of a body. Blocks grow with the publishes in flight, so that a slow
// publisher's messages do not each keep a block in memory.
func (p *publisher) keep(body []byte) []byte {
	if len(body) > smallBodyBytes {
		return slices.Clone(body)
	}
	if len(body) > cap(p.block)-len(p.block) {
		p.block = make([]byte, 0, min(blockBytes, len(body)*(1+p.outcomes.Len())))
	}
	from := len(p.block)
	p.block = append(p.block, body...)
	return p.block[from:len(p.block):len(p.block)]
}

// Publish routes a message, and keeps none of its memory. Unless it returns an error, it calls done
// once the message is safe or has been refused. Those calls are in order, and done may be nil.
func (ch *Channel) Publish(m *Message, mandatory bool, done func(error)) error {
	p, err := ch.planFor(m)
	if err != nil {
		return err
	}
	c := ch.connection
	refusal := ch.finishAtOnce(p, m.Body, mandatory)
	number := c.finished + uint64(c.outcomes.Len())
	var body []byte
	if len(p.parts) > 0 {
		body = c.keep(m.Body)
	}
	c.outcomes.Push(outcome{channel: ch, done: done, parts: len(p.parts), err: refusal})
	for i := range p.parts {
		c.send(sentPart{number, p, i, body})
	}
	if len(p.parts) == 0 {
		c.report()
	}
	return nil
}

// finishAtOnce does all of a plan that needs no queue: the direct replies, and the return of a message that nothing takes.
func (ch *Channel) finishAtOnce(p *plan, body []byte, mandatory bool) (refusal error) {
	b, e := ch.connection.broker, p.envelope
	b.counts.published++
	for _, name := range p.replies {
		refusal = cmp.Or(refusal, b.sendReply(name, e, body))
	}
	switch {
	case mandatory && !b.isRouted(p):
		b.counts.returned++
		ch.handler.Returned(&Message{Exchange: e.Exchange, RoutingKey: e.RoutingKey, Properties: e.Encoded, Body: body})
	case len(p.parts)+len(p.replies) == 0:
		b.counts.unroutable++
	}
	return refusal
}

func (c *Connection) send(sent sentPart) {
	c.sent.Push(sent)
	c.copies += sent.copies()
	publication := c.broker.publication(sent.plan, sent.index, sent.body)
	publication.Round = c.resendings + 1
	c.session.Publish(publication, c.confirmed)
}

func (c *Connection) takeConfirmation(_ uint64, err error) {
	sent := c.sent.Pop()
	if c.copies >= maxCopies {
		c.broker.host.Later(c.wake)
	}
	c.copies -= sent.copies()
	if c.deferIfDiskFull(sent, err) {
		return
	}
	if err != nil && !c.closed {
		c.session.Live.Refused(sent.plan.parts[sent.index].topic, err)
	}
	if rule := sent.plan.parts[sent.index].bounce; rule != nil && errors.Is(err, durable.ErrQueueFull) {
		c.bounce(rule, sent, err)
	} else {
		c.finishPart(sent.outcome, err)
	}
}

// bounce dead-letters a message that a full queue has refused, and only then reports the refusal.
func (c *Connection) bounce(rule *deadLetterRule, sent sentPart, refusal error) {
	c.bouncing++
	c.broker.deadLetters.bounce(rule, sent.plan, sent.body, func() {
		c.bouncing--
		c.finishPart(sent.outcome, refusal)
		c.wake()
	})
}

func (c *Connection) finishPart(number uint64, err error) {
	o := c.outcomes.At(int(number - c.finished))
	o.parts--
	if err != nil && o.err == nil {
		o.err = translate(err)
	}
	c.report()
}

// report gives out the outcomes that are complete and whose turn has come.
func (c *Connection) report() {
	wasFull := c.outcomes.Len() >= maxOutcomes
	for c.outcomes.Len() > 0 && c.outcomes.At(0).parts == 0 {
		o := c.outcomes.Pop()
		c.finished++
		if o.err != nil && o.channel != nil {
			c.broker.counts.refused++
		}
		if o.done != nil && !c.closed && (o.channel == nil || !o.channel.closed || o.channel.finishing) {
			o.done(o.err)
		}
	}
	if wasFull && c.outcomes.Len() < maxOutcomes {
		c.wake()
	}
}

// Sync calls done once all earlier publishes have had their results, and all earlier answers are safe.
// If that fails, the connection ends instead.
func (c *Connection) Sync(done func()) {
	c.Flush()
	number := c.finished + uint64(c.outcomes.Len())
	c.outcomes.Push(outcome{parts: 1, done: func(err error) {
		if err != nil {
			c.end(err)
		} else {
			done()
		}
	}})
	c.session.Barrier(func(err error) { c.finishPart(number, err) })
}
