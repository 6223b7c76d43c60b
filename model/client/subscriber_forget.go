package client

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// forgetting is a subscription's progress in dropping its memory of publishers
// that have closed, so that short-lived publishers do not make a subscriber grow.
//
// That memory serves to recognize repeats. A publisher that closed cleanly will
// never resend, and the broker resends only what is unconfirmed. The memory is
// therefore of no use once the broker has heard the last batch's confirmation.
//
// No length of time proves that the broker has heard, since this process may have
// been paused. The proof is a barrier: a request that follows the confirmation on
// the same link, and has been answered.
//
// A repeat that is queued at the broker waits as long as the reader does. So a
// publisher that resent is never forgotten, and none is while replaying is set.
type forgetting struct {
	// forgetAt is when to look for departed publishers.
	forgetAt machine.Time
	// barrier is the request in progress, if any, which was made at barrierAt.
	barrier   *registryRequest
	barrierAt machine.Time
	// replaying says that the broker may still be resending what an earlier
	// connection left unconfirmed: nothing new has come since that connection broke.
	replaying bool
}

// departed notes that a publisher has closed with everything confirmed.
func (sub *subscription) departed(id message.PeerID) {
	known := sub.publisher(id)
	known.departed, known.heard = true, sub.subscriber.Now
	sub.forgetAt = min(sub.forgetAt, sub.forgettableAt(known))
}

// forgettableAt lets the publisher's last batches get through the broker's queue.
// A new connection moves that time past any barrier made on the old connection.
func (sub *subscription) forgettableAt(known *knownPublisher) machine.Time {
	s := sub.subscriber
	return max(known.heard, s.session.readySince).Add(2*s.terms.Lease + sub.spec.Stall)
}

// forgetDeparted sets no alarm, because heartbeats bring Ticks often enough.
func (sub *subscription) forgetDeparted() {
	switch s := sub.subscriber; {
	case s.Now < sub.forgetAt || s.session.state != ready || sub.replaying:
	case sub.barrier == nil:
		if a := sub.toBroker(); a.state == attached {
			a.sendCredit()
		}
		sub.barrier, sub.barrierAt = s.session.barrier(), s.Now
	case sub.barrier.is(requestDone):
		sub.barrier = nil
		sub.forgetUpTo(sub.barrierAt)
	}
}

func (sub *subscription) forgetUpTo(confirmedAt machine.Time) {
	s := sub.subscriber
	sub.forgetAt = machine.Never
	forgotten := map[message.PeerID]bool{}
	sub.publishers.DeleteFunc(func(known *knownPublisher) bool {
		if !known.departed {
			return false
		}
		if confirmedAt < sub.forgettableAt(known) {
			sub.forgetAt = s.Now.Add(s.terms.Lease)
			return false
		}
		s.Cover("subscriber.forgot-publisher")
		forgotten[known.id] = true
		return true
	})
	sub.streams.DeleteFunc(func(known *stream) bool {
		if forgotten[known.Publisher] {
			sub.shortcut.Forget(slotOf(known.StreamKey))
		}
		return forgotten[known.Publisher]
	})
}
