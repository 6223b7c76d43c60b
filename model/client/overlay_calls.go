package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
)

// The calls of overlay mode.
const (
	// OpJoin waits for a place in the ring, for a client that only relays.
	OpJoin Op = iota + 50
	// OpRing (Ring) waits for the registry's answer to an operator's command.
	OpRing
)

// errUnanswered fails a command that cannot be repeated on a new connection.
var errUnanswered = errors.New("the connection to the broker was lost before it answered")

func (c *Client) advanceRing(w *wait) error {
	switch {
	case w.Op == OpJoin:
		return c.advanceJoin(w)
	case w.result.Outcome != nil:
		return w.result.Outcome.Refusal.Err()
	case w.request == nil && c.session.ready:
		w.request, w.Ring.Call, w.version = &request{}, w.result.Call, uint64(c.broker.conn.link.ID)
		c.broker.conn.link.Send(&w.Ring)
	case w.request != nil && (c.broker.down() || uint64(c.broker.conn.link.ID) != w.version):
		return errUnanswered
	}
	return ErrWait
}

func (c *Client) advanceJoin(w *wait) error {
	switch {
	case !c.session.welcomed:
		return ErrWait
	case c.mode != message.Overlay:
		return fmt.Errorf("%w: the broker is in %s mode, which has no ring; start it in overlay mode", message.ErrInvalid, c.mode)
	case c.overlay == nil || !c.overlay.asked:
		c.joinRing()
		return ErrWait
	case c.overlay.refusal != nil:
		return c.overlay.refusal
	}
	w.result.Node = c.overlay.node.ID()
	return waitUnless(c.overlay.member)
}

func (c *Client) outcome(outcome *ring.Outcome) error {
	if w := c.calls.waiting.Get(outcome.Call); w != nil && w.Op == OpRing {
		w.result.Outcome = outcome
	}
	return nil
}

// departure is the part of Close that comes between flushing and leaving.
type departure struct {
	stage    departureStage
	deadline machine.Time
	released bool
}

type departureStage uint8

const (
	staying  departureStage = iota
	ending                  // the peers have yet to read each circuit to its end
	awaiting                // the registry has yet to take the node out of the ring
	draining                // it still has others' packets, or may be sent some
	departed
)

// withdrawn reports whether Depart, which ends every registration, may have been
// sent. None must then come back on a new connection.
func (o *overlay) withdrawn() bool { return o != nil && o.departure.stage >= awaiting }

func (o *overlay) released(*ring.Released) error {
	o.departure.released = true
	return nil
}

// depart takes a closing client out of the ring at no cost to those that it
// relays for, and reports whether that is done. No step waits without limit.
func (o *overlay) depart(clean bool) bool {
	if o == nil {
		return true
	}
	c, d := o.client, &o.departure
	if d.stage == staying && o.asked && !o.member && o.refusal == nil {
		return false // others may have been told of it already
	}
	if d.stage == staying {
		d.stage = ending
		o.endCircuits()
	}
	o.circuits.Pump()
	if d.stage == ending && (o.circuits.Len() == 0 || c.Due(d.deadline)) {
		d.stage, d.deadline = awaiting, c.Now.Add(2*c.terms.Lease)
		if o.member {
			o.Tell(&ring.Depart{Node: o.node.ID(), Clean: clean})
		}
	}
	if d.stage == awaiting && (d.released || !o.asked || !o.member || c.Due(d.deadline)) {
		d.stage, d.deadline = draining, c.Now.Add(c.terms.Reach)
		o.node.Leave()
	}
	if d.stage == draining && (o.node.Drained() || c.Due(d.deadline)) {
		d.stage = departed
		o.Tell(o.tester.Last())
	}
	return d.stage == departed
}

func (o *overlay) endCircuits() {
	c := o.client
	o.departure.deadline = c.Now.Add(c.terms.Reach)
	for _, k := range c.conns.All() {
		if k.link.Carrier() == nil {
			continue
		}
		if k.guest != nil {
			k.guest.outlet.End()
		}
		c.disconnect(k, nil)
	}
}
