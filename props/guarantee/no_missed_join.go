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
	if l := e.uncounted(func(l *loss) bool { return l.previous == nil && !l.covered() }, e.untold); l != nil {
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
	for _, client := range e.Clients {
		for _, i := range e.publishers[client.ID].interruptions {
			if !e.clientWarranted(client, i) {
				return Violated(NoMissedJoin, i.Begin, client.Name, "%s was told of trouble with %s when there had been none: %s", client.Name, e.name(i.peer), i.cause)
			}
		}
	}
	return nil
}

// covered reports whether an interruption warned of the loss: one that had not
// ended when the message was published, and began before the loss showed.
func (l *loss) covered() bool {
	return l.reader.outOfContact(l.publisher.ID, span{Begin: l.message.Begin, End: l.shownAt})
}

// warranted reports whether there was cause for what a subscription was told.
func (e *indexed) warranted(r *reader, seen *history.Seen) bool {
	if seen.IsMessage() {
		return true
	}
	// A reader that has been slow may be told of any earlier fault only now.
	recent, peer := upTo(seen.At), seen.Event.Peer
	if r.prompt(recent) {
		recent = e.WithAftermath(span{Begin: min(seen.At, max(r.Calls[0].Begin, seen.At-e.bound)), End: seen.At})
	}
	switch kind := seen.Event.Kind; {
	case kind == message.Gap && seen.Event.Cause != "":
		return e.mayBeOrphaned(r, seen.At)
	case kind == message.Interrupted && e.mayBeWithheld(r, recent):
		return true
	case kind == message.Interrupted:
		return e.AnyFault(recent, func(f *history.Fault) bool { return e.mayHinder(f, r, peer) }) ||
			e.mayExhaustMarks(r, seen.At) || e.closeFailed(peer, seen.At)
	case kind == message.Gap:
		return e.mayOverflow(r, seen.At) || e.mayDiscard(r, &seen.Event, seen.At) || e.AnyFault(upTo(seen.At), func(f *history.Fault) bool { return e.mayHinder(f, r, peer) && e.mayLose(f) })
	default:
		return true
	}
}

// clientWarranted is warranted for an interruption that concerns a client as a whole.
func (e *indexed) clientWarranted(client *history.Client, i interruption) bool {
	if i.peer != 0 { // A flush tells of a subscriber that was lost at any earlier time.
		return e.Disturbed(upTo(i.Begin)) || e.closeFailed(i.peer, i.Begin)
	}
	// A new client may first dial an address that the broker has left.
	moved := i.Begin < client.Lifetime.Begin+e.bound && e.AnyFault(upTo(i.Begin), (*history.Fault).StopsBroker)
	return moved || e.Troubled(client.Host, history.BrokerHost, instant(i.Begin))
}

// mayHinder reports whether a fault lies on the way from a peer to a subscription, or between
// either and the broker. A peer of zero is the broker. On a ring, any node may be on the way.
func (e *indexed) mayHinder(f *history.Fault, r *reader, peer message.PeerID) bool {
	to, p := r.client.Host, e.publishers[peer]
	switch {
	case peer == 0:
		return f.Between(to, history.BrokerHost)
	case p == nil || e.Mode == message.Overlay:
		return true
	default:
		return f.Between(to, history.BrokerHost) || f.Between(p.Host, history.BrokerHost) || f.Between(p.Host, to)
	}
}

// mayLose reports whether a fault can cause a gap. Resending heals a reset, and a client
// that is killed cannot say what it has left unsent.
func (e *indexed) mayLose(f *history.Fault) bool {
	return e.Untimed || f.Kind != history.Reset && (f.Kind != history.Kill || e.Mode == message.Overlay)
}

// closeFailed reports whether a publisher had begun, by then, a Close that failed.
func (e *indexed) closeFailed(id message.PeerID, by history.Time) bool {
	if p := e.publishers[id]; p != nil {
		call := closeOf(p.Client)
		return call != nil && call.Begin <= by && call.Outcome != history.OK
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
	return r.offered(by, r.QueueBytes, func(s *stream) bool { return len(r.possiblySubscribed(s.topic)) > 0 })
}

// offered reports whether the messages of some streams could have filled a queue by then.
func (r *reader) offered(by history.Time, queueBytes int, counts func(*stream) bool) bool {
	total := 0
	for _, s := range r.streams {
		if !counts(s) {
			continue
		}
		for _, m := range s.published {
			if m.Begin > by || total >= queueBytes {
				break
			}
			total += mostCost(m)
		}
	}
	return total >= queueBytes
}

// mostCost returns what a message takes of a queue if it is a batch by itself.
func mostCost(m *history.Publish) int {
	const recordOverheadBytes = 32
	return m.Bytes + recordOverheadBytes + wire.BatchOverhead
}
