package guarantee

import (
	"slices"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// checkRecovers checks that within T after faults stop, live peers are connected again and
// dead ones are gone. Established direct streams outlive the broker.
func checkRecovers(e *indexed) *Violation {
	recovered := e.Calm + e.bound
	afterwards := func(l *loss) bool { return l.message.Begin >= recovered && l.publisher.Lifetime.End == history.Never }
	if l := e.uncounted(afterwards, func(l *loss) Exemption {
		if e.FewMarks && (e.mayOverflow(l.reader, e.End) || e.mayLoseByDesign(l.stream, e.End)) {
			return marksExhausted
		}
		return none
	}); l != nil {
		return l.violates(Recovers, "which was published after the time for recovery")
	}
	for _, client := range e.Clients {
		if violation := e.checkCallsRecover(client, recovered); violation != nil {
			return violation
		}
	}
	for _, r := range e.readers {
		if violation := e.checkNothingWaited(r, recovered); violation != nil {
			return violation
		}
		for _, i := range r.interruptions {
			if why := e.overdue(r, i, recovered); why != "" {
				return Violated(Recovers, max(i.Begin, min(recovered, e.End)), r.client.Name, "%s was out of contact with %s (%s) %s", r.Name, e.name(i.peer), i.cause, why)
			}
		}
	}
	return nil
}

// checkNothingWaited looks for a message from the time of the faults that came only after the
// time for recovery, when later traffic happened to bring its publisher and its reader together.
func (e *indexed) checkNothingWaited(r *reader, recovered history.Time) *Violation {
	for _, s := range r.streams {
		for _, seen := range s.seen {
			if e.Untimed || !seen.IsMessage() || seen.At <= recovered {
				continue
			}
			m := s.publisher.bySequence[seen.ID.Sequence]
			_, owed := enclosing(r.surelySubscribed(s.topic), span{Begin: m.Begin, End: seen.At})
			unpaired := e.Mode != message.Routing && (e.Troubled(r.client.Host, history.BrokerHost, m.Span) || e.Troubled(s.publisher.Host, history.BrokerHost, m.Span))
			if owed && m.End < e.Calm && !e.Excuses(lateIntroduction, unpaired) {
				return Violated(Recovers, seen.At, r.client.Name, "%s got %s only after the time for recovery", r.Name, describe(s.publisher.Name, m.Sequence, s.topic))
			}
		}
	}
	return nil
}

func (e *indexed) checkCallsRecover(client *history.Client, recovered history.Time) *Violation {
	for _, call := range client.Calls {
		if call.Begin < recovered {
			continue
		}
		if call.Outcome == history.Pending || call.Outcome == history.TimedOut {
			return Violated(Recovers, min(call.End, e.End), client.Name, "%s of %s, called after the time for recovery, never succeeded", call.Op, client.Name)
		}
		for _, found := range call.Found {
			if p := e.publishers[found.Publisher]; p != nil && p.Lifetime.End <= e.Calm {
				return Violated(Recovers, call.End, client.Name, "%s was still registered on %q after the time for recovery, though it had ended at %v",
					p.Name, found.Topic, p.Lifetime.End)
			}
		}
	}
	for _, m := range client.Published {
		if m.Begin >= recovered && (m.Outcome == history.Pending || m.Outcome == history.TimedOut) {
			return Violated(Recovers, min(m.End, e.End), client.Name, "Publish of %s on %q, called after the time for recovery, never succeeded", client.Name, m.Topic)
		}
	}
	return nil
}

// overdue says what is wrong with an interruption, if anything.
func (e *indexed) overdue(r *reader, i interruption, recovered history.Time) string {
	lasted := min(i.End, r.Ended, e.End) > recovered
	switch {
	case i.End != history.Never && (e.mayExhaustMarks(r, i.Begin) || strings.Contains(i.cause, "cannot count") && e.mayBeOrphaned(r, i.Begin)):
		return "" // The interruption may stand for losses, and not for lost contact.
	case i.peer == 0 && lasted:
		return "after the time for recovery"
	case i.peer == 0:
		return ""
	case i.End == history.Never && r.Ended == history.Never && r.heardFrom(i.peer, recovered):
		return "to the end, though its messages had begun to come again"
	case i.Begin > recovered && e.publishers[i.peer] != nil && e.publishers[i.peer].Lifetime.End == history.Never:
		return "anew, after the time for recovery"
	case e.Mode != message.Routing && e.Mode != history.Mixed && e.onlyBrokerStops() && e.established(r, i) &&
		!e.Excuses(closeCutShort, e.cutShortBehindHole(r, i)) && !e.Excuses(oldPublisher, r.Group != "" && e.publishers[i.peer].Old):
		return "though only the broker had failed"
	default:
		return ""
	}
}

// heardFrom reports whether a message that the publisher sent after since came.
func (r *reader) heardFrom(id message.PeerID, since history.Time) bool {
	return slices.ContainsFunc(r.streams, func(s *stream) bool {
		return s.publisher.ID == id && slices.ContainsFunc(s.seen, func(seen *history.Seen) bool {
			return seen.IsMessage() && s.publisher.bySequence[seen.ID.Sequence].Begin > since
		})
	})
}

func (e *indexed) onlyBrokerStops() bool {
	return !e.Untimed && !e.AnyFault(upTo(history.Never), func(f *history.Fault) bool { return !f.StopsBroker() })
}

// cutShortBehindHole reports whether the interrupted publisher's caller had cut its Close
// short, after a third node had left the ring and so may have left a hole between the two.
func (e *indexed) cutShortBehindHole(r *reader, i interruption) bool {
	p := e.publishers[i.peer]
	if e.Mode != message.Overlay || p == nil {
		return false
	}
	call := closeOf(p.Client)
	return call != nil && call.CutShort && call.End <= i.Begin && slices.ContainsFunc(e.Clients, func(other *history.Client) bool {
		return other != p.Client && other != r.client && leavesAt(other) <= call.End
	})
}

// established reports whether the interrupted publisher had been delivering, under
// filters that never changed, and did not give up on its messages.
func (e *indexed) established(r *reader, i interruption) bool {
	return len(r.Calls) == 1 && !e.closeFailed(i.peer, i.Begin) && slices.ContainsFunc(r.Seen, func(seen history.Seen) bool {
		return seen.IsMessage() && seen.ID.Publisher == i.peer && seen.At < i.Begin
	})
}
