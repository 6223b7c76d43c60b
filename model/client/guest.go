package client

import (
	"cmp"
	"errors"
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// listener is where a direct publisher accepts subscribers. It opens with the
// first registration, so a client that only subscribes has no port.
type listener struct {
	opening bool
	// address is what subscribers are told to dial.
	address string
	// err fails the registrations that were waiting. The next one tries again.
	err error
}

// guest is a subscriber that has dialled in.
type guest struct {
	id      message.PeerID
	attempt uint64
	outlet  *flow.Outlet
	// strangerUntil is how long it may stay with nothing vouched for.
	strangerUntil machine.Time
}

// hasAddress reports whether registrations can go ahead, and opens the listener
// if that is what they lack.
func (c *Client) hasAddress() bool {
	l := &c.listener
	if c.mode == message.Routing || l.address != "" || l.err != nil {
		return true
	}
	if !l.opening {
		l.opening = true
		c.Emit(machine.Effect{Kind: machine.Listen, Address: cmp.Or(c.config.Listen, defaultListen(c.broker.conn.link.Local))})
	}
	return false
}

func (c *Client) listening(bound string) {
	c.listener = listener{address: advertised(bound, c.config.Advertise, c.broker.local)}
}

func (c *Client) listenFailed(cause string) {
	c.listener = listener{err: errors.New("cannot listen for subscribers: " + cause)}
	c.sendRequests()
	c.overlay.settle()
	c.listener.err = nil
}

func (c *Client) accept(event machine.Event) {
	k := &conn{client: c, link: link.Accept(c.Env, &c.terms, event)}
	if c.closing.stage == closed {
		k.link.Close(nil)
		return
	}
	c.conns.Put(event.Conn, k)
}

func (k *conn) handleGuest(kind wire.Kind, fields []byte) error {
	if k.guest == nil && kind == ring.KindGreet && k.link.Carrier() == nil {
		return k.greet(fields)
	}
	if k.guest == nil {
		return k.hello(kind, fields)
	}
	switch kind {
	case wire.KindCredit:
		return wire.Handle(fields, k.guest.outlet.Credit)
	case wire.KindAttach:
		return wire.Handle(fields, k.guest.outlet.Attach)
	case wire.KindDetach:
		return wire.Handle(fields, k.guest.outlet.Detach)
	default:
		return nil
	}
}

func (k *conn) hello(kind wire.Kind, fields []byte) error {
	c := k.client
	hello, err := link.ReadHello(c.id, kind, fields)
	if err != nil {
		return err
	}
	if err := k.link.Prove(hello.From); err != nil {
		return err
	}
	if old := c.guests.Get(hello.From); old != nil {
		if hello.Attempt <= old.guest.attempt {
			return link.ErrSuperseded
		}
		c.Cover("publisher.superseded")
		c.disconnect(old, link.ErrSuperseded)
	}
	k.guest = &guest{id: hello.From, attempt: hello.Attempt, outlet: c.hub.Connect(hello.From, k.link)}
	c.guests.Put(hello.From, k)
	if k.guest.strangerUntil = c.Now.Add(c.terms.Lease); !c.terms.Secured {
		k.link.Greet()
	}
	return nil
}

func (c *Client) expect(expect *wire.Expect) error {
	if err := expect.Spec.Check(c.terms); err != nil {
		return fmt.Errorf("%w: the broker sent a bad subscription: %w", wire.ErrMalformed, err)
	}
	return c.hub.Expect(flow.FeedKey{Subscriber: expect.Subscriber, Subscription: expect.Spec.Subscription}, expect.Spec)
}

func (c *Client) forget(forget *wire.Forget) error {
	c.hub.Forget(flow.FeedKey{Subscriber: forget.Subscriber, Subscription: forget.Subscription}, forget.Expired)
	return nil
}

var errModeChanged = errors.New("the broker has changed its mode or its security")

// dismissGuests ends direct delivery, for a broker that has another mode.
func (c *Client) dismissGuests() {
	for _, k := range c.guests.All() {
		c.disconnect(k, errModeChanged)
	}
	c.strand(flow.CountUnconfirmed(c.directFeeds(), c.order))
	for key := range c.hub.Feeds() {
		c.hub.Forget(key, false)
	}
}
