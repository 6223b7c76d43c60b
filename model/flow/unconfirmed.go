package flow

import (
	"iter"

	"example.com/tandem/model/wire"
)

// Unconfirmed visits the runs, and the marks that count lost messages, which
// the receiver has yet to confirm, oldest first on each stream.
func (f *Feed) Unconfirmed() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for i := range f.flight.Len() {
			if run := f.flight.At(i); run.Count > 0 && !yield(run) {
				return
			}
		}
		for run := range f.backlog.All() {
			if run.Count > 0 && !yield(run) {
				return
			}
		}
	}
}

// ConfirmedThrough reports whether the receiver has confirmed every message up
// to the given order. It is for feeds that one publisher fills.
func (f *Feed) ConfirmedThrough(order uint64) bool {
	for run := range f.Unconfirmed() {
		if run.Order <= order {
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
		for run := range feed.Unconfirmed() {
			if run.Order > order {
				continue
			}
			key := run.Stream.StreamKey
			if lacks[key] += run.Count; lacks[key] > most[key] {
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
	for run := range f.Unconfirmed() {
		if !run.Type.IsMark() && !wanted(run.Stream) {
			discarded += run.Count
		}
	}
	for range f.flight.Len() {
		if run := f.flight.Pop(); run.Type == wire.RunDoubt || wanted(run.Stream) {
			f.flight.Push(run)
		} else {
			f.flightBytes -= run.Cost()
			run.Buffer.Release()
		}
	}
	f.backlog.Retain(wanted)
	f.hub.relieved = true
	return discarded
}
