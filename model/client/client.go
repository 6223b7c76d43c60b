package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring/relay"
	"example.com/tandem/model/wire"
)

// The tokens of a client's Notify effects. Any other token is the ID of a
// subscription or consumer that last returned ErrWait, and should be read again.
const (
	// TokenResults says to call PollResult until it has no more.
	TokenResults uint64 = iota + 1
	// TokenEvents says to call PollEvent until it has no more.
	TokenEvents
	// TokenPublish says that a publish which returned ErrWait may try again.
	TokenPublish
)

// ErrWait says that a method did nothing, and that a Notify will say when to call
// it again.
var ErrWait = errors.New("not yet")

// Client implements machine.Machine.
type Client struct {
	shared

	session    session
	publisher  publisher
	subscriber subscriber
	queues     queueClient

	listener  listener
	overlay   overlay
	requester requester
	// leaveBy is when a closing client stops waiting for the broker.
	leaveBy machine.Time
	// strandedAtFlush is how many stranded messages earlier flushes have reported.
	strandedAtFlush uint64
	// reported is the counts of messages that brokers have been told so far.
	reported wire.Tally
}

// New returns a client, or an error that names the setting at fault. The client
// dials the broker on its first Tick.
func New(config Config) (*Client, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	c := &Client{shared: newShared(config)}
	s := &c.shared
	c.session = session{shared: s, owner: c, address: config.Brokers[0], search: leaderSearch{given: config.Brokers}}
	c.listener = listener{session: &c.session}
	c.overlay = overlay{shared: s, session: &c.session, listener: &c.listener, publisher: &c.publisher}
	c.publisher = newPublisher(&c.session, &c.listener, &c.overlay)
	c.publisher.hub.Owner = &c.publisher.catchUp
	c.subscriber = subscriber{shared: s, session: &c.session, overlay: &c.overlay, pool: &c.publisher.hub.Pool}
	c.subscriber.formerNames.Limit = maxFormerNames
	c.subscriber.broker = &source{subscriber: &c.subscriber, address: config.Brokers[0]}
	c.queues = queueClient{shared: s, session: &c.session}
	c.requester = requester{shared: s, publisher: &c.publisher, subscriber: &c.subscriber, queues: &c.queues}
	return c, nil
}

// Handle implements machine.Machine.
func (c *Client) Handle(now machine.Time, event machine.Event) {
	c.begin(now)
	switch k := c.conns.Get(event.Conn); {
	case event.Kind == machine.Tick:
		c.tick()
	case event.Kind == machine.Listening:
		c.listener.opened(event.Local)
	case event.Kind == machine.ListenFailed:
		c.listenFailed(event.Cause)
	case event.Kind == machine.Accepted:
		c.publisher.accept(event)
	case k != nil:
		k.handle(event)
	case c.overlay.node != nil:
		c.overlay.node.Handle(event)
	}
	c.advance()
}

// PollSend implements machine.Machine.
func (c *Client) PollSend(now machine.Time, id machine.ConnID, out *machine.Outgoing) {
	c.begin(now)
	out.Reset()
	c.overlay.pollSend(id, out)
	if k := c.conns.Get(id); k != nil {
		k.Poll(out)
	}
	c.session.sendRequests()
	c.publisher.noticeRoom()
}

// begin starts an input that may change who wants what, or take bytes to send.
// Either way, the batch being filled must first go to those it was meant for.
func (c *Client) begin(now machine.Time) {
	c.Now = now
	c.publisher.seal()
}

// advance follows an input with whatever the input has made possible.
func (c *Client) advance() {
	c.session.applyReplies()
	c.requester.advance()
	c.publisher.advance()
	c.subscriber.advance()
	c.queues.advance()
	c.pollCalls()
	c.session.sendRequests()
	c.overlay.advance()
	c.publisher.noticeRoom()
}

// tick answers a Tick by looking at every deadline.
func (c *Client) tick() {
	c.ClearAlarm()
	if c.phase == closed {
		return
	}
	c.publisher.tickReminders()
	c.publisher.tickTrust()
	c.publisher.tickIntent()
	c.overlay.tick()
	for _, k := range c.conns.All() {
		if err := k.Tick(); err != nil {
			k.close(err)
		}
	}
	c.session.tick()
	c.subscriber.tick()
	c.TickParts() // Each of the publisher's feeds has an alarm of its own.
	c.publisher.hub.TrimPool()
	c.queues.tick()
}

// listenFailed fails what was waiting for the listener. The next registration
// tries to listen again.
func (c *Client) listenFailed(cause string) {
	c.listener.state, c.listener.err = listenerFailed, errors.New("cannot listen for subscribers: "+cause)
	c.session.sendRequests()
	c.overlay.advance()
	c.listener.state, c.listener.err = listenerClosed, nil
}

