package ledger

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// entryBytes is about what an entry takes for a message whose body is elsewhere.
func entryBytes(key, topic string) int64 { return int64(storedOverheadBytes + len(key) + len(topic)) }

// Cost estimates how many bytes a message for so many queues adds to the disk.
func (l *Ledger) Cost(queues int, size int64, key, topic string, delayed bool) (bytes int64) {
	switch entry := entryBytes(key, topic); {
	case l.Format() == 1:
		return int64(queues) * (size + entry)
	case delayed:
		return size + int64(queues)*entry
	default:
		return size + int64(min(queues, l.shared.NarrowFanOut))*entry
	}
}

// distribute puts a new message in its queues.
func (l *Ledger) distribute(m *Message, targets []*Queue, offer int, outcome *Outcome) {
	journaled := func(q *Queue) bool { return l.journals(q, m, len(targets)) }
	needsLabel := l.Format() > 1 && slices.ContainsFunc(targets, journaled)
	if l.Format() > 1 && len(targets) > 0 && (needsLabel || len(targets) > 1 || m.Size > l.shared.InlineBytes) {
		m = l.storeBody(m)
	}
	if needsLabel {
		put(l, numberKey(l.key[:0], labelPrefix, m.Body), m, labelFields)
	}
	for _, q := range targets {
		arrival := l.enqueue(q, m, len(targets), true)
		arrival.Offer = offer
		outcome.Arrivals = append(outcome.Arrivals, arrival)
	}
}

// storeBody stores a message's record apart, and returns the label that refers to it. A
// transient message takes only a number, because the leader has its record.
func (l *Ledger) storeBody(m *Message) *Message {
	l.shared.lastBody++
	label := *m
	label.Body, label.Record = l.shared.lastBody, wire.Record{}
	if !m.Transient {
		l.key, l.value = numberKey(l.key[:0], bodyPrefix, label.Body), wire.AppendFields(l.value[:0], &m.Record, recordHeadFields)
		l.writes.PutJoined(l.key, l.value, m.Record.Payload)
	}
	return &label
}

// recordHeadFields encodes all of durable.RecordFields but the bytes of the payload.
func recordHeadFields(c *wire.Codec, r *wire.Record) {
	c.Bits(&r.UnixNanos)
	c.Bytes(&r.Headers)
	wire.Uint(c, new(len(r.Payload)))
}

// NextBody returns the next record of a read from a BodySpan, which points into the page.
// Its number is zero at the end.
func (p *Page) NextBody() (number uint64, record wire.Record, err error) {
	if pair, ok := p.Pairs.Next(); ok {
		number, err = lastNumber(pair.Key), wire.DecodeFields(pair.Value, &record, durable.RecordFields)
	}
	return number, record, err
}

// Labels returns all that a read from a LabelSpan found.
func (p *Page) Labels() (labels []*Message, err error) {
	for pair, ok := p.Pairs.Next(); ok && err == nil; pair, ok = p.Pairs.Next() {
		label := new(Message)
		labels, err = append(labels, label), wire.DecodeFields(pair.Value, label, labelFields)
	}
	return labels, err
}
