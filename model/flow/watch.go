package flow

import "example.com/tandem/model/topic"

// FilterWatcher hears of each filter that a feed gains or loses.
type FilterWatcher interface {
	FilterAdded(filter topic.Filter)
	FilterRemoved(filter topic.Filter)
}

// WatchFilters tells watcher of the filters that the feeds have, and of every change from now on.
func (h *Hub) WatchFilters(watcher FilterWatcher) {
	h.watcher = watcher
	for _, feed := range h.feeds.All() {
		h.reportFilters(nil, feed.Spec.Filters)
	}
}

// reportFilters gives the additions first, so that a topic which both sets match never lapses.
func (h *Hub) reportFilters(before, after []topic.Filter) {
	if h.watcher == nil {
		return
	}
	unmatched := map[topic.Filter]int{}
	for _, filter := range before {
		unmatched[filter]++
	}
	for _, filter := range after {
		if unmatched[filter] > 0 {
			unmatched[filter]--
		} else {
			h.watcher.FilterAdded(filter)
		}
	}
	for _, filter := range before {
		if unmatched[filter] > 0 {
			unmatched[filter]--
			h.watcher.FilterRemoved(filter)
		}
	}
}
