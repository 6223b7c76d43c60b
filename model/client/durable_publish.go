package client

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// publishFrameBytes is the size at which a Publish frame takes no more messages.
const publishFrameBytes = 128 << 10

// outbox keeps confirmed publishes until the broker has answered. They are
// resent, in order, in each new session, and the broker stores each once.
type outbox struct {
	// pending has consecutive sequence numbers, and cursor of them have been
	// sent in this session.
	pending      ordered.Ring[pending]
	cursor       int
	pendingBytes int
	lastSequence uint64
	frame        durable.Publish
}

type pending struct {
	durable.Publication
	call CallID
	// sent says that some broker may have it, and has had since sentAt.
	sent   bool
	sentAt machine.Time
	// told says that the caller has its result, and done that this session
	// owes no receipt either.
	told, done bool
}

// Publish takes a copy of m, to be confirmed. While the window is full it
// returns ErrWait, and TokenPublish says when to try again.
func (d *Durable) Publish(now machine.Time, m *message.Message, unixNanos int64, options durable.PublishOptions) (CallID, error) {
	c := d.client
	record := wire.Record{UnixNanos: unixNanos, Headers: wire.AppendHeaders(nil, m), Payload: m.Payload}
	switch {
	case c.closing.stage != open:
		return 0, message.ErrClosed
	case !record.Fits(c.terms.PayloadBytes):
		return 0, c.tooLarge(&record)
	case m.Priority > durable.MaxPriority || m.Expiry < 0:
		return 0, fmt.Errorf("%w: the priority must be from 0 to %d, and the expiry not negative", message.ErrInvalid, durable.MaxPriority)
	case len(options.DeduplicationKey) > durable.MaxKeyBytes:
		return 0, fmt.Errorf("%w: a deduplication key may have %d bytes", message.ErrLimit, durable.MaxKeyBytes)
	}
	if err := c.terms.Names().CheckTopic(m.Topic); err != nil {
		return 0, err
	}
	if d.pending.Len() >= durable.WindowMessages || d.pendingBytes >= durable.WindowBytes {
		c.blocked = true
		return 0, ErrWait
	}
	record.Payload = slices.Clone(record.Payload)
	d.lastSequence++
	p := pending{
		Publication: durable.Publication{Sequence: d.lastSequence, Topic: m.Topic, Record: record, PublishOptions: options},
		call:        d.newCall(now),
	}
	d.pending.Push(p)
	d.pendingBytes += p.Size()
	d.offer()
	d.advance()
	return p.call, nil
}

func (d *Durable) fillPublish(out *machine.Outgoing) bool {
	frame := &d.frame
	for size := 0; d.cursor < d.pending.Len() && size < publishFrameBytes; d.cursor++ {
		p := d.pending.At(d.cursor)
		if p.done {
			continue
		}
		if !p.sent {
			p.sent, p.sentAt = true, d.client.Now
		}
		frame.Messages = append(frame.Messages, p.Publication)
		size += p.Size() + len(p.DeduplicationKey)
	}
	if len(frame.Messages) == 0 {
		return false
	}
	frame.Floor = d.pending.At(0).Sequence
	out.Buffer = wire.Append(out.Buffer, frame)
	clear(frame.Messages)
	frame.Messages = frame.Messages[:0]
	return true
}

func (d *Durable) confirm(frame *durable.Confirm) error {
	for _, receipt := range frame.Receipts {
		if d.cursor == 0 || receipt.Sequence-d.pending.At(0).Sequence >= uint64(d.cursor) ||
			receipt.Count > uint64(d.cursor)-(receipt.Sequence-d.pending.At(0).Sequence) {
			return fmt.Errorf("%w: a receipt for a message that was not sent", wire.ErrMalformed)
		}
		first, err := int(receipt.Sequence-d.pending.At(0).Sequence), durable.Err(receipt.Refusal)
		for i := range int(receipt.Count) {
			p := d.pending.At(first + i)
			result := DurableResult{Err: err}
			if err == nil {
				result.ID.Sequence = receipt.ID + uint64(i)
			}
			p.done = true
			d.tell(p, result)
		}
	}
	d.trim()
	return nil
}

func (d *Durable) tell(p *pending, result DurableResult) {
	if !p.told {
		p.told, result.Call = true, p.call
		d.finish(result)
	}
}

// trim opens the window as far as the oldest message that is not done with.
func (d *Durable) trim() {
	for d.pending.Len() > 0 && d.pending.At(0).done {
		p := d.pending.Pop()
		d.pendingBytes -= p.Size()
		d.cursor = max(0, d.cursor-1)
		d.client.unblock()
	}
}

// failPublishes gives up those for which judge has an error. No session may
// owe a receipt for them.
func (d *Durable) failPublishes(judge func(*pending) error) {
	for i := range d.pending.Len() {
		p := d.pending.At(i)
		if err := judge(p); err != nil {
			p.done = true
			d.tell(p, DurableResult{Err: err})
		}
	}
	d.trim()
}

func (d *Durable) cancelPublish(call CallID) {
	for i := range d.pending.Len() {
		if p := d.pending.At(i); p.call == call {
			p.done = p.done || i >= d.cursor
			d.tell(p, DurableResult{Err: inDoubtIf(p.sent, ErrCanceled)})
		}
	}
	d.trim()
}

// rewind follows the end of a session. What nobody waits for is not sent again.
func (d *Durable) rewind() {
	for i := range d.cursor {
		p := d.pending.At(i)
		p.done = p.told
	}
	d.cursor = 0
	d.trim()
}

var errForgotten = errors.New("the broker was away too long for a retry to be safe")

func (d *Durable) resend() {
	d.failPublishes(func(p *pending) error {
		if p.sent && d.client.Now.Sub(p.sentAt) >= durable.ResendFor {
			return inDoubtIf(true, errForgotten)
		}
		return nil
	})
	if d.pending.Len() > 0 && d.pending.At(0).sent {
		d.client.Cover("durable.resend")
	}
	d.offer()
}

// unconfirmed counts the publishes up to a sequence number that have no result.
func (d *Durable) unconfirmed(through uint64) (count uint64) {
	for i := 0; d != nil && i < d.pending.Len() && d.pending.At(i).Sequence <= through; i++ {
		if !d.pending.At(i).told {
			count++
		}
	}
	return count
}
