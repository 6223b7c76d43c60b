package broker

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// pair records that a publisher matches a subscription, and reports whether
// the pair is new. A pair lasts until one side ends, even if the topic that made
// it is unregistered: short-lived topics then cost no dials.
func (b *Broker) pair(publisher *Session, sub *subscription, topic string) bool {
	if sub.publishers.Has(publisher.ID) {
		return false
	}
	if b.servesGroupAlready(publisher, sub, topic) {
		// This member may have been the chosen one before an outage, and still have a channel.
		sub.session.Send(&wire.Dismiss{Subscription: sub.key.Subscription, Publisher: publisher.ID, Replaced: true})
		return false
	}
	sub.publishers.Put(publisher.ID, publisher)
	publisher.audience.Put(sub.key, sub)
	return true
}

// introduce tells each side of a pair about the other. Both notices go ahead of
// the reply to whichever request made the pair, on the same connection, so
// whoever registered second knows of the first before their call returns.
func (b *Broker) introduce(publisher *Session, sub *subscription, late bool) {
	notice := &wire.Introduce{
		Subscription: sub.key.Subscription, Version: sub.spec.Version,
		Publisher: publisher.ID, Sender: publisher.Identity, Name: publisher.Name,
	}
	if b.config.Mode == message.Routing {
		// The publisher's messages from before its late registration are still on its
		// uplink, unless it sent them directly, under an earlier broker in another mode.
		notice.Absent, notice.Late = publisher.conn == nil, late && publisher.listened
	} else {
		notice.Address, notice.Late = publisher.address, late
		notice.Node = uint64(b.ring.Node(publisher.ID))
		notice.Within = directBounds(sub.session, publisher)
		publisher.Send(&wire.Expect{Subscriber: sub.key.Subscriber, Spec: sub.specFor(publisher), Name: sub.session.Name})
	}
	sub.session.Send(notice)
}

// remind makes the pair that a registration of the topic would make, under the same checks.
func (s *Session) remind(reminder *wire.Remind) {
	b := s.broker
	sub := b.subscription(flow.FeedKey{Subscriber: reminder.Subscriber, Subscription: reminder.Subscription})
	if b.config.Mode == message.Routing || sub == nil || b.checkPublisher(s, reminder.Topic, reminder.Address) != nil {
		return
	}
	if sub.spec.Matches(reminder.Topic) && b.pair(s, sub, reminder.Topic) {
		b.Cover("broker.reminded")
		s.address = reminder.Address
		b.introduce(s, sub, false)
	}
}

// reintroduce repeats a publisher's introductions when its connection comes or
// goes. Notices may have been lost with the old one.
func (b *Broker) reintroduce(publisher *Session) {
	for _, sub := range publisher.audience.All() {
		b.introduce(publisher, sub, false)
	}
}

// dismissExpired tells a subscription that has come back of the expired publishers whose
// messages wait in its feed. It may have missed both their introduction and their end.
func (b *Broker) dismissExpired(sub *subscription) {
	told := map[message.PeerID]bool{}
	for batch := range b.hub.Feed(sub.key).Unconfirmed() {
		id := batch.Stream.Publisher
		if told[id] || b.sessions.Has(id) || b.expired.Get(id) == (uplinkEnd{}) {
			continue
		}
		told[id] = true
		sub.session.Send(&wire.Introduce{Subscription: sub.key.Subscription, Version: sub.spec.Version, Publisher: id, Sender: batch.Stream.Sender, Absent: true})
		sub.session.Send(&wire.Dismiss{Subscription: sub.key.Subscription, Publisher: id})
	}
}
