package client

import (
	"cmp"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// handleRevoke ends what the broker's new rules forbid, so that the caller learns why.
// The broker and the client's peers enforce those rules whatever the client does.
func (c *Client) handleRevoke(frame *wire.Revoke) {
	cause := cmp.Or(frame.Reason.Err(), message.ErrDenied)
	switch {
	case frame.Stream != 0:
		if pub := c.publisher.streams.Get(frame.Stream); pub != nil {
			pub.revoke(cause)
		}
	case frame.Subscription != 0:
		if sub := c.subscriber.subscriptions.Get(frame.Subscription); sub != nil {
			sub.revoke(frame.Filters, cause)
		}
	default:
		c.logOut(cause)
	}
}

// logOut ends everything. The client goes on dialling, since its login may be restored,
// and until then refuses new work for the same cause.
func (c *Client) logOut(cause error) {
	c.session.loggedOut = cause
	c.publisher.dropSubscribers(cause)
	for _, pub := range c.publisher.streams.All() {
		pub.revoke(cause)
	}
	for _, sub := range c.subscriber.subscriptions.All() {
		sub.revoke(sub.spec.Filters, cause)
	}
	for _, k := range c.queues.consumers.All() {
		k.revoke(cause)
	}
	c.queues.end(cause)
	c.overlay.reset()
}

// revoke strands the publication's unconfirmed messages, which a flush then reports.
func (pub *publication) revoke(cause error) {
	p := pub.publisher
	if pub.state >= unregistering {
		return
	}
	if p.unconfirmed == nil {
		p.countUnconfirmedByStream()
	}
	p.uplinkHasRevoked = p.uplinkHasRevoked || p.uplink.Attached()
	p.stranded += p.unconfirmed[pub.Stream]
	pub.refuse(cause)
}

// countUnconfirmedByStream goes by the feed that lacks most of each.
func (p *publisher) countUnconfirmedByStream() {
	feeds := p.directFeeds()
	if p.uplink.Attached() { // Otherwise the uplink's messages are counted as they are discarded.
		feeds = append(feeds, p.uplink)
	}
	p.unconfirmed = map[*flow.Stream]uint64{}
	for _, feed := range feeds {
		lacks := map[*flow.Stream]uint64{}
		for batch := range feed.Unconfirmed() {
			if !batch.Type.IsMark() {
				lacks[batch.Stream] += batch.Count
				p.unconfirmed[batch.Stream] = max(p.unconfirmed[batch.Stream], lacks[batch.Stream])
			}
		}
	}
}

// discardEnded removes from the uplink the messages of streams that have ended, and counts them.
func (p *publisher) discardEnded() uint64 {
	return p.uplink.Discard(func(s *flow.Stream) bool { return p.streams.Has(s.Number) })
}

func (p *publisher) strandRefused() {
	if p.uplinkHasRefused {
		p.uplinkHasRefused = false
		p.stranded += p.discardEnded()
	}
}

// discardRevoked follows the loss of the broker. Only the connection on which a stream
// was revoked tolerates that stream's batches.
func (p *publisher) discardRevoked() {
	if p.uplinkHasRevoked {
		p.uplinkHasRevoked = false
		p.discardEnded()
	}
}

// revoke removes filters, and reports that as an interruption. If none is left, the
// subscription ends.
func (sub *subscription) revoke(filters []topic.Filter, cause error) {
	s := sub.subscriber
	if rest := without(sub.spec.Filters, filters); len(rest) > 0 {
		s.Cover("subscriber.filters-revoked")
		sub.accepted = without(sub.accepted, filters)
		sub.setFilters(rest)
		sub.toBroker().reportUnknownLoss(cause.Error())
		return
	}
	s.Cover("subscriber.revoked")
	subscribing := s.calls.open.Has(sub.id())
	for _, call := range s.calls.polled.All() {
		if call.Subscription == sub.id() {
			s.calls.finish(call, cause)
		}
	}
	s.unsubscribe(sub.id())
	if !subscribing {
		s.revoked.Put(sub.id(), cause)
	}
}

func (k *consumer) revoke(cause error) {
	if k.state <= consuming {
		k.dropLease(inDoubtIf(true, cause))
		k.fail(cause)
	}
}
