package edge

import (
	"maps"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
)

// Audit checks the edge and its sessions.
func (e *Local) Audit(a *machine.Audit) {
	a.Require(e.pendingBatch.count == 0, "no batch is left unsent between inputs")
	for s := range e.sessions.All() {
		s.audit(a)
	}
	e.auditDemand(a)
	for _, waiting := range []*sessionSet{&e.held, &e.subscribing} {
		for s := range waiting.All() {
			a.Require(e.sessions.Has(s), "only an open session waits")
		}
	}
	for s := range e.held.All() {
		waits := slices.ContainsFunc(s.fullOutboxes, (*localSession).Full) || len(s.overrun) > 0 || !e.live.Serving()
		a.Require(waits, "a session is held only while it has something to wait for")
	}
	for _, t := range e.trunks.All() {
		a.Require(!t.conn.Closed(), "a trunk ends with its connection")
		for _, l := range t.lanes.All() {
			l.demands.Audit(a)
			canSend := l.hasFrames() || l.demands.Waiting() || l.reportDue || l.sent < l.sendLimit && l.hasMessages()
			a.Require(!l.session.closed && (!canSend || t.conn.Offered(l)), "a lane that can send is taking turns on its trunk")
		}
	}
}

func (e *Local) auditDemand(a *machine.Audit) {
	if e.demand == nil {
		return
	}
	filters := slices.AppendSeq(slices.Clone(e.demand.released), e.live.ObservedFilters())
	for _, feed := range e.live.Hub().Feeds() {
		filters = append(filters, feed.Spec.Filters...)
	}
	for s := range e.sessions.All() {
		for filter := range s.filters.All() {
			if s.demands(filter) {
				filters = append(filters, filter)
			}
		}
	}
	holders := map[string]int{}
	for _, filter := range filters {
		holders[access.LiteralPrefix(filter)]++
	}
	a.Require(maps.Equal(holders, maps.Collect(e.demand.holders.All())), "the edge counts who wants each prefix")
	for s := range e.demand.watchers.All() {
		a.Require(e.sessions.Has(s), "only an open session watches the demand")
	}
}

func (s *localSession) audit(a *machine.Audit) {
	e, nameBytes := s.edge, 0
	for name, st := range s.streams.All() {
		nameBytes += len(name)
		e.live.Hub().AuditRoute(a, &st.Route)
	}
	a.Require(!s.closed && s.nameBytes == nameBytes && s.streams.Len() <= e.terms.Topics, "a session counts its topics, and keeps to their limit")
	a.Require(len(s.overrun) <= int(s.lastStream), "a session lists an overrun stream once")
	filterBytes, longFilters, stems := 0, 0, map[topic.Filter]int{}
	for filter := range s.filters.All() {
		filterBytes += len(filter.Pattern)
		stems[stemOf(filter)]++
		if filter != stemOf(filter) {
			longFilters++
		}
	}
	a.Require(s.filterBytes == filterBytes && s.longFilters == longFilters && maps.Equal(maps.Collect(s.stems.All()), stems), "a session counts its filters")
	a.Require(s.pending.Len() == 0 || e.subscribing.Has(s), "a subscription that waits is watched")
	s.outbox.audit(a)
}

// Audit checks the follower's edge and its sessions.
func (e *Follower) Audit(a *machine.Audit) {
	if e.conn == nil {
		a.Require(e.sessions.Len() == 0 && (e.leader == "" || e.Armed(e.dialAt)), "a follower with no trunk has no session, and an alarm to dial")
		return
	}
	a.Require(e.leader != "" && e.count == 0, "a trunk leads to a leader, and no batch is left unsent between inputs")
	for _, s := range e.sessions.All() {
		a.Require(!s.hasFrames() && !s.reportDue || e.conn.Offered(s), "a lane that can send is taking turns on its trunk")
		s.outbox.audit(a)
	}
	e.pool.Audit(a)
}

func (o *Outbox) audit(a *machine.Audit) {
	if o == nil {
		return
	}
	queued := 0
	for i := range o.chunks.Len() {
		queued += o.chunks.At(i).cost()
	}
	a.Require(o.state.queuedBytes == queued, "an outbox counts its bytes")
	a.Require(o.blocks() || !o.exceeds(o.limits.Bytes), "an outbox that drops keeps to its limit")
	a.Require(!o.Busy() || o.env.Armed(o.writeBegan.Add(o.limits.Stall)), "an outbox has an alarm for its stall")
}