// Publish takes a copy of m, stamped with the wall clock's unixNanos, and returns
// the sequence number of its ID. It returns ErrWait while the topic is being
// registered or a subscriber is pushing back.
//
// Only the broker can check a schema, honour a delay or retain a message. For a message
// that needs one of those, Publish is PublishConfirmed: it returns that call in place of a sequence number.
func (c *Client) Publish(now machine.Time, m *message.Message, unixNanos int64) (sequence uint64, confirm CallID, err error) {
	c.Now = now
	sequence, err = c.publisher.publish(m, unixNanos, nil)
	switch {
	case err == nil:
	case errors.Is(err, errNeedsConfirm):
		confirm, err = c.PublishConfirmed(now, m, unixNanos, durable.PublishOptions{})
	case errors.Is(err, ErrWait):
		c.publishBlocked = true
		c.advance()
	}
	return sequence, confirm, err
}

// TryPublish is Publish for a caller that will not wait. It fails with ErrWouldBlock in
// place of ErrWait, and with ErrInvalid for a message that would have to be confirmed.
func (c *Client) TryPublish(now machine.Time, m *message.Message, unixNanos int64) (sequence uint64, err error) {
	c.Now = now
	sequence, err = c.publisher.publish(m, unixNanos, nil)
	switch {
	case err == nil:
	case errors.Is(err, errNeedsConfirm):
		err = fmt.Errorf("%w: %w, which takes a round trip", message.ErrInvalid, err)
	case errors.Is(err, ErrWait):
		err = message.ErrWouldBlock
		c.advance()
	}
	return sequence, err
}

// PublishConfirmed takes a copy of m and starts a call, whose Result has the
// broker's ID for the message. It is apart from Start because it pushes back:
// while too much is unconfirmed it starts nothing, and returns ErrWait.
func (c *Client) PublishConfirmed(now machine.Time, m *message.Message, unixNanos int64, options durable.PublishOptions) (CallID, error) {
	c.Now = now
	id, err := c.queues.publish(m, unixNanos, options, nil)
	if err != nil && errors.Is(err, ErrWait) {
		c.publishBlocked = true
	}
	return id, err
}

// Next takes a subscription's next delivery, or returns ErrWait. Any other error
// is why the subscription has ended. A message's payload is the caller's to keep,
// unless the subscription borrows.
func (c *Client) Next(now machine.Time, subscription CallID, into *Delivery) error {
	c.Now = now
	return c.subscriber.next(subscription, into)
}

// Following may follow a Next that has given a message. It appends up to limit more that came
// with that one, if Next would give them now. Borrowed payloads are valid until the next Next.
func (c *Client) Following(now machine.Time, subscription CallID, limit int, into *[]message.Message) {
	c.Now = now
	if sub := c.subscriber.subscriptions.Get(subscription); sub != nil {
		*into = sub.following(*into, limit)
	}
}

// HasDeadlines reports whether any message that can expire has come. From then on, Next
// needs a fresh reading of the clock.
func (c *Client) HasDeadlines() bool { return c.subscriber.hasDeadlines }

// NextQueued is Next for a consumer. It gives out nothing under a lease that may
// have ended, so now must be a fresh reading of the clock.
func (c *Client) NextQueued(now machine.Time, consumer CallID, into *QueueDelivery) error {
	c.Now = now
	return c.queues.next(consumer, into)
}

// Ack acknowledges a delivery, like an OpAnswer that nobody waits for. If the
// broker does not confirm it, the consumer's OpCloseConsumer fails.
func (c *Client) Ack(now machine.Time, consumer CallID, lease Lease) error {
	c.Now = now
	return c.queues.answer(consumer, durable.Ack, []Lease{lease}, nil)
}

// PollResult returns the next call that has ended.
func (c *Client) PollResult() (Result, bool) { return c.calls.results.take() }

// PollEvent returns the next event that concerns the client as a whole: the
// comings and goings of the broker and of publishers, and subscribers that could
// not be reached. A subscription's own events come from Next.
func (c *Client) PollEvent() (message.Event, bool) { return c.events.take() }

// ID returns the name of this incarnation of the client.
func (c *Client) ID() message.PeerID { return c.id }

// Mode returns the mode of the last broker that welcomed the client.
func (c *Client) Mode() message.Mode { return c.mode }

// Terms returns that broker's terms.
func (c *Client) Terms() wire.Terms { return c.terms }

// BrokerTrouble returns why the client has no broker, or "" if it has one.
func (c *Client) BrokerTrouble() string {
	if c.session.interrupted {
		return c.session.backoff.cause
	}
	return ""
}

// QueueTrouble returns why the broker is not serving durable calls, if it has said.
func (c *Client) QueueTrouble() error { return c.queues.trouble }

// Hub returns the feeds of direct subscribers, for invariant checks.
func (c *Client) Hub() *flow.Hub { return c.publisher.hub }

// Permitted reports whether a topic is in use ahead of the broker's answer to its registration, for invariant checks.
func (c *Client) Permitted(topic string) bool {
	pub := c.publisher.publications[topic]
	return pub != nil && pub.permitted
}

// QueuedBytes returns the cost of what waits for Next, for invariant checks.
func (c *Client) QueuedBytes(subscription CallID) int {
	if sub := c.subscriber.subscriptions.Get(subscription); sub != nil {
		return sub.queuedBytes()
	}
	return 0
}

// Node returns the client's place in the ring, or nil if it has none.
func (c *Client) Node() *relay.Node {
	if c.overlay.state != member {
		return nil
	}
	return c.overlay.node
}
