package flow

import (
	"iter"

	"example.com/tandem/model/wire"
)

// A bundle is several batches of one publisher that are queued and sent as one, so that
// messages on many topics cost little more than messages on one. It is a Batch whose
// fields describe the first of them, and whose buffer lists the others.
//
// The batches have the same urgency and lifetime, and either all or none of them never
// wait. A bundle costs what its batches cost, so any queue may take it apart at any time.

// bundled is a batch's entry in a bundle's buffer.
type bundled struct {
	stream          *Stream
	order, sequence uint64
	// end is where the batch's records end in the buffer. They begin where the last batch's end.
	count, end uint32
}

// bundledBytes is the memory of one entry.
const bundledBytes = 32

// BundlesWith reports whether batches of the two streams may share a bundle.
func (s *Stream) BundlesWith(other *Stream) bool {
	return s.Urgency == other.Urgency && s.NeverWaits == other.NeverWaits
}

// IsBundle reports whether other batches follow the one that b's fields describe.
func (b *Batch) IsBundle() bool { return b.next != 0 }

// followingCost returns the cost of those others.
func (b *Batch) followingCost() int {
	entries := b.Buffer.bundled
	return len(b.Buffer.Bytes) - int(entries[b.next-1].end) + (len(entries)-int(b.next))*wire.BatchOverhead
}

// moveTo has b's fields describe the i'th batch of its buffer.
func (b *Batch) moveTo(i int) {
	entries, start := b.Buffer.bundled, uint32(0)
	if i > 0 {
		start = entries[i-1].end
	}
	entry := &entries[i]
	b.Stream, b.Order, b.Sequence, b.Count = entry.stream, entry.order, entry.sequence, uint64(entry.count)
	b.Body, b.next = b.Buffer.Bytes[start:entry.end], uint32(i+1)
	if i+1 == len(entries) {
		b.next = 0
	}
}

// first returns the batch that b's fields describe, with none behind it.
func (b *Batch) first() Batch {
	first := *b
	first.next = 0
	return first
}

// lastOrder returns the order of the last message.
func (b *Batch) lastOrder() uint64 {
	if !b.IsBundle() {
		return b.Order + b.Count - 1
	}
	last := &b.Buffer.bundled[len(b.Buffer.bundled)-1]
	return last.order + uint64(last.count) - 1
}

// Batches visits a bundle's batches, or any other batch alone. They share its buffer.
func (b *Batch) Batches() iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for rest := *b; yield(rest.first()) && rest.IsBundle(); {
			rest.moveTo(int(rest.next))
		}
	}
}

// Bundler puts batches together. The zero value is empty.
//
// Its memory stays in the processor's cache, and one bulk copy out of it costs less
// than a cache miss for each message.
type Bundler struct {
	// Records is those of the batches so far. The next batch's are appended to it.
	Records []byte

	entries    []bundled
	topicBytes int
}

// Len returns how many batches have been added.
func (b *Bundler) Len() int { return len(b.entries) }

// Size returns the cost of the records and of the batches so far, and the lengths of their topics.
func (b *Bundler) Size() int {
	return len(b.Records) + len(b.entries)*wire.BatchOverhead + b.topicBytes
}

// Admits reports whether a batch of the stream may join those so far.
func (b *Bundler) Admits(stream *Stream) bool {
	return len(b.entries) == 0 || stream.BundlesWith(b.entries[0].stream)
}

// End adds a batch whose records have been appended to Records.
func (b *Bundler) End(batch *Batch) {
	b.entries = append(b.entries, bundled{batch.Stream, batch.Order, batch.Sequence, uint32(batch.Count), uint32(len(b.Records))})
	b.topicBytes += len(batch.Stream.Topic)
}

// Add adds a copy of a batch of messages.
func (b *Bundler) Add(batch *Batch) {
	b.Records = append(b.Records, batch.Body...)
	b.End(batch)
}

// Take empties the bundler, and returns its one batch or its bundle. The buffer holds a
// copy of Records, and the result takes it over.
func (b *Bundler) Take(buffer *Buffer, lifetime *Lifetime) Batch {
	buffer.bundled = append(buffer.bundled, b.entries...)
	clear(b.entries)
	b.Records, b.entries, b.topicBytes = b.Records[:0], b.entries[:0], 0
	bundle := Batch{Buffer: buffer, Lifetime: lifetime}
	bundle.moveTo(0)
	return bundle
}

// appendBundle appends the frame for a bundle. A broker knows its clients' topics, so an uplink leaves them out.
func appendBundle(dst []byte, head *wire.Bundle, bundle *Batch, withTopics bool) []byte {
	start := len(dst)
	dst = head.AppendHead(dst, bundle.Stream.Sender)
	for rest := *bundle; ; rest.moveTo(int(rest.next)) {
		topic := ""
		if withTopics {
			topic = rest.Stream.Topic
		}
		dst = wire.AppendBundled(dst, rest.Stream.Number, rest.Order, rest.Sequence, rest.Count, topic, rest.Body)
		if !rest.IsBundle() {
			wire.EndBundle(dst[start:])
			return dst
		}
	}
}
