// Package client is the state machine of a client, which may publish and
// subscribe at once. It holds what its caller has asked for, and makes the
// broker and its peers agree with that on every new connection.
//
// Besides the inputs of machine.Machine it has Start and Cancel for calls that
// take time, and Publish and Next for the hot path. None of them blocks, and a
// driver owes each the same duties as any other input.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package client

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The tokens of a client's Notify effects. Any other token is the ID of a
// subscription for which Next last had nothing, and now has.
const (
	// TokenResults says to call PollResult until it has no more.
	TokenResults uint64 = iota + 1
	// TokenEvents says to call PollEvent until it has no more.
	TokenEvents
	// TokenPublish says that a Publish which returned ErrWait may try again.
	TokenPublish

	// firstCall leaves room for more tokens.
	firstCall CallID = 32
)

// maxEvents bounds the events that wait for PollEvent. The oldest go first.
const maxEvents = 1 << 14

// Client implements machine.Machine.
type Client struct {
	*machine.Env

	config Config
	id     message.PeerID
	terms  wire.Terms
	mode   message.Mode

	conns    ordered.Map[machine.ConnID, *conn]
	attempts uint64
	session  session
	cluster  cluster
	calls    calls
	events   ordered.Ring[message.Event]
	closing  closing
	tallies  tallies
	overlay  *overlay
	durable  *Durable // nil until it is used

	publisher
	subscriber
}

// conn is a connection: to a source that was dialled, or from a subscriber.
type conn struct {
	client *Client
	link   *link.Link

	source   *source
	channels ordered.Map[uint64, *attachment]
	// activity counts the reads that brought data, as against control.
	activity uint64

	guest *guest
	// greeter is the node that has asked to relay on the connection.
	greeter message.PeerID
}

// New returns a client, or an error that names the setting at fault. It dials
// the broker on its first Tick.
func New(config Config) (*Client, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	c := &Client{Env: machine.NewEnv(config.Seed), config: config, id: config.ID, terms: wire.DefaultTerms()}
	for c.id == 0 {
		c.id = message.PeerID(c.Random())
	}
	c.Resolution, c.calls.next = c.terms.Resolution(), firstCall
	c.broker = &source{address: config.Brokers[0]}
	c.hub = flow.NewHub(c.Env, &c.terms, flow.Limits{Marks: config.Marks})
	c.uplink = c.hub.NewFeed(flow.FeedKey{}, wire.Spec{QueueBytes: config.UplinkBytes / 2}, config.UplinkBytes)
	return c, nil
}

// ID returns the name of this run of the client.
func (c *Client) ID() message.PeerID { return c.id }

// Mode returns the mode of the last broker that welcomed the client.
func (c *Client) Mode() message.Mode { return c.mode }

// Terms returns that broker's terms.
func (c *Client) Terms() wire.Terms { return c.terms }

// Epoch returns the name of that broker's run, or zero.
func (c *Client) Epoch() uint64 { return c.session.epoch }

// Hub returns the feeds of direct subscribers, for status and invariant checks.
func (c *Client) Hub() *flow.Hub { return c.hub }

// Handle implements machine.Machine.
func (c *Client) Handle(now machine.Time, event machine.Event) {
	c.begin(now)
	k := c.conns.Get(event.Conn)
	switch {
	case event.Kind == machine.Tick:
		c.sweep()
	case event.Kind == machine.Listening:
		c.listening(event.Local)
	case event.Kind == machine.ListenFailed:
		c.listenFailed(event.Cause)
	case event.Kind == machine.Accepted:
		c.accept(event)
	case c.cluster.isLookout(event.Conn):
		c.handleLookout(event)
	case k == nil:
		c.overlay.handle(event)
	case event.Kind == machine.Connected:
		k.opened(event)
	case event.Kind == machine.Received:
		k.receive(event.Data)
	case event.Kind == machine.Closed:
		c.disconnect(k, link.Failure(event))
	}
	c.settle()
}

// PollSend implements machine.Machine.
func (c *Client) PollSend(now machine.Time, id machine.ConnID, out *machine.Outgoing) {
	c.begin(now)
	out.Reset()
	c.overlay.pollSend(id, out)
	if k := c.conns.Get(id); k != nil {
		k.link.Poll(out)
	} else if c.cluster.isLookout(id) {
		c.cluster.lookout.Poll(out)
	}
	c.sendRequests()
	if c.hub.TakeRelief() {
		c.unblock()
	}
}

// begin starts an input that may change who wants what, or take bytes to send.
// Either way the run being filled must first go to those it was meant for.
func (c *Client) begin(now machine.Time) {
	c.Now = now
	c.seal()
}

// settle follows an input with whatever it has made possible.
func (c *Client) settle() {
	c.applyReplies()
	c.advanceJoins()
	c.advanceLeaves()
	c.advanceRecovery()
	c.durable.advance()
	c.advanceCalls()
	c.sendRequests()
	c.overlay.settle()
	if c.hub.TakeRelief() {
		c.unblock()
	}
}

func (c *Client) sweep() {
	c.ClearAlarm()
	if c.closing.stage == closed {
		return
	}
	c.sweepGuests()
	c.overlay.sweep()
	for _, k := range c.conns.All() {
		if err := k.link.Sweep(); err != nil {
			c.disconnect(k, err)
		}
	}
	for _, sub := range c.subscriptions.All() {
		c.sweepSubscription(sub)
	}
	c.redial(c.broker)
	c.sweepCluster()
	for _, source := range c.sources.All() {
		c.redial(source)
	}
	c.hub.Sweep()
	c.uplink.Sweep()
	c.durable.sweep()
}

func (k *conn) receive(data []byte) {
	if err := k.link.Receive(data, k.handle); err != nil {
		k.client.disconnect(k, err)
	} else if k.greeter != 0 {
		k.handOver()
	} else if k.source != nil && k.link.MidFrame() {
		k.client.noteActivity(k)
	}
}

func (k *conn) handle(kind wire.Kind, fields []byte) error {
	switch k.source {
	case nil:
		return k.handleGuest(kind, fields)
	case k.client.broker:
		return k.handleBroker(kind, fields)
	default:
		return k.handleSource(kind, fields)
	}
}

// disconnect closes a connection, for a cause that is nil if all is well.
func (c *Client) disconnect(k *conn, cause error) {
	if k.link.Closed() {
		return
	}
	k.link.Close(cause)
	c.conns.Delete(k.link.ID)
	switch {
	case k.guest != nil:
		k.guest.outlet.Disconnect()
		c.guests.Delete(k.guest.id)
	case k.source != nil:
		c.sourceLost(k.source, cause)
	}
}

// PollEvent returns the next event that concerns the client as a whole: the
// broker's comings and goings, publishers', and subscribers that could not be
// reached. What a subscription must know comes from Next.
func (c *Client) PollEvent() (message.Event, bool) {
	if c.events.Len() == 0 {
		return message.Event{}, false
	}
	return c.events.Pop(), true
}

func (c *Client) report(event message.Event) {
	switch c.events.Len() {
	case 0:
		c.Notify(TokenEvents)
	case maxEvents:
		c.events.Pop()
	}
	c.events.Push(event)
}
