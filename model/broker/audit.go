package broker

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
)

// Audit checks the registry against itself and against the hub.
func (b *Broker) Audit(a *machine.Audit) {
	if b.phase == stopped {
		return
	}
	a.Require(b.sessions.Len() <= b.mostClients, "the broker keeps to its limit on clients")
	b.auditUsers(a)
	a.Require(b.phase != inGrace || b.graceExtended || b.Armed(b.graceEnds), "the broker has an alarm for the end of its grace")
	for _, s := range b.sessions.All() {
		s.audit(a)
	}
	for key, feed := range b.hub.Feeds() {
		a.Require(feed.Listed() == (b.subscription(key) != nil), "the hub lists the registry's subscriptions")
	}
	b.auditValues(a)
	b.hub.Audit(a)
	b.ring.Audit(a)
}

func (s *Session) audit(a *machine.Audit) {
	b, filters := s.broker, 0
	if s.conn == nil {
		a.Require(s.env.Armed(s.heard.Add(b.config.Terms.Lease)), "a session with no connection has an alarm for its expiry")
	} else {
		a.Require(!s.uplink.Unconfirmed() || s.env.Armed(b.Now.Add(b.config.Terms.Heartbeat)), "an uplink will be confirmed within a heartbeat")
	}
	for urgency, counted := range s.overruns {
		overruns := machine.Count(b.held.All(), func(r *registration) bool {
			return r.session == s && int(r.Urgency) == urgency && r.pressure == flow.Overrun
		})
		a.Require(counted == overruns, "a session counts its overruns")
	}
	for _, r := range s.registrations.All() {
		a.Require(b.held.Has(r.StreamKey) == (r.pressure != flow.Free), "the broker knows whom it holds back")
		b.hub.AuditRoute(a, &r.Route)
	}
	for key, sub := range s.subscriptions.All() {
		filters += len(sub.spec.Filters)
		a.Require(b.hub.Feed(sub.key) != nil && key == sub.key.Subscription, "a subscription has a feed")
		for id, publisher := range sub.publishers.All() {
			a.Require(b.sessions.Get(id) == publisher && publisher.audience.Has(sub.key), "a subscription's publishers know of it")
		}
	}
	a.Require(b.intending.Has(s.ID) != s.intent.prefixes.IsEmpty(), "the broker knows who has an intent")
	a.Require(s.filters == filters, "a session counts its filters")
	for key, sub := range s.audience.All() {
		a.Require(b.subscription(key) == sub && sub.publishers.Has(s.ID), "a publisher's audience knows of it")
	}
}
