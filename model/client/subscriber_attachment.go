package client

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// attachmentState is the state of an attachment's channel. The loss of the source's
// connection leads back to detached.
//
//	detached --Attach is sent--> attaching --Attached--> attached
type attachmentState uint8

const (
	detached attachmentState = iota
	attaching
	attached
)

// listing is the broker's last word on a publisher. A new connection to the broker
// leads from listed back to unlisted.
//
//	unlisted --Introduce--> listed --Dismiss--> unlisted, or closedCleanly
type listing uint8

const (
	unlisted listing = iota
	listed
	closedCleanly
)

const (
	causeClosed   = "the publisher closed"
	causeUnlisted = "the broker no longer lists the publisher"
)

// attachment is one subscription's tie to one source, and is where contact is
// judged. Whenever the source may have messages that cannot get here, the
// attachment is interrupted, or is within the reach time of being so.
type attachment struct {
	sub    *subscription
	source *source

	state   attachmentState
	listing listing
	// interrupted says that the caller has had an Interrupted, and no Resumed since.
	interrupted bool

	intakes    flow.Intakes
	firstLimit uint64
	// load is what the source was last told, by a member of a group.
	load int
	// want is the version of the filters that the source must apply, and have is
	// the last version that the source has confirmed.
	want, have uint64
	// feed is the source's number for the feed that confirmed have.
	feed uint64
	// reads is the source's count at the last progress report.
	reads uint64

	// reachBy is when a source that has not confirmed want is reported as interrupted.
	reachBy machine.Time
	// giveUpAt is set while neither the broker nor a channel speaks for the source.
	giveUpAt machine.Time
	// trustedUntil is set while only a channel does, and counts under a secured broker.
	trustedUntil machine.Time
	// retireAt is when the source may next be sent a Retire.
	retireAt machine.Time
}

func (a *attachment) current() bool {
	return a.source.relayed() || a.state == attached && a.have >= a.want
}

func (a *attachment) introduced(notice *wire.Introduce) {
	a.listing, a.giveUpAt = listed, machine.Never
	switch {
	case notice.Absent:
		a.interrupt("the broker has lost its link to the publisher")
	case a.source.relayed():
		if notice.Late {
			a.reportUnknownLoss("the publisher was out of contact while the broker changed its mode")
		}
		a.resume()
	default:
		if notice.Late && a.have < notice.Version {
			a.sub.subscriber.Cover("subscriber.late-publisher")
			a.interrupt("the publisher was out of contact with the broker")
		}
		a.require(notice.Version)
	}
}

// require has a direct source confirm a version of the filters.
func (a *attachment) require(version uint64) {
	if version > a.want {
		a.want = version
		a.sendAttach()
	}
	a.source.redial()
	if s := a.sub.subscriber; !a.current() {
		a.reachBy = min(a.reachBy, s.Now.Add(s.terms.Reach))
		s.WakeAt(a.reachBy)
	}
}

// sendAttach asks for a channel, or for the wanted version on the open channel.
func (a *attachment) sendAttach() {
	s, src := a.sub.subscriber, a.source
	if src.conn == nil {
		return
	}
	if a.state == detached {
		s.lastChannel++
		a.state, a.firstLimit, a.reads = attaching, uint64(a.sub.room(0)), src.reads
		a.intakes, a.load = flow.NewIntakes(s.lastChannel, a.firstLimit), a.sub.load()
		src.channels.Put(s.lastChannel, a)
	}
	src.conn.Send(&wire.Attach{Channel: a.intakes.Channel(), Subscription: a.sub.id(), Version: a.want, Limit: a.firstLimit, Load: uint64(a.load)})
}

// confirm takes the source's word that it applies a version of the filters.
func (a *attachment) confirm(frame *wire.Attached) {
	replaced := a.have > 0 && a.feed != frame.Feed
	a.state, a.have, a.feed, a.giveUpAt = attached, frame.Version, frame.Feed, machine.Never
	if !a.source.isBroker() {
		if replaced { // A move on or off the ring is not reported, since it counts on the same feed.
			a.reportUnknownLoss("the publisher had dropped this subscription's queue")
		}
		a.source.backoff.pause, a.source.backoff.cause = 0, ""
		if a.current() {
			a.reachBy = machine.Never
			a.resume()
		}
	}
	if a.load != a.sub.load() {
		a.sendCredit()
	}
	a.sendCreditIfDue()
}

