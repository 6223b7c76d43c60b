package guarantee

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// The exemptions of live messaging. docs/reference/guarantees.md argues each of them.
var (
	// These two excuse a loss or a delay of which the subscriber was told nothing.
	publisherTold   = NewExemption("publisher-told")
	publisherKilled = NewExemption("publisher-killed")

	// These excuse the want of a count, for a loss that an interruption covered.
	publisherGone    = NewExemption("publisher-gone")
	resumeTimeOver   = NewExemption("resume-time-over")
	marksExhausted   = NewExemption("marks-exhausted")
	lostWithBroker   = NewExemption("lost-with-broker")
	lateIntroduction = NewExemption("late-introduction")

	// subscriberExpired excuses a flush that succeeded without a subscriber.
	subscriberExpired = NewExemption("subscriber-expired")

	// closeCutShort excuses an interruption by a publisher that had no time to tell of its close.
	closeCutShort = NewExemption("close-cut-short")
)

// none is the result for a loss that no exemption covers.
const none Exemption = ""

// untold returns why nobody could tell the subscriber of a loss: the publisher was cut off
// from the broker from before the filter reached a broker until its end, so the two never met.
func (e *indexed) untold(l *loss) Exemption {
	p := l.publisher
	end := p.Lifetime.End
	// A subscriber that has been away registers afresh, and may have missed any earlier notice.
	rejoined := slices.ContainsFunc(l.reader.interruptions, func(i interruption) bool {
		return i.peer == 0 && i.End <= l.message.Begin && e.cutOff(p, i.End)
	})
	if !l.last || l.previous != nil || end == history.Never || !e.cutOff(p, l.since) && !rejoined || !e.cutOff(p, end) {
		return none
	}
	switch call := closeOf(p.Client); {
	case call == nil || call.Outcome == history.Pending:
		return publisherKilled
	case p.interruptions.overlap(0, instant(call.End)) || call.Unconfirmed > p.newest-l.message.Sequence:
		return publisherTold
	default:
		return none
	}
}

func (e *indexed) cutOff(p *publisher, at history.Time) bool {
	return e.Troubled(p.Host, history.BrokerHost, instant(at))
}

// uncountable returns why an interruption had to stand for a loss, in place of a gap.
func (e *indexed) uncountable(l *loss) Exemption {
	switch {
	case e.mayLapse(l):
		return resumeTimeOver
	case e.Mode == message.Routing && e.wentWithBroker(l), e.Mode == history.Mixed && e.wentWithBroker(l):
		return lostWithBroker
	case e.Mode != message.Routing && e.introducedLate(l):
		return lateIntroduction
	case e.mayExhaustMarks(l.reader, l.shownAt):
		return marksExhausted
	case e.mayBeRenamed(l.stream):
		return oldSubscriber
	default:
		return none
	}
}

// oldSubscriber excuses wrong counts at a subscriber that knows no urgency, to which an urgent
// stream has one name through a routing broker and another outside routing mode.
var oldSubscriber = NewExemption("old-subscriber")

func (e *indexed) mayBeRenamed(s *stream) bool {
	return e.Mode == history.Mixed && s.reader.client.Old && slices.ContainsFunc(s.published, func(m *history.Publish) bool { return m.Urgency > 0 })
}

// mayLapse reports whether the registry may have been without the subscriber for the
// resume time, so that the source stopped keeping the message.
func (e *indexed) mayLapse(l *loss) bool {
	return e.AnyFault(e.WithAftermath(span{Begin: l.message.Begin, End: l.shownAt}), func(f *history.Fault) bool {
		return f.Between(l.reader.client.Host, history.BrokerHost) && min(l.shownAt, e.Calm+e.bound)-f.Begin >= e.Terms.Resume
	})
}

// mayExhaustMarks reports whether the subscription could have had more separate losses by
// then than can be counted. Overflow makes them, and so do the positions of streams that resume.
func (e *indexed) mayExhaustMarks(r *reader, by history.Time) bool {
	return e.FewMarks && (e.mayOverflow(r, by) || e.Disturbed(upTo(by)) || slices.ContainsFunc(r.streams, func(s *stream) bool { return e.mayLoseByDesign(s, by) }))
}

