package client

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// subscriberConn is a connection that a peer has made to this client. A first
// frame of Hello makes it a subscriber's. After a Greet it goes to the overlay.
type subscriberConn struct {
	publisher *publisher
	conn      *conn

	// hello is the first frame, and outlet is nil unless that was a Hello.
	hello  *wire.Hello
	outlet *flow.Outlet
	// unvouchedUntil is how long the peer may stay without a feed, under a secured broker.
	unvouchedUntil machine.Time
}

func (p *publisher) accept(event machine.Event) {
	l := link.Accept(p.Env, &p.terms, event)
	if p.phase == closed {
		l.Close(nil)
		return
	}
	p.serve(l)
}

func (p *publisher) serve(l *link.Link) {
	s := &subscriberConn{publisher: p}
	s.conn = p.addConn(l, s)
}

// receive implements connOwner.
func (s *subscriberConn) receive(l *link.Link, data []byte) error {
	err := l.Receive(data, s.handle)
	if err == nil && s.hello != nil && s.outlet == nil {
		s.publisher.conns.Delete(l.ID)
		s.publisher.overlay.node.Adopt(l, s.hello.From)
	}
	return err
}

// lost implements connOwner.
func (s *subscriberConn) lost(error) {
	if s.outlet != nil {
		if o := s.publisher.overlay; o.departure == staying && s.outlet.Serving() {
			o.expectMove()
		}
		s.outlet.Disconnect()
		s.publisher.subscribers.Delete(s.hello.From)
	}
}

func (s *subscriberConn) handle(kind wire.Kind, fields []byte) error {
	switch {
	case s.hello == nil:
		return s.handleFirst(kind, fields)
	case s.outlet == nil:
		return fmt.Errorf("%w: %s after an unanswered Greet", wire.ErrMalformed, kind)
	case kind == wire.KindCredit:
		return wire.Handle(fields, s.outlet.Credit)
	case kind == wire.KindAttach:
		return wire.Handle(fields, s.outlet.Attach)
	case kind == wire.KindDetach:
		return wire.Handle(fields, s.outlet.Detach)
	case kind == wire.KindRetire:
		return wire.Handle(fields, s.outlet.Retire)
	default:
		return nil
	}
}

func (s *subscriberConn) handleFirst(kind wire.Kind, fields []byte) error {
	p := s.publisher
	isGreet := kind == ring.KindGreet && s.conn.Carrier() == nil
	if isGreet {
		kind = wire.KindHello // The two frames have the same fields.
	}
	hello, err := link.ReadHello(p.id, kind, fields)
	if err != nil {
		return err
	}
	if err := s.conn.VerifyID(hello.From); err != nil {
		return err
	}
	s.hello = hello
	if isGreet {
		return p.overlay.admit()
	}
	if old := p.subscribers.Get(hello.From); old != nil {
		if hello.Attempt <= old.hello.Attempt {
			return link.ErrSuperseded
		}
		p.Cover("publisher.superseded")
		old.conn.close(link.ErrSuperseded)
	}
	s.outlet, s.unvouchedUntil = p.hub.Connect(hello.From, s.conn.Link), p.Now.Add(p.terms.Lease)
	p.subscribers.Put(hello.From, s)
	if !p.terms.Secured {
		s.conn.Greet()
	}
	return nil
}

// handleExpect makes a subscription's feed, perhaps before its subscriber has dialled.
func (p *publisher) handleExpect(expect *wire.Expect) error {
	if err := expect.Spec.Check(p.terms); err != nil {
		return fmt.Errorf("%w: the broker sent a bad subscription: %w", wire.ErrMalformed, err)
	}
	key := flow.FeedKey{Subscriber: expect.Subscriber, Subscription: expect.Spec.Subscription}
	// The subscription may have been made while this client was away, if it was at
	// the broker before this client or is only now coming back itself.
	late := p.rejoining > 0 || expect.Spec.Rejoin && p.hub.Feed(key) == nil && p.catchUp.holds(p.catchUp.carriedOver)
	err := p.hub.Expect(key, expect.Spec)
	if feed := p.hub.Feed(key); feed != nil {
		feed.Name = expect.Name
	}
	if err == nil && late && p.phase < departing {
		p.sendMissed(p.hub.Feed(key))
	}
	return err
}

func (p *publisher) handleForget(forget *wire.Forget) {
	p.hub.Forget(flow.FeedKey{Subscriber: forget.Subscriber, Subscription: forget.Subscription}, forget.Expired)
}

func (p *publisher) directFeeds() (feeds []*flow.Feed) {
	for _, feed := range p.hub.Feeds() {
		feeds = append(feeds, feed)
	}
	return feeds
}

// dropSubscribers ends direct delivery, and strands whatever is unconfirmed.
func (p *publisher) dropSubscribers(cause error) {
	for _, s := range p.subscribers.All() {
		s.conn.close(cause)
	}
	p.stranded += flow.CountUnconfirmed(p.directFeeds(), p.order)
	for key := range p.hub.Feeds() {
		p.hub.Forget(key, false)
	}
}

var errUnvouched = fmt.Errorf("%w: the broker does not vouch for this client", message.ErrDenied)

// revoke ends one subscription's channel. A subscriber that does not know Detached can be
// told only by the end of its link.
func (s *subscriberConn) revoke(feed *flow.Feed) {
	if s.hello.Features&wire.KnowsDetached != 0 {
		s.outlet.Close(feed, errUnvouched)
	} else {
		s.conn.close(errUnvouched)
	}
}

// tickTrust stops serving the subscribers that a secured broker does not vouch for.
func (p *publisher) tickTrust() {
	if !p.terms.Secured {
		return
	}
	for key, feed := range p.hub.Feeds() {
		if !p.session.lapsed(feed.TrustedUntil()) {
			continue
		}
		p.Cover("publisher.trust-lapsed")
		if s := p.subscribers.Get(key.Subscriber); s != nil && feed.Attached() {
			s.revoke(feed)
		}
		p.hub.Forget(key, false)
	}
	for _, s := range p.subscribers.All() {
		if s.outlet.Serving() {
			s.unvouchedUntil = p.Now.Add(p.terms.Lease)
			s.conn.Greet()
		} else if p.Due(s.unvouchedUntil) {
			p.Cover("publisher.stranger")
			s.conn.close(errUnvouched)
		}
	}
}