// connLost follows the loss of the source's connection. A dial that fails before
// the channel was open is not reported until the reach time is up, because the
// publisher may have closed cleanly, with the broker's notice on its way.
func (a *attachment) connLost(moving bool) {
	wasAttached := a.state == attached
	a.state, a.intakes = detached, nil
	switch s := a.sub.subscriber; {
	case a.listing == closedCleanly:
		s.Cover("subscriber.ended-by-the-broker")
		a.end()
	case !wasAttached:
	case a.source.isBroker():
		a.interrupt(a.source.backoff.cause)
		a.sub.replaying = s.mode == message.Routing
	default:
		if moving {
			a.reachBy = s.Now.Add(s.moveTime())
			s.WakeAt(a.reachBy)
		} else {
			a.interrupt(a.source.backoff.cause)
		}
		if a.listing == unlisted && a.sub.confirmed > 0 {
			a.planToGiveUp()
		}
	}
}

// dismissed leaves an open channel to end by itself, since the channel knows
// better than the broker whether everything has arrived.
func (a *attachment) dismissed(notice *wire.Dismiss) {
	switch {
	case notice.Replaced:
		a.giveUp("the publisher knows no groups, and now serves another member")
	case a.state == attached && notice.Clean:
		a.listing = closedCleanly
	case a.state == attached:
		a.listing = unlisted
	case notice.Clean:
		if !notice.Resent {
			a.sub.departed(notice.Publisher)
		}
		a.remove(causeClosed)
	default:
		a.giveUp("the publisher expired, or closed with messages unconfirmed")
	}
}

// end lets go of a direct publisher that closed with everything confirmed.
func (a *attachment) end() {
	a.sub.publisher(a.source.id).ended = a.have
	a.sub.departed(a.source.id)
	a.remove(causeClosed)
}

func (a *attachment) tick() {
	s := a.sub.subscriber
	if !a.tickUnlisted() {
		return
	}
	if s.Due(a.reachBy) {
		s.Cover("subscriber.publisher-unreached")
		a.reachBy = machine.Never
		a.interrupt(cmp.Or(a.source.backoff.cause, fmt.Sprintf("no confirmation within %v", s.terms.Reach)))
	}
	if s.Due(a.giveUpAt) {
		s.Cover("subscriber.gave-up")
		a.giveUp(causeUnlisted)
	}
}

// giveUp leaves an interruption open, which only a new introduction can end.
func (a *attachment) giveUp(cause string) {
	a.interrupt(cmp.Or(a.source.backoff.cause, cause))
	a.remove(cause)
}

// remove unties the subscription from the source.
func (a *attachment) remove(cause string) {
	src, final := a.source, a.sub.state == subEnded
	if a.state != detached {
		src.channels.Delete(a.intakes.Channel())
		src.conn.Send(&wire.Detach{Subscription: a.sub.id(), Final: final})
	}
	if a.interrupted && !final {
		a.sub.publisher(src.id).interrupted = true
	}
	a.sub.attachments.Delete(src.id)
	src.attachments.Delete(a.sub.id())
	src.releaseIfUnused(cause)
}

func (a *attachment) interrupt(cause string) {
	if s := a.sub.subscriber; !a.interrupted {
		a.interrupted, s.recovering = true, s.recovering || a.source.isBroker()
		a.sub.tell(message.Event{Kind: message.Interrupted, Peer: a.source.id, Name: a.source.name, Address: a.source.address, Cause: cause})
	}
}

func (a *attachment) resume() {
	if a.interrupted {
		a.interrupted = false
		a.sub.tell(message.Event{Kind: message.Resumed, Peer: a.source.id, Name: a.source.name, Address: a.source.address})
	}
}

// reportUnknownLoss reports a loss that cannot be counted, as an interruption that
// is already over.
func (a *attachment) reportUnknownLoss(cause string) {
	if !a.interrupted {
		a.sub.subscriber.Cover("subscriber.doubt")
		a.interrupt(cause)
		a.resume()
	}
}
