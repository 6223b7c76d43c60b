package client

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The way from a source's frames into a subscription's inbox.

var errForeignBatch = fmt.Errorf("%w: a batch that this source may not send", wire.ErrMalformed)

func (src *source) handleBatch(fields []byte) error {
	var frame wire.Batch
	if err := frame.Decode(fields, src.subscriber.terms.PayloadBytes); err != nil {
		return err
	}
	a, lane, err := src.admit(frame.Channel, frame.Urgency, !frame.Type.IsMark())
	if lane == nil {
		return err
	}
	lane.Count(&frame)
	switch {
	case frame.Type == wire.BatchDoubt:
		a.reportUnknownLoss("the source cannot count what has been lost")
	case !a.mayCarry(&frame):
		return errForeignBatch
	default:
		if s := a.sub.streamOf(src, &frame); s != nil {
			batch := flow.BatchOf(&s.Stream, &frame)
			if a.sub.takeNews(a.sub.publisher(s.Publisher), s, &batch) {
				a.sub.enqueueCopy(batch)
			}
		}
	}
	a.sendCreditIfDue()
	return nil
}

func (src *source) handleBundle(fields []byte) error {
	var bundle wire.Bundle
	if err := bundle.Decode(fields); err != nil {
		return err
	}
	a, lane, err := src.admit(bundle.Channel, bundle.Urgency, true)
	if lane == nil {
		return err
	}
	if a.sub.spec.Overflow == message.Latest || a.sub.isMember() {
		return errForeignBatch
	}
	err = a.gatherNews(&bundle, lane)
	if bundler := &src.subscriber.bundler; bundler.Len() > 0 {
		a.sub.enqueue(bundler.Take(a.sub.bufferFor(bundler.Records), flow.LifetimeUntil(bundle.Deadline)))
	}
	a.sendCreditIfDue()
	return err
}

// admit returns a frame's attachment and lane. The lane is nil if there is an error, or no such channel.
func (src *source) admit(channel uint64, urgency message.Urgency, needsCredit bool) (*attachment, *flow.Intake, error) {
	src.noteActivity()
	a := src.channels.Get(channel)
	if a == nil {
		return nil, nil, nil
	}
	lane, err := a.intakes.Admit(urgency, needsCredit)
	return a, lane, err
}

func (a *attachment) mayCarry(frame *wire.Batch) bool {
	src := a.source
	return a.state == attached && len(frame.Topic) <= src.subscriber.terms.TopicBytes && (src.isBroker() || frame.Publisher == src.id)
}

// gatherNews puts whatever is new in a bundle into the subscriber's bundler.
func (a *attachment) gatherNews(bundle *wire.Bundle, lane *flow.Intake) error {
	sub, owner := a.sub, a.sub.subscriber
	known := sub.publisher(bundle.Publisher)
	if owner.lookahead == nil {
		owner.lookahead = new(wire.Lookahead)
	}
	var batch flow.Batch
	for bundle.More() {
		frames, err := bundle.Next(owner.lookahead, owner.terms.PayloadBytes)
		if err != nil {
			return err
		}
		for i := range frames {
			// This only brings the stream into the processor's cache.
			sub.findStream(flow.StreamKey{Publisher: bundle.Publisher, Number: frames[i].Stream})
		}
		for i := range frames {
			frame := &frames[i]
			if !a.mayCarry(frame) {
				return errForeignBatch
			}
			lane.Count(frame)
			if s := sub.streamOf(a.source, frame); s != nil {
				batch.Stream, batch.Order, batch.Sequence, batch.Count, batch.Body = &s.Stream, frame.Order, frame.Sequence, frame.Count, frame.Body
				if sub.takeNews(known, s, &batch) {
					owner.bundler.Add(&batch)
				}
			}
		}
	}
	return nil
}

// takeNews cuts a batch down to its new messages, and reports whether there are any. It queues a
// mark's gap itself. A jump in the sequence is no gap, as a filter may have been off for a
// while: sources mark their losses.
func (sub *subscription) takeNews(known *knownPublisher, s *stream, batch *flow.Batch) bool {
	owner, end := sub.subscriber, batch.Sequence+batch.Count
	if known.departed {
		known.heard = owner.Now
	}
	if end <= s.next {
		if batch.Count > 0 {
			owner.Cover("subscriber.repeat")
		}
		return false
	}
	sub.inboxChanged = true
	if batch.Type.IsMark() {
		first := max(s.next, batch.Sequence)
		if batch.Type == wire.BatchPosition {
			owner.Cover("subscriber.gap-from-position")
			first = s.next
		}
		s.next = end
		sub.pushGap(flow.Batch{Stream: batch.Stream, Type: wire.BatchLost, Sequence: first, Count: end - first})
		return false
	}
	if s.next > batch.Sequence {
		batch.Skip(s.next - batch.Sequence)
	}
	s.next = end
	if batch.Order <= known.order[s.Urgency] {
		owner.Cover("subscriber.out-of-order")
		return false
	}
	known.order[s.Urgency], sub.replaying = batch.Order+batch.Count-1, false
	if s.state != nil {
		s.state.note(batch)
	}
	return true
}

// bufferFor returns a copy of a bundle's records.
func (sub *subscription) bufferFor(records []byte) *flow.Buffer {
	if sub.borrows {
		return sub.subscriber.pool.Copy(records)
	}
	return flow.Unpooled(sub.keep(records))
}

// enqueueCopy is enqueue for a batch whose body is still in the read buffer.
func (sub *subscription) enqueueCopy(batch flow.Batch) {
	if sub.borrows {
		batch.Buffer = sub.subscriber.pool.Copy(batch.Body)
		batch.Body = batch.Buffer.Bytes
	} else {
		batch.Body = sub.keep(batch.Body)
	}
	sub.enqueue(batch)
}

// enqueue queues a batch or a bundle of new messages, and takes over its buffer.
func (sub *subscription) enqueue(batch flow.Batch) {
	owner, backlog := sub.subscriber, sub.backlog(batch.Stream.Urgency)
	dropped := backlog.Push(batch)
	batch.Buffer.Release()
	if sub.spec.Overflow != message.Block {
		dropped += backlog.Shed(sub.spec.QueueBytes)
	}
	owner.hasDeadlines = owner.hasDeadlines || batch.Lifetime != nil
	sub.countDropped(dropped)
	sub.wakeReader()
}
