package client

import (
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// stage is where a publication is in its life.
type stage uint8

const (
	asking        stage = iota // the registry has yet to answer
	joining                    // matching subscribers have yet to attach
	active                     // Publish may go ahead
	emptying                   // withdrawn; the broker has yet to confirm its messages
	unregistering              // the registry has yet to answer
	refused                    // the next caller gets the error
	gone
)

// publication is one registration of a topic, and the stream that it numbers.
type publication struct {
	*flow.Route
	stage stage
	err   error
	// explicit says that Register made it. Those that Publish made give way
	// when the client is at its limit of topics.
	explicit bool
	// asked says that some broker may know of it, and listed that the one on
	// this connection has said so.
	asked, listed bool
	// epoch is that of the last broker to list it.
	epoch uint64
	// request is the newest that asks for it to be listed.
	request *request

	// next is the next sequence number, and lastOrder the last message's order.
	next, lastOrder uint64
	// resendFrom is the first sequence number that the broker has not confirmed.
	resendFrom    uint64
	held, forward bool
	// unstarted says that an unanswered Register calls the stream unused. A
	// message sent around the broker now could miss a new subscriber unreported.
	unstarted bool
	// checked is Forward's, and rechecked says that this broker has sent one.
	checked, rechecked bool

	awaited []*flow.Feed
	reachBy machine.Time
}

// publication returns the topic's active publication. Otherwise it sets about
// making one, and returns ErrWait.
func (c *Client) publication(name string) (*publication, error) {
	p := c.publications.Get(name)
	switch {
	case p == nil:
		return c.register(name)
	case p.stage == active:
		return p, nil
	case p.stage == refused:
		c.publications.Delete(name)
		return nil, p.err
	default:
		return p, ErrWait
	}
}

func (c *Client) register(name string) (*publication, error) {
	if err := c.terms.Names().CheckTopic(name); err != nil {
		return nil, err
	}
	if c.publications.Len() >= c.terms.Topics {
		if err := c.evict(); err != nil {
			return nil, err
		}
	}
	c.lastStream++
	stream := &flow.Stream{StreamKey: flow.StreamKey{Publisher: c.id, Number: c.lastStream}, Topic: name}
	p := &publication{Route: c.hub.Open(stream), next: 1, resendFrom: 1}
	c.publications.Put(name, p)
	c.streams.Put(p.Number, p)
	p.request = c.ask(&request{publication: p})
	return p, ErrWait
}

// evict makes room for a topic by withdrawing one that Publish registered. A
// responder, which publishes to ever new reply topics, relies on it.
func (c *Client) evict() error {
	if c.withdrawing > 0 {
		return ErrWait
	}
	pending := false
	for range c.publications.Len() {
		c.evictAt = (c.evictAt + 1) % c.publications.Len()
		switch p := c.publications.At(c.evictAt); {
		case p.stage == refused:
			c.publications.Delete(p.Topic)
			return nil
		case p.explicit:
		case p.stage == active:
			c.Cover("publisher.evicted")
			c.withdraw(p)
			return ErrWait
		default:
			pending = true
		}
	}
	if pending {
		return ErrWait
	}
	return fmt.Errorf("%w: a client may register %d topics", message.ErrLimit, c.terms.Topics)
}

// reregister queues every publication for a new connection. Those that have
// been published on go first, so that a subscriber who may have missed messages
// is introduced as such, and not by way of a fresh topic.
func (c *Client) reregister() {
	for _, p := range c.publications.All() {
		p.resendFrom = p.next
	}
	for batch := range c.uplink.Unconfirmed() {
		if p := c.streams.Get(batch.Stream.Number); p != nil {
			p.resendFrom = min(p.resendFrom, batch.Sequence)
		}
	}
	for _, late := range []bool{true, false} {
		for _, p := range c.publications.All() {
			if p.stage < unregistering && late == (p.next > 1) {
				if p.request = c.ask(&request{publication: p, rejoins: p.stage > asking}); p.request.rejoins {
					c.session.rejoining++
				}
			}
		}
	}
}

func (c *Client) sendRegister(r *request) bool {
	p := r.publication
	if p.stage >= unregistering || c.listener.err != nil {
		c.registered(r, c.listener.err)
		return false
	}
	p.asked, p.rechecked, p.unstarted = true, false, p.next == 1
	c.broker.conn.link.Send(&wire.Register{
		Stream: p.Number, Topic: p.Topic, Address: c.listener.address,
		Next: p.resendFrom, Late: p.next > 1, Announce: p.epoch != c.session.epoch,
	})
	return true
}

func (c *Client) registered(r *request, err error) {
	p := r.publication
	if r.rejoins {
		c.session.rejoining--
	}
	if p.unstarted && p.stage == active {
		c.unblock()
	}
	p.unstarted = false
	switch {
	case p.stage >= unregistering:
	case err != nil:
		c.refuse(p, err)
	case p.stage == asking:
		p.stage, p.reachBy = joining, c.Now.Add(c.terms.Reach)
		p.awaited = slices.Clone(c.hub.Targets(p.Route))
		c.joins = append(c.joins, p)
		fallthrough
	default:
		p.listed, p.epoch = true, c.session.epoch
		p.checked = p.checked && p.rechecked
	}
}

// refuse ends a publication that the registry will not have. If an earlier
// broker had accepted it, messages may be stranded; a flush reports them.
func (c *Client) refuse(p *publication, err error) {
	c.Cover("publisher.refused")
	if !c.uplink.Attached() {
		c.strand(c.uplink.Discard(func(s *flow.Stream) bool { return s != p.Stream }))
	}
	withdrawn := p.stage == emptying
	if c.unregistered(p); !withdrawn {
		p.stage, p.err = refused, err
		c.publications.Put(p.Topic, p)
	}
}

// advanceJoins activates the publications whose subscribers have all attached,
// or have had their time. Their feeds exist already, so even one that is late
// loses nothing.
func (c *Client) advanceJoins() {
	c.joins = slices.DeleteFunc(c.joins, func(p *publication) bool {
		for ; p.stage == joining && len(p.awaited) > 0; p.awaited = p.awaited[:len(p.awaited)-1] {
			feed := p.awaited[len(p.awaited)-1]
			if feed.Attached() || !feed.Counts() {
				continue
			}
			if !c.Due(min(p.reachBy, feed.ReachBy())) {
				return false
			}
			c.Cover("publisher.subscriber-unreached")
			c.report(message.Event{
				Kind: message.Interrupted, Peer: feed.Key.Subscriber,
				Cause: fmt.Sprintf("the subscriber has not connected to %s within %v", c.listener.address, c.terms.Reach),
			})
		}
		if p.awaited = nil; p.stage == joining {
			p.stage = active
			c.unblock()
		}
		return true
	})
}

// withdraw starts to unregister p, which may be nil.
func (c *Client) withdraw(p *publication) {
	switch {
	case p == nil || p.stage == emptying || p.stage == unregistering:
	case p.stage == refused:
		c.publications.Delete(p.Topic)
		p.stage = gone
	case !p.asked:
		c.unregistered(p)
	default:
		p.stage = emptying
		c.withdrawing++
		c.leaves = append(c.leaves, p)
		c.uplink.Flush()
		if c.mode != message.Routing && p.next > 1 {
			// The broker may have expired this client unnoticed. Only an answer
			// that follows the last message shows that it had not.
			p.request = c.ask(&request{publication: p})
		}
	}
}

// advanceLeaves unregisters the withdrawn publications once the broker has all
// their messages, and has listed them: only that tells subscribers of messages
// published while it did not.
func (c *Client) advanceLeaves() {
	c.leaves = slices.DeleteFunc(c.leaves, func(p *publication) bool {
		if p.stage != emptying {
			return true
		}
		if !p.listed || !p.request.done || !c.uplink.ConfirmedThrough(p.lastOrder) {
			return false
		}
		p.stage = unregistering
		c.ask(&request{publication: p, frame: &wire.Unregister{Stream: p.Number}})
		return true
	})
}

func (c *Client) unregistered(p *publication) {
	if p.stage == emptying || p.stage == unregistering {
		c.withdrawing--
	}
	p.stage = gone
	c.publications.Delete(p.Topic)
	c.streams.Delete(p.Number)
	c.hub.Shut(p.Route)
	c.unblock()
}
