package broker

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Back-pressure on a publisher has two stages. When a feed fills, only the
// streams that match it are held, and the publisher's others go on. If the runs
// already on their way then swamp the feed, or the publisher ignores the Hold,
// its whole uplink gets no more credit. Either way, whatever arrives within
// credit is taken and confirmed at once, so nothing queues ahead of control.

// ready opens a client's uplink.
func (b *Broker) ready(s *Session) {
	limit := uint64(b.room(s))
	s.conn.ready, s.uplink = true, flow.NewIntake(0, limit)
	s.Send(&wire.Ready{Limit: limit})
}

func (b *Broker) room(s *Session) int {
	if s.swamping > 0 || b.phase != serving {
		return 0
	}
	return b.config.UplinkBytes
}

func (b *Broker) report(s *Session) {
	s.confirmBy = machine.Never
	if s.conn != nil && s.conn.ready {
		s.uplink.Report(s.conn.link, b.room(s), s.swamping == 0)
	}
}

func (c *conn) sync(*wire.Sync) error {
	c.broker.report(c.session)
	return nil
}

func (c *conn) run(fields []byte) error {
	b, s := c.broker, c.session
	var frame wire.Batch
	if err := frame.Decode(fields, b.config.Terms.PayloadBytes); err != nil {
		return err
	}
	if b.phase >= draining {
		return nil // it stays unconfirmed, and goes to the next broker
	}
	if err := s.uplink.Accept(&frame); err != nil {
		return err
	}
	r := s.registrations.Get(frame.Stream)
	switch {
	case frame.Type.IsMark():
		// Only outside routing mode does an uplink discard, and only taps care.
		if r != nil && b.config.Mode != message.Routing {
			b.tap(&r.Inlet, flow.BatchOf(r.Stream, &frame))
		}
	case r == nil:
		return fmt.Errorf("%w: a run on stream %d, which is not registered", wire.ErrMalformed, frame.Stream)
	case frame.Order <= s.order:
		b.Cover("broker.repeated-run")
	default:
		s.order = frame.Order + frame.Count - 1
		b.take(r, flow.BatchOf(r.Stream, &frame))
	}
	if s.uplink.Due(b.room(s), b.config.UplinkBytes) {
		b.report(s)
	} else if s.confirmBy == machine.Never {
		s.confirmBy = b.Now.Add(b.config.Terms.Heartbeat / 4)
		b.WakeAt(s.confirmBy)
	}
	return nil
}

// take passes on a run whose body is still in the read buffer.
func (b *Broker) take(r *registration, batch flow.Batch) {
	if b.config.Mode != message.Routing {
		b.tap(&r.Inlet, batch) // subscribers have it from the publisher
		b.press(r)
		return
	}
	if batch.Type == wire.BatchDemand && !b.hub.Wanted(r.Route) && len(b.tapsOf(&r.Inlet)) == 0 {
		r.session.Send(&wire.Unrouted{Order: batch.Order})
		r.Next = batch.Sequence + batch.Count
		return
	}
	r.session.taken += batch.Count
	b.Publish(&r.Inlet, batch)
	b.press(r)
}

// press tightens the pressure on r to what its subscribers now exert.
func (b *Broker) press(r *registration) {
	pressure := b.pressureOn(r)
	if pressure <= r.pressure {
		return
	}
	if r.pressure == flow.Free {
		b.held.Put(r.StreamKey, r)
		r.session.Send(&wire.Hold{Stream: r.Number, On: true})
	}
	if pressure == flow.Overrun {
		r.session.swamping++
	}
	r.pressure = pressure
}

func (b *Broker) pressureOn(r *registration) flow.Pressure {
	for _, tap := range b.tapsOf(&r.Inlet) {
		if tap.Full() {
			return flow.Overrun
		}
	}
	if b.config.Mode != message.Routing {
		return flow.Free
	}
	return b.hub.Pressure(r.Route)
}

// Relieve lets go of the publishers that nobody holds back any longer. A tap
// calls it when it stops being full.
func (b *Broker) Relieve() {
	for key, r := range b.held.All() {
		if b.pressureOn(r) != flow.Free {
			continue
		}
		b.held.Delete(key)
		r.session.Send(&wire.Hold{Stream: r.Number})
		if r.pressure == flow.Overrun {
			r.session.swamping--
			b.report(r.session)
		}
		r.pressure = flow.Free
	}
	for _, gateway := range b.gateways {
		gateway.Relieved()
	}
}
