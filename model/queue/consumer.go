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
	errPurged = fmt.Errorf("%w, because of a purge, a redrive or a seek", durable.ErrStaleAck)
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
	// env has the alarm for the end of its lease.
	env   *machine.Env
	links [listKinds]link
	// wantRoom is the chains that have more to send ahead to it.
	wantRoom ordered.Map[*chain, *chain]
	// pool is nil unless it is in one.
	pool *pool
	// stopped says that an Adjust has stopped it.
	stopped bool

	deadline  time.Duration
	leaseEnds machine.Time
	state     consumerState

	unacked      ordered.Map[uint64, *cachedMessage] // by tag
	unackedBytes int64
	// lastTag is the last that was given out, and sentTag the last that was safe to send.
	lastTag, sentTag uint64
	// recalled counts the deliveries that were taken back from a batch, which Limit leaves out.
	recalled uint64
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
	added.pool = c.poolOf(request.Pool)
	if added.pool != nil {
		added.pool.members.Put(added, added)
	}
	b.consumers.Put(added, added)
	if b.consumers.Len() == 1 {
		c.service.consumed++
	}
	added.env = b.env.NewPart(added)
	added.setListed(impatient, added.NoWait)
	added.relist()
	b.usage.add(added)
	added.renewLease()
	b.markDirty()
	return added
}

func (c *Session) backlogFor(frame *durable.Consume) (*backlog, error) {
	s := c.service
	q := s.ledger.Queue(frame.Queue)
	minPrefetch, maxPrefetch, maxConsumers := 1, durable.MaxPrefetch, durable.MaxConsumers
	if c.user.Gateway {
		minPrefetch, maxPrefetch, maxConsumers = 0, durable.MaxGatewayPrefetch, durable.MaxGatewayConsumers
	}
	switch {
	case frame.Prefetch < minPrefetch || frame.Prefetch > maxPrefetch:
		return nil, fmt.Errorf("%w: the prefetch is %d; it must be from 1 to %d", message.ErrInvalid, frame.Prefetch, maxPrefetch)
	case frame.NoWait && frame.Limit != 1:
		return nil, fmt.Errorf("%w: a consumer that does not wait takes one message", message.ErrInvalid)
	case c.consumers.Len() >= maxConsumers:
		return nil, fmt.Errorf("%w: the client has its limit of %d consumers", message.ErrLimit, maxConsumers)
	case q == nil || !s.backlogs.Has(q.ID):
		return nil, ledger.NotFound("queue", frame.Queue)
	}
	if err := c.mayTake(q); err != nil {
		return nil, err
	}
	if q.Config.PushEndpoint != "" {
		return nil, pushedError(q)
	}
	return s.backlogs.Get(q.ID), nil
}

func (c *consumer) renewLease() {
	c.leaseEnds = c.backlog.service.Now.Add(c.deadline)
	if c.canLapse() {
		c.env.WakeAt(c.leaseEnds)
	}
}

// canLapse is false for the broker's own consumers, whose leases start only when they are detached.
func (c *consumer) canLapse() bool {
	return c.state == detached || !c.session.user.Pusher && !c.steady()
}

// room returns how many more messages the consumer would take.
func (c *consumer) room() int {
	if c.backlog.loansFull() {
		return 0
	}
	if c.unacked.Len() > 0 && c.backlog.service.Now < c.isolatedUntil {
		c.backlog.env.WakeAt(c.isolatedUntil)
		return 0
	}
	return c.capacity()
}

// capacity is room by the consumer's own state and limits alone.
func (c *consumer) capacity() int {
	if c.state != attached || c.unackedBytes >= maxUnackedBytes {
		return 0
	}
	room, left := max(0, min(c.Prefetch-c.unacked.Len(), c.pool.room())), c.Limit-(c.lastTag-c.recalled)
	if c.Limit == 0 || left > uint64(room) {
		return room
	}
	return int(left)
}

// count follows the addition of a message to unacked or, with a sign of -1, its removal.
func (c *consumer) count(m *cachedMessage, sign int64) {
	c.unackedBytes += sign * m.Message.Size
	if !c.NoAck {
		c.backlog.held.Count(sign, &m.Message.Summary)
	}
	if c.pool != nil {
		c.pool.change(int(sign), c.pool.limit)
	}
	c.relist()
}

// takeBack takes back the message with a tag, or returns nil.
func (c *consumer) takeBack(tag uint64) *cachedMessage {
	m := c.unacked.Get(tag)
	if m != nil {
		c.unacked.Delete(tag)
		c.count(m, -1)
		c.backlog.markDirty()
	}
	if m != nil && m.body != nil {
		c.backlog.service.bodies.release(m.body)
		m.body = nil
	}
	if c.unacked.Len() == 0 {
		c.isolatedUntil = 0
	}
	return m
}

// Tick implements machine.Part. It ends the lease if that has run out.
func (c *consumer) Tick() {
	b := c.backlog
	switch {
	case !c.canLapse():
	case c.leaseEnds <= b.service.Now:
		b.service.Cover("queue.lease-lapsed")
		c.cancel(errLapsed)
	default:
		c.env.WakeAt(c.leaseEnds)
	}
}

// detach ends deliveries.
func (c *consumer) detach() {
	if c.state != detached {
		c.state = detached
		c.session.consumers.Delete(c.Consumer)
		c.session.recall(c)
		c.setListed(impatient, false)
		c.relist()
	}
}

// disconnect ends a consumer that may still be at work, as when its connection is lost. In
// an exactly-once queue its lease is left to run out.
func (c *consumer) disconnect() {
	hadLease := c.canLapse()
	c.detach()
	if !hadLease {
		c.renewLease()
	}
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
