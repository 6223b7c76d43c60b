package guarantee

import (
	"cmp"
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// checkNoSilentLoss checks that on each stream, delivered + gaps = published. A stream that
// resumes in time yields the missed messages or exact gaps, and lost contact is
// reported within T.
func checkNoSilentLoss(e *indexed) *Violation {
	if l := e.uncounted(func(l *loss) bool { return l.previous != nil && !l.covered() }, noExemption); l != nil {
		return l.violates(NoSilentLoss, "and no gap or interruption covers it")
	}
	uncountable := func(l *loss) Exemption {
		if l.last && l.publisher.Lifetime.End != history.Never {
			return publisherGone // What its Close said of this is clean-leave's concern.
		}
		return e.uncountable(l)
	}
	if l := e.uncounted((*loss).covered, uncountable); l != nil {
		return l.violates(NoSilentLoss, "and no gap counts it, though the stream resumed in time")
	}
	for _, r := range e.readers {
		for _, s := range r.streams {
			if violation := s.checkGapsAreReal(); violation != nil && !e.Excuses(oldSubscriber, e.mayBeRenamed(s)) {
				return violation
			}
			if violation := cmp.Or(e.checkContactReported(s), e.checkNotLate(s)); violation != nil {
				return violation
			}
		}
	}
	return nil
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
// stream hears within T of the publisher's death, or of a cut in its path.
func (e *indexed) checkContactReported(s *stream) *Violation {
	r, p := s.reader, s.publisher
	if e.Untimed || len(s.seen) == 0 {
		return nil
	}
	for i := range e.Faults {
		f := &e.Faults[i]
		when := span{Begin: f.Begin, End: f.Begin + e.bound}
		_, following := enclosing(r.surelySubscribed(s.topic), span{Begin: s.seen[0].At, End: when.End})
		if !following || s.seen[0].At > f.Begin || when.End > e.End || !e.cutsPath(f, s) || !r.prompt(when) ||
			e.withdraws(p.Client, s.topic, upTo(when.End)) || closeOf(p.Client) != nil && leavesAt(p.Client) <= when.End {
			continue
		}
		if !e.slowed(s, when) && !r.outOfContact(p.ID, when) {
			return Violated(NoSilentLoss, when.End, r.client.Name, "%s lost contact with %s at %v, and was not told within %v",
				r.Name, p.Name, f.Begin, e.bound)
		}
	}
	return nil
}

// cutsPath reports whether the fault leaves the stream no way through for T, or breaks the
// connection that it is on. A ring routes around anything less than a host that is cut off.
func (e *indexed) cutsPath(f *history.Fault, s *stream) bool {
	from, to := s.publisher.Host, s.reader.client.Host
	lasting := f.Kind == history.Partition && f.End-f.Begin >= e.bound
	switch {
	case f.Kind == history.Kill:
		return f.Begin == s.publisher.Lifetime.End
	case lasting && len(f.Hosts) == 1 && from != to && f.Between(from, to):
		return true
	case !lasting && f.Kind != history.HalfOpen:
		return false
	case e.Mode == message.Routing:
		return lasting && f.Between(from, history.BrokerHost) || f.Between(history.BrokerHost, to)
	default:
		return e.Mode == message.Direct && from != to && f.Between(from, to)
	}
}

// slowed reports whether a process or a link on the stream's way was slow during when. No
// time limit can hold across a pause.
func (e *indexed) slowed(s *stream, when span) bool {
	return e.AnyFault(when, func(f *history.Fault) bool {
		return f.Kind == history.Slowdown && e.mayHinder(f, s.reader, s.publisher.ID)
	})
}

// checkNotLate makes sure that a reader which keeps up gets each message within T, unless it
// has been told that it is out of contact.
func (e *indexed) checkNotLate(s *stream) *Violation {
	r, p := s.reader, s.publisher
	for _, seen := range s.seen {
		if e.Untimed || !seen.IsMessage() {
			continue
		}
		m := p.bySequence[seen.ID.Sequence]
		way := span{Begin: m.Begin, End: seen.At}
		if seen.At-m.End <= e.bound || !r.prompt(way) || e.slowed(s, way) || r.outOfContact(p.ID, way) {
			continue
		}
		filter, owed := enclosing(r.surelySubscribed(s.topic), way)
		if owed && !e.Excuses(publisherTold, p.interruptions.overlap(0, way) && e.cutOff(p, filter.Begin)) {
			return Violated(NoSilentLoss, seen.At, r.client.Name, "%s got %s after %v, and was not told of any trouble",
				r.Name, describe(p.Name, m.Sequence, s.topic), seen.At-m.End)
		}
	}
	return nil
}
