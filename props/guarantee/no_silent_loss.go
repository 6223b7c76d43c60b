package guarantee

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// checkNoSilentLoss checks that on each stream, delivered + gaps = published. A stream that
// resumes in time yields the missed messages or exact gaps, and lost contact is
// reported within T.
func checkNoSilentLoss(e *indexed) *Violation {
	if l := e.uncounted(func(l *loss) bool { return l.previous == nil || l.covered() }); l != nil {
		return l.violates(NoSilentLoss, "and no gap or interruption covers it")
	}
	// What a publisher leaves behind when it goes is clean-leave's concern.
	gone := func(l *loss) bool { return l.last && l.publisher.Lifetime.End != history.Never }
	if l := e.uncounted(func(l *loss) bool { return gone(l) || e.uncountable(l) }); l != nil {
		return l.violates(NoSilentLoss, "and no gap counts it, though the stream resumed in time")
	}
	for _, r := range e.readers {
		for _, s := range r.streams {
			if violation := s.checkGapsAreReal(); violation != nil {
				return violation
			}
			if violation := e.checkContactReported(s); violation != nil {
				return violation
			}
		}
	}
	return nil
}

// uncountable reports whether the loss is of a kind that only an
// interruption can tell of. These are the stated limits of exact gaps.
func (e *indexed) uncountable(l *loss) bool {
	switch {
	case e.FewMarks || e.mayLapse(l):
		return true
	case e.Mode == message.Routing:
		return e.lostWithBroker(l)
	case e.Mode == history.Mixed && e.lostWithBroker(l):
		return true // One of the run's brokers was routing.
	default:
		// The publisher may not have been told of the filter yet.
		return l.previous == nil && e.Disturbed(l.message.Span)
	}
}

// mayLapse reports whether the faults went on for so long that the source may
// have stopped keeping messages for the subscriber.
func (e *indexed) mayLapse(l *loss) bool {
	return e.AnyFault(upTo(l.shownAt), func(f *history.Fault) bool { return e.Calm+e.bound-f.Begin >= e.Terms.Resume })
}

// lostWithBroker reports whether a broker took the message with it, or had yet
// to hear of the subscription, and the next could not say where the stream
// stood. It can if the subscriber had the stream, and the publisher keeps it.
func (e *indexed) lostWithBroker(l *loss) bool {
	when := e.WithAftermath(span{Begin: l.message.Begin, End: l.shownAt})
	if !e.AnyFault(span{Begin: min(when.Begin, l.since), End: when.End}, (*history.Fault).StopsBroker) {
		return false
	}
	if l.previous == nil {
		return e.Disturbed(span{Begin: l.message.Begin, End: l.shownAt})
	}
	kept := span{Begin: l.previous.Begin, End: l.shownAt}
	return e.withdraws(l.publisher.Client, l.topic, kept) || l.last && l.publisher.Lifetime.End != history.Never
}

// checkGapsAreReal makes sure that gaps count only messages which had been
// published, never came, and follow those that came before the gap.
func (s *stream) checkGapsAreReal() *Violation {
	missing := slices.Clone(s.published)
	delivered := map[uint64]bool{}
	for _, seen := range s.seen {
		delivered[seen.ID.Sequence] = true
	}
	missing = slices.DeleteFunc(missing, func(m *history.Publish) bool { return delivered[m.Sequence] })
	for _, seen := range s.seen {
		if seen.IsMessage() {
			for len(missing) > 0 && missing[0].Sequence < seen.ID.Sequence {
				missing = missing[1:]
			}
			continue
		}
		count := seen.Event.Count
		if count == 0 || count > uint64(len(missing)) || missing[count-1].Begin > seen.At {
			return Violated(NoSilentLoss, seen.At, s.reader.client.Name, "%s was told of a gap of %d from %s on %q, which is not what it missed",
				s.reader.Name, count, s.publisher.Name, s.topic)
		}
		missing = missing[count:]
	}
	return nil
}

// checkContactReported makes sure that a subscription which was following a
// stream hears within T of the publisher's death, or of a partition in its path.
func (e *indexed) checkContactReported(s *stream) *Violation {
	r, p := s.reader, s.publisher
	if e.Untimed || len(s.seen) == 0 {
		return nil
	}
	for i := range e.Faults {
		f := &e.Faults[i]
		when := span{Begin: f.Begin, End: f.Begin + e.bound}
		_, following := enclosing(r.surelySubscribed(s.topic), span{Begin: s.seen[0].At, End: when.End})
		if !following || s.seen[0].At > f.Begin || when.End > e.End || !e.severs(f, s) || !r.prompt(when) ||
			e.withdraws(p.Client, s.topic, upTo(when.End)) || closeOf(p.Client) != nil {
			continue
		}
		heldUp := e.AnyFault(when, func(other *history.Fault) bool { return other != f && other.Kind == history.Disturbance })
		if !heldUp && !r.interrupted(p.ID, when) && !r.interrupted(0, when) {
			return Violated(NoSilentLoss, when.End, r.client.Name, "%s lost contact with %s at %v, and was not told within %v",
				r.Name, p.Name, f.Begin, e.bound)
		}
	}
	return nil
}

// severs reports whether the fault stops a stream for T or longer.
func (e *indexed) severs(f *history.Fault, s *stream) bool {
	from, to := s.publisher.Host, s.reader.client.Host
	switch {
	case f.Kind == history.Kill:
		return f.Begin == s.publisher.Lifetime.End
	case f.Kind != history.Partition || f.End-f.Begin < e.bound:
		return false
	case e.Mode == message.Routing:
		return f.Between(from, history.BrokerHost) || f.Between(history.BrokerHost, to)
	default:
		return e.Mode == message.Direct && from != to && f.Between(from, to)
	}
}
