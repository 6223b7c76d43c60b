package guarantee

import (
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// oldPublisher excuses a repeat by a publisher that knows nothing of groups, and the
// interruption of a member that a new broker has not chosen for such a publisher.
var oldPublisher = NewExemption("old-publisher")

// receipt is a member's getting a message.
type receipt struct {
	*reader
	seen *history.Seen
}

// mayRepeat reports whether a message that two members got is from such a publisher, which has
// sent it before the recovery from a fault, or has served both directly for the sake of their different filters.
func (e *indexed) mayRepeat(one, other receipt) bool {
	sameFilters := len(one.Calls) == 1 && len(other.Calls) == 1 && slices.Equal(one.Calls[0].Filters, other.Calls[0].Filters)
	from := e.publishers[one.seen.ID.Publisher]
	recovering := e.Disturbed(upTo(max(one.seen.At, other.seen.At))) && (e.Untimed || from.bySequence[one.seen.ID.Sequence].Begin < e.Calm+e.bound)
	return from.Old && (recovering || e.Mode != message.Routing && !sameFilters)
}

// checkOneMember checks that a group gets each message once. One that no member got is
// counted in a member's gap, or covered by a member's interruption.
func checkOneMember(e *indexed) *Violation {
	var done []string
	for _, r := range e.readers {
		if r.Group == "" || slices.Contains(done, r.Group) {
			continue
		}
		done = append(done, r.Group)
		members := slices.DeleteFunc(slices.Clone(e.readers), func(other *reader) bool { return other.Group != r.Group })
		if violation := e.checkGroup(members); violation != nil {
			return violation
		}
	}
	return nil
}

func (e *indexed) checkGroup(members []*reader) *Violation {
	type source struct {
		publisher message.PeerID
		topic     string
	}
	got, gaps := map[message.ID]receipt{}, map[source]uint64{}
	for _, r := range members {
		for i := range r.Seen {
			switch seen := &r.Seen[i]; {
			case seen.Event.Kind == message.Gap:
				gaps[source{seen.Event.Peer, seen.Event.Topic}] += seen.Event.Count
			case !seen.IsMessage():
			case got[seen.ID].seen != nil && !e.Excuses(oldPublisher, e.mayRepeat(receipt{r, seen}, got[seen.ID])):
				return Violated(OneMember, seen.At, r.client.Name, "%s got %s, and so did %s of the same group",
					r.Name, describe(e.name(seen.ID.Publisher), seen.ID.Sequence, seen.Topic), got[seen.ID].Name)
			default:
				got[seen.ID] = receipt{r, seen}
			}
		}
	}
	for _, client := range e.Clients {
		for _, m := range client.Published {
			if m.Outcome != history.OK || got[message.ID{Publisher: client.ID, Sequence: m.Sequence}].seen != nil {
				continue
			}
			r := e.owedTo(members, e.publishers[client.ID], m)
			if r == nil {
				continue
			}
			if gaps[source{client.ID, m.Topic}] > 0 {
				gaps[source{client.ID, m.Topic}]--
			} else if e.FewMarks && gaps[source{}] > 0 { // Losses beyond the limit on marks are counted under no name.
				gaps[source{}]--
			} else if !e.Excuses(memberCutOff, e.mayBeLastToKnow(members, client, m)) {
				return Violated(OneMember, e.End, r.client.Name, "no member of the group of %s got %s, and none was told", r.Name, describe(client.Name, m.Sequence, m.Topic))
			}
		}
	}
	return nil
}

// owedTo returns a member that wanted a message from before it was published to the end of the
// run, or nil. It is nil too if some member was told of an interruption that covers the message.
func (e *indexed) owedTo(members []*reader, p *publisher, m *history.Publish) *reader {
	rest := span{Begin: m.Begin, End: e.End}
	if slices.ContainsFunc(members, func(r *reader) bool { return r.outOfContact(p.ID, rest) }) {
		return nil
	}
	for _, r := range members {
		filter, owed := enclosing(r.surelySubscribed(m.Topic), rest)
		if !owed {
			continue
		}
		l := &loss{stream: &stream{reader: r, publisher: p, topic: m.Topic}, message: m, since: filter.Begin, shownAt: e.End, last: true}
		if x := e.untold(l); x == none || !e.Excuses(x, true) {
			return r
		}
	}
	return nil
}

// mayBeWithheld reports whether a member may be told of a loss that nobody can count: after a fault,
// which makes publishers resend, or when a member has gone that publishers served directly.
func (e *indexed) mayBeWithheld(r *reader, recent span) bool {
	return r.Group != "" && (e.Disturbed(recent) || e.Mode != message.Routing && e.mayBeOrphaned(r, recent.End))
}

// mayBeOrphaned reports whether another member of the reader's group may have gone by then.
func (e *indexed) mayBeOrphaned(r *reader, by history.Time) bool {
	return r.Group != "" && slices.ContainsFunc(e.readers, func(other *reader) bool {
		return other != r && other.Group == r.Group && (other.Ended <= by || other.Calls[0].CutShort || e.Disturbed(upTo(by)))
	})
}

// memberCutOff excuses the silent loss of a direct message that only a member knew of when it went.
var memberCutOff = NewExemption("member-cut-off")

// mayBeLastToKnow reports whether a member went with no sure way to the broker, and the
// publisher ended before it was bound to notice.
func (e *indexed) mayBeLastToKnow(members []*reader, publisher *history.Client, m *history.Publish) bool {
	return e.Mode != message.Routing && slices.ContainsFunc(members, func(r *reader) bool {
		gone := min(r.Ended, r.client.Lifetime.End)
		return gone != history.Never && gone >= m.Begin && min(leavesAt(publisher), publisher.Lifetime.End) <= gone+e.bound &&
			e.Troubled(r.client.Host, history.BrokerHost, span{Begin: m.Begin, End: gone})
	})
}
