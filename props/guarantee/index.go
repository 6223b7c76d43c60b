package guarantee

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/history"
)

type span = history.Span

// indexed is a history with the indexes that the checkers share.
type indexed struct {
	*history.History
	Tally
	bound      time.Duration
	publishers map[message.PeerID]*publisher
	readers    []*reader
}

// publisher is a client with the messages that Publish took.
type publisher struct {
	*history.Client
	bySequence map[uint64]*history.Publish
	byTopic    map[string][]*history.Publish
	topics     []string
	// newest is the sequence number of its last message.
	newest uint64
	// evictsFrom is when it first asked for more topics than it may have, or Never.
	evictsFrom    history.Time
	interruptions interruptions
}

// reader is a subscription with all that concerns it.
type reader struct {
	*history.Subscription
	client        *history.Client
	interruptions interruptions
	streams       []*stream
}

// interruption lasts from an Interrupted event to the Resumed event that ends it.
type interruption struct {
	span
	peer  message.PeerID
	cause string
}

type interruptions []interruption

// overlap reports whether an interruption of peer overlaps when.
func (all interruptions) overlap(peer message.PeerID, when span) bool {
	return slices.ContainsFunc(all, func(i interruption) bool { return i.peer == peer && i.Overlaps(when) })
}

func index(h *history.History) *indexed {
	e := &indexed{History: h, bound: history.Bound(h.Terms), publishers: map[message.PeerID]*publisher{}}
	for _, client := range h.Clients {
		e.publishers[client.ID] = newPublisher(client, h.Terms.Topics)
	}
	for _, client := range h.Clients {
		for _, sub := range client.Subscriptions {
			r := &reader{Subscription: sub, client: client, interruptions: interruptionsIn(sub.Seen)}
			r.streams = e.streamsOf(r)
			e.readers = append(e.readers, r)
		}
	}
	return e
}

func newPublisher(client *history.Client, maxTopics int) *publisher {
	p := &publisher{
		Client: client, evictsFrom: overLimitAt(client, maxTopics), interruptions: interruptionsIn(client.Events),
		bySequence: map[uint64]*history.Publish{}, byTopic: map[string][]*history.Publish{},
	}
	for _, m := range client.Published {
		if m.Sequence == 0 {
			continue
		}
		if p.byTopic[m.Topic] == nil {
			p.topics = append(p.topics, m.Topic)
		}
		p.bySequence[m.Sequence], p.byTopic[m.Topic] = m, append(p.byTopic[m.Topic], m)
		p.newest = max(p.newest, m.Sequence)
	}
	return p
}

func interruptionsIn(seen []history.Seen) (all interruptions) {
	for i := range seen {
		switch s := &seen[i]; s.Event.Kind {
		case message.Interrupted:
			all = append(all, interruption{span{Begin: s.At, End: history.Never}, s.Event.Peer, s.Event.Cause})
		case message.Resumed:
			for j := range all {
				if all[j].peer == s.Event.Peer {
					all[j].End = min(all[j].End, s.At)
				}
			}
		}
	}
	return all
}

// name is what reports call a peer.
func (e *indexed) name(id message.PeerID) string {
	if id == 0 {
		return "the broker"
	}
	if p := e.publishers[id]; p != nil {
		return p.Name
	}
	return id.String()
}

// outOfContact reports whether an interruption of the publisher or of the broker overlaps when.
func (r *reader) outOfContact(publisher message.PeerID, when span) bool {
	return r.interruptions.overlap(publisher, when) || r.interruptions.overlap(0, when)
}

func everyFault(*history.Fault) bool { return true }

// prompt reports whether the reader took whatever came as it came, during when.
func (r *reader) prompt(when span) bool {
	return r.Work == 0 && !slices.ContainsFunc(r.Naps, when.Overlaps)
}

// surelySubscribed returns the spans in which a filter for name was in effect beyond
// doubt: after the call that added it returned, and before any to remove it.
func (r *reader) surelySubscribed(name string) []span {
	return r.coverage(name, func(add *history.Call, filter topic.Filter) span {
		if add.Outcome != history.OK {
			return span{Begin: history.Never}
		}
		covered := span{Begin: add.End, End: r.Ended}
		for _, call := range r.Calls {
			if removes(call, filter) && call.End > add.Begin {
				covered.End = min(covered.End, call.Begin)
			}
		}
		return covered
	})
}

