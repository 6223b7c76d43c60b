package guarantee

import (
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// clocksDrifted excuses a message that is late by no more than a clock can have been wrong.
var clocksDrifted = NewExemption("clocks-drifted")

// checkNeverLate checks that no message is handed over once it has expired.
func checkNeverLate(e *indexed) *Violation {
	for _, r := range e.readers {
		for i := range r.Seen {
			seen := &r.Seen[i]
			if !seen.IsMessage() || r.client.Old {
				continue
			}
			p := e.publishers[seen.ID.Publisher]
			m := p.bySequence[seen.ID.Sequence]
			late := seen.At - m.End - m.Expiry
			if m.Expiry == 0 || p.Old || late < 0 || e.Excuses(clocksDrifted, late < e.clockError(m, seen.At)) {
				continue
			}
			return Violated(NeverLate, seen.At, r.client.Name, "%s got %s %v after its expiry of %v", r.Name, describe(p.Name, m.Sequence, m.Topic), late, m.Expiry)
		}
	}
	return nil
}

// clockError returns how far clocks that run up to 5% fast or slow can have moved a deadline,
// from the last reading of each hop's clock until then.
func (e *indexed) clockError(m *history.Publish, until history.Time) time.Duration {
	when := e.WithAftermath(span{Begin: m.Begin, End: until})
	if !e.AnyFault(when, func(f *history.Fault) bool { return f.Drifts }) {
		return 0
	}
	const hops = 2
	return (hops*e.Terms.Lease + m.Expiry) / 10
}

// mayDiscard reports whether a gap's stream could have lost anything by then, by its own marks.
func (e *indexed) mayDiscard(r *reader, gap *message.Event, by history.Time) bool {
	return slices.ContainsFunc(r.streams, func(s *stream) bool {
		return s.publisher.ID == gap.Peer && s.topic == gap.Topic && e.mayLoseByDesign(s, by)
	})
}

// mayLoseByDesign reports whether a message of the stream was about to expire by then, or the
// stream never waits and such streams may have filled a queue.
func (e *indexed) mayLoseByDesign(s *stream, by history.Time) bool {
	// A deadline is early by the time that a reading of a clock took, on each hop.
	const early = 100 * time.Millisecond
	if slices.ContainsFunc(s.published, func(m *history.Publish) bool { return m.Expiry > 0 && m.Begin+m.Expiry*63/64-early <= by }) {
		return true
	}
	neverWaits := func(s *stream) bool { return s.published[0].NeverWaits }
	return neverWaits(s) && s.reader.offered(by, min(s.reader.QueueBytes, e.CatchUpBytes/2), neverWaits)
}

// checkNeverWaits checks that a publish on a topic that never waits returns at once, unless it
// has to register the topic.
func checkNeverWaits(e *indexed) *Violation {
	for _, client := range e.Clients {
		last := map[string]*history.Publish{}
		for _, m := range client.Published {
			before := last[m.Topic]
			if m.Outcome == history.OK {
				last[m.Topic] = m
			}
			if client.Old || !m.NeverWaits || before == nil || e.withdraws(client, m.Topic, span{Begin: before.Begin, End: m.Begin}) {
				continue
			}
			if m.Waited || m.Outcome == history.WouldBlock {
				return Violated(NeverWaits, m.Begin, client.Name, "Publish of %s on %q had to wait, though the topic never does", client.Name, m.Topic)
			}
		}
	}
	return nil
}
