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
type uplinkEnd struct {
	attempt uint64
	order   orders
}

// orders is the order of a message for each urgency.
type orders [message.MaxUrgency + 1]uint64

func (s *Session) rememberUplink() {
	if s.observed != (orders{}) {
		s.broker.expired.Put(s.ID, uplinkEnd{s.attempt, s.observed})
	}
}

func (s *Session) openUplink() {
	limit := uint64(s.room(0))
	s.uplink = flow.NewIntakes(0, limit)
	s.Send(&wire.Ready{Limit: limit})
}

// subscriptionsPerWindow is how many of a publisher's subscriptions earn it one more window of
// credit. One window, spread over a thousand of them, makes writes of a few messages each.
const subscriptionsPerWindow = 256

// room returns how many more bytes of that urgency the client may send.
func (s *Session) room(urgency message.Urgency) int {
	if s.overruns[urgency] > 0 || s.broker.phase != serving {
		return 0
	}
	windows := s.audience.Len() / s.broker.Limit(subscriptionsPerWindow)
	return s.broker.config.UplinkBytes * min(max(windows, 1), flow.MaxUplinkWindows)
}

// report confirms what has arrived, and grants credit.
func (s *Session) report() {
	s.confirmBy = machine.Never
	for i := 0; s.conn != nil && i < len(s.uplink); i++ {
		s.uplink[i].Report(s.conn.Link, s.room(message.Urgency(i)), s.overruns[i] == 0, 0)
	}
}

func (s *Session) sync(frame *wire.Sync) (err error) {
	if s.uplink != nil {
		_, err = s.uplink.Lane(frame.Urgency)
		s.report()
	}
	return err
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
	lane, err := s.admit(frame.Urgency, !frame.Type.IsMark())
	if err != nil {
		return err
	}
	lane.Count(&frame)
	r, err := s.registrationOf(&frame)
	if r != nil {
		err = frame.CheckRelay(len(r.Topic)+len(r.Sender), &b.config.Terms)
	}
	switch {
	case r == nil || err != nil:
	case frame.Type.IsMark():
		b.routeMark(r, flow.BatchOf(r.Stream, &frame))
	default:
		b.route(r, flow.BatchOf(r.Stream, &frame))
	}
	s.confirmInTime(lane, frame.Urgency)
	return err
}

func (s *Session) admit(urgency message.Urgency, needsCredit bool) (*flow.Intake, error) {
	if s.uplink == nil {
		return nil, flow.ErrNoCredit
	}
	return s.uplink.Admit(urgency, needsCredit)
}

// registrationOf takes a batch, and returns its registration, or nil if the batch is to be discarded.
func (s *Session) registrationOf(frame *wire.Batch) (*registration, error) {
	b, r := s.broker, s.registration(frame.Stream)
	switch {
	case frame.Type.IsMark():
		return r, nil
	case r == nil && (s.revoked.Has(frame.Stream) || frame.Stream < s.intent.refusedBefore):
		b.Cover("reload.batch-discarded")
	case r == nil:
		return nil, fmt.Errorf("%w: a batch on stream %d, which is not registered", wire.ErrMalformed, frame.Stream)
	case frame.Urgency != r.Urgency:
		return nil, fmt.Errorf("%w: a batch of urgency %d on a stream of urgency %d", wire.ErrMalformed, frame.Urgency, r.Urgency)
	case frame.Order <= s.order[r.Urgency]:
		b.Cover("broker.repeated-batch")
	default:
		s.order[r.Urgency] = frame.Order + frame.Count - 1
		return r, nil
	}
	return nil, nil
}

// confirmInTime follows each frame that a lane has taken.
func (s *Session) confirmInTime(lane *flow.Intake, urgency message.Urgency) {
	b := s.broker
	if lane.Due(s.room(urgency), b.config.UplinkBytes) {
		s.report()
	} else if s.confirmBy == machine.Never {
		s.confirmBy = b.Now.Add(b.config.Terms.Heartbeat / 4)
		s.env.WakeAt(s.confirmBy)
	}
}

// routeMark passes on the news of what an uplink has discarded. Outside routing mode,
// subscribers have those messages from the publisher.
func (b *Broker) routeMark(r *registration, mark flow.Batch) {
	switch {
	case b.config.Mode != message.Routing:
		b.deliverToObservers(&r.Inlet, &mark)
	case mark.Type == wire.BatchLost && r.session.features.RealTime():
		b.Cover("broker.uplink-discarded")
		b.Publish(&r.Inlet, mark)
		b.applyPressure(r)
	}
}

// observe gives a batch to the observers, unless they have had it, and reports whether it is for
// the hub too. Outside routing mode, subscribers have it from the publisher.
func (b *Broker) observe(r *registration, batch *flow.Batch) (relay bool) {
	if observed := &r.session.observed[r.Urgency]; batch.Order > *observed {
		*observed = batch.Order + batch.Count - 1
		b.deliverToObservers(&r.Inlet, batch)
	} else {
		b.Cover("broker.repeat-after-expiry")
		r.Fresh = max(r.Fresh, batch.Sequence+batch.Count)
	}
	return b.config.Mode == message.Routing
}

// route passes on a batch whose body is still in the read buffer.
func (b *Broker) route(r *registration, batch flow.Batch) {
	switch {
	case !b.observe(r, &batch):
	case batch.Type == wire.BatchDemand && !b.hub.Wanted(&r.Route) && len(b.observersOf(&r.Inlet)) == 0:
		r.session.Send(&wire.Unrouted{Order: batch.Order})
		r.Next = batch.Sequence + batch.Count
		return
	default:
		r.session.routed += batch.Count
		b.Traffic.Count(r.Topic, batch.Count, uint64(len(batch.Body)))
		b.timeArrival(batch.Body)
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
		r.session.overruns[r.Urgency]++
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
		r.session.pauseIntent(false)
		if r.pressure == flow.Overrun {
			r.session.overruns[r.Urgency]--
			r.session.report()
		}
		r.pressure = flow.Free
	}
	return true
}
