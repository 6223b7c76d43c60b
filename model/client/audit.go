package client

import (
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Audit checks the client's own state, for the simulator.
func (c *Client) Audit(a *machine.Audit) {
	if c.phase == closed {
		a.Require(c.calls.open.Len()+c.conns.Len() == 0, "a closed client has no call and no connection")
		return
	}
	for _, k := range c.conns.All() {
		k.Audit(a)
	}
	if s := &c.session; s.state == offline {
		a.Require(c.phase >= leaving || c.Armed(s.backoff.dialAt), "a client with no broker has an alarm to dial")
		a.Require(c.phase >= leaving || s.epoch == 0 || s.interrupted, "a client that has lost its broker has said so")
	}
	c.publisher.audit(a)
	c.subscriber.audit(a)
	c.queues.audit(a)
	if o := &c.overlay; o.node != nil {
		o.node.Audit(a)
		o.circuits.Audit(a)
	}
}

func (p *publisher) audit(a *machine.Audit) {
	withdrawing := machine.Count(p.streams.All(), func(pub *publication) bool { return pub.state == draining || pub.state == unregistering })
	a.Require(p.withdrawing == withdrawing, "a publisher counts the topics that it is withdrawing")
	a.Require(len(p.publications) == p.streams.Len()+p.refused.Len(), "a publication is in use or refused")
	for _, pub := range p.streams.All() {
		a.Require(p.publications[pub.Topic] == pub && pub.state < refused, "a stream is of a publication in use")
		a.Require(pub.state != joining || slices.Contains(p.joining, pub), "a joining publication is watched")
		a.Require(!pub.held || p.mode == message.Routing, "only a routing broker holds a stream")
		p.hub.AuditRoute(a, &pub.Route)
	}
	for id, s := range p.subscribers.All() {
		a.Require(s.hello.From == id && !s.conn.Closed(), "a subscriber's entry ends with its connection")
	}
	a.Require(p.mode != message.Routing || len(p.directFeeds()) == 0, "a publisher in routing mode has no feed of its own")
	k, kept := &p.catchUp, 0
	for i := range k.batches.Len() {
		kept += k.batches.At(i).Cost()
	}
	a.Require(k.bytes == kept && (kept == 0 || kept-k.batches.At(0).Cost() < p.config.UplinkBytes), "the catch-up buffer counts its bytes, and keeps to its limit")
	p.hub.Audit(a)
	p.uplink.Audit(a)
}

func (s *subscriber) audit(a *machine.Audit) {
	for id, src := range s.sources.All() {
		a.Require(src.id == id && src.attachments.Len() > 0, "a source is one that some subscription follows")
		for _, tie := range src.attachments.All() {
			a.Require(tie.sub.attachments.Get(id) == tie && tie.sub.state != subEnded, "a source's attachments are of open subscriptions")
		}
		open := machine.Count(src.attachments.All(), func(tie *attachment) bool { return tie.state != detached })
		a.Require(src.channels.Len() == open, "a source has a channel for each attachment that is not detached")
	}
	for _, sub := range s.subscriptions.All() {
		for i := range sub.backlogs {
			sub.backlogs[i].Audit(a)
		}
		a.Require(!sub.awaited || !sub.readable(), "a reader that waits is woken")
		a.Require(sub.confirmed == 0 || s.session.state == ready, "only a broker that is ready has confirmed a subscription")
		a.Require(s.Armed(sub.reportAt), "a subscription has an alarm for its progress report")
		for id, tie := range sub.attachments.All() {
			a.Require(id == 0 || s.sources.Get(id) == tie.source, "an attachment's source is known")
			a.Require(s.Armed(min(tie.reachBy, tie.giveUpAt)), "an attachment has an alarm for its deadlines")
			a.Require(id == 0 || tie.current() || tie.interrupted || tie.reachBy != machine.Never || tie.listing != listed, "a publisher that is out of reach will be reported")
		}
	}
}

func (q *queueClient) audit(a *machine.Audit) {
	pendingBytes := 0
	for i := range q.pending.Len() {
		pendingBytes += q.pending.At(i).Size()
	}
	a.Require(q.pendingBytes == pendingBytes && q.cursor <= q.pending.Len(), "the window of publishes counts its bytes")
	hasWork := q.reporting.Len() > 0 || q.cursor < q.pending.Len() && q.clockAskedOn == 0 || q.commits.ready()
	a.Require(q.state != queuesOpen || !hasWork || q.session.conn.Offered(q), "publishes, commits and reports are taking turns on the link")
	a.Require(q.leases.Len() == machine.Count(q.consumers.All(), func(k *consumer) bool { return k.number != 0 }), "each lease is a consumer's")
	for id, k := range q.reporting.All() {
		a.Require(q.consumers.Has(id) && k.number != 0, "only a consumer with a lease reports")
	}
	for _, k := range q.consumers.All() {
		a.Require(!k.awaited || k.state < failed && (k.buffer.Len() == 0 || !k.NoAck && q.Now >= k.validUntil), "a consumer that waits is woken")
		a.Require(k.buffer.Len() <= k.Prefetch && (k.state != failed || k.number == 0), "a consumer keeps to its prefetch, and has no lease once it has failed")
		a.Require(k.term == 0 || k.leaving() || q.Armed(k.renewAt), "a lease has an alarm for its renewal")
		a.Require(k.held.Len() == 0 || k.state == closing || q.Armed(k.overdueAt), "a held delivery has an alarm for its longest hold")
		committing := machine.Count(k.held.All(), func(d heldDelivery) bool { return q.commits.calls.Has(d.commit) })
		a.Require(k.committing == committing, "a consumer counts the deliveries that wait for a commit to be sent")
	}
}
