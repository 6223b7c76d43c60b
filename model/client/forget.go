package client

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// A subscription remembers each publisher and stream in order to know a repeat.
// One that closed cleanly will never resend, and the broker resends only what
// is unconfirmed. So once it has been quiet for long enough, on a link to the
// broker that stayed up, the memory is of no use, and short-lived publishers
// need not make a subscriber grow.
//
// Time alone proves nothing while a repeat is queued at the broker, for it waits
// as long as the reader does. So a publisher that resent is not forgotten, and
// nor is any while the broker has yet to get through its own resending.

// departed notes that a publisher has closed with everything confirmed.
func (c *Client) departed(sub *subscription, id message.PeerID) {
	known := sub.publisher(id)
	known.departed, known.heard = true, c.Now
	sub.forgetAt = min(sub.forgetAt, c.forgettableAt(sub, known))
}

// forgettableAt allows for a pulse to confirm the last run, and for the lease
// within which a broker that had not heard it would have closed the link.
func (c *Client) forgettableAt(sub *subscription, known *knownPublisher) machine.Time {
	return max(known.heard, c.session.readySince).Add(2*c.terms.Lease + sub.spec.Stall)
}

// forgetDeparted sets no alarm: heartbeats bring Ticks often enough.
func (c *Client) forgetDeparted(sub *subscription) {
	if c.Now < sub.forgetAt || !c.session.ready || sub.replaying {
		return
	}
	sub.forgetAt = machine.Never
	forgotten := map[message.PeerID]bool{}
	sub.publishers.DeleteFunc(func(known *knownPublisher) bool {
		if !known.departed {
			return false
		}
		if c.Now < c.forgettableAt(sub, known) {
			sub.forgetAt = c.Now.Add(c.terms.Lease)
			return false
		}
		forgotten[known.id] = true
		return true
	})
	sub.streams.DeleteFunc(func(s *stream) bool { return forgotten[s.Publisher] })
}
