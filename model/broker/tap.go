package broker

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Observer is how a service subscribes. Outside routing mode, publishers send the
// broker a copy of just those streams that a tap matches.
type Observer interface {
	// Deliver takes a run or a mark. The body is valid only during the call.
	Deliver(batch flow.Batch)
	// Full reports whether publishers should wait. When that ends, the tap
	// calls Relieve.
	Full() bool
}

// Inlet is a stream that enters at the broker, from a client or a service.
type Inlet struct {
	*flow.Route

	taps          []Observer
	tapGeneration uint64
}

// Open returns the inlet for a stream. Hub().Shut ends it.
func (b *Broker) Open(stream *flow.Stream) Inlet { return Inlet{Route: b.hub.Open(stream)} }

// Publish gives a run to the matching subscriptions and taps. It copies the
// body, once, if any subscription wants it. Every subscription is attached to
// the broker in every mode, so this is also how a service publishes.
func (b *Broker) Publish(in *Inlet, batch flow.Batch) {
	b.tap(in, batch)
	if len(b.hub.Targets(in.Route)) > 0 {
		batch.Buffer = b.hub.Pool.Copy(batch.Body)
		batch.Body = batch.Buffer.Bytes
	}
	b.hub.Send(in.Route, batch)
	batch.Buffer.Release()
}

func (b *Broker) tap(in *Inlet, batch flow.Batch) {
	for _, tap := range b.tapsOf(in) {
		tap.Deliver(batch)
	}
}

func (b *Broker) tapsOf(in *Inlet) []Observer {
	if in.tapGeneration != b.tapGeneration {
		in.taps, in.tapGeneration = b.taps.Match(in.Topic, nil), b.tapGeneration
	}
	return in.taps
}

// AddObserver gives tap the streams that filter matches, each once however many of
// its filters do.
func (b *Broker) AddObserver(filter topic.Filter, tap Observer) error {
	if err := b.taps.Add(filter, tap); err != nil {
		return err
	}
	b.retap(filter)
	return nil
}

// RemoveObserver undoes AddTap.
func (b *Broker) RemoveObserver(filter topic.Filter, tap Observer) {
	if b.taps.Remove(filter, tap) {
		b.retap(filter)
		b.Relieve()
	}
}

func (b *Broker) retap(filter topic.Filter) {
	b.tapGeneration++
	if b.config.Mode == message.Routing {
		return
	}
	for route := range b.hub.Routes(filter) {
		if s := b.sessions.Get(route.Publisher); s != nil && s.registrations.Has(route.Number) {
			b.forward(s.registrations.Get(route.Number))
		}
	}
}

// forward tells a publisher whether the broker wants a stream.
func (b *Broker) forward(r *registration) {
	if frame := b.forwarding(r); b.config.Mode != message.Routing || frame.Checked {
		r.session.Send(frame)
	}
}

func (b *Broker) forwarding(r *registration) *wire.Forward {
	return &wire.Forward{Stream: r.Number, On: len(b.tapsOf(&r.Inlet)) > 0, Checked: b.checked.Has(r.Topic)}
}
