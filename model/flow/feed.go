package flow

import (
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// FeedKey names a subscription among all clients'.
type FeedKey struct {
	Subscriber   message.PeerID
	Subscription uint64
}

// Feed is a source's queue for one subscription. It outlives connections.
//
// A batch first waits in the backlog, where the overflow policy may discard it. Once sent
// it is in flight, and stays there, in the same order, until it is confirmed. The batches
// in flight are the resend buffer.
type Feed struct {
	Key  FeedKey
	Spec wire.Spec
	// Dropped counts the messages that overflow has discarded here.
	Dropped uint64

	// number is higher than that of any earlier feed with the same key.
	number uint64

	hub     *Hub
	env     *machine.Env
	backlog Backlog
	flight  ordered.Ring[Batch]
	// flightBytes is the flight's cost, which stays within flightLimit plus one
	// batch whatever credit the receiver grants.
	flightBytes, flightLimit int

	channel  channel
	flushing bool // someone is waiting for confirmation
	// newest is the order of the last message that was pushed.
	newest uint64
	// absent says that MarkAbsent has been called since the feed last had a channel.
	absent bool

	// waitingSince is when the feed began to wait for its subscriber to consume.
	waitingSince machine.Time
	stalled      bool

	// awaitedUntil is Never while the registry lists the subscription. For an unlisted
	// one it is when a flush stops waiting for a subscriber that has no channel.
	awaitedUntil machine.Time
	// aloneSince is when the feed was made, or last lost its channel or its listing.
	aloneSince machine.Time
}

// channel is a feed's state on its current connection.
type channel struct {
	link   *link.Link
	number uint64
	// cursor is how many of the batches in flight have been sent on this channel.
	cursor int
	// These count bytes of credit: sent, confirmed, granted, and covered by a Sync.
	sent, confirmed, limit, synced uint64
	// offered says that the feed is among the link's sources.
	offered bool
}

// NoStall is the stall time of a feed that never discards anything.
const NoStall = 0

// shareBytes is the size from which a write refers to a body and does not copy it.
const shareBytes = 8 << 10

// Attached reports whether the feed has a channel.
func (f *Feed) Attached() bool { return f.channel.link != nil }

// QueuedBytes returns the cost of the backlog and of the batches in flight.
func (f *Feed) QueuedBytes() int { return f.backlog.Bytes() + f.flightBytes }

// InFlight reports whether anything has been sent and not confirmed.
func (f *Feed) InFlight() bool { return f.flight.Len() > 0 }

// Stalled reports whether the subscriber has lost its right to hold publishers
// back, by consuming nothing.
func (f *Feed) Stalled() bool { return f.stalled }

// Holding reports whether publishers must wait for this feed.
func (f *Feed) Holding() bool {
	return (f.backlog.Bytes() >= f.Spec.QueueBytes || f.wouldLag()) && f.blocks()
}

func (f *Feed) overrun() bool { return f.backlog.Bytes() >= f.Spec.QueueBytes+overrunBytes }

func (f *Feed) empty() bool { return !f.InFlight() && f.backlog.Empty() }

func (f *Feed) blocks() bool { return f.Spec.Overflow == message.Block && !f.stalled }

// Attach starts a channel, on which everything unconfirmed is sent again.
func (f *Feed) Attach(l *link.Link, number, limit uint64) {
	if f.InFlight() {
		f.env.Cover("feed.resend")
	}
	f.channel, f.absent = channel{link: l, number: number, limit: limit}, false
	f.checkStall()
	f.offer()
}

// Detach forgets the channel, for whose credit publishers may have been waiting.
func (f *Feed) Detach() {
	f.hub.relieved, f.channel = true, channel{}
	f.checkStall()
}

// Push queues a batch, and applies the overflow policy.
func (f *Feed) Push(batch Batch) {
	f.newest = batch.Order + batch.Count - 1
	f.Dropped += f.backlog.Push(batch)
	if f.backlog.Bytes() >= f.Spec.QueueBytes || f.wouldLag() {
		f.overflow()
	}
	f.offer()
}

func (f *Feed) overflow() {
	limit := f.Spec.QueueBytes
	if f.blocks() {
		// Publishers that obey a Hold stop well short of this limit.
		limit += maxOverrunBytes + f.hub.terms.PayloadBytes
		f.checkStall()
	}
	f.Dropped += f.backlog.Shed(limit)
}

// WakeIfSendable wakes the feed's link if a batch pushed now could be sent at once.
func (f *Feed) WakeIfSendable() {
	if f.Attached() && f.hasCredit() {
		f.channel.link.Wake()
	}
}

func (f *Feed) hasCredit() bool { return f.channel.sent < f.channel.limit }

// Credit takes the receiver's report.
func (f *Feed) Credit(credit *wire.Credit) {
	ch, lagged := &f.channel, f.wouldLag()
	for ch.cursor > 0 && ch.confirmed+uint64(f.flight.At(0).Cost()) <= credit.Received {
		batch := f.flight.Pop()
		ch.cursor--
		ch.confirmed += uint64(batch.Cost())
		f.flightBytes -= batch.Cost()
		batch.Buffer.Release()
	}
	ch.limit = max(ch.limit, credit.Limit)
	if lagged && !f.wouldLag() {
		f.hub.relieved, f.waitingSince = true, machine.Never
	}
	f.flushing = f.flushing && !f.empty()
	if credit.Consuming {
		if f.stalled {
			f.env.Cover("feed.woke")
		}
		f.stalled, f.waitingSince = false, machine.Never
		f.checkStall()
	}
	f.offer()
}

// SetStall changes the feed's stall time, also for a wait that has begun.
func (f *Feed) SetStall(stall time.Duration) {
	f.Spec.Stall = stall
	f.checkStall()
}

// checkStall times how long anybody has waited for this subscriber to consume.
func (f *Feed) checkStall() {
	awaited := f.Holding() || f.hub.closing && f.backlog.Bytes() > 0
	if !awaited || f.Spec.Stall == NoStall {
		f.waitingSince = machine.Never
		return
	}
	f.waitingSince = min(f.waitingSince, f.env.Now)
	if !f.stalled && f.env.Due(f.waitingSince.Add(f.Spec.Stall)) {
		f.env.Cover("feed.stalled")
		f.stalled, f.hub.relieved = true, true
		f.Dropped += f.backlog.Shed(f.Spec.QueueBytes)
	}
	if f.stalled && f.hub.closing {
		// Marks need no credit, so the subscriber can still learn its exact loss.
		f.env.Cover("feed.abandoned")
		f.Dropped += f.backlog.ShedAll()
		f.offer()
	}
}

// Flush asks for prompt confirmation of everything in the feed.
func (f *Feed) Flush() {
	f.flushing = !f.empty()
	f.checkStall()
	f.offer()
}

func (f *Feed) offer() {
	if ch := &f.channel; ch.link != nil && !ch.offered && (f.canResend() || f.canSendNext() || f.wantsSync()) {
		ch.offered = true
		ch.link.Offer(f)
	}
}

func (f *Feed) canResend() bool {
	cursor := f.channel.cursor
	return cursor < f.flight.Len() && (f.hasCredit() || f.flight.At(cursor).Type.IsMark())
}

func (f *Feed) canSendNext() bool {
	if f.backlog.Empty() || f.channel.cursor < f.flight.Len() {
		return false
	}
	return f.hasCredit() && f.flightBytes < f.flightLimit || f.hub.closing && f.backlog.marks.len() > 0
}

func (f *Feed) wantsSync() bool {
	ch := &f.channel
	return (f.flushing || f.flightBytes >= f.flightLimit) && ch.sent > max(ch.confirmed, ch.synced)
}

// Fill implements link.Source.
func (f *Feed) Fill(l *link.Link, out *machine.Outgoing) bool {
	ch := &f.channel
	switch {
	case l != ch.link:
		return false
	case f.canResend():
		f.send(out)
	case f.canSendNext():
		f.moveToFlight()
		f.send(out)
	case f.wantsSync():
		ch.synced = ch.sent
		out.Buffer = wire.Append(out.Buffer, &wire.Sync{Channel: ch.number})
	default:
		ch.offered = false
		return false
	}
	return true
}

// moveToFlight puts the backlog's next batch in flight.
func (f *Feed) moveToFlight() {
	wasHolding, wasOverrun := f.Holding(), f.overrun()
	batch := f.backlog.Pop()
	f.flight.Push(batch)
	f.flightBytes += batch.Cost()
	if wasHolding && !f.Holding() {
		f.hub.relieved, f.waitingSince = true, machine.Never
	} else if wasOverrun && !f.overrun() {
		f.hub.relieved = true // A stock publisher is held only while a feed is overrun.
	}
}

// send writes the batch at the cursor.
func (f *Feed) send(out *machine.Outgoing) {
	ch := &f.channel
	batch := f.flight.At(ch.cursor)
	ch.cursor++
	ch.sent += uint64(batch.Cost())
	frame := wire.Batch{
		Channel: ch.number, Type: batch.Type, Publisher: batch.Stream.Publisher, Stream: batch.Stream.Number,
		Order: batch.Order, Sequence: batch.Sequence, Count: batch.Count, Body: batch.Body,
	}
	if carrier := ch.link.Carrier(); carrier != nil {
		shared := frame // so that frame stays off the heap
		carrier.Share(out, &shared, batch.Stream.Topic, batch.Stream.Sender)
		return
	}
	out.Buffer = frame.AppendHead(out.Buffer, batch.Stream.Topic, batch.Stream.Sender)
	if len(batch.Body) < f.env.Limit(shareBytes) {
		out.Buffer = append(out.Buffer, batch.Body...)
		return
	}
	batch.Buffer.Retain()
	ch.link.ReleaseAfterWrite(batch.Buffer)
	out.AppendShared(batch.Body)
}

// wouldLag reports whether a batch pushed now would fall behind its copies in other
// feeds. On the ring, feeds that send a batch together share one packet, and a feed that
// sends it later needs a packet of its own. A Block feed there therefore holds publishers
// back as soon as another batch could not leave at once.
func (f *Feed) wouldLag() bool {
	ch := &f.channel
	if ch.link == nil || ch.link.Carrier() == nil {
		return false
	}
	waiting := f.backlog.Bytes()
	return ch.sent+uint64(waiting) >= ch.limit || f.flightBytes+waiting >= f.flightLimit
}

// Report describes the feed for an operator.
func (f *Feed) Report() wire.FeedReport {
	return wire.FeedReport{
		Subscriber: f.Key.Subscriber, Subscription: f.Key.Subscription,
		QueuedBytes: uint32(f.QueuedBytes()), Dropped: f.Dropped,
		Attached: f.Attached(), Holding: f.Holding(), Stalled: f.Stalled(),
	}
}
