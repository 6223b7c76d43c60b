package client

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// tickReminders asks the broker to pair this publisher again with the subscriptions that
// are still owed messages on withdrawn topics.
//
// A broker pairs by the topics that are registered now. After an expiry or a restart it
// would therefore never list such a feed, and the messages would lapse with it. The request
// is repeated each heartbeat, since the subscriber may come back later than the publisher.
func (p *publisher) tickReminders() {
	// The registrations go first, because only they can say that a subscriber was late.
	registered := p.session.state == ready && p.rejoining == 0
	if !registered || p.mode == message.Routing || p.phase >= leaving || p.overlay.departure >= awaitingRelease || p.Now < p.remindAt {
		return
	}
	p.remindAt = p.Now.Add(p.terms.Heartbeat)
	for key, feed := range p.hub.Feeds() {
		if feed.Listed() {
			continue
		}
		named := map[string]bool{}
		for batch := range feed.Unconfirmed() {
			if p.session.conn.Pending() >= requestBytes {
				return
			}
			if topic := batch.Stream.Topic; !named[topic] && !p.streams.Has(batch.Stream.Number) {
				named[topic] = true
				p.session.conn.Send(&wire.Remind{Subscriber: key.Subscriber, Subscription: key.Subscription, Topic: topic, Address: p.listener.address})
			}
		}
	}
}
