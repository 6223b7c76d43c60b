package rabbit

import (
	"cmp"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
)

// entry is a delivery that awaits its answer.
type entry struct {
	tag uint64
	// attachment is nil once the delivery has been answered.
	attachment *attachment
	nativeTag  uint64
}

// unacked is a channel's entries, in order of their tags. An answered one stays in its place until
// half are answered, so that an answer in any order has a constant cost.
type unacked struct {
	entries []entry
	// first is the place of the oldest that is unanswered, and count is how many are.
	first, count int
}

func (u *unacked) add(e entry) {
	u.entries = append(u.entries, e)
	u.count++
}

// take removes the entry with a tag or, with multiple, all up to that one, and visits them. The
// tag zero then stands for all.
func (u *unacked) take(tag uint64, multiple bool, visit func(entry)) error {
	span := u.entries[u.first:]
	if tag != 0 || !multiple {
		at, found := 0, len(span) > 0 && span[0].tag == tag
		if !found {
			at, found = slices.BinarySearchFunc(span, tag, func(e entry, tag uint64) int { return cmp.Compare(e.tag, tag) })
		}
		if !found || span[at].attachment == nil {
			return Errorf(codec.PreconditionFailed, "unknown delivery tag %d", tag)
		}
		span = span[:at+1]
		if !multiple {
			span = span[at:]
		}
	}
	for i := range span {
		if span[i].attachment != nil {
			visit(span[i])
			span[i].attachment = nil
			u.count--
		}
	}
	for u.first < len(u.entries) && u.entries[u.first].attachment == nil {
		u.first++
	}
	if 2*u.count < len(u.entries) {
		u.compact()
	}
	return nil
}

func (u *unacked) compact() {
	u.entries, u.first = slices.DeleteFunc(u.entries, func(e entry) bool { return e.attachment == nil }), 0
}

// restore undoes the taking of some entries.
func (u *unacked) restore(taken []entry) {
	if len(taken) > 0 {
		u.compact()
		u.entries, u.count = append(u.entries, taken...), u.count+len(taken)
		slices.SortFunc(u.entries, func(a, b entry) int { return cmp.Compare(a.tag, b.tag) })
	}
}

// Settle answers one delivery or, with multiple, all up to it. The verdict is Ack, Requeue or Reject.
// With multiple, the tag zero stands for all.
func (ch *Channel) Settle(tag uint64, multiple bool, verdict durable.Verdict) error {
	return ch.unacked.take(tag, multiple, func(e entry) { e.attachment.answer(e.nativeTag, verdict) })
}
