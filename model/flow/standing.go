package flow

import (
	"cmp"
	"math"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// maxOrphans bounds the feeds that are kept for expired subscribers. At the
// limit, one that expires loses its feed at once.
const maxOrphans = 4096

// standing is what the registry and the network say of a feed's subscriber.
//
// A feed exists from the moment that the registry names its subscription, not
// from when the subscriber dials in. That is why a first message cannot be
// lost, however slow the dial. It ends with the subscription, or after the
// resume time with neither the registry's word nor a channel.
type standing struct {
	// orphan is a feed that the registry does not vouch for.
	orphan bool
	// aloneSince is when the feed last lost its channel or the registry's word.
	aloneSince machine.Time
	// excusedAt is when an orphan with no channel stops being waited for.
	excusedAt machine.Time
}

// PresumedAlive reports whether the subscriber is believed to be there, so that a
// flush must wait for it.
func (f *Feed) PresumedAlive() bool {
	return f.Attached() || !f.standing.orphan || f.env.Now < f.standing.excusedAt
}

// TrustedUntil returns how long the feed may go on without the registry's word.
func (f *Feed) TrustedUntil() machine.Time {
	if !f.standing.orphan {
		return machine.Never
	}
	return f.standing.excusedAt.Add(f.hub.terms.Resume)
}

// ReachBy returns until when a registration waits for the feed to be attached.
func (f *Feed) ReachBy() machine.Time { return f.standing.aloneSince.Add(f.hub.terms.Reach) }

// Expect creates the feed for a subscription or brings its filters up to date.
// If it fails, nothing has changed.
func (h *Hub) Expect(key FeedKey, spec wire.Spec) error {
	feed := h.feeds.Get(key)
	created := feed == nil
	if created {
		feed = h.NewFeed(key, spec, spec.QueueBytes)
		feed.Spec.Filters, feed.standing.aloneSince = nil, h.env.Now
	}
	if spec.Version >= feed.Spec.Version {
		if err := h.refilter(feed, spec.Filters); err != nil {
			return err
		}
		feed.Spec.Version = spec.Version
	}
	if !spec.Within.Equal(feed.Spec.Within) {
		feed.Spec.Within, h.relieved = spec.Within, true
		h.generation++
	}
	h.feeds.Put(key, feed)
	h.setOrphan(feed, false)
	if created && spec.Rejoin {
		for route := range h.Routes(spec.Filters...) {
			feed.announce(route)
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
		// The registry has judged the filters' sizes, by terms that may change.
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

// Forget withdraws the registry's word for a subscription. One that expired
// keeps its feed for now, in case the subscriber comes back.
func (h *Hub) Forget(key FeedKey, expired bool) {
	switch feed := h.feeds.Get(key); {
	case feed == nil:
	case expired && (feed.Attached() || h.orphans < maxOrphans):
		h.disown(feed, h.env.Now)
	default:
		h.remove(feed)
	}
}

// ForgetAll is for a new connection to the registry, which will vouch afresh
// for the subscriptions that it knows. The others get a lease to return to it.
func (h *Hub) ForgetAll() {
	for _, feed := range h.feeds.All() {
		if !feed.standing.orphan {
			h.disown(feed, h.env.Now.Add(h.terms.Lease))
		}
	}
}

func (h *Hub) disown(feed *Feed, excusedAt machine.Time) {
	h.setOrphan(feed, true)
	feed.standing.excusedAt = excusedAt
	h.leaveAlone(feed)
	feed.env.WakeAt(excusedAt)
}

func (h *Hub) leaveAlone(feed *Feed) {
	feed.standing.aloneSince = h.env.Now
	feed.env.WakeAt(h.env.Now.Add(h.terms.Resume))
}

func (h *Hub) setOrphan(feed *Feed, orphan bool) {
	switch {
	case orphan && !feed.standing.orphan:
		h.orphans++
	case !orphan && feed.standing.orphan:
		h.orphans--
	}
	feed.standing.orphan = orphan
}

func (h *Hub) remove(feed *Feed) {
	if outlet := h.outlets.Get(feed.Key.Subscriber); outlet != nil {
		outlet.drop(feed.Key.Subscription)
	}
	_ = h.refilter(feed, nil) // removing filters cannot fail
	h.setOrphan(feed, false)
	h.feeds.Delete(feed.Key)
	h.droppedBefore += feed.Dropped
	feed.Discard(func(*Stream) bool { return false })
	// A route or a flush may still point here, and must find nothing to wait for.
	feed.backlog, feed.flight, feed.flightBytes = Backlog{}, flight{}, 0
	feed.standing = standing{orphan: true}
	feed.env.Retire()
}

// Tick implements machine.Part.
func (f *Feed) Tick() {
	f.watch()
	if !f.standing.orphan || f.Attached() {
		return
	}
	if f.env.Due(f.standing.excusedAt) && f.env.Due(f.standing.aloneSince.Add(f.hub.terms.Resume)) {
		f.env.Cover("feed.lapsed")
		f.hub.remove(f)
	}
}
