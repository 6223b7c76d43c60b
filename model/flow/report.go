package flow

import "example.com/tandem/model/wire"

// Report describes the feed for an operator.
func (f *Feed) Report() wire.FeedReport {
	return wire.FeedReport{
		Subscriber: f.Key.Subscriber, Subscription: f.Key.Subscription,
		QueuedBytes: uint32(f.QueuedBytes()), Dropped: f.Dropped,
		Attached: f.Attached(), Holding: f.Holding(), Stalled: f.Stalled(),
	}
}

// Dropped counts what overflow has discarded in every feed that the hub has had.
func (h *Hub) Dropped() uint64 {
	dropped := h.droppedBefore
	for _, feed := range h.feeds.All() {
		dropped += feed.Dropped
	}
	return dropped
}
