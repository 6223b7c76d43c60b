package client

import (
	"fmt"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// requestBytes is how much of the link's control queue requests may fill. The
// rest wait here, so that a client with many topics cannot overflow it.
const requestBytes = 64 << 10

// request is one question to the registry. Those about a publication or a
// subscription are framed from its state when their turn comes, and are made
// afresh on each connection. The others carry a frame, and stand until answered.
type request struct {
	publication  *publication
	subscription *subscription
	frame        wire.Frame

	version uint64 // of the subscription, as sent
	rejoins bool   // the uplink waits for the answer
	reply   *wire.Reply
	done    bool
}

// requests is the pipeline of them. Replies come in order.
type requests struct {
	unsent ordered.Ring[*request]
	sent   ordered.Ring[*request]
	// answered is how many of sent have a reply that is not yet applied.
	answered int
	standing ordered.Map[*request, struct{}]
}

// ask queues a request. With no broker there is no queue: rejoin refills it.
func (c *Client) ask(r *request) *request {
	if r.frame != nil {
		c.session.standing.Put(r, struct{}{})
	}
	if c.session.welcomed {
		c.session.unsent.Push(r)
	}
	return r
}

func (s *session) restart() {
	s.requests, s.rejoining = requests{standing: s.standing}, 0
}

func (rs *requests) repeatStanding() {
	for r := range rs.standing.All() {
		rs.unsent.Push(r)
	}
}

func (rs *requests) abandon(r *request) { rs.standing.Delete(r) }

func (c *Client) sendRequests() {
	s := &c.session
	for s.welcomed && s.unsent.Len() > 0 && c.broker.conn.link.Pending() < requestBytes {
		r := *s.unsent.At(0)
		if !c.canSend(r) {
			return
		}
		s.unsent.Pop()
		if c.send(r) {
			s.sent.Push(r)
		}
	}
}

func (c *Client) canSend(r *request) bool {
	if _, ok := r.frame.(*wire.Lookup); ok {
		return c.session.ready
	}
	if c.mode == message.Overlay && r.frame == nil {
		return c.joinRing()
	}
	return r.publication == nil || r.frame != nil || c.hasAddress()
}

// send reports whether the request was still worth sending.
func (c *Client) send(r *request) bool {
	switch {
	case r.frame != nil:
		c.broker.conn.link.Send(r.frame)
		return true
	case r.publication != nil:
		return !c.overlay.withdrawn() && c.sendRegister(r)
	default:
		return c.sendSubscribe(r)
	}
}

func (rs *requests) answer(reply *wire.Reply) error {
	if rs.answered == rs.sent.Len() {
		return fmt.Errorf("%w: a Reply to no request", wire.ErrMalformed)
	}
	(*rs.sent.At(rs.answered)).reply = reply
	rs.answered++
	return nil
}

// applyReplies acts on replies once the broker is ready. Until then, more
// introductions may follow them.
func (c *Client) applyReplies() {
	s := &c.session
	if !s.ready {
		return
	}
	for ; s.answered > 0; s.answered-- {
		r := s.sent.Pop()
		r.done = true
		s.standing.Delete(r)
		switch err := r.reply.Refusal.Err(); {
		case r.subscription != nil:
			c.subscribed(r.subscription, r.version, err)
		case r.publication != nil && r.frame == nil:
			c.registered(r, err)
		case r.publication != nil:
			c.unregistered(r.publication)
		}
	}
	if s.rejoining == 0 && !c.uplink.Attached() {
		c.resent = c.resent || c.uplink.InFlight()
		c.uplink.Attach(c.broker.conn.link, 0, s.uplinkLimit)
	}
}