// wentWithBroker reports whether a broker took the message with it, or had yet
// to hear of the subscription, and the next could not say where the stream
// stood. It can if the subscriber had the stream, and the publisher keeps it.
func (e *indexed) wentWithBroker(l *loss) bool {
	when := e.WithAftermath(span{Begin: l.message.Begin, End: l.shownAt})
	if l.reader.interruptions.overlap(0, span{Begin: l.message.Begin, End: l.shownAt}) {
		when.Begin = min(when.Begin, l.since) // The subscriber may have been away since an earlier broker.
	}
	onlyShutdowns := !e.AnyFault(upTo(l.shownAt), func(f *history.Fault) bool { return !f.Orderly })
	if !e.AnyFault(when, (*history.Fault).StopsBroker) || onlyShutdowns && l.reader.prompt(when) {
		return false
	}
	return l.previous == nil || e.reregistered(l) || l.last && l.publisher.Lifetime.End != history.Never
}

// reregistered reports whether the lost message may belong to a later stream than the last
// one that came, because its topic was withdrawn in between.
func (e *indexed) reregistered(l *loss) bool {
	return e.withdraws(l.publisher.Client, l.topic, span{Begin: l.previous.Begin, End: l.shownAt})
}

// introducedLate reports whether the message was sent before its publisher heard of the
// subscription, and could not be sent again afterwards.
func (e *indexed) introducedLate(l *loss) bool {
	if l.previous != nil && !e.reregistered(l) {
		return false
	}
	p, r := l.publisher, l.reader
	if e.Troubled(r.client.Host, history.BrokerHost, l.message.Span) && r.interruptions.overlap(0, span{Begin: l.message.Begin, End: l.shownAt}) {
		return true // The registry may not have had the subscription.
	}
	return e.Troubled(p.Host, history.BrokerHost, l.message.Span) && !e.caughtUp(l)
}

// caughtUp reports whether the publisher must still have had the message when a new
// connection told it of the subscription.
func (e *indexed) caughtUp(l *loss) bool {
	p, r := l.publisher, l.reader
	i := slices.IndexFunc(p.interruptions, func(i interruption) bool { return i.peer == 0 && i.End > l.message.Begin })
	if e.Untimed || e.Mode == history.Mixed || i < 0 || len(r.Calls) > 1 {
		return false
	}
	// If the notice to the publisher is merely slow, Subscribe returns with an interruption:
	// after the reach time, or when the publisher expires.
	unheardOf := r.Calls[0].End-r.Calls[0].Begin < e.Terms.Reach*9/10 && !r.interruptions.overlap(p.ID, upTo(l.message.Begin))
	// Registrations are answered within a heartbeat of the return, unless there is a new fault.
	back := span{Begin: p.interruptions[i].End, End: p.interruptions[i].End + e.Terms.Heartbeat}
	if !unheardOf || back.End > leavesAt(p.Client) || back.End-l.message.Begin >= e.Terms.Resume*9/10 || e.AnyFault(back, everyFault) {
		return false
	}
	bytes := 0
	for _, m := range p.Published {
		if m.Sequence > l.message.Sequence && m.Begin <= back.End {
			bytes += mostCost(m)
		}
	}
	return bytes < e.CatchUpBytes/2
}

// flushedWithout returns why a flush may have returned without a message's confirmation.
// The publisher must have been told of the reason by then.
func (e *indexed) flushedWithout(l *loss, call *history.Call) Exemption {
	p, subscriber := l.publisher, l.reader.client
	told := func(peer message.PeerID) bool {
		return p.interruptions.overlap(peer, span{Begin: l.message.Begin, End: call.End})
	}
	switch {
	case l.covered() && e.uncountable(l) != none:
		return e.uncountable(l)
	case e.Mode == message.Routing:
		return none
	case told(subscriber.ID) && e.mayBeUnlisted(subscriber, span{Begin: l.message.Begin, End: call.End}):
		return subscriberExpired
	case told(0) && l.previous == nil:
		return publisherTold
	default:
		return none
	}
}
