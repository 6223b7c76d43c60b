package flow

import (
	"iter"
	"math"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

const (
	// overrunBytes is how far past its limit a feed may be pushed, by batches that
	// were on their way when it filled, before their publishers lose all credit.
	overrunBytes = 4 << 20
	// maxOverrunBytes is how far past its limit a feed may be pushed at all. Beyond
	// it the oldest messages go, with a gap, whatever the policy.
	maxOverrunBytes = 256 << 20
	// maxUplinkMarks is never reached. An uplink discards each stream's oldest messages,
	// whose marks merge, so the limit on topics bounds them.
	maxUplinkMarks = math.MaxInt
)

// Limits are a hub's own settings. The rest come with wire.Terms.
type Limits struct {
	// MembersPerFilter bounds the subscriptions that share one filter. Zero
	// leaves that to the broker.
	MembersPerFilter int
	// Marks bounds the separate losses that a feed keeps count of.
	Marks int
	// Relays says that the hub's messages come from other publishers, as the broker's do.
	Relays bool
}

// Hub is a source of messages: it matches streams to feeds and serves the
// subscribers that attach. The broker has one, and so does every client, for
// direct mode.
type Hub struct {
	Pool Pool
	// Owner, unless it is nil, hears of each feed that ends.
	Owner interface{ FeedEnded(*Feed) }

	// watcher is nil unless WatchFilters has been called.
	watcher FilterWatcher

	env    *machine.Env
	terms  *wire.Terms
	limits Limits

	feeds   ordered.Map[FeedKey, *Feed]
	filters *topic.Trie[*Feed]
	routes  *topic.Index[[]*Route]
	outlets ordered.Map[message.PeerID, *Outlet]
	groups  ordered.Map[string, *group]
	// generation rises when filters changes, which outdates routes' targets.
	generation uint64
	// unlisted counts the feeds whose subscriptions the registry does not list.
	unlisted     int
	urgentRoutes int
	// relieved says that pressure may have eased since the last TakeRelief.
	relieved bool
	closing  bool
	scratch  []*Feed
	spreader
	// ended counts the feeds that are gone, and droppedBefore what they had discarded.
	ended, droppedBefore uint64
}

// Route is a stream that enters at this hub. It is meant to be a part of its owner's struct, for
// the reason that TopicRoom gives, and must not be copied once it is open.
type Route struct {
	*Stream
	stream Stream
	topic  TopicRoom
	// Next is the sequence number after the last that went through.
	Next uint64
	// Fresh is the first sequence number that no earlier source can have given to a group.
	Fresh uint64

	// targets is the feeds that match, and groups is those among them that are members, by group.
	targets    []*Feed
	groups     [][]*Feed
	generation uint64
	// firstTarget is the memory of targets, unless there are several.
	firstTarget [1]*Feed
}

// NewHub returns an empty hub.
func NewHub(env *machine.Env, terms *wire.Terms, limits Limits) *Hub {
	return &Hub{env: env, terms: terms, limits: limits, generation: 1}
}

// NewFeed returns a feed that shares the hub's pool but not its matching or
// its life cycle. A client's uplink is one.
func (h *Hub) NewFeed(key FeedKey, spec wire.Spec, flightBytes int) *Feed {
	f := &Feed{
		Key: key, Spec: spec, hub: h, number: h.ended,
		flightLimit: flightBytes, waitingSince: machine.Never, awaitedUntil: machine.Never,
	}
	f.env = h.env.NewPart(f)
	f.addLane()
	return f
}

// Feed returns the feed for key, or nil.
func (h *Hub) Feed(key FeedKey) *Feed { return h.feeds.Get(key) }

// Feeds visits every feed.
func (h *Hub) Feeds() iter.Seq2[FeedKey, *Feed] { return h.feeds.All() }

// OpenRoute fills in a new route for stream, and adds it.
func (h *Hub) OpenRoute(route *Route, stream Stream) {
	if h.routes == nil {
		h.routes = topic.NewIndex[[]*Route]()
	}
	stream.Topic = Keep(&route.topic, stream.Topic)
	route.stream, route.Stream, route.targets = stream, &route.stream, route.firstTarget[:0]
	routes := h.routes.Slot(stream.Topic)
	*routes = append(*routes, route)
	if stream.Urgency > 0 {
		h.Targets(route)
		h.urgentRoutes++
	}
}

// CloseRoute removes a route. Its batches stay in the feeds.
func (h *Hub) CloseRoute(route *Route) {
	routes, _ := h.routes.Get(route.Topic)
	if route.Urgency > 0 {
		h.urgentRoutes--
	}
	routes = slices.DeleteFunc(routes, func(r *Route) bool { return r == route })
	if len(routes) > 0 {
		h.routes.Put(route.Topic, routes)
	} else {
		h.routes.Delete(route.Topic)
	}
}

// Routes visits the routes that filters match, once for each filter that does.
func (h *Hub) Routes(filters ...topic.Filter) iter.Seq[*Route] {
	return func(yield func(*Route) bool) {
		if h.routes == nil {
			return
		}
		for _, filter := range filters {
			for _, routes := range h.routes.Matching(filter) {
				for _, route := range routes {
					if !yield(route) {
						return
					}
				}
			}
		}
	}
}

// TopicsFrom visits the topics that filter matches and that are not less than from, in byte order,
// each with its routes. The slice is the hub's own.
func (h *Hub) TopicsFrom(filter topic.Filter, from string) iter.Seq2[string, []*Route] {
	if h.routes == nil {
		return func(func(string, []*Route) bool) {}
	}
	return h.routes.MatchingFrom(filter, from)
}

// Topics returns how many topics have a route.
func (h *Hub) Topics() int {
	if h.routes == nil {
		return 0
	}
	return h.routes.Len()
}

// HasTopic reports whether a topic has a route.
func (h *Hub) HasTopic(name string) (has bool) {
	if h.routes != nil {
		_, has = h.routes.Get(name)
	}
	return has
}

// Targets returns the feeds that match route. The slice is the route's own.
func (h *Hub) Targets(route *Route) []*Feed {
	if route.generation != h.generation {
		h.match(route)
	}
	return route.targets
}

func (h *Hub) match(route *Route) {
	if h.filters == nil {
		return
	}
	clear(route.targets)
	route.targets = h.filters.Match(route.Topic, route.targets[:0])
	route.targets = slices.DeleteFunc(route.targets, func(f *Feed) bool { return !f.Spec.Within.Permits(route.Topic) })
	route.generation, route.groups = h.generation, nil
	if h.groups.Len() > 0 {
		route.groups = groupsOf(route.targets)
	}
	for _, feed := range route.targets {
		feed.Prepare(route.Stream)
	}
}

// Matches reports whether any feed's filters match a topic.
func (h *Hub) Matches(name string) bool {
	if h.feeds.Len() == 0 || h.filters == nil {
		return false
	}
	found := h.filters.Match(name, h.scratch)
	clear(found)
	h.scratch = found[:0]
	return len(found) > 0
}

// HasGroups reports whether any feed is a member of a group.
func (h *Hub) HasGroups() bool { return h.groups.Len() > 0 }

// Groups returns the names of the groups that match route.
func (h *Hub) Groups(route *Route) (names []string) {
	h.Targets(route)
	for _, members := range route.groups {
		names = append(names, members[0].group.name)
	}
	return names
}

// Send queues a batch on every feed that matches its route, or on one of each group.
func (h *Hub) Send(route *Route, batch Batch) {
	route.Next = max(route.Next, batch.Sequence+batch.Count)
	for _, feed := range h.Targets(route) {
		if feed.group == nil {
			feed.Push(batch)
		}
	}
	shareAmongGroups(route, batch)
}

func shareAmongGroups(route *Route, batch Batch) {
	for _, members := range route.groups {
		if batch.Sequence < route.Fresh {
			withhold(members)
		} else {
			share(members, batch)
		}
	}
}

// Announce tells a route's subscribers its next sequence number, so that those that
// followed the stream at another source can count what they missed.
func (h *Hub) Announce(route *Route) {
	for _, feed := range h.Targets(route) {
		feed.announce(route)
	}
}

// AnnounceAgain is Announce for a stream that this hub has had before, for subscribers
// that came back while it was away. A position goes ahead of the backlog, so a feed that
// still has some of the stream must not get one, and needs none.
func (h *Hub) AnnounceAgain(route *Route) {
	for _, feed := range h.Targets(route) {
		if !feed.laneFor(route.Stream).backlog.Contains(route.StreamKey) {
			feed.announce(route)
		}
	}
}

func (f *Feed) announce(route *Route) {
	if route.Next > 1 && f.Spec.Within.Permits(route.Topic) && f.group == nil { // A member follows no stream whole.
		l := f.laneFor(route.Stream)
		l.backlog.Mark(Batch{Stream: route.Stream, Type: wire.BatchPosition, Sequence: route.Next})
		l.offer()
	}
}

// Wanted reports whether a subscription that has not expired matches route.
func (h *Hub) Wanted(route *Route) bool {
	return slices.ContainsFunc(h.Targets(route), (*Feed).PresumedAlive)
}

// Relieve says that pressure from outside the hub may have eased.
func (h *Hub) Relieve() { h.relieved = true }

// TakeRelief reports whether any pressure may have eased since the last call.
func (h *Hub) TakeRelief() bool {
	relieved := h.relieved
	h.relieved = false
	return relieved
}

// TrimPool is called on each Tick, and frees the buffers that have lain idle.
func (h *Hub) TrimPool() { h.Pool.trim(h.env.Now, h.terms.Heartbeat/2) }

// BeginClosing flushes every feed. From now on a subscriber that stalls gets
// marks in place of the messages that it has no room for.
func (h *Hub) BeginClosing() {
	h.closing = true
	for _, feed := range h.feeds.All() {
		feed.Flush()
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
