package broker

import (
	"iter"
	"math"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// The queues store retained values, and tell the broker of each change in the step in which
// they publish it. A subscription's values are chosen in the step in which its feed begins to
// match, so each change is either among those values or in the feed, and never in both.

// valuePageBytes is the size at which a page takes no more values.
const valuePageBytes = 256 << 10

// retainedValues is each topic's value, and the subscriptions that are owed some.
type retainedValues struct {
	byTopic topic.Index[*wire.Value]
	// loading says that the queues have yet to read the values. Subscriptions wait for
	// that until awaitedUntil, since live messaging must not depend on a disk.
	loading      bool
	awaitedUntil machine.Time
	owed         ordered.Map[flow.FeedKey, *owedValues]
}

// owedValues is the values that matched a subscription's filters when those were new. It lasts
// as long as the feed, and so outlives connections.
type owedValues struct {
	broker *Broker
	feed   *flow.Feed
	// taken is the filters whose values have been chosen.
	taken  []topic.Filter
	values []*wire.Value

	// The rest is about conn, on which the subscription was last stated.
	conn *link.Conn
	// announced is the version that the client waits to see completed, or zero.
	announced uint64
	// paged is how many of the values the unconfirmed page covers.
	paged int
	state pageState
}

type pageState uint8

const (
	pageIdle    pageState = iota
	pageOffered           // waiting for a turn on the link, or for the client's clock
	pageSent
)

// AwaitValues says that LoadValues will follow, unless the disk fails.
func (b *Broker) AwaitValues() { b.retained.loading = true }

// LoadValues gives the broker the stored values. It ignores all but the first call, since
// from then on it is told of each change.
func (b *Broker) LoadValues(values []*wire.Value) {
	if !b.retained.loading {
		return
	}
	b.retained.loading = false
	for _, value := range values {
		b.SetValue(value)
	}
	for _, s := range b.retained.owed.All() {
		s.extend()
		s.offer()
	}
}

// SetValue replaces a topic's value, which must not be changed afterwards.
func (b *Broker) SetValue(value *wire.Value) { b.retained.byTopic.Put(value.Topic, value) }

// ClearValue removes a topic's value.
func (b *Broker) ClearValue(name string) { b.retained.byTopic.Delete(name) }

// Value returns a topic's value, or nil. It may have expired.
func (b *Broker) Value(name string) *wire.Value {
	value, _ := b.retained.byTopic.Get(name)
	return value
}

// Values visits the values that a filter matches, in order of topic. Some may have expired.
func (b *Broker) Values(filter topic.Filter) iter.Seq2[string, *wire.Value] {
	return b.retained.byTopic.Matching(filter)
}

func (b *Broker) awaitsValues() bool { return b.retained.loading && b.Now < b.retained.awaitedUntil }

// tickValues lets subscriptions go on without values that are slow to load.
func (b *Broker) tickValues() {
	if b.retained.loading && b.Due(b.retained.awaitedUntil) {
		for _, s := range b.retained.owed.All() {
			s.offer()
		}
	}
}

// FeedEnded implements the hub's Owner.
func (b *Broker) FeedEnded(feed *flow.Feed) {
	if s := b.retained.owed.Get(feed.Key); s != nil {
		s.conn = nil
		b.retained.owed.Delete(feed.Key)
	}
}

// sendValues follows a Subscribe that has been accepted, and precedes its Reply.
func (b *Broker) sendValues(sub *subscription) {
	if sub.spec.NoRetained || sub.spec.Group != "" || !sub.session.features.Retained() {
		return
	}
	s := b.retained.owed.Get(sub.key)
	if s == nil {
		s = &owedValues{broker: b, feed: b.hub.Feed(sub.key)}
		b.retained.owed.Put(sub.key, s)
	}
	if s.conn != sub.session.conn {
		s.conn, s.announced, s.paged, s.state = sub.session.conn, 0, 0, pageIdle
	}
	s.extend()
	if len(s.values) > s.paged || b.awaitsValues() {
		s.announced = sub.spec.Version
		s.conn.Send(&wire.Retaining{Subscription: sub.key.Subscription, Version: s.announced})
	}
	s.offer()
}

// extend chooses the values that only new filters match, and drops those that none does.
func (s *owedValues) extend() {
	spec, table, before := &s.feed.Spec, &s.broker.retained, s.taken
	if table.loading {
		return
	}
	s.taken = spec.Filters
	if table.byTopic.Len()+len(s.values) == 0 || slices.Equal(before, spec.Filters) {
		return
	}
	matches, matched := matcher(spec.Filters), matcher(before)
	unsent := slices.DeleteFunc(s.values[s.paged:], func(v *wire.Value) bool { return !matches(v.Topic) })
	s.values = s.values[:s.paged+len(unsent)]
	chosen, known := map[*wire.Value]bool{}, map[topic.Filter]bool{}
	for _, filter := range before {
		known[filter] = true
	}
	for _, filter := range spec.Filters {
		if known[filter] {
			continue
		}
		for name, value := range table.byTopic.Matching(filter) {
			if !chosen[value] && !matched(name) && spec.Within.Permits(name) {
				chosen[value], s.values = true, append(s.values, value)
			}
		}
	}
}

// matcher is topic.AnyMatches for many topics, at a cost that does not grow with the filters.
func matcher(filters []topic.Filter) func(name string) bool {
	trie := topic.NewTrie[bool](topic.Limits{TopicBytes: math.MaxInt, Levels: math.MaxInt, MembersPerFilter: math.MaxInt})
	for _, filter := range filters {
		_ = trie.Add(filter, true) // The registry has checked the filters.
	}
	return func(name string) bool { return len(trie.Match(name, nil)) > 0 }
}

func (s *owedValues) offer() {
	owed := len(s.values) > 0 || s.announced != 0 && !s.broker.awaitsValues()
	if owed && s.state == pageIdle && s.conn != nil && !s.conn.Closed() {
		s.state = pageOffered
		s.conn.Offer(s)
	}
}

// Fill implements link.Source. Permissions are applied again, since they may have changed.
func (s *owedValues) Fill(on *link.Link, out *machine.Outgoing) bool {
	if s.conn == nil || on != s.conn.Link || s.state != pageOffered {
		return false
	}
	b, spec := s.broker, &s.feed.Spec
	page, room := wire.Values{Subscription: spec.Subscription}, min(b.Limit(valuePageBytes), spec.QueueBytes)
	covered := 0
	for ; covered < len(s.values) && room > 0; covered++ {
		value := *s.values[covered]
		if !spec.Within.Permits(value.Topic) || value.Ends != 0 && value.Ends <= b.Wall() || !value.Record.Fits(b.config.Terms.PayloadBytes) {
			continue
		}
		if value.Ends != 0 {
			if !on.KnowsClock() {
				on.AwaitClock(s)
				return false
			}
			value.Ends = on.PeerTime(b.Now + machine.Time(value.Ends-b.Wall()))
		}
		page.Values, room = append(page.Values, value), room-value.Cost()
	}
	if covered == len(s.values) {
		page.Completes, s.announced = s.announced, 0
	}
	s.paged, s.state = covered, pageSent
	out.Buffer = wire.Append(out.Buffer, &page)
	return true
}

// ClockKnown implements link.ClockWaiter.
func (s *owedValues) ClockKnown() {
	if s.state == pageOffered {
		s.state = pageIdle
		s.offer()
	}
}

func (s *Session) moreValues(frame *wire.MoreValues) {
	owed := s.broker.retained.owed.Get(flow.FeedKey{Subscriber: s.ID, Subscription: frame.Subscription})
	if owed == nil || owed.conn != s.conn || owed.state != pageSent {
		return
	}
	clear(owed.values[:owed.paged])
	owed.values, owed.paged, owed.state = owed.values[owed.paged:], 0, pageIdle
	if len(owed.values) == 0 {
		owed.values = nil
	}
	owed.offer()
}

func (b *Broker) auditValues(a *machine.Audit) {
	for key, s := range b.retained.owed.All() {
		a.Require(b.hub.Feed(key) == s.feed, "the values that a subscription is owed end with its feed")
		a.Require(len(s.values) == 0 || s.state != pageIdle || s.conn.Closed(), "retained values that are owed are on their way")
	}
}
