package queue

import (
	"cmp"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// maxUnackedBytes stops a consumer short of its prefetch if its messages are large.
const maxUnackedBytes = 32 << 20

var (
	errLapsed = fmt.Errorf("%w, because the consumer was silent for the ack deadline", durable.ErrStaleAck)
	errPurged = fmt.Errorf("%w, because the queue was purged or redriven", durable.ErrStaleAck)
	errAnswer = fmt.Errorf("%w, or the delivery was already answered", durable.ErrStaleAck)
)

type consumerState uint8

const (
	// attached takes deliveries.
	attached consumerState = iota
	// finishing takes no more, and ends once it has answered those that it has.
	finishing
	// detached has left its session. It may still have a lease.
	detached
)

// consumer is one attachment to a queue, with one lease on all that it holds.
type consumer struct {
	backlog *backlog
	session *Session
	durable.Consume

	deadline  time.Duration
	leaseEnds machine.Time
	state     consumerState

	unacked      ordered.Map[uint64, *cachedMessage] // by tag
	unackedBytes int64
	// lastTag is the last that was given out, and sentTag the last that was safe to send.
	lastTag, sentTag uint64
	// taken is the last tag that the consumer's application has received.
	taken uint64
	// isolatedUntil is until when an isolated message has the consumer to itself.
	isolatedUntil machine.Time
}

func (c *Session) consume(frame *durable.Consume) error {
	s := c.service
	if c.consumers.Has(frame.Consumer) {
		return fmt.Errorf("%w: consumer %d is attached already", wire.ErrMalformed, frame.Consumer)
	}
	c.showRequest(frame)
	b, err := c.backlogFor(frame)
	if err != nil {
		s.replyInTurn(c, &durable.Cancelled{Consumer: frame.Consumer, Reason: durable.Refuse(err)})
		return nil
	}
	added := c.attach(b, frame)
	// The lease that this grants covers nothing until a delivery, and in an
	// exactly-once queue each of those goes through the log.
	c.tell(&durable.Consuming{Consumer: frame.Consumer, AckDeadline: added.deadline})
	return nil
}

func (c *Session) attach(b *backlog, request *durable.Consume) *consumer {
	added := &consumer{backlog: b, session: c, Consume: *request, deadline: b.queue.Config.AckDeadline}
	c.consumers.Put(request.Consumer, added)
	b.consumers.Put(added, added)
	added.renewLease()
	b.markDirty()
	return added
}

func (c *Session) backlogFor(frame *durable.Consume) (*backlog, error) {
	s := c.service
	q := s.ledger.Queue(frame.Queue)
	switch {
	case frame.Prefetch < 1 || frame.Prefetch > durable.MaxPrefetch:
		return nil, fmt.Errorf("%w: the prefetch is %d; it must be from 1 to %d", message.ErrInvalid, frame.Prefetch, durable.MaxPrefetch)
	case c.consumers.Len() >= durable.MaxConsumers:
		return nil, fmt.Errorf("%w: the client has its limit of %d consumers", message.ErrLimit, durable.MaxConsumers)
	case q == nil || !s.backlogs.Has(q.ID):
		return nil, ledger.NotFound("queue", frame.Queue)
	}
	if err := s.mayRead(c.user.Grant, &q.Config); err != nil {
		return nil, err
	}
	switch {
	case q.Owner != 0 && q.Owner != uint64(c.user.ID):
		return nil, fmt.Errorf("queue %q is %w: it is exclusive to another connection", frame.Queue, durable.ErrInUse)
	case q.Config.PushEndpoint != "":
		return nil, pushedError(q)
	}
	return s.backlogs.Get(q.ID), nil
}

func (c *consumer) renewLease() {
	c.leaseEnds = c.backlog.service.Now.Add(c.deadline)
	c.backlog.env.WakeAt(c.leaseEnds)
}

// room returns how many more messages the consumer would take.
func (c *consumer) room() int {
	if c.state != attached || c.unackedBytes >= maxUnackedBytes {
		return 0
	}
	if c.unacked.Len() > 0 && c.backlog.service.Now < c.isolatedUntil {
		c.backlog.env.WakeAt(c.isolatedUntil)
		return 0
	}
	if room := c.Prefetch - c.unacked.Len(); c.Limit == 0 || c.Limit-c.lastTag > uint64(room) {
		return room
	}
	return int(c.Limit - c.lastTag)
}

// spare returns how many new messages the queue's consumers could take at once.
func (b *backlog) spare() (total int) {
	for c := range b.consumers.All() {
		total += c.room()
	}
	if b.window == nil || !b.window.empty() {
		return 0
	}
	return total
}

// nextInTurn returns the next consumer with room, and nothing else in hand if
// idle is set. Taking turns is what shares a queue fairly.
func (b *backlog) nextInTurn(idle bool) *consumer {
	for range b.consumers.Len() {
		b.turn = (b.turn + 1) % b.consumers.Len()
		if c := b.consumers.At(b.turn); c.room() > 0 && (!idle || c.unacked.Len() == 0) {
			return c
		}
	}
	return nil
}

// delivery is a message on its way to a consumer.
type delivery struct {
	consumer    *consumer
	tag         uint64
	message     *ledger.Message
	attempt     int
	redelivered bool
}

func (c *consumer) deliver(m *cachedMessage) {
	b := c.backlog
	// A queue also holds dead letters, and what earlier bindings brought.
	if !c.session.user.Grant.Subscribe.Permits(m.Message.Topic) {
		m.window.enqueue(m)
		c.dismiss(fmt.Errorf("%w: queue %q holds messages that %s may not read", message.ErrDenied, c.Queue, c.session.user.Grant.Holder))
		return
	}
	c.lastTag++
	c.unacked.Put(c.lastTag, m)
	c.unackedBytes += m.Message.Size
	d := delivery{consumer: c, tag: c.lastTag, message: m.Message, attempt: m.Progress.Attempts + 1, redelivered: m.returned}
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
		c.session.handler.Wake()
	}
}

