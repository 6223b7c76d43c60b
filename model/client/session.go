package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// session is the client's standing with the broker.
type session struct {
	epoch uint64
	// metAt is when this epoch's broker first welcomed the client.
	metAt machine.Time
	// welcomed and ready follow the frames of those names, on this connection.
	welcomed, ready bool
	readySince      machine.Time
	// interrupted says that the broker's absence has been reported.
	interrupted bool
	// refusal is why the last broker turned the client away, if one did.
	refusal error
	// nextBroker is the position among the brokers of the address in use.
	nextBroker int

	uplinkLimit uint64
	// rejoining counts the unanswered registrations that the uplink waits for.
	rejoining int

	requests
}

// uplinkStall is how long the broker may hold a direct publisher back. Direct
// streams must outlive the broker, even those that it had asked to see.
const uplinkStall = DefaultStall

func (k *conn) handleBroker(kind wire.Kind, fields []byte) error {
	c := k.client
	if kind == wire.KindMembers {
		return wire.Handle(fields, c.members)
	}
	if !c.session.welcomed {
		return k.welcome(kind, fields)
	}
	if kind >= durable.KindOpen && kind <= durable.LastKind {
		return c.durable.handle(kind, fields)
	}
	if ring.IsKind(kind) {
		return c.fromRegistry(kind, fields)
	}
	switch kind {
	case wire.KindReady:
		return wire.Handle(fields, c.ready)
	case wire.KindReply:
		return wire.Handle(fields, c.session.answer)
	case wire.KindCredit:
		return wire.Handle(fields, c.uplinkCredit)
	case wire.KindHold:
		return wire.Handle(fields, c.hold)
	case wire.KindForward:
		return wire.Handle(fields, c.forward)
	case wire.KindUnrouted:
		return wire.Handle(fields, c.unrouted)
	case wire.KindExpect:
		return wire.Handle(fields, c.expect)
	case wire.KindForget:
		return wire.Handle(fields, c.forget)
	case wire.KindIntroduce:
		return wire.Handle(fields, c.introduce)
	case wire.KindProbe:
		return wire.Handle(fields, c.probed)
	case wire.KindAnswer:
		return wire.Handle(fields, c.answered)
	case wire.KindDismiss:
		return wire.Handle(fields, c.dismiss)
	default:
		return k.handleSource(kind, fields)
	}
}

func (k *conn) welcome(kind wire.Kind, fields []byte) error {
	if kind != wire.KindWelcome {
		return fmt.Errorf("%w: a broker's first frame must be Welcome, not %s", wire.ErrMalformed, kind)
	}
	welcome := &wire.Welcome{Version: wire.Version}
	err := wire.Decode(fields, welcome)
	switch {
	case welcome.Version != wire.Version:
		return fmt.Errorf("%w: the broker speaks version %d, and this client %d", message.ErrVersion, welcome.Version, wire.Version)
	case err != nil:
		return err
	case !welcome.Mode.Valid():
		return fmt.Errorf("%w: the broker's mode is %v", message.ErrVersion, welcome.Mode)
	}
	if err := welcome.Terms.Check(); err != nil {
		return err
	}
	k.client.adopt(welcome)
	k.link.Greet()
	k.client.rejoin()
	return nil
}

// adopt takes on a broker's mode and terms.
func (c *Client) adopt(welcome *wire.Welcome) {
	if (welcome.Mode != c.mode || welcome.Terms.Secured != c.terms.Secured) && c.session.epoch != 0 {
		c.Cover("client.mode-changed")
		c.dismissGuests()
		c.dismissSources()
		c.dropRing()
	}
	c.mode, c.terms, c.Resolution = welcome.Mode, welcome.Terms, welcome.Terms.Resolution()
	if welcome.Epoch != c.session.epoch {
		c.session.metAt = c.Now
	}
	c.session.epoch, c.session.welcomed, c.session.refusal = welcome.Epoch, true, nil
	c.broker.pause = 0
	c.cluster.welcomed()
	c.uplink.Spec.Stall = uplinkStall
	if c.mode == message.Routing {
		c.uplink.Spec.Stall = flow.NoStall
	}
	c.WakeAt(c.Now) // every deadline may have moved
}

// rejoin tells the broker everything, whether or not it remembers the client.
func (c *Client) rejoin() {
	c.hub.ForgetAll()
	c.session.restart()
	c.reregister()
	for _, sub := range c.subscriptions.All() {
		c.resubscribe(sub)
	}
	c.session.repeatStanding()
}

func (c *Client) ready(ready *wire.Ready) error {
	c.session.ready, c.session.readySince, c.session.uplinkLimit = true, c.Now, ready.Limit
	if c.session.interrupted {
		c.session.interrupted = false
		c.report(message.Event{Kind: message.Resumed, Address: c.broker.address})
	}
	return nil
}

func (c *Client) brokerLost(cause error) {
	s := &c.session
	if !s.welcomed {
		for _, kind := range []error{message.ErrVersion, message.ErrDenied, message.ErrLimit} {
			if errors.Is(cause, kind) {
				s.refusal = cause
			}
		}
	}
	if redirected := c.missed(); !redirected && !s.interrupted && c.closing.stage < leaving {
		s.interrupted = true
		c.report(message.Event{Kind: message.Interrupted, Address: c.broker.address, Cause: c.broker.cause})
	}
	s.welcomed, s.ready = false, false
	c.uplink.Detach()
	c.overlay.brokerLost()
	c.durable.lost(errCutOff)
	for _, p := range c.publications.All() {
		p.listed, p.held = false, false
		p.unstarted = false
	}
	c.unblock()
	for _, sub := range c.subscriptions.All() {
		sub.confirmed = 0
	}
}

// BrokerTrouble returns why the client has no broker, or "" if it has one.
func (c *Client) BrokerTrouble() string {
	if c.session.interrupted {
		return c.broker.cause
	}
	return ""
}
