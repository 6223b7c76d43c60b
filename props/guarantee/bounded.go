package guarantee

import (
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// checkBounded checks that no peer holds a registration up for longer than T, and one that
// consumes nothing stops holding publishers back. Memory is out of a client's
// sight, so the simulator checks that half.
func checkBounded(e *indexed) *Violation {
	if e.Untimed {
		return nil
	}
	for _, client := range e.Clients {
		for _, call := range client.Calls {
			if call.Op != history.Close && call.Op != history.Flush && e.heldUp(client, call.Span) {
				return Violated(Bounded, call.Begin+e.bound, client.Name, "%s of %s was held up for %v, with the broker in reach",
					call.Op, client.Name, e.bound)
			}
		}
		if violation := e.checkFlushesEnd(client); violation != nil {
			return violation
		}
		for _, m := range client.Published {
			if e.heldUp(client, m.Span) && !e.paced(m) {
				return Violated(Bounded, m.Begin+e.bound, client.Name, "Publish of %s on %q was held up for %v, with the broker in reach and nobody consuming slowly",
					client.Name, m.Topic, e.bound)
			}
		}
	}
	return nil
}

// checkFlushesEnd times the calls that wait for confirmations, in a run that has had no fault
// and no slow consumer. A Close outlasts a reader that sleeps. A Flush of a few messages asks
// for its confirmations, and does not wait the quarter of a second for them to come unasked.
func (e *indexed) checkFlushesEnd(client *history.Client) *Violation {
	const fewMessages, roundTrips = 3, 200 * time.Millisecond
	for _, call := range client.Calls {
		end := min(call.End, client.Lifetime.End, e.End)
		if end-call.Begin < roundTrips || e.Disturbed(upTo(end)) || slices.ContainsFunc(e.readers, func(r *reader) bool { return r.Work > 0 }) {
			continue
		}
		limit := e.bound
		if call.Op == history.Flush {
			if e.Mode == message.Overlay || !e.quietFor(span{Begin: call.Begin - time.Second, End: end}, fewMessages) {
				continue
			}
			limit = roundTrips
		}
		if (call.Op == history.Flush || call.Op == history.Close) && end-call.Begin > limit {
			return Violated(Bounded, call.Begin+limit, client.Name, "%s of %s took over %v, with no fault and nobody consuming slowly", call.Op, client.Name, limit)
		}
	}
	return nil
}

// quietFor reports whether no reader has slept by the end of when, and no more than so many
// messages were published during it.
func (e *indexed) quietFor(when span, messages int) bool {
	for _, client := range e.Clients {
		for _, m := range client.Published {
			if m.Overlaps(when) {
				messages--
			}
		}
	}
	return messages >= 0 && !slices.ContainsFunc(e.readers, func(r *reader) bool { return !r.prompt(upTo(when.End)) })
}

// paced reports whether a subscriber that consumes slowly had the right to hold the publish back.
func (e *indexed) paced(m *history.Publish) bool {
	return !m.NeverWaits && slices.ContainsFunc(e.readers, func(r *reader) bool {
		return r.Overflow == message.Block && (r.Work > 0 || r.Stall > e.Terms.Lease) && slices.ContainsFunc(r.possiblySubscribed(m.Topic), m.Overlaps)
	})
}

// heldUp reports whether a call took T, with no fault between its client and
// the broker to blame.
func (e *indexed) heldUp(client *history.Client, call span) bool {
	limit := span{Begin: call.Begin, End: call.Begin + e.bound}
	return min(call.End, client.Lifetime.End, e.End) > limit.End && !e.Troubled(client.Host, history.BrokerHost, limit)
}
