package client

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// A subscription remembers each publisher and stream in order to know a repeat.
// One that closed cleanly will never resend, and the broker resends only what
// is unconfirmed. So once the broker has heard the confirmation of its last run,
// the memory is of no use, and short-lived publishers need not make a subscriber
// grow.
//
// No length of time proves that the broker has heard, since this process may have
// been paused. The proof is a barrier: a request that follows the confirmation on
// the same link, and has been answered.
//
// A repeat that is queued at the broker waits as long as the reader does. So a
// publisher that resent is not forgotten, and nor is any while the broker has yet
// to get through its own resending.

// forgetting is a subscription's progress in that.
type forgetting struct {
	// forgetAt is when to look for departed publishers.
	forgetAt machine.Time
	// barrier is the request in progress, if any, which was made at barrierAt.
	barrier   *request
	barrierAt machine.Time
	// replaying says that the broker may still be resending what an earlier
	// connection left unconfirmed: nothing new has come since that one broke.
	replaying bool
}

// departed notes that a publisher has closed with everything confirmed.
func (c *Client) departed(sub *subscription, id message.PeerID) {
	known := sub.publisher(id)
	known.departed, known.heard = true, c.Now
	sub.forgetAt = min(sub.forgetAt, c.forgettableAt(sub, known))
}

// forgettableAt lets the publisher's last runs get through the broker's queue. A
// new connection moves it past any barrier that was made on the old one.
func (c *Client) forgettableAt(sub *subscription, known *knownPublisher) machine.Time {
	return max(known.heard, c.session.readySince).Add(2*c.terms.Lease + sub.spec.Stall)
}

// forgetDeparted sets no alarm: heartbeats bring Ticks often enough.
func (c *Client) forgetDeparted(sub *subscription) {
	switch {
	case c.Now < sub.forgetAt || !c.session.ready || sub.replaying:
	case sub.barrier == nil:
		if a := sub.attachments.Get(0); a != nil && a.attached {
			a.report()
		}
		nothing := &wire.Lookup{Filter: topic.Filter{Pattern: message.ReplyTopic(c.id)}}
		sub.barrier, sub.barrierAt = c.ask(&request{frame: nothing}), c.Now
	case sub.barrier.done:
		sub.barrier = nil
		c.forgetUpTo(sub, sub.barrierAt)
	}
}

func (c *Client) forgetUpTo(sub *subscription, confirmedAt machine.Time) {
	sub.forgetAt = machine.Never
	forgotten := map[message.PeerID]bool{}
	sub.publishers.DeleteFunc(func(known *knownPublisher) bool {
		if !known.departed {
			return false
		}
		if confirmedAt < c.forgettableAt(sub, known) {
			sub.forgetAt = c.Now.Add(c.terms.Lease)
			return false
		}
		c.Cover("subscriber.forgot-publisher")
		forgotten[known.id] = true
		return true
	})
	sub.streams.DeleteFunc(func(s *stream) bool { return forgotten[s.Publisher] })
}
