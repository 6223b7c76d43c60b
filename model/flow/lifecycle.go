package flow

import (
	"cmp"
	"math"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// A feed exists from when the registry lists its subscription, not from when the
// subscriber dials in. That is why a first message cannot be lost, however slow the
// dial. The feed ends with the subscription, or once it has been both unlisted and
// without a channel for the resume time.

// maxUnlisted bounds the feeds that are kept for expired subscribers. At the limit, a
// subscriber that expires loses its feed at once.
const maxUnlisted = 4096

// PresumedAlive reports whether a flush must wait for the subscriber.
func (f *Feed) PresumedAlive() bool { return f.Attached() || f.env.Now < f.awaitedUntil }

// MarkAbsent notes that a flush has gone on without the subscriber, and reports whether
// that is news.
func (f *Feed) MarkAbsent() bool {
	news := !f.absent
	f.absent = true
	return news
}

// Listed reports whether the registry lists the subscription.
func (f *Feed) Listed() bool { return f.awaitedUntil == machine.Never }

// TrustedUntil returns how long the feed may be served while it is unlisted.
func (f *Feed) TrustedUntil() machine.Time {
	if f.Listed() {
		return machine.Never
	}
	return f.awaitedUntil.Add(f.hub.terms.Trust())
}

// ReachBy returns until when a registration waits for the feed to be attached.
func (f *Feed) ReachBy() machine.Time { return f.aloneSince.Add(f.hub.terms.Reach) }

// Expect creates the feed for a subscription or brings its filters up to date.
// If it fails, nothing has changed.
func (h *Hub) Expect(key FeedKey, spec wire.Spec) error {
	feed := h.feeds.Get(key)
	created := feed == nil
	if created {
		feed = h.NewFeed(key, spec, spec.QueueBytes)
		feed.Spec.Filters, feed.aloneSince = nil, h.env.Now
	}
	if spec.Version >= feed.Spec.Version {
		before := feed.Spec.Filters
		if err := h.refilter(feed, spec.Filters); err != nil {
			return err
		}
		h.reportFilters(before, spec.Filters)
		feed.Spec.Version = spec.Version
	}
	if created {
		h.join(feed)
	}
	feed.Restrict(spec.Within)
	h.feeds.Put(key, feed)
	if !feed.Listed() {
		feed.awaitedUntil, h.relieved = machine.Never, h.relieved || feed.group != nil
		h.unlisted--
	}
	if created && spec.Rejoin {
		for route := range h.Routes(spec.Filters...) {
			feed.announce(route)
		}
	}
	if h.urgentRoutes > 0 {
		for route := range h.Routes(spec.Filters...) {
			if spec.Within.Permits(route.Topic) {
				feed.Prepare(route.Stream)
			}
		}
	}
	if outlet := h.outlets.Get(key.Subscriber); outlet != nil {
		outlet.serve(key.Subscription)
	}
	return nil
}

// refilter gives feed a new set of filters, all or none.
func (h *Hub) refilter(feed *Feed, filters []topic.Filter) error {
	if slices.Equal(filters, feed.Spec.Filters) {
		return nil
	}
	if h.filters == nil {
		// The registry has checked the filters' sizes, by terms that may change.
		h.filters = topic.NewTrie[*Feed](topic.Limits{
			TopicBytes: math.MaxInt, Levels: math.MaxInt, MembersPerFilter: cmp.Or(h.limits.MembersPerFilter, math.MaxInt),
		})
	}
	for _, filter := range feed.Spec.Filters {
		h.filters.Remove(filter, feed)
	}
	old := feed.Spec.Filters
	h.generation++
	h.relieved = true
	for i, filter := range filters {
		if err := h.filters.Add(filter, feed); err != nil {
			feed.Spec.Filters = filters[:i]
			if h.refilter(feed, old) != nil {
				panic("flow: a feed's own filters were refused")
			}
			return err
		}
	}
	feed.Spec.Filters = filters
	return nil
}

// Forget says that the registry has dropped a subscription. If it expired, its feed is
// kept, in case the subscriber comes back.
func (h *Hub) Forget(key FeedKey, expired bool) {
	switch feed := h.feeds.Get(key); {
	case feed == nil:
	case expired && (feed.Attached() || h.unlisted < maxUnlisted):
		h.unlist(feed, h.env.Now)
	default:
		h.remove(feed)
	}
}

// ForgetAll is for a new connection to the registry, which will list the subscriptions
// that it knows again. Other subscribers get a lease to return to it.
func (h *Hub) ForgetAll() {
	for _, feed := range h.feeds.All() {
		if feed.Listed() {
			h.unlist(feed, h.env.Now.Add(h.terms.Lease))
		}
	}
}

func (h *Hub) unlist(feed *Feed, awaitedUntil machine.Time) {
	if feed.Listed() {
		h.unlisted++
	}
	feed.awaitedUntil = awaitedUntil
	feed.startResumeTime()
	feed.env.WakeAt(awaitedUntil)
}

func (f *Feed) startResumeTime() {
	f.aloneSince = f.env.Now
	f.env.WakeAt(f.env.Now.Add(f.hub.terms.Resume))
	if f.group != nil {
		f.env.WakeAt(f.awaitedUntil)
	}
}

func (h *Hub) remove(feed *Feed) {
	if outlet := h.outlets.Get(feed.Key.Subscriber); outlet != nil {
		outlet.drop(feed.Key.Subscription)
	}
	h.reportFilters(feed.Spec.Filters, nil)
	_ = h.refilter(feed, nil) // removing filters cannot fail
	if !feed.Listed() {
		h.unlisted--
	}
	h.feeds.Delete(feed.Key)
	h.leave(feed)
	if h.Owner != nil {
		h.Owner.FeedEnded(feed)
	}
	h.ended++
	h.droppedBefore += feed.Dropped
	feed.Discard(func(*Stream) bool { return false })
	// A route or a flush may still point here, and must find nothing to wait for.
	for _, l := range feed.lanes {
		l.backlog, l.flight, l.flightBytes = Backlog{}, ordered.Ring[Batch]{}, 0
	}
	feed.awaitedUntil, feed.aloneSince = 0, 0
	feed.env.Retire()
}

// Tick implements machine.Part.
func (f *Feed) Tick() {
	f.checkStall()
	if f.Listed() || f.Attached() {
		return
	}
	if !f.env.Due(f.awaitedUntil) {
		return
	}
	f.reportGone()
	if f.env.Due(f.aloneSince.Add(f.hub.terms.Resume)) {
		f.env.Cover("feed.lapsed")
		f.hub.remove(f)
	}
}
