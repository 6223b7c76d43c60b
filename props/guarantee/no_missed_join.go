package guarantee

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/history"
)

// checkNoMissedJoin checks that a message published after Subscribe returned is delivered,
// or covered by a gap or an interruption. With no fault and no overflow neither
// is reported.
func checkNoMissedJoin(e *indexed) *Violation {
	// A stream that has delivered once is no-silent-loss's concern.
	excused := func(l *loss) bool { return l.previous != nil || l.covered() || e.neverIntroduced(l) }
	if l := e.uncounted(excused); l != nil {
		return l.violates(NoMissedJoin, "which was published after it had subscribed, and no gap or interruption covers it")
	}
	for _, r := range e.readers {
		for i := range r.Seen {
			if seen := &r.Seen[i]; !e.warranted(r, seen) {
				event := seen.Event
				return Violated(NoMissedJoin, seen.At, r.client.Name, "%s was told of trouble with %s when there had been none: %v",
					r.Name, e.name(event.Peer), event)
			}
		}
	}
	return nil
}

// covered reports whether an interruption warned of the loss: one that had not
// ended when the message was published, and began before the loss showed.
func (l *loss) covered() bool {
	when := span{Begin: l.message.Begin, End: l.shownAt}
	return l.reader.interrupted(l.publisher.ID, when) || l.reader.interrupted(0, when)
}

// neverIntroduced is the one loss of which nobody can tell a subscriber: the
// publisher was out of contact with the broker when the filter was added or the
// topic first used, and ended before it was back.
func (e *indexed) neverIntroduced(l *loss) bool {
	p := l.publisher
	if !l.last || l.previous != nil || p.Lifetime.End == history.Never {
		return false
	}
	cutOff := func(at history.Time) bool { return e.Troubled(p.Host, history.BrokerHost, instant(at)) }
	return cutOff(l.since) && cutOff(p.Lifetime.End)
}

// warranted reports whether there was cause for what a subscription was told.
func (e *indexed) warranted(r *reader, seen *history.Seen) bool {
	faulty := e.AnyFault(upTo(seen.At), func(*history.Fault) bool { return true })
	switch seen.Event.Kind {
	case message.Interrupted:
		return faulty || e.FewMarks && e.mayOverflow(r, seen.At) || e.closeGaveUp(seen.Event.Peer, seen.At)
	case message.Gap:
		return faulty && !e.onlyResets() || e.mayOverflow(r, seen.At)
	default:
		return true
	}
}

// onlyResets reports whether every break was one that resending heals with no gap.
func (e *indexed) onlyResets() bool {
	return !e.Untimed && len(e.Faults) == 1 && e.Faults[0].Kind == history.Reset && e.Terms.Resume > e.Terms.Lease
}

// closeGaveUp reports whether a publisher's Close had given up by then. On a
// ring even the notice of a Close takes time, so that of a Close with all confirmed may be missed.
func (e *indexed) closeGaveUp(id message.PeerID, by history.Time) bool {
	if p := e.publishers[id]; p != nil {
		call := closeOf(p.Client)
		return call != nil && call.Begin <= by &&
			(call.Outcome != history.OK || call.CutShort && e.Mode == message.Overlay && e.Disturbed(call.Span))
	}
	return false
}

// mayOverflow reports whether the subscription's policy could have discarded
// anything by then.
func (e *indexed) mayOverflow(r *reader, by history.Time) bool {
	switch r.Overflow {
	case message.Latest:
		return true
	case message.Block:
		napped := slices.ContainsFunc(r.Naps, upTo(by).Overlaps)
		// Nobody can read it until Subscribe returns, which may take the reach time.
		napped = napped || r.Calls[0].End-r.Calls[0].Begin >= r.Stall
		if !napped && r.Work < r.Stall/2 && !e.Untimed {
			return false
		}
	}
	const recordOverheadBytes = 32
	total := 0
	for _, s := range r.streams {
		for _, m := range s.published {
			if m.Begin > by || total >= r.QueueBytes {
				break
			}
			total += m.Bytes + recordOverheadBytes + wire.BatchOverhead
		}
	}
	return total >= r.QueueBytes
}
