package flow

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// lane is a feed's messages of one urgency. Each lane has the feed's whole limit to itself.
//
// A batch first waits in the backlog, where the overflow policy may discard it. Once sent
// it is in flight, and stays there, in the same order, until it is confirmed. The batches
// in flight are the resend buffer.
type lane struct {
	feed    *Feed
	urgency message.Urgency

	backlog Backlog
	flight  ordered.Ring[Batch]
	// flightBytes is the flight's cost, which stays within the feed's flightLimit plus
	// lastCost whatever credit the receiver grants. That is the cost of what went in last.
	flightBytes, lastCost int
	flushing              bool // someone is waiting for confirmation
	// mayLag says that the lane has had messages that never wait, and so keeps pace with no other.
	mayLag bool

	channel channel
}

// channel is a lane's state on its current connection.
type channel struct {
	// cursor is how many of the batches in flight have been sent on this channel.
	cursor int
	// These count bytes of credit: sent, confirmed, granted, and covered by a Sync.
	sent, confirmed, limit, synced uint64
	state                          channelState
	// offered says that the lane is among the link's sources.
	offered bool
}

type channelState uint8

const (
	// unopened is a lane with no connection, or an urgent one that has yet to get its first Credit.
	unopened channelState = iota
	opened
	// awaitingClock has a deadline to send, and the link has yet to read the receiver's clock.
	awaitingClock
)

// shareBytes is the size from which a write refers to a body and does not copy it.
const shareBytes = 8 << 10

// waitingBytes is the cost of the backlog's messages for which publishers can be held back.
func (l *lane) waitingBytes() int { return l.backlog.bytes - l.backlog.expendableBytes }

func (l *lane) holding() bool {
	return (l.waitingBytes() >= l.feed.Spec.QueueBytes || l.wouldLag()) && l.feed.blocks()
}

func (l *lane) overrun() bool { return l.waitingBytes() >= l.feed.Spec.QueueBytes+overrunBytes }

func (l *lane) empty() bool { return l.flight.Len() == 0 && l.backlog.Empty() }

func (l *lane) hasCredit() bool { return l.channel.sent < l.channel.limit }

// open starts the lane on the feed's channel. The receiver's answer to an urgent lane's
// Sync also shows that it has had Attached, which a batch on the ring could otherwise pass.
func (l *lane) open(limit uint64) {
	f := l.feed
	l.channel = channel{}
	if l.urgency == 0 {
		l.channel.limit, l.channel.state = limit, opened
		l.offer()
	} else {
		f.link.ExpectUrgency(l.urgency)
		f.link.Send(&wire.Sync{Channel: f.channel, Urgency: l.urgency})
	}
}

func (l *lane) push(batch Batch) {
	f := l.feed
	if batch.Type == wire.BatchLost {
		f.Dropped += l.backlog.shedAhead(&batch)
	}
	f.Dropped += l.backlog.Push(batch)
	l.mayLag = l.mayLag || batch.Stream.NeverWaits
	if l.backlog.Bytes() >= f.Spec.QueueBytes || l.wouldLag() {
		l.overflow()
	}
	l.offer()
}

func (l *lane) overflow() {
	f := l.feed
	limit := f.Spec.QueueBytes
	f.Dropped += l.backlog.shedExpendable(limit)
	if f.blocks() {
		// Publishers that obey a Hold stop well short of this limit.
		limit += maxOverrunBytes + f.hub.terms.PayloadBytes + l.backlog.expendableBytes
		f.checkStall()
	}
	f.Dropped += l.backlog.Shed(limit)
}

func (l *lane) credit(credit *wire.Credit) {
	ch, lagged := &l.channel, l.wouldLag()
	for ch.cursor > 0 && ch.confirmed+uint64(l.flight.At(0).Cost()) <= credit.Received {
		batch := l.flight.Pop()
		ch.cursor--
		ch.confirmed += uint64(batch.Cost())
		l.flightBytes -= batch.Cost()
		batch.Buffer.Release()
	}
	ch.limit, ch.state = max(ch.limit, credit.Limit), max(ch.state, opened)
	if lagged && !l.wouldLag() {
		l.feed.relieve()
	}
	l.flushing = l.flushing && !l.empty()
	l.offer()
}

func (l *lane) offer() {
	if ch := &l.channel; !ch.offered && l.canSend() {
		ch.offered = true
		l.feed.link.Offer(l)
	}
}

func (l *lane) canSend() bool {
	return l.channel.state == opened && (l.canResend() || l.canSendNext() || l.wantsSync())
}

func (l *lane) canResend() bool {
	cursor := l.channel.cursor
	return cursor < l.flight.Len() && (l.hasCredit() || l.flight.At(cursor).Type.IsMark())
}

func (l *lane) canSendNext() bool {
	if l.backlog.Empty() || l.channel.cursor < l.flight.Len() {
		return false
	}
	return l.hasCredit() && l.flightBytes < l.feed.flightLimit || l.feed.hub.closing && l.backlog.marks.len() > 0
}

func (l *lane) wantsSync() bool {
	ch := &l.channel
	return (l.flushing || l.flightBytes >= l.feed.flightLimit) && ch.sent > max(ch.confirmed, ch.synced)
}