// possiblySubscribed returns the spans in which a filter for name may have been in effect.
func (r *reader) possiblySubscribed(name string) []span {
	return r.coverage(name, func(add *history.Call, filter topic.Filter) span {
		covered := span{Begin: add.Begin, End: history.Never}
		for _, call := range r.Calls {
			if call.Op == history.RemoveFilters && removes(call, filter) && call.Outcome == history.OK && call.Begin > add.End {
				covered.End = min(covered.End, call.End)
			}
		}
		return covered
	})
}

func removes(call *history.Call, filter topic.Filter) bool {
	return call.Op == history.Unsubscribe || call.Op == history.RemoveFilters && slices.Contains(call.Filters, filter)
}

// coverage returns the union of the spans of the filters that match name.
func (r *reader) coverage(name string, of func(*history.Call, topic.Filter) span) (union []span) {
	var spans []span
	for _, call := range r.Calls {
		for _, filter := range call.Filters {
			if call.Op != history.RemoveFilters && filter.Matches(name) {
				spans = append(spans, of(call, filter))
			}
		}
	}
	slices.SortFunc(spans, func(x, y span) int { return cmp.Compare(x.Begin, y.Begin) })
	for _, s := range spans {
		switch last := len(union) - 1; {
		case s.Begin >= s.End:
		case last >= 0 && s.Begin <= union[last].End:
			union[last].End = max(union[last].End, s.End)
		default:
			union = append(union, s)
		}
	}
	return union
}

// enclosing returns the span that holds all of inner.
func enclosing(spans []span, inner span) (span, bool) {
	for _, s := range spans {
		if s.Begin <= inner.Begin && inner.End <= s.End {
			return s, true
		}
	}
	return span{}, false
}

func instant(at history.Time) span { return span{Begin: at, End: at} }

func upTo(at history.Time) span { return span{End: at} }

// closeOf returns the client's call of Close, or nil.
func closeOf(client *history.Client) *history.Call {
	if i := slices.IndexFunc(client.Calls, func(c *history.Call) bool { return c.Op == history.Close }); i >= 0 {
		return client.Calls[i]
	}
	return nil
}

// leavesAt returns when the client began to close or was killed, or Never.
func leavesAt(client *history.Client) history.Time {
	if call := closeOf(client); call != nil {
		return call.Begin
	}
	return client.Lifetime.End
}

// withdraws reports whether the client may have given up a topic during when,
// by a call or because it was at its limit of topics.
func (e *indexed) withdraws(client *history.Client, name string, when span) bool {
	return e.mayEvict(client, name, when.End) || slices.ContainsFunc(client.Calls, func(c *history.Call) bool {
		return c.Op == history.Unregister && c.Topic == name && effective(c).Overlaps(when)
	})
}

// mayEvict reports whether the client may have given up a topic for another by then. It
// never does so with a topic that it first asked for by Register, and has not unregistered.
func (e *indexed) mayEvict(client *history.Client, name string, by history.Time) bool {
	p := e.publishers[client.ID]
	if p.evictsFrom > by {
		return false
	}
	calls := slices.DeleteFunc(slices.Clone(client.Calls), func(c *history.Call) bool { return c.Topic != name || c.Begin > by })
	if len(calls) == 0 || slices.ContainsFunc(calls, func(c *history.Call) bool { return c.Op != history.Register || c.Outcome != history.OK }) {
		return true
	}
	return slices.ContainsFunc(client.Published, func(m *history.Publish) bool { return m.Topic == name && m.Begin < calls[0].End })
}

// overLimitAt returns when a client had tried to register or publish on more than
// maxTopics topics, or Never.
func overLimitAt(client *history.Client, maxTopics int) history.Time {
	first := map[string]history.Time{}
	ask := func(name string, at history.Time) {
		if earlier, ok := first[name]; !ok || at < earlier {
			first[name] = at
		}
	}
	for _, m := range client.Published {
		ask(m.Topic, m.Begin)
	}
	for _, call := range client.Calls {
		if call.Op == history.Register {
			ask(call.Topic, call.Begin)
		}
	}
	if len(first) <= maxTopics {
		return history.Never
	}
	return slices.Sorted(maps.Values(first))[maxTopics]
}

// effective returns when a call can take effect. One that did not succeed may
// do so at any later time.
func effective(call *history.Call) span {
	if call.Outcome == history.OK {
		return call.Span
	}
	return span{Begin: call.Begin, End: history.Never}
}
