package rabbit

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
)

// maxUnseen bounds the deliveries that one call to Next takes without returning any.
const maxUnseen = 1024

// Delivery is a message for a consumer, or the answer to Get.
type Delivery struct {
	Message
	Channel     ChannelHandler
	ConsumerTag string
	Tag         uint64
	Redelivered bool
	// Fetched says that Get asked for it, and Remaining is then how many more wait in its queue.
	Fetched   bool
	Remaining int
}

// attachment is a native consumer. It outlasts the consumer or the Get that it was made for, until
// the deliveries that it holds have been answered.
type attachment struct {
	channel *Channel
	queue   *queue
	taker   taker
	number  uint64
	state   attachmentState
	// held counts the deliveries that have been taken and not answered.
	held int
	// answers wait for the next Flush.
	answers    []durable.Answer
	unreported bool
}

type attachmentState uint8

const (
	taking attachmentState = iota
	stopped
	// detached has left the queue, which has taken back what it held.
	detached
)

// taker is what an attachment takes messages for. It hears nothing once the attachment has stopped.
type taker interface {
	started()
	// take returns what the client is to be sent, or nil.
	take(delivery *durable.Deliver) *Delivery
	// ended says that the queues have refused the attachment, or have ended it.
	ended(cause error)
}

func (ch *Channel) attach(q *queue, t taker, request durable.Consume) *attachment {
	c := ch.connection
	c.Flush() // What has been given back is then ahead of anything newer.
	request.Queue = q.config.Name
	a := &attachment{channel: ch, queue: q, taker: t, number: c.session.Consume(&request)}
	c.attachments[a.number] = a
	ch.attachments.Put(a, a)
	q.attached++
	return a
}

// stop ends deliveries. The attachment leaves at the first Flush at which it holds nothing.
func (a *attachment) stop() {
	if a.state == taking {
		a.state = stopped
		a.queue.attached--
		a.channel.connection.session.Adjust(&durable.Adjust{Consumer: a.number, Stop: true})
		a.markUnreported()
	}
}

func (a *attachment) detach() {
	if a.state == taking {
		a.queue.attached--
	}
	a.state = detached
	delete(a.channel.connection.attachments, a.number)
	a.channel.attachments.Delete(a)
}

func (a *attachment) cancelled(cause error) {
	wasTaking := a.state == taking
	a.detach()
	if wasTaking {
		a.taker.ended(cause)
	}
}

func (a *attachment) answer(tag uint64, verdict durable.Verdict) {
	a.held--
	a.answers = append(a.answers, durable.Answer{Tag: tag, Verdict: verdict})
	a.markUnreported()
}

func (a *attachment) markUnreported() {
	c := a.channel.connection
	if a.unreported {
		return
	}
	a.unreported = true
	c.unreported = append(c.unreported, a)
	if len(c.unreported) == 1 {
		c.broker.host.Later(c.Flush)
	}
}

// Flush passes on the answers that have been gathered, with one report for each attachment. That
// otherwise happens at the end of the input.
func (c *Connection) Flush() {
	if len(c.unreported) > 0 {
		c.broker.host.Catalog.Together(c.sendReports)
	}
}

func (c *Connection) sendReports() {
	for _, a := range c.unreported {
		report := &durable.Report{Consumer: a.number, Answers: a.answers, Leaving: a.state == stopped && a.held == 0}
		a.answers, a.unreported = nil, false
		if a.state == detached || len(report.Answers) == 0 && !report.Leaving {
			continue
		}
		c.session.Settle(report)
		if report.Leaving {
			a.detach()
		}
	}
	clear(c.unreported)
	c.unreported = c.unreported[:0]
}

// Next returns the next message for the client, or nil. It is valid until the next call, but its
// properties and its body stay so.
func (c *Connection) Next() *Delivery {
	if c.closed {
		return nil
	}
	if reply := c.nextReply(); reply != nil {
		return reply
	}
	for range maxUnseen {
		next := c.session.NextDelivery()
		if next == nil {
			return nil
		}
		a := c.attachments[next.Consumer]
		if a == nil {
			continue
		}
		a.held++
		if delivery := a.taker.take(next); delivery != nil {
			return delivery
		}
	}
	c.env.WakeAt(c.env.Now)
	return nil
}

// hand gives a message its tag on the channel. With noAck it is acknowledged here, as it is sent,
// so that whatever has yet to be sent is not lost with the connection.
func (a *attachment) hand(next *durable.Deliver, noAck bool) *Delivery {
	ch := a.channel
	c := ch.connection
	ch.lastTag++
	if noAck {
		a.answer(next.Tag, durable.Ack)
	} else {
		ch.unacked.add(entry{tag: ch.lastTag, attachment: a, nativeTag: next.Tag})
	}
	e := c.reader.Read(next.Topic, &next.Record)
	c.broker.counts.delivered++
	c.delivery = Delivery{
		Message: Message{Exchange: e.Exchange, RoutingKey: e.RoutingKey, Properties: a.propertiesOf(e, next), Body: next.Record.Payload},
		Channel: ch.handler, Tag: ch.lastTag, Redelivered: next.Redelivered || next.Attempt > 1,
	}
	return &c.delivery
}

func (a *attachment) propertiesOf(e *envelope.Envelope, next *durable.Deliver) []byte {
	forged, counted := a.queue.broker.isForged(e, next), a.queue.countsDeliveries && next.Attempt > 1
	if !forged && !counted {
		return e.Encoded
	}
	changed := e.Properties
	if forged {
		changed.UserID = ""
	}
	if counted {
		changed.Headers = changed.Headers.With("x-delivery-count", int64(next.Attempt-1))
	}
	return codec.AppendProperties(nil, &changed)
}

// isForged reports whether a message has a user_id that its publisher has not proved. A native
// publisher can write the private header, and nothing checks that on the way in.
func (b *Broker) isForged(e *envelope.Envelope, delivery *durable.Deliver) bool {
	claimed := e.Properties.UserID
	return claimed != "" && claimed != delivery.Sender && delivery.Sender != deadLetterSender && b.host.Policy().HasRules()
}
