package client

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

var errNoGroups = fmt.Errorf("%w: the broker is too old to have groups", message.ErrVersion)

const causeOrphaned = "a member of the group has gone without finishing them"

// groupMember is what a subscription in a group tells others. Each source hears its load, and
// favours the members that have the least. The broker hears which messages make up that load
// before any source hears that they have arrived, so some other process always knows what is at risk.
type groupMember struct {
	// inHand is the stream of the message that the caller took last. The caller is
	// taken to have finished with it when it asks for the next.
	inHand *flow.Stream
	// inboxChanged says that the broker's list is out of date.
	inboxChanged bool
}

func (sub *subscription) isMember() bool { return sub.spec.Group != "" }

// load is as in wire.Credit.
func (sub *subscription) load() int {
	switch {
	case !sub.isMember():
		return 0
	case sub.inHand != nil:
		return sub.queuedBytes() + wire.BatchOverhead
	default:
		return sub.queuedBytes()
	}
}

// sendInbox brings the broker's list up to date.
func (sub *subscription) sendInbox() {
	if !sub.isMember() || !sub.inboxChanged || sub.toBroker().state == detached {
		return
	}
	var list flow.HeldList
	if sub.inHand != nil {
		list.AddBatch(&flow.Batch{Stream: sub.inHand, Count: 1})
	}
	for i := range sub.backlogs {
		for batch := range sub.backlogs[i].All() {
			list.AddBatch(batch)
		}
	}
	sub.inboxChanged = false
	sub.toBroker().source.conn.Send(&wire.Inbox{Subscription: sub.id(), Held: list.Held})
}

// took follows each call of Next by a member. The stream is nil unless the caller got a message.
// Listing the inbox costs its length, so that is done each time it has shrunk by a quarter.
func (sub *subscription) took(stream *flow.Stream) {
	changed := stream != nil || sub.inHand != nil || sub.uncredited > 0
	sub.inHand, sub.inboxChanged = stream, sub.inboxChanged || changed
	if changed && sub.uncredited >= sub.queuedBytes()/4 {
		sub.uncredited = 0
		sub.reportLoad()
	}
}

func (sub *subscription) reportLoad() {
	sub.sendInbox()
	for _, a := range sub.attachments.All() {
		if a.state == attached && (a.intakes.Unconfirmed() || a.load != sub.load()) {
			a.sendCredit()
		}
	}
}

// leaveGroup precedes the end of a subscription, so that the group is told exactly what it leaves unread.
func (sub *subscription) leaveGroup() {
	if sub.isMember() {
		sub.inHand, sub.inboxChanged = nil, true
		sub.reportLoad()
	}
}

func (a *attachment) orphaned(frame *wire.Orphaned) {
	for _, held := range frame.Held {
		a.sub.tell(message.Event{Kind: message.Gap, Peer: held.Publisher, Name: a.sub.subscriber.nameOf(held.Publisher), Topic: held.Topic, Count: held.Count, Cause: causeOrphaned})
	}
}
