package broker

import (
	"iter"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Observer is a subscriber inside the broker's own process: the queues, or a
// session of the edge. Outside routing mode, publishers send the broker a copy of
// just those streams that an observer matches.
type Observer interface {
	// Deliver takes a batch or a mark. The body is valid only during the call.
	Deliver(batch flow.Batch)
	// Full reports whether publishers should wait. When that ends, the observer
	// calls Relieve.
	Full() bool
}

// Restricted is an Observer that may not read every topic. To the topics that it may
// not read it is no observer at all, and so it never holds their publishers back.
type Restricted interface {
	MayRead(name string) bool
}

// Selective is an Observer that can make some streams wait while it is not Full.
type Selective interface {
	HoldsBack(stream *flow.Stream) bool
}

// Discarding is an Observer that, when it is full, discards the messages that never wait.
// Any other slows their publisher's uplink, which then discards them.
type Discarding interface{ Discards() }

// Assuring is an Observer that loses no confirmed message unawares, and so can make their
// publishers wait too.
type Assuring interface{ SlowsConfirmed() bool }

// AddObserver gives observer the streams that filter matches, each once however
// many of its filters do.
func (b *Broker) AddObserver(filter topic.Filter, observer Observer) error {
	if err := b.observers.Add(filter, observer); err != nil {
		return err
	}
	b.addDemand(filter, observer)
	b.observersChanged(filter)
	return nil
}

// RemoveObserver undoes AddObserver.
func (b *Broker) RemoveObserver(filter topic.Filter, observer Observer) {
	if b.observers.Remove(filter, observer) {
		b.removeDemand(filter, observer)
		b.observersChanged(filter)
		b.Relieve()
	}
}

// RematchObservers says that an observer of filter has changed what it may read.
func (b *Broker) RematchObservers(filter topic.Filter) {
	b.observersChanged(filter)
	b.Relieve()
}

func (b *Broker) observersChanged(filter topic.Filter) {
	b.observerGeneration++
	if b.config.Mode == message.Routing {
		return
	}
	for r := range b.registrations(filter) {
		r.session.Send(b.forwarding(r))
	}
}

// registrations visits the clients' registrations that filter matches.
func (b *Broker) registrations(filter topic.Filter) iter.Seq[*registration] {
	return func(yield func(*registration) bool) {
		for route := range b.hub.Routes(filter) {
			s := b.sessions.Get(route.Publisher)
			if s != nil && s.registrations.Has(route.Number) && !yield(s.registrations.Get(route.Number)) {
				return
			}
		}
	}
}

// forwarding returns the frame that tells a publisher what the broker wants of a stream.
func (b *Broker) forwarding(r *registration) *wire.Forward {
	return &wire.Forward{Stream: r.Number, On: len(b.observersOf(&r.Inlet)) > 0, Checked: b.checked.Has(r.Topic), NeverWaits: b.NeverWaits(r.Topic)}
}

// SetChecked says whether a topic's messages must be checked against a schema
// before any subscriber has them. The topic's publishers are told, in every mode,
// and then send confirmed publishes in place of the topic's stream.
func (b *Broker) SetChecked(name string, checked bool) {
	switch {
	case checked == b.checked.Has(name):
		return
	case checked:
		b.checked.Put(name, struct{}{})
	default:
		b.checked.Delete(name)
	}
	for r := range b.registrations(topic.Filter{Pattern: name}) {
		r.session.Send(b.forwarding(r))
	}
	b.renewPermits(name)
}

// IsChecked reports whether a topic is checked.
func (b *Broker) IsChecked(name string) bool { return b.checked.Len() > 0 && b.checked.Has(name) }

// Checked returns the topics that are checked.
func (b *Broker) Checked() (names []string) {
	for name := range b.checked.All() {
		names = append(names, name)
	}
	return names
}

// Inlet is a stream that enters at the broker: from a client, the queues or the edge.
type Inlet struct {
	flow.Route

	observers  []Observer
	generation uint64
}

// Open fills in a new inlet for a stream. Hub().CloseRoute ends it.
func (b *Broker) Open(in *Inlet, stream flow.Stream) {
	stream.NeverWaits = stream.NeverWaits || b.NeverWaits(stream.Topic)
	b.hub.OpenRoute(&in.Route, stream)
}

// NeverWaits reports whether the settings mark a topic as one that never waits.
func (b *Broker) NeverWaits(name string) bool { return topic.AnyMatches(b.config.NeverWait, name) }

// Publish gives a batch to the matching subscriptions and observers. It copies
// the body, once, if any subscription wants it. Every subscription is attached to
// the broker in every mode, so the queues and the edge can always publish this way.
func (b *Broker) Publish(in *Inlet, batch flow.Batch) {
	b.deliverToObservers(in, &batch)
	b.deliverToSubscriptions(in, batch)
}

// HasAudience reports whether an inlet's messages would reach anybody but one observer.
func (b *Broker) HasAudience(in *Inlet, but Observer) bool {
	return len(b.hub.Targets(&in.Route)) > 0 || slices.ContainsFunc(b.observersOf(in), func(observer Observer) bool { return observer != but })
}

func (b *Broker) deliverToSubscriptions(in *Inlet, batch flow.Batch) {
	if len(b.hub.Targets(&in.Route)) > 0 && !batch.Type.IsMark() {
		batch.Buffer = b.hub.Pool.Copy(batch.Body)
		batch.Body = batch.Buffer.Bytes
	}
	b.hub.Send(&in.Route, batch)
	batch.Buffer.Release()
}

func (b *Broker) deliverToObservers(in *Inlet, batch *flow.Batch) {
	for _, observer := range b.observersOf(in) {
		observer.Deliver(*batch)
	}
}

func (b *Broker) observersOf(in *Inlet) []Observer {
	if in.generation != b.observerGeneration {
		in.observers, in.generation = b.matchObservers(in.Topic, nil), b.observerGeneration
	}
	return in.observers
}

func (b *Broker) matchObservers(name string, into []Observer) []Observer {
	return slices.DeleteFunc(b.observers.Match(name, into), func(observer Observer) bool {
		restricted, ok := observer.(Restricted)
		return ok && !restricted.MayRead(name)
	})
}

// Pressure returns how hard an inlet's subscriptions and observers push back.
func (b *Broker) Pressure(in *Inlet) flow.Pressure {
	if b.observerIsFull(in) {
		return flow.Overrun
	}
	return b.hub.Pressure(&in.Route)
}

func (b *Broker) observerIsFull(in *Inlet) bool {
	return slices.ContainsFunc(b.observersOf(in), func(observer Observer) bool {
		_, discards := observer.(Discarding)
		selective, ok := observer.(Selective)
		return observer.Full() && (!in.NeverWaits || !discards) || ok && selective.HoldsBack(in.Stream)
	})
}

// SlowsConfirmed reports whether an observer wants the confirmations of an inlet's messages withheld.
func (b *Broker) SlowsConfirmed(in *Inlet) bool {
	return !in.NeverWaits && slices.ContainsFunc(b.observersOf(in), func(observer Observer) bool {
		assuring, ok := observer.(Assuring)
		return ok && assuring.SlowsConfirmed()
	})
}

// Audience reports whether any subscription matches an inlet, and which observers do.
func (b *Broker) Audience(in *Inlet) (subscribed bool, observers []Observer) {
	return len(b.hub.Targets(&in.Route)) > 0, b.observersOf(in)
}

// AudienceOf is Audience for a topic that has no inlet. The slice is good until
// the next call.
func (b *Broker) AudienceOf(name string) (subscribed bool, observers []Observer) {
	clear(b.foundObservers)
	b.foundObservers = b.matchObservers(name, b.foundObservers[:0])
	return b.hub.Matches(name), b.foundObservers
}
