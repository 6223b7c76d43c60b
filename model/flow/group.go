package flow

import (
	"cmp"
	"slices"
	"strconv"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The feeds of a group share their messages: a hub pushes each onto just one of those that
// match. The choice is final. If that member goes, the others are told what it held.

const (
	// sharesPerMember bounds the parts into which a batch is cut, so that a burst is spread.
	sharesPerMember = 4
	// maxHeldBytes bounds a list of what a member holds. Further messages are counted with no topic.
	maxHeldBytes = 64 << 10
)

type group struct {
	name    string
	members ordered.Map[FeedKey, *Feed]
	// turns counts the shares that have been given out.
	turns uint64
}

// membership is a feed's part in a group.
type membership struct {
	// group is nil for a subscription that is in none.
	group *group
	// load is the member's last word on what it has yet to finish, and inbox says what that is.
	// Only the broker is told the second.
	load  int
	inbox []wire.Held
	// turn is the group's count at the member's last share.
	turn uint64
	// gone says that the group has been told what the member held.
	gone bool
}

func (h *Hub) join(feed *Feed) {
	name := feed.Spec.Group
	if name == "" {
		return
	}
	if !h.groups.Has(name) {
		h.groups.Put(name, &group{name: name})
	}
	feed.group = h.groups.Get(name)
	feed.group.members.Put(feed.Key, feed)
}

func (h *Hub) leave(feed *Feed) {
	if g := feed.group; g != nil {
		feed.reportGone()
		g.members.Delete(feed.Key)
		if g.members.Len() == 0 {
			h.groups.Delete(g.name)
		}
	}
}

// rejoinGroup follows a new channel.
func (f *Feed) rejoinGroup() {
	f.gone = false
	f.hub.relieved = f.hub.relieved || f.group != nil
}

func (f *Feed) noteLoad(load uint64) {
	const mostLoad = 1 << 30
	f.load = int(min(load, mostLoad))
}

// SetInbox takes a member's word on what it holds.
func (f *Feed) SetInbox(held []wire.Held) {
	var list HeldList
	for _, h := range held {
		list.Add(h)
	}
	f.inbox = list.Held
}

// groupsOf sorts the members among targets by group.
func groupsOf(targets []*Feed) (groups [][]*Feed) {
	at := map[*group]int{}
	for _, feed := range targets {
		if feed.group == nil {
			continue
		}
		if _, ok := at[feed.group]; !ok {
			at[feed.group], groups = len(groups), append(groups, nil)
		}
		groups[at[feed.group]] = append(groups[at[feed.group]], feed)
	}
	return groups
}

// fitness orders the members that could be given a stream's next message. The lowest is best.
func (f *Feed) fitness(stream *Stream) int {
	switch {
	case !f.PresumedAlive():
		return 4
	case !f.Attached():
		return 3
	case f.stalled:
		return 2
	case f.Holds(stream):
		return 1
	default:
		return 0
	}
}

// choose returns the fittest member. Of several, it takes the one with the least to do, and then each in turn.
func choose(members []*Feed, stream *Stream) *Feed {
	return slices.MinFunc(members, func(x, y *Feed) int {
		return cmp.Or(
			cmp.Compare(x.fitness(stream), y.fitness(stream)),
			cmp.Compare(x.load+x.QueuedBytes(), y.load+y.QueuedBytes()),
			cmp.Compare(x.turn, y.turn),
			cmp.Compare(x.firstTurn(stream), y.firstTurn(stream)),
		)
	})
}

// firstTurn orders the members that have had no turn, in another way for each publisher.
// Direct publishers that send one message each would otherwise all choose the same member.
func (f *Feed) firstTurn(stream *Stream) uint64 {
	const fibonacciHash = 0x9e3779b97f4a7c15
	return (uint64(f.Key.Subscriber^stream.Publisher) + f.Key.Subscription) * fibonacciHash
}

// share gives each of a batch's messages to one of members.
func share(members []*Feed, batch Batch) {
	shares := uint64(sharesPerMember * len(members))
	for size := (batch.Count + shares - 1) / shares; batch.Count > size && len(members) > 1 && !batch.Type.IsMark(); {
		give(members, batch.cut(size))
	}
	give(members, batch)
}

func give(members []*Feed, batch Batch) {
	member := choose(members, batch.Stream)
	member.group.turns++
	member.turn = member.group.turns
	member.Push(batch)
}

// withhold stands in for share with messages that an earlier source may have given to some
// member. Every member is told that something may be lost, since to share them might repeat them.
func withhold(members []*Feed) {
	for _, member := range members {
		member.env.Cover("group.resend-withheld")
		member.Doubt()
	}
}

// Doubt tells the subscriber of a loss that cannot be counted.
func (f *Feed) Doubt() {
	f.lanes[0].backlog.Mark(Batch{Stream: &Stream{}, Type: wire.BatchDoubt})
	f.lanes[0].offer()
}

// Members returns the feeds of a group.
func (h *Hub) Members(name string) (members []*Feed) {
	if g := h.groups.Get(name); g != nil {
		for _, feed := range g.members.All() {
			members = append(members, feed)
		}
	}
	return members
}

// reportGone tells the other members, and the log, what this one may have taken with it.
func (f *Feed) reportGone() {
	if f.group == nil || f.gone {
		return
	}
	var list HeldList
	for _, held := range f.inbox {
		list.Add(held)
	}
	for batch := range f.Unconfirmed() {
		list.AddBatch(batch)
	}
	f.gone, f.inbox, f.hub.relieved = true, nil, true
	// Only the broker can count what had reached the member, and the member may have lost the broker.
	for _, other := range f.group.members.All() {
		if other != f && f.load > 0 && !f.hub.limits.Relays {
			other.Doubt()
		}
	}
	if list.total == 0 {
		return
	}
	f.env.Cover("group.orphaned")
	f.env.Log(machine.Warn, "a member of a group has gone with messages that it may not have handled",
		"client", f.Key.Subscriber.String(), "name", f.Name, "messages", strconv.FormatUint(list.total, 10))
	for _, other := range f.group.members.All() { // Any one of them might be dead too.
		if other != f && other.Attached() {
			other.link.Send(&wire.Orphaned{Channel: other.channel, Held: list.Held})
		}
	}
}

// HeldList counts messages by publisher and topic, in a list that fits a frame. The zero value is empty.
type HeldList struct {
	Held []wire.Held

	at    map[heldKey]int
	bytes int
	total uint64
}

type heldKey struct {
	publisher message.PeerID
	topic     string
}

// AddBatch counts a batch's messages, or those that a mark counts.
func (l *HeldList) AddBatch(batch *Batch) {
	l.Add(wire.Held{Publisher: batch.Stream.Publisher, Topic: batch.Stream.Topic, Count: batch.Count})
}

// Add counts more messages.
func (l *HeldList) Add(held wire.Held) {
	const entryBytes = 24
	if held.Count == 0 {
		return
	}
	key := heldKey{held.Publisher, held.Topic}
	if _, ok := l.at[key]; !ok && l.bytes+len(key.topic) > maxHeldBytes {
		key = heldKey{}
	}
	if _, ok := l.at[key]; !ok {
		if l.at == nil {
			l.at = map[heldKey]int{}
		}
		l.at[key], l.bytes = len(l.Held), l.bytes+entryBytes+len(key.topic)
		l.Held = append(l.Held, wire.Held{Publisher: key.publisher, Topic: key.topic})
	}
	l.Held[l.at[key]].Count += held.Count
	l.total += held.Count
}
