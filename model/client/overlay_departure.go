package client

import "example.com/tandem/model/ring"

// departureState is the part of Close that comes between flushing and leaving.
// The states follow in order, and each wait has a limit.
type departureState uint8

const (
	staying         departureState = iota
	endingCircuits                 // the peers have yet to read each circuit to its end, or to dial directly
	awaitingRelease                // the registry has yet to take the node out of the ring
	relayingLast                   // the node has others' packets, or may still be sent some
	outOfRing
)

// depart takes a closing client out of the ring at no cost to those that it relays
// for, and reports whether that is done.
func (o *overlay) depart(clean bool) bool {
	if o.node == nil {
		return true
	}
	if o.departure == staying {
		if o.applied && o.state == applying {
			return false // Other nodes may have been told of this one already.
		}
		o.departure, o.departBy = endingCircuits, o.Now.Add(o.terms.Reach)
		for _, k := range o.conns.All() {
			if k.Carrier() != nil {
				k.closeCleanly()
			}
		}
	}
	o.circuits.Pump()
	if o.departure == endingCircuits && o.circuitsEnded() {
		o.departure, o.departBy = awaitingRelease, o.Now.Add(2*o.terms.Lease)
		if o.state == member {
			o.Tell(&ring.Depart{Node: o.node.ID(), Clean: clean})
		}
	}
	if o.departure == awaitingRelease && (o.released || !o.applied || o.state != member || o.Due(o.departBy)) {
		o.departure, o.departBy = relayingLast, o.Now.Add(o.terms.Reach)
		o.node.Leave()
	}
	if o.departure == relayingLast && (o.node.Drained() || o.Due(o.departBy)) {
		o.departure = outOfRing
		o.Tell(o.tester.Last())
	}
	return o.departure == outOfRing
}

// circuitsEnded reports whether the subscribers have had their chance to hear of the close.
// With no registry to announce it, a subscriber behind a hole in the ring must dial directly
// to hear. The client stays for the lease that such a circuit lasts, and if the subscriber
// gives the circuit up first, for the time that its move may take.
func (o *overlay) circuitsEnded() bool {
	if o.session.answering() {
		return o.circuits.Len() == 0 || o.Due(o.departBy)
	}
	return o.circuits.Len() == 0 && o.Due(o.movesEndBy)
}

// expectMove notes that a subscriber has lost its link while it still followed this client,
// and so may be on its way to or from the ring.
func (o *overlay) expectMove() {
	if o.node != nil {
		o.movesEndBy = o.Now.Add(o.moveTime())
	}
}
