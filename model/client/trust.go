package client

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Under a secured broker, a direct link rests on the broker's word. It outlives a
// broker that is merely absent. But once a broker that this client can reach has
// not vouched for the peer for the resume time, the peer may have lost its
// permissions, and the link ends. A new broker's peers first get a lease to find it.

var errUnvouched = fmt.Errorf("%w: the broker does not vouch for this client", message.ErrDenied)

// lapsed reports whether trust that ran until then is over. The time may have
// been set under an earlier broker, which stopped before the peer could find it.
func (c *Client) lapsed(until machine.Time) bool {
	return c.Due(max(until, c.session.metAt.Add(c.terms.Lease).Add(c.terms.Resume)))
}

// sweepGuests sends away the subscribers that the broker does not speak for.
func (c *Client) sweepGuests() {
	if !c.terms.Secured {
		return
	}
	for key, feed := range c.hub.Feeds() {
		if !c.session.ready || !c.lapsed(feed.TrustedUntil()) {
			continue
		}
		c.Cover("publisher.trust-lapsed")
		// A feed that nobody reads is no reason to cut the subscriber's others.
		if k := c.guests.Get(key.Subscriber); k != nil && feed.Attached() {
			c.disconnect(k, errUnvouched)
		}
		c.hub.Forget(key, false)
	}
	for _, k := range c.guests.All() {
		if k.guest.outlet.Serving() {
			k.guest.strangerUntil = c.Now.Add(c.terms.Lease)
			k.link.Greet()
		} else if c.Due(k.guest.strangerUntil) {
			c.Cover("publisher.stranger")
			c.disconnect(k, errUnvouched)
		}
	}
}

// sweepTrust gives up on a publisher that the broker does not speak for, and
// reports whether it did.
func (c *Client) sweepTrust(a *attachment) bool {
	if !c.terms.Secured || a.source == c.broker || a.listed {
		a.trustedUntil = machine.Never
		return false
	}
	if a.sub.confirmed == 0 {
		return false
	}
	a.trustedUntil = min(a.trustedUntil, max(c.Now, c.session.readySince.Add(c.terms.Lease)).Add(c.terms.Resume))
	if !c.lapsed(a.trustedUntil) {
		return false
	}
	c.Cover("subscriber.trust-lapsed")
	c.giveUp(a, causeUnlisted)
	return true
}

// bound applies the broker's word on which topics a publisher may send here.
func (c *Client) bound(s *source, within access.Bounds) {
	if s.within.Equal(within) {
		return
	}
	s.within = within
	for _, a := range s.attachments.All() {
		a.sub.unfollow(func(known *stream) bool { return known.Publisher == s.id && !within.Permits(known.Topic) })
	}
}

// isSame reports whether frame continues s. A client whose ID needs no proof may
// have been followed under that ID by another user, with another topic.
func (s *stream) isSame(frame *wire.Batch, fromBroker bool) bool {
	return s.Topic == string(frame.Topic) && (!fromBroker || s.Sender == string(frame.Sender))
}
