package edge

import (
	"example.com/tandem/model/access"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/topic"
)

// Some publishers send only what they have been asked for, by prefix. The leader counts
// who wants each prefix, and tells the sessions that watch.
//
//	sessions' filters ───────┐
//	native subscriptions ────┼─▶ demand ─▶ a watching session ─▶ Demands ─▶ its socket
//	queues' bindings ────────┘                    on a follower: Demands ═▶ Demands
//
// A filter with wildcards stands for the text that begins all its topics. Publishers may
// then send more than is wanted, but never less.

// demand implements broker.DemandWatcher. A broker on which nobody has watched has none.
type demand struct {
	// holders counts the filters behind each prefix.
	holders  ordered.Map[string, int]
	watchers sessionSet
	// incomplete is the watchers that have yet to be told Complete.
	incomplete sessionSet
	// released is the filters that the queues have dropped, which count until the queues are
	// seen to be serving. Queues that stop drop them all, and a publisher that was told so
	// would discard what it should keep for the next leader.
	released []topic.Filter
}

// WatchDemand implements Session.
func (s *localSession) WatchDemand() {
	e := s.edge
	if s.closed {
		return
	}
	if e.demand == nil {
		e.demand = &demand{}
		e.live.WatchDemand(e.demand)
		for other := range e.sessions.All() {
			other.moveDemand(access.Scope{})
		}
	}
	if !e.demand.watchers.Has(s) {
		e.demand.watchers.Put(s, s)
		e.demand.incomplete.Put(s, s)
		s.moveSupply(access.Scope{})
	}
}

// FilterAdded implements broker.DemandWatcher.
func (d *demand) FilterAdded(filter topic.Filter) {
	prefix := access.LiteralPrefix(filter)
	d.holders.Put(prefix, d.holders.Get(prefix)+1)
	d.announce(Demand{Prefix: prefix, Change: Wanted})
}

// FilterRemoved implements broker.DemandWatcher.
func (d *demand) FilterRemoved(filter topic.Filter) {
	prefix := access.LiteralPrefix(filter)
	if left := d.holders.Get(prefix) - 1; left > 0 {
		d.holders.Put(prefix, left)
		return
	}
	d.holders.Delete(prefix)
	d.announce(Demand{Prefix: prefix, Change: Unwanted})
}

// ObserverRemoved implements broker.DemandWatcher.
func (d *demand) ObserverRemoved(filter topic.Filter) { d.released = append(d.released, filter) }

// announce tells only those who may publish under the prefix, since it names topics.
func (d *demand) announce(change Demand) {
	for s := range d.watchers.All() {
		if touches(s.peer.Grant.Publish, PrefixFilter(change.Prefix)) {
			s.handler.Answer(&change)
		}
	}
}

// PrefixFilter returns the filter for one of ZeroMQ's subscriptions.
func PrefixFilter(prefix string) topic.Filter {
	return topic.Filter{Dialect: topic.Prefix, Pattern: prefix}
}

func touches(scope access.Scope, filter topic.Filter) bool {
	return scope.IsAll() || scope.Touches(stemOf(filter))
}

// demands reports whether one of the session's filters counts. One that can bring it nothing does not.
func (s *localSession) demands(filter topic.Filter) bool {
	return s.edge.demand != nil && touches(s.peer.Grant.Subscribe, filter)
}

// Narrows implements broker.Narrowing.
func (*localSession) Narrows() {}

// moveDemand follows a change in what the session may read.
func (s *localSession) moveDemand(before access.Scope) {
	for filter := range s.filters.All() {
		if did, does := touches(before, filter), s.demands(filter); does && !did {
			s.edge.demand.FilterAdded(filter)
		} else if did && !does {
			s.edge.demand.FilterRemoved(filter)
		}
	}
}

// moveSupply follows a change in what a watcher may publish.
func (s *localSession) moveSupply(before access.Scope) {
	for prefix := range s.edge.demand.holders.All() {
		filter := PrefixFilter(prefix)
		if could, can := touches(before, filter), touches(s.peer.Grant.Publish, filter); can && !could {
			s.handler.Answer(&Demand{Prefix: prefix, Change: Wanted})
		} else if could && !can {
			s.handler.Answer(&Demand{Prefix: prefix, Change: Unwanted})
		}
	}
}

// regrantDemand follows a change of the session's grant.
func (s *localSession) regrantDemand(before access.Grant) {
	d := s.edge.demand
	if d == nil {
		return
	}
	if d.watchers.Has(s) {
		s.moveSupply(before.Publish)
	}
	s.moveDemand(before.Subscribe)
}

func (d *demand) stopWatching(s *localSession) {
	if d != nil {
		d.watchers.Delete(s)
		d.incomplete.Delete(s)
	}
}

// advanceDemand waits until the last broker's subscribers have had time to come back, and the queues are loaded.
func (e *Local) advanceDemand() {
	d := e.demand
	if d == nil || !e.live.Serving() || e.queues != nil && !e.queues.Serving() {
		return
	}
	for _, filter := range d.released {
		d.FilterRemoved(filter)
	}
	d.released = nil
	for s := range d.incomplete.All() {
		d.incomplete.Delete(s)
		s.handler.Answer(&Demand{Change: Complete})
	}
}

// WatchDemand implements Session. A leader that does not know the frame cannot say what is
// wanted, so everything is.
func (s *followerSession) WatchDemand() {
	if s.edge.leaderTellsDemand {
		s.send(&WatchDemand{})
	} else if s.handler != nil {
		s.handler.Answer(&Demand{Change: Wanted})
		s.handler.Answer(&Demand{Change: Complete})
	}
}