func (d delivery) frame() *durable.Deliver {
	m := d.message
	return &durable.Deliver{
		Consumer: d.consumer.Consumer, Tag: d.tag, ID: m.ID, Attempt: d.attempt, Redelivered: d.redelivered,
		Dead: m.Dead, Topic: m.Topic, Sender: m.Sender, Record: m.Record,
	}
}

// takeBack takes back the message with a tag, or returns nil.
func (c *consumer) takeBack(tag uint64) *cachedMessage {
	m := c.unacked.Get(tag)
	if m != nil {
		c.unacked.Delete(tag)
		c.unackedBytes -= m.Message.Size
		c.backlog.markDirty()
	}
	if c.unacked.Len() == 0 {
		c.isolatedUntil = 0
	}
	return m
}

func (c *Session) report(frame *durable.Report) error {
	c.showRequest(frame)
	from := c.consumers.Get(frame.Consumer)
	if from == nil {
		c.service.Cover("queue.stale-report")
		return nil // The report crossed a Cancelled.
	}
	if err := from.check(frame); err != nil {
		return err
	}
	for _, answer := range frame.Answers {
		if !from.unacked.Has(answer.Tag) {
			from.cancel(errAnswer)
			return nil
		}
	}
	from.renewLease()
	for ; from.taken < frame.Taken; from.taken++ {
		if from.NoAck {
			from.takeBack(from.taken + 1)
		}
	}
	for _, answer := range frame.Answers {
		if m := from.takeBack(answer.Tag); m != nil {
			from.backlog.applyVerdict(m, answer.Verdict)
		}
		if c.user.Pusher && answer.Verdict == durable.Nack {
			c.service.counts.failedPushes++
		}
	}
	from.endIfFinished()
	if frame.Leaving {
		from.leave()
	}
	if frame.Number != 0 {
		c.service.replyInTurn(c, &durable.Reported{Consumer: frame.Consumer, Number: frame.Number})
	}
	return nil
}

func (c *consumer) check(frame *durable.Report) error {
	if frame.Taken > c.lastTag {
		return fmt.Errorf("%w: a report of delivery %d, which was not made", wire.ErrMalformed, frame.Taken)
	}
	for _, answer := range frame.Answers {
		if c.NoAck || answer.Verdict < durable.Ack || answer.Verdict > durable.Reject {
			return fmt.Errorf("%w: verdict %d is not one that this consumer can give", wire.ErrMalformed, answer.Verdict)
		}
	}
	return nil
}

func (c *consumer) checkLease() {
	b := c.backlog
	switch {
	case c.session.user.Pusher && c.state != detached:
	case c.leaseEnds <= b.service.Now:
		b.service.Cover("queue.lease-lapsed")
		c.cancel(errLapsed)
	default:
		b.env.WakeAt(c.leaseEnds)
	}
}

// detach ends deliveries.
func (c *consumer) detach() {
	if c.state != detached {
		c.session.consumers.Delete(c.Consumer)
		c.session.recall(c)
	}
	c.state = detached
}

// disconnect ends a consumer that may still be at work, as when its connection is lost. In
// an exactly-once queue its lease is left to run out.
func (c *consumer) disconnect() {
	if c.session.user.Pusher {
		c.renewLease() // A pusher's lease starts only now.
	}
	c.detach()
	if !c.backlog.queue.Config.ExactlyOnce || c.unacked.Len() == 0 {
		c.lose()
	}
}

// cancel ends the consumer and its lease.
func (c *consumer) cancel(reason error) {
	c.explain(reason)
	c.lose()
}

// dismiss ends a consumer whose lease is still valid.
func (c *consumer) dismiss(reason error) {
	c.explain(reason)
	c.disconnect()
}

// explain tells the consumer why it ends, once its earlier reports are answered.
func (c *consumer) explain(reason error) {
	s := c.backlog.service
	if s.witness != nil {
		s.witness.Cancelled(c.session, c.Consumer, reason)
	}
	if c.state != detached {
		s.replyInTurn(c.session, &durable.Cancelled{Consumer: c.Consumer, Reason: durable.Refuse(reason)})
	}
}

func byPlace(a, b *cachedMessage) int { return cmp.Compare(a.Place, b.Place) }
