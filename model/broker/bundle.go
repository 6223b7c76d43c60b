package broker

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/wire"
)

// holdsPerBundle bounds the streams that one bundle gets held. A publisher that draws on
// thousands of topics soon comes to one of those, and a Hold for each would cost more
// than the messages do.
const holdsPerBundle = 16

// relayedBundle is the batches of an uplink's bundle that are on their way to the hub.
type relayedBundle struct {
	flow.Bundler
	lifetime      *flow.Lifetime
	registrations []*registration
	routes        []*flow.Route
	lookahead     wire.Lookahead
}

func (s *Session) bundle(fields []byte) error {
	b := s.broker
	var bundle wire.Bundle
	if err := bundle.Decode(fields); err != nil || b.phase >= draining {
		return err
	}
	lane, err := s.admit(bundle.Urgency, true)
	if err != nil {
		return err
	}
	err = s.takeBundled(&bundle, lane)
	b.relayBundle()
	s.confirmInTime(lane, bundle.Urgency)
	return err
}

func (s *Session) takeBundled(bundle *wire.Bundle, lane *flow.Intake) error {
	b := s.broker
	b.relayed.lifetime = flow.LifetimeUntil(bundle.Deadline)
	for bundle.More() {
		frames, err := bundle.Next(&b.relayed.lookahead, b.config.Terms.PayloadBytes)
		for i := range frames {
			s.registration(frames[i].Stream) // This only brings it into the processor's cache.
		}
		for i := 0; i < len(frames) && err == nil && b.phase < draining; i++ {
			lane.Count(&frames[i])
			err = s.addToRelayed(&frames[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addToRelayed takes one of a bundle's batches.
func (s *Session) addToRelayed(frame *wire.Batch) error {
	b, relayed := s.broker, &s.broker.relayed
	r, err := s.registrationOf(frame)
	if r == nil {
		return err
	}
	var batch flow.Batch // A literal would be built elsewhere and copied.
	batch.Stream, batch.Order, batch.Sequence, batch.Count = r.Stream, frame.Order, frame.Sequence, frame.Count
	batch.Body, batch.Lifetime = frame.Body, relayed.lifetime
	if !b.observe(r, &batch) {
		b.applyPressure(r)
		return nil
	}
	if !relayed.Admits(r.Stream) {
		b.relayBundle()
	}
	if relayed.Size()+batch.Cost()+len(r.Topic) > wire.MaxBundleBytes {
		return fmt.Errorf("%w: a bundle and its topics take over %d bytes", wire.ErrMalformed, wire.MaxBundleBytes)
	}
	s.routed += batch.Count
	b.Traffic.Count(r.Topic, batch.Count, uint64(len(batch.Body)))
	relayed.Add(&batch)
	relayed.registrations, relayed.routes = append(relayed.registrations, r), append(relayed.routes, &r.Route)
	return nil
}

// relayBundle gives the hub the batches that have been gathered.
func (b *Broker) relayBundle() {
	relayed := &b.relayed
	if relayed.Len() == 0 {
		return
	}
	b.timeArrival(relayed.Records)
	bundle := relayed.Take(b.hub.Pool.Copy(relayed.Records), relayed.lifetime)
	b.hub.SendBundle(relayed.routes, bundle)
	bundle.Buffer.Release()
	most := b.held.Len() + holdsPerBundle
	for _, r := range relayed.registrations {
		if b.held.Len() < most || r.session.overruns[r.Urgency] == 0 && b.pressureOn(r) == flow.Overrun {
			b.applyPressure(r)
		}
	}
	clear(relayed.registrations)
	clear(relayed.routes)
	relayed.registrations, relayed.routes = relayed.registrations[:0], relayed.routes[:0]
}