// Urgency implements link.Lane.
func (l *lane) Urgency() message.Urgency { return l.urgency }

// Fill implements link.Source.
func (l *lane) Fill(on *link.Link, out *machine.Outgoing) bool {
	ch := &l.channel
	switch {
	case on != l.feed.link:
		return false
	case ch.state != opened:
	case l.canResend():
		if l.readyToSend(l.flight.At(ch.cursor)) {
			l.send(out)
			return true
		}
	case l.canSendNext():
		if l.readyToSend(l.backlog.front()) {
			l.moveToFlight()
			l.send(out)
			return true
		}
	case l.wantsSync():
		ch.synced = ch.sent
		out.Buffer = wire.Append(out.Buffer, &wire.Sync{Channel: l.feed.channel, Urgency: l.urgency})
		return true
	}
	ch.offered = false
	return false
}

// hasDeadline reports whether the receiver is to be told when the batch expires.
func (l *lane) hasDeadline(batch *Batch) bool {
	return batch.Lifetime != nil && batch.Lifetime.Ends != machine.Never && l.feed.Spec.Features.RealTime()
}

// readyToSend returns false if the lane must first learn the receiver's clock.
func (l *lane) readyToSend(batch *Batch) bool {
	if !l.hasDeadline(batch) || l.feed.link.KnowsClock() {
		return true
	}
	l.channel.state = awaitingClock
	l.feed.link.AwaitClock(l)
	return false
}

// ClockKnown implements link.ClockWaiter.
func (l *lane) ClockKnown() {
	if l.channel.state == awaitingClock {
		l.channel.state = opened
		l.offer()
	}
}

// moveToFlight puts the backlog's next batch in flight.
func (l *lane) moveToFlight() {
	wasHolding, wasOverrun := l.holding(), l.overrun()
	batch := l.backlog.Pop()
	l.flight.Push(batch)
	l.lastCost = batch.Cost()
	l.flightBytes += l.lastCost
	if wasHolding && !l.holding() {
		l.feed.relieve()
	} else if wasOverrun && !l.overrun() {
		l.feed.hub.relieved = true // A stock publisher is held only while a feed is overrun.
	}
}

// expire turns the batch at the cursor into a mark, if it is of no more use to the receiver.
func (l *lane) expire() {
	f, batch := l.feed, l.flight.At(l.channel.cursor)
	if !batch.Lifetime.Over(f.env.Now) || f.isUplink() && !batch.Lifetime.Withdrawn { // Queues have a use for expired messages.
		batch.Lifetime.Sent = true
		return
	}
	f.env.Cover("feed.expired")
	if batch.IsBundle() {
		f.env.Cover("feed.bundle-expired")
		l.keepInFlight(everyStream)
		batch = l.flight.At(l.channel.cursor)
	}
	lagged := l.wouldLag()
	l.flightBytes -= len(batch.Body)
	f.Dropped += batch.Count
	batch.Buffer.Release()
	*batch = batch.Lost(batch.Count)
	if lagged && !l.wouldLag() {
		f.relieve()
	}
}

// send writes the batch at the cursor.
func (l *lane) send(out *machine.Outgoing) {
	f, ch := l.feed, &l.channel
	if l.flight.At(ch.cursor).Lifetime != nil {
		l.expire()
	}
	batch := l.flight.At(ch.cursor)
	ch.cursor++
	ch.sent += uint64(batch.Cost())
	frame := wire.Batch{
		Channel: f.channel, Type: batch.Type, Urgency: l.urgency, Publisher: batch.Stream.Publisher, Stream: batch.Stream.Number,
		Order: batch.Order, Sequence: batch.Sequence, Count: batch.Count, Body: batch.Body,
	}
	if l.hasDeadline(batch) {
		frame.Deadline = f.link.PeerTime(batch.Lifetime.Ends)
	}
	if batch.IsBundle() {
		head := wire.Bundle{Channel: f.channel, Urgency: l.urgency, Deadline: frame.Deadline, Publisher: frame.Publisher}
		out.Buffer = appendBundle(out.Buffer, &head, batch, !f.isUplink())
		return
	}
	if batch.Stream.Urgency != l.urgency && f.hub.limits.Relays {
		// The batch has passed others on the last hop, and this receiver would discard them for that.
		frame.Publisher = batch.Stream.Origin()
	}
	if carrier := f.link.Carrier(); carrier != nil {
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
	f.link.ReleaseAfterWrite(batch.Buffer)
	out.AppendShared(batch.Body)
}

// wouldLag reports whether a batch pushed now would fall behind its copies in other
// feeds. On the ring, feeds that send a batch together share one packet, and a feed that
// sends it later needs a packet of its own. A Block feed there therefore holds publishers
// back as soon as another batch could not leave at once. An urgent lane that has yet to get
// its first credit has not fallen behind.
func (l *lane) wouldLag() bool {
	f, ch := l.feed, &l.channel
	if f.link == nil || f.link.Carrier() == nil || l.mayLag || f.group != nil || ch.state == unopened {
		return false
	}
	waiting := l.backlog.Bytes()
	return ch.sent+uint64(waiting) >= ch.limit || l.flightBytes+waiting >= f.flightLimit
}
