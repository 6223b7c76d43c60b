package flow

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"example.com/tandem/model/wire"
)

// Unconfirmed visits the batches, and the marks that count lost messages, which
// the receiver has yet to confirm, oldest first on each stream.
func (f *Feed) Unconfirmed() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for _, l := range f.lanes {
			for batch := range unbundled(l.entries()) {
				if batch.Count > 0 && !yield(batch) {
					return
				}
			}
		}
	}
}

// entries visits the batches and bundles in flight, and then the backlog's.
func (l *lane) entries() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for i := range l.flight.Len() {
			if !yield(l.flight.At(i)) {
				return
			}
		}
		l.backlog.entries()(yield)
	}
}

// SentThrough returns, for each stream with messages in flight, the sequence number after the last.
func (f *Feed) SentThrough() map[StreamKey]uint64 {
	ends := map[StreamKey]uint64{}
	for _, l := range f.lanes {
		for i := range l.flight.Len() {
			for batch := range l.flight.At(i).Batches() {
				ends[batch.Stream.StreamKey] = batch.Sequence + batch.Count
			}
		}
	}
	return ends
}

// Newest returns the order of the last message that was pushed, on a feed that one
// publisher fills.
func (f *Feed) Newest() uint64 { return f.newest }

// ConfirmedThrough reports whether the receiver has confirmed every message up
// to the given order. It is for feeds that one publisher fills.
func (f *Feed) ConfirmedThrough(order uint64) bool { return order <= f.LastConfirmed() }

// LastConfirmed returns the highest order for which ConfirmedThrough is true.
func (f *Feed) LastConfirmed() uint64 {
	last := uint64(math.MaxUint64)
	for _, l := range f.lanes {
		for entry := range l.entries() {
			if entry.Count > 0 {
				last = min(last, entry.Order-1)
			}
		}
	}
	return last
}

// CountUnconfirmed returns how many different messages, up to the given order,
// one feed or more has yet to confirm. What a feed lacks of a stream is always
// the stream's tail, so the feed that lacks most includes the others.
// The members of a group count as one feed.
func CountUnconfirmed(feeds []*Feed, order uint64) (total uint64) {
	most := map[StreamKey]uint64{}
	byGroup := map[*group]map[StreamKey]uint64{}
	for _, feed := range feeds {
		if feed.group == nil || byGroup[feed.group] == nil {
			byGroup[feed.group] = map[StreamKey]uint64{}
		}
		lacks := byGroup[feed.group]
		for batch := range feed.Unconfirmed() {
			if batch.Order > order {
				continue
			}
			key := batch.Stream.StreamKey
			lacks[key] += batch.Count
			if lacks[key] > most[key] {
				total += lacks[key] - most[key]
				most[key] = lacks[key]
			}
		}
	}
	return total
}

// Discard removes the unwanted streams' messages from a feed, and returns how many there
// were. Those that the present channel has sent stay until they are confirmed.
func (f *Feed) Discard(wanted func(*Stream) bool) (discarded uint64) {
	for batch := range f.Unconfirmed() {
		if !batch.Type.IsMark() && !wanted(batch.Stream) {
			discarded += batch.Count
		}
	}
	for _, l := range f.lanes {
		l.keepInFlight(wanted)
		l.backlog.KeepOnly(wanted)
	}
	f.hub.relieved = true
	f.checkStall()
	return discarded
}

// keepInFlight is Backlog.KeepOnly for what the present channel has yet to send.
func (l *lane) keepInFlight(wanted func(*Stream) bool) {
	for _, entry := range l.flight.CutFrom(l.channel.cursor) {
		for batch := range entry.Batches() {
			if batch.Type == wire.BatchDoubt || wanted(batch.Stream) {
				batch.Buffer.Retain()
				l.flight.Push(batch)
			} else {
				l.flightBytes -= batch.Cost()
			}
		}
		entry.Buffer.Release()
	}
}

// SetFeatures readies an uplink that has no channel for a broker with those features. If that
// broker differs from the last in knowing urgency or bundles, every batch is queued afresh, by itself
// and in the order of publishing.
func (f *Feed) SetFeatures(features wire.Features) {
	same := (features^f.Spec.Features)&(wire.KnowsRealTime|wire.KnowsManyTopics) == 0
	f.Spec.Features = features
	if same {
		return
	}
	var batches []Batch
	for _, l := range f.lanes {
		for entry := range l.entries() {
			for batch := range entry.Batches() {
				batch.Buffer.Retain()
				batches = append(batches, batch)
			}
			entry.Buffer.Release()
		}
	}
	slices.SortStableFunc(batches, func(x, y Batch) int { return cmp.Compare(x.Order, y.Order) })
	f.lanes, f.hub.relieved = nil, true
	f.addLane()
	for _, batch := range batches {
		f.laneFor(batch.Stream).backlog.Push(batch)
		batch.Buffer.Release()
	}
}
