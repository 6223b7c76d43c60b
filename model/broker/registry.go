package broker

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// registration is one topic of one publisher.
type registration struct {
	Inlet
	session *Session
	// pressure is the back-pressure that the broker is applying to the publisher.
	pressure flow.Pressure
}

// subscription is the registry's entry. The messages wait in the hub's feed of
// the same key.
type subscription struct {
	key        flow.FeedKey
	spec       wire.Spec
	session    *Session
	publishers ordered.Map[message.PeerID, *Session]
}

const (
	maxAddressBytes = 512
	// maxFoundBytes bounds the answer to a Lookup, so that it fits a frame.
	maxFoundBytes = 512 << 10
)

// reply answers a request. A refusal costs the client the request, not its
// connection.
func (s *Session) reply(err error) error {
	s.Send(&wire.Reply{Refusal: wire.Refuse(err)})
	return nil
}

func (s *Session) register(request *wire.Register) error {
	b := s.broker
	if err := b.checkRegister(s, request); err != nil {
		if !s.intent.prefixes.IsEmpty() {
			s.intent.refusedBefore = max(s.intent.refusedBefore, request.Stream+1)
		}
		return s.reply(err)
	}
	r := s.registrations.Get(request.Stream)
	if r == nil {
		r = b.addRegistration(s, request)
	}
	// The client forgets its holds with each connection, so a Hold is sent again.
	if r.pressure != flow.Free {
		s.Send(&wire.Hold{Stream: r.Number, On: true})
	}
	b.applyPressure(r)
	if r.pressure != flow.Free {
		s.pauseIntent(true)
	}
	if forward := b.forwarding(r); b.config.Mode != message.Routing || forward.Checked || forward.NeverWaits {
		s.Send(forward)
	}
	return s.reply(nil)
}

func (b *Broker) checkRegister(s *Session, request *wire.Register) error {
	terms := &b.config.Terms
	existing := s.registrations.Get(request.Stream)
	switch {
	case s.revoked.Has(request.Stream):
		return s.revoked.Get(request.Stream)
	case existing != nil && (existing.Topic != request.Topic || existing.Urgency != request.Urgency):
		return fmt.Errorf("%w: stream %d has another topic or urgency", message.ErrInvalid, request.Stream)
	case existing == nil && s.registrations.Len() >= terms.Topics:
		return fmt.Errorf("%w: a client may register %d topics", message.ErrLimit, terms.Topics)
	}
	return cmp.Or(message.CheckUrgency(request.Urgency), b.checkPublisher(s, request.Topic, request.Address))
}

// checkPublisher says why s may not publish on a topic from that address, if it may not.
func (b *Broker) checkPublisher(s *Session, topic, address string) error {
	if b.config.Mode != message.Routing && (address == "" || len(address) > maxAddressBytes) {
		return fmt.Errorf("%w: outside routing mode a publisher gives its address, in at most %d bytes", message.ErrInvalid, maxAddressBytes)
	}
	return cmp.Or(b.config.Terms.Names().CheckTopic(topic), s.Grant.CheckPublish(topic))
}

func (b *Broker) addRegistration(s *Session, request *wire.Register) *registration {
	key := flow.StreamKey{Publisher: s.ID, Number: request.Stream}
	r := &registration{session: s}
	b.Open(&r.Inlet, flow.Stream{StreamKey: key, Topic: request.Topic, Sender: s.Identity, Urgency: request.Urgency, NeverWaits: request.NeverWaits})
	s.registrations.Put(key.Number, r)
	s.shortcut.Put(key.Number, r, s.registrations.Len())
	if b.config.Mode == message.Routing {
		s.listened = request.Address != ""
		r.Next, r.Fresh = request.Next, request.Next+request.Resends
		if request.Announce {
			b.hub.Announce(&r.Route)
		} else {
			b.hub.AnnounceAgain(&r.Route)
		}
	} else {
		s.address = request.Address
	}
	for _, feed := range b.hub.Targets(&r.Route) {
		if sub := b.subscription(feed.Key); sub != nil && b.pair(s, sub, r.Topic) {
			b.introduce(s, sub, request.Late)
		}
	}
	return r
}

// registration returns that of a stream, or nil.
func (s *Session) registration(stream uint64) *registration {
	r := s.shortcut.Get(stream)
	if r != nil && r.Number == stream {
		return r
	}
	r = s.registrations.Get(stream)
	if r != nil {
		s.shortcut.Put(stream, r, s.registrations.Len())
	}
	return r
}

func (s *Session) unregister(request *wire.Unregister) error {
	if r := s.registration(request.Stream); r != nil {
		s.broker.removeRegistration(r)
	}
	return s.reply(nil)
}

// removeRegistration leaves r in held, so that a publisher cannot get its credit back by
// unregistering.
func (b *Broker) removeRegistration(r *registration) {
	r.session.registrations.Delete(r.Number)
	r.session.shortcut.Forget(r.Number)
	b.hub.CloseRoute(&r.Route)
}

func (b *Broker) subscription(key flow.FeedKey) *subscription {
	if s := b.sessions.Get(key.Subscriber); s != nil {
		return s.subscriptions.Get(key.Subscription)
	}
	return nil
}

