package broker

import (
	"iter"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/topic"
)

// DemandWatcher hears of the filters of native subscriptions, for as long as messages are
// kept for them, and of those of every observer that is not Narrowing.
type DemandWatcher interface {
	flow.FilterWatcher
	// ObserverRemoved is FilterRemoved for an observer.
	ObserverRemoved(filter topic.Filter)
}

// Narrowing is an Observer that may want less than its filters match, and so reports its own demand.
type Narrowing interface{ Narrows() }

type observation struct {
	filter   topic.Filter
	observer Observer
}

// WatchDemand tells watcher of the present filters, and of every change from now on.
func (b *Broker) WatchDemand(watcher DemandWatcher) {
	b.demandWatcher = watcher
	b.hub.WatchFilters(watcher)
	for filter := range b.ObservedFilters() {
		watcher.FilterAdded(filter)
	}
}

// ObservedFilters visits the filters of the observers that are not Narrowing.
func (b *Broker) ObservedFilters() iter.Seq[topic.Filter] {
	return func(yield func(topic.Filter) bool) {
		for seen := range b.observations.All() {
			if !yield(seen.filter) {
				return
			}
		}
	}
}

func (b *Broker) addDemand(filter topic.Filter, observer Observer) {
	seen := observation{filter, observer}
	if _, narrows := observer.(Narrowing); narrows || b.observations.Has(seen) {
		return
	}
	b.observations.Put(seen, struct{}{})
	if b.demandWatcher != nil {
		b.demandWatcher.FilterAdded(filter)
	}
}

func (b *Broker) removeDemand(filter topic.Filter, observer Observer) {
	if seen := (observation{filter, observer}); b.observations.Has(seen) {
		b.observations.Delete(seen)
		if b.demandWatcher != nil {
			b.demandWatcher.ObserverRemoved(filter)
		}
	}
}
