package client

import (
	"cmp"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A new broker pairs a subscription only with the publishers whose topics it matches. An
// attachment that it does not list may thus be idle for good, or its publisher may be cut off
// from the broker, or may have lost its permissions. Only the publisher can tell the first
// case from the others, so the subscriber asks it with Retire.

const causeIdle = "the publisher has nothing for this subscription"

// tickUnlisted asks about an attachment that the broker does not list, and under a secured
// broker gives it up when trust ends. It reports whether the attachment is still there.
func (a *attachment) tickUnlisted() bool {
	s := a.sub.subscriber
	switch {
	case a.source.isBroker() || a.listing == listed:
		a.trustedUntil = machine.Never
		return true
	case a.sub.confirmed == 0:
		return true // The broker has yet to say whom it lists.
	}
	a.trustedUntil = min(a.trustedUntil, max(s.Now, s.session.readySince.Add(s.terms.Lease)).Add(s.terms.Trust()))
	if s.terms.Secured && s.session.lapsed(a.trustedUntil) {
		s.Cover("subscriber.trust-lapsed")
		a.giveUp(causeUnlisted)
		return false
	}
	if a.state == attached && a.listing == unlisted && s.Now >= a.retireAt {
		a.retireAt = s.Now.Add(s.terms.Heartbeat)
		a.source.conn.Send(&wire.Retire{Channel: a.intakes.Channel(), Filters: a.sub.spec.Filters})
	}
	return true
}

// closedBySource follows a publisher's closing of this channel alone.
func (a *attachment) closedBySource(frame *wire.Detached) {
	s, cause := a.sub.subscriber, frame.Reason.Err()
	a.source.channels.Delete(a.intakes.Channel())
	a.state, a.have = detached, 0
	if cause != nil {
		a.interrupt("closed by the peer: " + cause.Error())
	}
	if a.listing == listed { // The publisher will hear of that too, and make a new feed.
		a.sendAttach()
		a.require(a.want)
		return
	}
	s.Cover("subscriber.detached")
	a.remove(cmp.Or(frame.Reason.Text, causeIdle))
}

// dropIfUnlisted follows the answer to a Subscribe, by when the broker has
// introduced every publisher that it knows.
func (a *attachment) dropIfUnlisted() {
	switch {
	case a.listing == listed || a.source.isBroker() || a.state == attached:
	case a.source.relayed():
		a.giveUp(causeUnlisted)
	default:
		a.planToGiveUp()
	}
}

func (a *attachment) planToGiveUp() {
	s := a.sub.subscriber
	a.giveUpAt = min(a.giveUpAt, s.Now.Add(s.terms.Lease))
	s.WakeAt(a.giveUpAt)
}
