package guarantee

import (
	"slices"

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
		for _, m := range client.Published {
			if e.heldUp(client, m.Span) && !e.paced(m) {
				return Violated(Bounded, m.Begin+e.bound, client.Name, "Publish of %s on %q was held up for %v, with the broker in reach and nobody consuming slowly",
					client.Name, m.Topic, e.bound)
			}
		}
	}
	return nil
}

// paced reports whether a subscriber that consumes slowly had the right to hold the publish back.
func (e *indexed) paced(m *history.Publish) bool {
	return slices.ContainsFunc(e.readers, func(r *reader) bool {
		return r.Overflow == message.Block && (r.Work > 0 || r.Stall > e.Terms.Lease) && slices.ContainsFunc(r.possiblySubscribed(m.Topic), m.Overlaps)
	})
}

// heldUp reports whether a call took T, with no fault between its client and
// the broker to blame.
func (e *indexed) heldUp(client *history.Client, call span) bool {
	limit := span{Begin: call.Begin, End: call.Begin + e.bound}
	return min(call.End, client.Lifetime.End, e.End) > limit.End && !e.Troubled(client.Host, history.BrokerHost, limit)
}
