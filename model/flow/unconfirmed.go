package flow

import (
	"iter"

	"example.com/tandem/model/wire"
)

// Unconfirmed visits the batches, and the marks that count lost messages, which
// the receiver has yet to confirm, oldest first on each stream.
func (f *Feed) Unconfirmed() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for i := range f.flight.Len() {
			if batch := f.flight.At(i); batch.Count > 0 && !yield(batch) {
				return
			}
		}
		for batch := range f.backlog.All() {
			if batch.Count > 0 && !yield(batch) {
				return
			}
		}
	}
}

// Newest returns the order of the last message that was pushed, on a feed that one
// publisher fills.
func (f *Feed) Newest() uint64 { return f.newest }

// ConfirmedThrough reports whether the receiver has confirmed every message up
// to the given order. It is for feeds that one publisher fills.
func (f *Feed) ConfirmedThrough(order uint64) bool {
	for batch := range f.Unconfirmed() {
		if batch.Order <= order {
			return false
		}
	}
	return true
}

// CountUnconfirmed returns how many different messages, up to the given order,
// one feed or more has yet to confirm. What a feed lacks of a stream is always
// the stream's tail, so the feed that lacks most includes the others.
func CountUnconfirmed(feeds []*Feed, order uint64) (total uint64) {
	most := map[StreamKey]uint64{}
	for _, feed := range feeds {
		lacks := map[StreamKey]uint64{}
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

// Discard removes the unwanted streams' messages from a feed that has no
// channel, and returns how many there were.
func (f *Feed) Discard(wanted func(*Stream) bool) (discarded uint64) {
	for batch := range f.Unconfirmed() {
		if !batch.Type.IsMark() && !wanted(batch.Stream) {
			discarded += batch.Count
		}
	}
	for range f.flight.Len() {
		if batch := f.flight.Pop(); batch.Type == wire.BatchDoubt || wanted(batch.Stream) {
			f.flight.Push(batch)
		} else {
			f.flightBytes -= batch.Cost()
			batch.Buffer.Release()
		}
	}
	f.backlog.KeepOnly(wanted)
	f.hub.relieved = true
	f.checkStall()
	return discarded
}
