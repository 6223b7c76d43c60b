package client

import "example.com/tandem/model/ring"

// departureState is the part of Close that comes between flushing and leaving.
// The states follow in order, and each wait has a limit.
type departureState uint8

const (
	staying         departureState = iota
	endingCircuits                 // the peers have yet to read each circuit to its end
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
	// With no registry to announce the close, a subscriber behind a hole in the ring gets
	// the lease for which a circuit lasts, so that it can dial directly and hear of the close.
	if o.departure == endingCircuits && (o.circuits.Len() == 0 || o.session.answering() && o.Due(o.departBy)) {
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