func (s *Session) subscribe(request *wire.Subscribe) error {
	b, spec := s.broker, request.Spec
	key := flow.FeedKey{Subscriber: s.ID, Subscription: spec.Subscription}
	sub := cmp.Or(b.subscription(key), &subscription{key: key, session: s})
	if err := b.checkSubscribe(sub, &spec); err != nil {
		return s.reply(err)
	}
	spec.Within, spec.Features, spec.Group = access.Within(s.Grant.Subscribe), s.features, s.groupOf(&spec)
	if err := b.hub.Expect(key, spec); err != nil {
		return s.reply(err)
	}
	b.hub.Feed(key).Name = s.Name
	s.filters += len(spec.Filters) - len(sub.spec.Filters)
	sub.spec = spec
	s.subscriptions.Put(key.Subscription, sub)
	b.sendValues(sub)
	b.introducePublishers(sub)
	if spec.Rejoin {
		b.dismissExpired(sub)
	}
	return s.reply(nil)
}

// introducePublishers pairs a subscription with every publisher that it matches, and
// repeats the introductions of those that it has.
func (b *Broker) introducePublishers(sub *subscription) {
	for route := range b.hub.Routes(sub.spec.Filters...) {
		if publisher := b.sessions.Get(route.Publisher); publisher != nil && sub.spec.Within.Permits(route.Topic) {
			b.pair(publisher, sub, route.Topic)
		}
	}
	b.pairWithAbsent(sub)
	for _, publisher := range sub.publishers.All() {
		b.introduce(publisher, sub, false)
	}
}

func (b *Broker) checkSubscribe(sub *subscription, spec *wire.Spec) error {
	s, terms := sub.session, b.config.Terms
	switch {
	case !s.subscriptions.Has(spec.Subscription) && s.subscriptions.Len() >= terms.Subscriptions:
		return fmt.Errorf("%w: a client may have %d subscriptions", message.ErrLimit, terms.Subscriptions)
	case s.filters+len(spec.Filters)-len(sub.spec.Filters) > terms.Filters:
		return fmt.Errorf("%w: a client may have %d filters", message.ErrLimit, terms.Filters)
	case sub.spec.Version > 0 && s.groupOf(spec) != sub.spec.Group:
		return fmt.Errorf("%w: a subscription cannot change its group", message.ErrInvalid)
	case spec.Version < sub.spec.Version:
		return fmt.Errorf("%w: a subscription's version cannot go back", message.ErrInvalid)
	}
	if err := spec.Check(terms); err != nil {
		return err
	}
	for _, filter := range spec.Filters {
		if err := s.Grant.CheckSubscribe(filter); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) unsubscribe(request *wire.Unsubscribe) error {
	s.broker.endSubscription(flow.FeedKey{Subscriber: s.ID, Subscription: request.Subscription})
	return s.reply(nil)
}

// attach allows for a client that does not wait for the Reply before it attaches. The
// requests of subscriptions that were refused would otherwise use up the outlet's limit.
func (s *Session) attach(attach *wire.Attach) error {
	if feed := s.broker.hub.Feed(flow.FeedKey{Subscriber: s.ID, Subscription: attach.Subscription}); feed != nil {
		feed.Restrict(access.Within(s.Grant.Subscribe)) // The feed may be left from a session under earlier rules.
	}
	s.outlet.MakeRoom()
	return s.outlet.Attach(attach)
}

// detach keeps the registry and the hub in step when a channel's end is final.
func (s *Session) detach(detach *wire.Detach) error {
	if detach.Final {
		s.broker.endSubscription(flow.FeedKey{Subscriber: s.ID, Subscription: detach.Subscription})
	}
	return s.outlet.Detach(detach)
}

func (b *Broker) endSubscription(key flow.FeedKey) {
	if sub := b.subscription(key); sub != nil {
		b.removeSubscription(sub, false)
	} else {
		b.hub.Forget(key, false) // the feed may be left from an expired session
	}
}

func (b *Broker) removeSubscription(sub *subscription, expired bool) {
	sub.session.subscriptions.Delete(sub.key.Subscription)
	sub.session.filters -= len(sub.spec.Filters)
	b.hub.Forget(sub.key, expired)
	for _, publisher := range sub.publishers.All() {
		publisher.audience.Delete(sub.key)
		if b.config.Mode != message.Routing {
			publisher.Send(&wire.Forget{Subscriber: sub.key.Subscriber, Subscription: sub.key.Subscription, Expired: expired})
			b.replaceMember(publisher, sub)
		}
	}
}

func (s *Session) lookup(request *wire.Lookup) error {
	b := s.broker
	if err := b.config.Terms.Names().CheckFilter(request.Filter); err != nil {
		return s.reply(err)
	}
	const entryOverheadBytes = 16
	reply, size := &wire.Reply{}, 0
	for route := range b.hub.Routes(request.Filter) {
		if !s.Grant.Sees(route.Topic) {
			continue
		}
		found := message.Registration{Topic: route.Topic, Publisher: route.Publisher}
		if publisher := b.sessions.Get(route.Publisher); publisher != nil {
			found.Address = publisher.address
		}
		size += len(found.Topic) + len(found.Address) + entryOverheadBytes
		if len(reply.Found) >= request.Limit || size > maxFoundBytes {
			reply.More = true
			break
		}
		reply.Found = append(reply.Found, found)
	}
	slices.SortFunc(reply.Found, func(x, y message.Registration) int {
		return cmp.Or(cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Publisher, y.Publisher))
	})
	s.Send(reply)
	return nil
}
