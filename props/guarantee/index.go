package guarantee

import (
	"cmp"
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
	asked      int // It is the result of topicsAsked.
}

// reader is a subscription with all that concerns it.
type reader struct {
	*history.Subscription
	client        *history.Client
	interruptions []interruption
	streams       []*stream
}

// interruption lasts from an Interrupted event to the Resumed event that ends it.
type interruption struct {
	span
	peer  message.PeerID
	cause string
}

func index(h *history.History) *indexed {
	e := &indexed{History: h, bound: history.Bound(h.Terms), publishers: map[message.PeerID]*publisher{}}
	for _, client := range h.Clients {
		e.publishers[client.ID] = newPublisher(client)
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

func newPublisher(client *history.Client) *publisher {
	p := &publisher{
		Client: client, asked: topicsAsked(client),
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
	}
	return p
}

func interruptionsIn(seen []history.Seen) (all []interruption) {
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
	if p := e.publishers[id]; p != nil {
		return p.Name
	}
	return id.String()
}

// interrupted reports whether an interruption of peer overlaps when.
func (r *reader) interrupted(peer message.PeerID, when span) bool {
	return slices.ContainsFunc(r.interruptions, func(i interruption) bool { return i.peer == peer && i.Overlaps(when) })
}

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
	return e.evicts(client) || slices.ContainsFunc(client.Calls, func(c *history.Call) bool {
		return c.Op == history.Unregister && c.Topic == name && effective(c).Overlaps(when)
	})
}

func (e *indexed) evicts(client *history.Client) bool {
	return e.publishers[client.ID].asked > e.Terms.Topics
}

// topicsAsked counts the topics that a client tried to register or publish on.
func topicsAsked(client *history.Client) int {
	topics := map[string]bool{}
	for _, m := range client.Published {
		topics[m.Topic] = true
	}
	for _, call := range client.Calls {
		if call.Op == history.Register {
			topics[call.Topic] = true
		}
	}
	return len(topics)
}

// effective returns when a call can take effect. One that did not succeed may
// do so at any later time.
func effective(call *history.Call) span {
	if call.Outcome == history.OK {
		return call.Span
	}
	return span{Begin: call.Begin, End: history.Never}
}
