package broker

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// A client's uplink is the channel on which it sends messages to the broker.
//
// Back-pressure on it has two stages. When a feed fills, only the streams that
// match the feed are held, and the publisher's other streams go on. If the batches
// already on their way then overrun the feed, or the publisher ignores the Hold,
// the whole uplink gets no more credit. Either way, whatever arrives within
// credit is taken and confirmed at once, so nothing queues ahead of control frames.

// uplinkEnd is the last connection of an expired session, and the last message that it took.
// The client resends whatever was not confirmed to it. Subscribers know such a repeat by its
// number, but observers do not, so the broker must.
type uplinkEnd struct{ attempt, order uint64 }

func (s *Session) openUplink() {
	limit := uint64(s.room())
	s.uplinkOpen, s.uplink = true, flow.NewIntake(0, limit)
	s.Send(&wire.Ready{Limit: limit})
}

// room returns how many more bytes the client may send.
func (s *Session) room() int {
	if s.overruns > 0 || s.broker.phase != serving {
		return 0
	}
	return s.broker.config.UplinkBytes
}

// report confirms what has arrived, and grants credit.
func (s *Session) report() {
	s.confirmBy = machine.Never
	if s.conn != nil && s.uplinkOpen {
		s.uplink.Report(s.conn.Link, s.room(), s.overruns == 0)
	}
}

func (s *Session) batch(fields []byte) error {
	b := s.broker
	var frame wire.Batch
	if err := frame.Decode(fields, b.config.Terms.PayloadBytes); err != nil {
		return err
	}
	if b.phase >= draining {
		return nil // The batch stays unconfirmed, so the client sends it to the next broker.
	}
	if err := s.uplink.Accept(&frame); err != nil {
		return err
	}
	r := s.registrations.Get(frame.Stream)
	switch {
	case frame.Type.IsMark():
		// An uplink discards only outside routing mode, where only observers read it.
		if r != nil && b.config.Mode != message.Routing {
			b.deliverToObservers(&r.Inlet, flow.BatchOf(r.Stream, &frame))
		}
	case r == nil:
		return fmt.Errorf("%w: a batch on stream %d, which is not registered", wire.ErrMalformed, frame.Stream)
	case frame.Order <= s.order:
		b.Cover("broker.repeated-batch")
	default:
		s.order = frame.Order + frame.Count - 1
		b.route(r, flow.BatchOf(r.Stream, &frame))
	}
	if s.uplink.Due(s.room(), b.config.UplinkBytes) {
		s.report()
	} else if s.confirmBy == machine.Never {
		s.confirmBy = b.Now.Add(b.config.Terms.Heartbeat / 4)
		s.env.WakeAt(s.confirmBy)
	}
	return nil
}

// route passes on a batch whose body is still in the read buffer.
func (b *Broker) route(r *registration, batch flow.Batch) {
	if batch.Order > r.session.observed {
		b.deliverToObservers(&r.Inlet, batch)
	} else {
		b.Cover("broker.repeat-after-expiry")
	}
	switch {
	case b.config.Mode != message.Routing: // Subscribers have it from the publisher.
	case batch.Type == wire.BatchDemand && !b.hub.Wanted(r.Route) && len(b.observersOf(&r.Inlet)) == 0:
		r.session.Send(&wire.Unrouted{Order: batch.Order})
		r.Next = batch.Sequence + batch.Count
		return
	default:
		r.session.routed += batch.Count
		b.deliverToSubscriptions(&r.Inlet, batch)
	}
	b.applyPressure(r)
}

// applyPressure raises the pressure on r to what its subscribers now exert.
func (b *Broker) applyPressure(r *registration) {
	pressure := b.pressureOn(r)
	if pressure <= r.pressure {
		return
	}
	if r.pressure == flow.Free {
		b.held.Put(r.StreamKey, r)
		r.session.Send(&wire.Hold{Stream: r.Number, On: true})
	}
	if pressure == flow.Overrun {
		r.session.overruns++
	}
	r.pressure = pressure
}

func (b *Broker) pressureOn(r *registration) flow.Pressure {
	if b.config.Mode != message.Routing && !b.observerIsFull(&r.Inlet) {
		return flow.Free // The hub's feeds get none of a direct publisher's messages.
	}
	return b.Pressure(&r.Inlet)
}

// Relieve says that an observer has stopped being full.
func (b *Broker) Relieve() { b.hub.Relieve() }

// ReleaseHolds follows every input. It ends the holds that no subscriber needs any
// longer, and reports whether any pressure may have eased.
func (b *Broker) ReleaseHolds() (eased bool) {
	if !b.hub.TakeRelief() {
		return false
	}
	for key, r := range b.held.All() {
		if b.pressureOn(r) != flow.Free {
			continue
		}
		b.held.Delete(key)
		r.session.Send(&wire.Hold{Stream: r.Number})
		if r.pressure == flow.Overrun {
			r.session.overruns--
			r.session.report()
		}
		r.pressure = flow.Free
	}
	return true
}
