package flow

import (
	"slices"

	"example.com/tandem/model/machine"
)

// Audit checks the hub and its feeds.
func (h *Hub) Audit(a *machine.Audit) {
	a.Require(h.unlisted == machine.Count(h.feeds.All(), func(f *Feed) bool { return !f.Listed() }), "a hub counts its unlisted feeds")
	for key, feed := range h.feeds.All() {
		feed.Audit(a)
		outlet := h.outlets.Get(key.Subscriber)
		a.Require(!feed.Attached() || outlet != nil && outlet.serving.Get(feed.channel) == feed, "an attached feed is in its outlet")
		lapsesAt := max(feed.awaitedUntil, feed.aloneSince.Add(h.terms.Resume))
		a.Require(feed.Attached() || feed.env.Armed(lapsesAt), "an unlisted feed has an alarm for its end")
	}
	for _, g := range h.groups.All() {
		a.Require(g.members.Len() > 0 && h.feeds.Get(g.members.At(0).Key) == g.members.At(0), "a group ends with its last member")
	}
	for _, outlet := range h.outlets.All() {
		a.Require(!outlet.link.Closed(), "an outlet ends with its link")
		for _, feed := range outlet.serving.All() {
			a.Require(h.feeds.Get(feed.Key) == feed && feed.link == outlet.link, "an outlet serves the hub's feeds, on its own link")
		}
	}
	h.Pool.Audit(a)
}

// AuditRoute checks that an open route leads to exactly the feeds that match it.
func (h *Hub) AuditRoute(a *machine.Audit, route *Route) {
	others, _ := h.routes.Get(route.Topic)
	a.Require(slices.Contains(others, route), "an open route is in the hub's index")
	if route.generation != h.generation {
		return
	}
	matching := machine.Count(h.feeds.All(), func(f *Feed) bool { return f.Spec.Matches(route.Topic) })
	stray := slices.ContainsFunc(route.targets, func(f *Feed) bool { return !f.Spec.Matches(route.Topic) })
	a.Require(matching == len(route.targets) && !stray, "a route's targets are the feeds that match it")
}

// Audit checks a feed, which need not be one of a hub's.
func (f *Feed) Audit(a *machine.Audit) {
	for _, l := range f.lanes {
		l.audit(a)
	}
	a.Require(int64(f.Dropped) >= 0, "a feed's count of dropped messages only rises")
	a.Require((f.group != nil) == (f.Spec.Group != "") && (f.group == nil || f.hub.groups.Get(f.Spec.Group).members.Has(f.Key)), "a member's feed is in its group")
}

func (l *lane) audit(a *machine.Audit) {
	f, ch, inFlight, sent := l.feed, &l.channel, 0, 0
	for i := range l.flight.Len() {
		inFlight += l.flight.At(i).Cost()
		if i < ch.cursor {
			sent = inFlight
		}
		l.flight.At(i).audit(a)
	}
	a.Require(l.flightBytes == inFlight && ch.sent-ch.confirmed == uint64(sent), "a feed counts its bytes in flight")
	a.Require(inFlight == 0 || f.hub.closing || inFlight-l.lastCost < f.flightLimit, "a feed keeps to its limit in flight")
	a.Require(ch.state != opened || !l.canResend() && !l.canSendNext() || f.link.Offered(l), "a feed that can send is taking turns on its link")
	a.Require(!l.holding() || f.Spec.Stall == NoStall || l.wouldLag() || f.env.Armed(f.env.Now.Add(f.Spec.Stall)), "a feed that holds publishers back has an alarm for its stall")
	l.backlog.Audit(a)
}

// Audit checks a backlog.
func (b *Backlog) Audit(a *machine.Audit) {
	bytes, holes, expendable, expendableBytes := 0, 0, 0, 0
	for i := range b.batches.Len() {
		batch := b.batches.At(i)
		if batch.Stream == nil {
			holes++
			continue
		}
		bytes += batch.Cost()
		batch.audit(a)
		a.Require(!b.conflate || !batch.IsBundle(), "conflation keeps no bundle")
		if batch.expendable {
			a.Require(expendable < b.expendable.Len() && *b.expendable.At(expendable) == b.popped+uint64(i), "a backlog knows where its expendable batches are")
			expendable, expendableBytes = expendable+1, expendableBytes+batch.Cost()
		}
		a.Require(!b.conflate || batch.Count == 1 && b.newest[batch.Stream.Topic] == b.popped+uint64(i), "conflation keeps one message for each topic")
	}
	a.Require(b.bytes == bytes && b.holes == holes && b.expendableBytes == expendableBytes, "a backlog counts its bytes and its holes")
	a.Require(b.marks.queue.Len() <= b.marks.limit && len(b.marks.newest) <= b.marks.queue.Len(), "a backlog keeps to its limit on marks")
}

func (b *Batch) audit(a *machine.Audit) {
	a.Require(b.Buffer == nil || b.Buffer.references > 0, "a queued batch holds its buffer")
}

// Audit checks a pool.
func (p *Pool) Audit(a *machine.Audit) {
	idle := 0
	for _, class := range p.free {
		for _, buffer := range class {
			idle += buffer.memory()
			a.Require(buffer.references == 0, "an idle buffer has no holder")
		}
	}
	a.Require(p.bytes == idle && idle <= maxPoolBytes, "a pool counts its idle bytes, and keeps to its limit")
}
