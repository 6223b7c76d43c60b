package flow

import (
	"slices"
	"time"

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
type Feed struct {
	Key  FeedKey
	Spec wire.Spec
	// Name is the subscriber's own label, for events and logs.
	Name string
	// Dropped counts the messages that overflow or their expiry has discarded here.
	Dropped uint64

	// number is higher than that of any earlier feed with the same key.
	number uint64

	hub *Hub
	env *machine.Env
	// lanes are by urgency. A receiver that does not know urgency has only the first.
	lanes       []*lane
	flightLimit int

	// link is nil while the feed has no channel.
	link    *link.Link
	channel uint64
	// newest is the order of the last message that was pushed.
	newest uint64
	// picked is the batches that the feed wants of the bundle that is being sent.
	picked []int
	// absent says that MarkAbsent has been called since the feed last had a channel.
	absent bool
	// restricted says that the flight may hold batches which Spec.Within no longer permits.
	restricted bool

	// waitingSince is when the feed began to wait for its subscriber to consume.
	waitingSince machine.Time
	stalled      bool

	// awaitedUntil is Never while the registry lists the subscription. For an unlisted
	// one it is when a flush stops waiting for a subscriber that has no channel.
	awaitedUntil machine.Time
	// aloneSince is when the feed was made, or last lost its channel or its listing.
	aloneSince machine.Time

	membership
}

// NoStall is the stall time of a feed that never discards anything.
const NoStall = 0

// Attached reports whether the feed has a channel.
func (f *Feed) Attached() bool { return f.link != nil }

func (f *Feed) isUplink() bool { return f.Key == FeedKey{} }

// QueuedBytes returns the cost of the backlogs and of the batches in flight.
func (f *Feed) QueuedBytes() (bytes int) {
	for _, l := range f.lanes {
		bytes += l.backlog.Bytes() + l.flightBytes
	}
	return bytes
}

// InFlight reports whether anything has been sent and not confirmed.
func (f *Feed) InFlight() bool {
	return slices.ContainsFunc(f.lanes, func(l *lane) bool { return l.flight.Len() > 0 })
}

// Stalled reports whether the subscriber has lost its right to hold publishers
// back, by consuming nothing.
func (f *Feed) Stalled() bool { return f.stalled }

// Holding reports whether any publisher must wait for this feed.
func (f *Feed) Holding() bool { return slices.ContainsFunc(f.lanes, (*lane).holding) }

// Holds reports whether the publisher of a stream must wait for this feed.
func (f *Feed) Holds(stream *Stream) bool { return !stream.NeverWaits && f.laneFor(stream).holding() }

func (f *Feed) empty() bool {
	return !slices.ContainsFunc(f.lanes, func(l *lane) bool { return !l.empty() })
}

func (f *Feed) blocks() bool { return f.Spec.Overflow == message.Block && !f.stalled }

func (f *Feed) laneFor(stream *Stream) *lane {
	if stream.Urgency == 0 || !f.Spec.Features.RealTime() {
		return f.lanes[0]
	}
	for len(f.lanes) <= int(stream.Urgency) {
		if l := f.addLane(); f.Attached() {
			l.open(0)
		}
	}
	return f.lanes[stream.Urgency]
}

func (f *Feed) addLane() *lane {
	marks := f.hub.limits.Marks
	if f.isUplink() {
		marks = maxUplinkMarks
	}
	l := &lane{feed: f, urgency: message.Urgency(len(f.lanes)), backlog: NewBacklog(f.Spec.Overflow, marks)}
	f.lanes = append(f.lanes, l)
	return l
}

// Prepare opens the stream's lane ahead of its first message, which can then leave at once.
func (f *Feed) Prepare(stream *Stream) { f.laneFor(stream) }

// Attach starts a channel, on which everything unconfirmed is sent again.
func (f *Feed) Attach(to *link.Link, number, limit uint64) {
	if f.InFlight() {
		f.env.Cover("feed.resend")
	}
	f.link, f.channel, f.absent = to, number, false
	f.rejoinGroup()
	for _, l := range f.lanes {
		l.open(limit)
	}
	f.discardForbidden()
	f.checkStall()
}

// Detach forgets the channel, for whose credit publishers may have been waiting.
func (f *Feed) Detach() {
	f.hub.relieved, f.link, f.channel = true, nil, 0
	for _, l := range f.lanes {
		l.channel = channel{}
	}
	f.checkStall()
}

// Push queues a batch or a bundle, and applies the overflow policy.
func (f *Feed) Push(batch Batch) {
	f.newest = batch.lastOrder()
	f.laneFor(batch.Stream).push(batch)
}

// WakeIfSendable wakes the feed's link if a batch of the stream, pushed now, could be sent at once.
func (f *Feed) WakeIfSendable(stream *Stream) {
	if f.Attached() && f.laneFor(stream).hasCredit() {
		f.link.Wake()
	}
}

// Credit takes the receiver's report.
func (f *Feed) Credit(credit *wire.Credit) {
	if int(credit.Urgency) >= len(f.lanes) {
		return
	}
	f.lanes[credit.Urgency].credit(credit)
	f.noteLoad(credit.Load)
	if credit.Consuming {
		if f.stalled {
			f.env.Cover("feed.woke")
		}
		f.stalled, f.waitingSince = false, machine.Never
	}
	f.checkStall()
}

// relieve follows the end of a lane's hold on publishers.
func (f *Feed) relieve() {
	f.hub.relieved = true
	if !f.Holding() {
		f.waitingSince = machine.Never
	}
}

// SetStall changes the feed's stall time, also for a wait that has begun.
func (f *Feed) SetStall(stall time.Duration) {
	f.Spec.Stall = stall
	f.checkStall()
}

// checkStall times how long anybody has waited for this subscriber to consume.
func (f *Feed) checkStall() {
	awaited := f.Holding() || f.hub.closing && slices.ContainsFunc(f.lanes, func(l *lane) bool { return l.backlog.Bytes() > 0 })
	if !awaited || f.Spec.Stall == NoStall {
		f.waitingSince = machine.Never
		return
	}
	f.waitingSince = min(f.waitingSince, f.env.Now)
	if !f.stalled && f.env.Due(f.waitingSince.Add(f.Spec.Stall)) {
		f.env.Cover("feed.stalled")
		f.stalled, f.hub.relieved = true, true
		for _, l := range f.lanes {
			f.Dropped += l.backlog.Shed(f.Spec.QueueBytes)
		}
	}
	if f.stalled && f.hub.closing {
		// Marks need no credit, so the subscriber can still learn its exact loss.
		f.env.Cover("feed.abandoned")
		for _, l := range f.lanes {
			f.Dropped += l.backlog.ShedAll()
			l.offer()
		}
	}
}

// Flush asks for prompt confirmation of everything in the feed.
func (f *Feed) Flush() {
	f.checkStall()
	for _, l := range f.lanes {
		l.flushing = !l.empty()
		l.offer()
	}
}

// Report describes the feed for an operator.
func (f *Feed) Report() wire.FeedReport {
	return wire.FeedReport{
		Subscriber: f.Key.Subscriber, Subscription: f.Key.Subscription,
		QueuedBytes: uint32(f.QueuedBytes()), Dropped: f.Dropped,
		Attached: f.Attached(), Holding: f.Holding(), Stalled: f.Stalled(),
	}
}
