package edge

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// maxWaitingBytes bounds, beyond the largest message, the frames that one session
// has waiting for the trunk. A peer that goes over it, by ignoring a hold or by
// flooding requests, loses its session.
const maxWaitingBytes = 32 << 20

// carriedSession implements Session by sending each call down the trunk.
type carriedSession struct {
	lane
	edge *Carried
	// handler is nil once the session has been closed. The session stays in the
	// edge's table until the leader has taken its messages.
	handler Handler
	outbox  *Outbox

	// waiting is the frames for the trunk, in order.
	waiting          ordered.Ring[*flow.Buffer]
	waitingBytes     int
	published, taken uint64
	// stopped says that the leader is shutting down, and must be sent no more.
	stopped bool

	// deliveries is bounded by the window, which stays shut until it is empty.
	deliveries ordered.Ring[*durable.Deliver]
}

// Open implements Edge.
func (e *Carried) Open(peer Peer, handler Handler, outbox *Outbox) Session {
	e.lastSession++
	s := &carriedSession{lane: lane{conn: e.conn, number: e.lastSession, receiveLimit: windowBytes}, edge: e, handler: handler, outbox: outbox}
	e.sessions.Put(s.number, s)
	outbox.attach(peer, handler, s)
	open := &Open{Peer: peer}
	if outbox != nil {
		open.Outbox = outbox.limits
	}
	s.send(open)
	return s
}

// Publish implements Session.
func (s *carriedSession) Publish(topic []byte, record *wire.Record) {
	e := s.edge
	if len(e.body) >= batchBytes || !bytes.Equal(topic, e.topic) {
		s.Flush()
		e.topic = append(e.topic, topic...)
	}
	e.body = record.Append(e.body)
	e.count++
}

// Flush implements Session.
func (s *carriedSession) Flush() {
	e := s.edge
	if e.count > 0 && s.handler != nil {
		e.stream.Topic = view(e.topic)
		c := encode(&e.pool, batchEncoder{}, flow.Batch{Stream: &e.stream, Count: e.count, Body: e.body})
		s.published, s.sent = s.published+c.count, s.sent+uint64(len(c.buffer.Bytes))
		s.enqueue(c.buffer)
	}
	e.topic, e.body, e.count = Recycle(e.topic), Recycle(e.body), 0
}

// Held implements Session.
func (s *carriedSession) Held() bool { return s.sent >= s.sendLimit || s.stopped }

// Subscribe implements Session.
func (s *carriedSession) Subscribe(request *Subscribe) { s.send(request) }

// Unsubscribe implements Session.
func (s *carriedSession) Unsubscribe(request *Unsubscribe) { s.send(request) }

// OpenQueues implements Session.
func (s *carriedSession) OpenQueues() { s.send(&durable.Open{}) }

// PublishConfirmed implements Session.
func (s *carriedSession) PublishConfirmed(request *durable.Publish) { s.send(request) }

// Consume implements Session.
func (s *carriedSession) Consume(request *durable.Consume) { s.send(request) }

// Settle implements Session.
func (s *carriedSession) Settle(request *durable.Report) { s.send(request) }

// Manage implements Session.
func (s *carriedSession) Manage(request *durable.Manage) { s.send(request) }

// Finish implements Session.
func (s *carriedSession) Finish(request *durable.Finish) { s.send(request) }

// NextDelivery implements Session.
func (s *carriedSession) NextDelivery() *durable.Deliver {
	if s.deliveries.Len() == 0 {
		return nil
	}
	s.offer(s) // Taking the last one opens the window.
	return s.deliveries.Pop()
}

// Close implements Session.
func (s *carriedSession) Close() {
	if s.handler == nil {
		return
	}
	s.detach()
	s.reportDue = true
	s.offer(s)
}

func (s *carriedSession) detach() {
	s.handler, s.deliveries = nil, ordered.Ring[*durable.Deliver]{}
	if s.outbox != nil {
		s.outbox.reader = nil
	}
}

// end removes the session at once, and tells its handler why.
func (s *carriedSession) end(reason error) {
	handler := s.handler
	s.edge.sessions.Delete(s.number)
	s.edge.inDoubt += s.published - s.taken
	s.waiting = ordered.Ring[*flow.Buffer]{}
	if handler != nil {
		s.detach()
		handler.Answer(&Ended{Reason: durable.Refuse(reason)})
	}
}

func (s *carriedSession) send(frame wire.Frame) {
	if s.handler != nil {
		s.enqueue(s.edge.pool.Copy(wire.Append(nil, frame)))
	}
}

func (s *carriedSession) enqueue(frame *flow.Buffer) {
	s.waiting.Push(frame)
	s.waitingBytes += len(frame.Bytes) + wire.BatchOverhead
	s.offer(s)
	if limit := maxWaitingBytes + s.edge.payloadBytes; s.waitingBytes > limit {
		s.conn.Send(&Select{Session: s.number})
		s.conn.Send(&Close{})
		s.end(fmt.Errorf("%w: more than %d bytes wait to be sent to the leader", message.ErrLimit, limit))
	}
}

func (s *carriedSession) outboxChanged(bool) {
	s.reportDue = true
	s.offer(s)
}

// Fill implements link.Source.
func (s *carriedSession) Fill(l *link.Link, out *machine.Outgoing) bool {
	if s.deliveries.Len() == 0 && (s.outbox == nil || !s.outbox.full()) {
		s.reopenWindow()
	}
	hasFrame := s.waiting.Len() > 0
	finished := s.handler == nil && !hasFrame && s.taken == s.published
	s.offered = s.edge.sessions.Has(s.number) && (hasFrame || s.reportDue || finished)
	if !s.offered {
		return false
	}
	s.begin(out)
	if hasFrame {
		frame := s.waiting.Pop()
		s.waitingBytes -= len(frame.Bytes) + wire.BatchOverhead
		if appendOrLend(out, frame) {
			l.ReleaseAfterWrite(frame)
		}
	}
	if s.reportDue {
		s.reportDue, out.Buffer = false, wire.Append(out.Buffer, s.progress())
	}
	if finished {
		out.Buffer = wire.Append(out.Buffer, &Close{})
		s.edge.sessions.Delete(s.number)
	}
	return true
}

func (s *carriedSession) progress() *Progress {
	var state outboxState
	if s.outbox != nil {
		state = s.outbox.state
	}
	return &Progress{Limit: s.receiveLimit, QueuedBytes: state.queuedBytes, Delivered: state.delivered, Dropped: state.dropped, Stalled: state.stalled}
}

// frame takes one of the leader's frames.
func (s *carriedSession) frame(kind wire.Kind, fields []byte) error {
	switch kind {
	case KindPublishCredit:
		return wire.Apply(fields, s.credited)
	case KindStop:
		s.stop()
		return nil
	case KindEnded:
		return wire.Apply(fields, func(ended *Ended) { s.end(durable.Err(ended.Reason)) })
	case wire.KindBatch, durable.KindDeliver:
		return s.take(kind, fields)
	}
	answer := newAnswer(kind)
	if answer == nil || s.handler == nil {
		return nil
	}
	if err := wire.Decode(fields, answer); err != nil {
		return err
	}
	s.handler.Answer(answer)
	return nil
}

func (s *carriedSession) credited(credit *PublishCredit) {
	wasHeld := s.Held()
	s.sendLimit, s.taken = credit.Limit, min(credit.Taken, s.published)
	s.offer(s)
	if wasHeld && !s.Held() && s.handler != nil {
		s.handler.Wake()
	}
}

func (s *carriedSession) stop() {
	s.stopped = true
	s.send(&Stop{})
	if s.handler != nil {
		s.handler.Wake()
	}
}

// take takes one of the frames that need credit.
func (s *carriedSession) take(kind wire.Kind, fields []byte) error {
	s.receive(fields)
	if s.handler == nil {
		return nil
	}
	s.offer(s)
	if kind == durable.KindDeliver {
		return wire.Apply(slices.Clone(fields), func(delivery *durable.Deliver) {
			s.deliveries.Push(delivery)
			s.handler.Wake()
		})
	}
	e := s.edge
	var frame wire.Batch
	if err := frame.Decode(fields, e.terms.PayloadBytes); err != nil || s.outbox == nil {
		return err
	}
	e.stream = flow.Stream{Topic: view(frame.Topic), Sender: view(frame.Sender)}
	c := encode(&e.pool, s.outbox.encoder, flow.BatchOf(&e.stream, &frame))
	e.stream = flow.Stream{}
	s.outbox.push(c, e.payloadBytes)
	c.buffer.Release()
	return nil
}

// newAnswer returns an empty frame of a kind that a Handler is given, or nil.
func newAnswer(kind wire.Kind) wire.Frame {
	for _, answer := range []wire.Frame{
		&durable.Confirm{}, &durable.Reported{}, &durable.Opened{}, &durable.Suspended{}, &durable.Managed{},
		&durable.Consuming{}, &durable.Pushing{}, &durable.Cancelled{}, &Subscribed{},
	} {
		if answer.Kind() == kind {
			return answer
		}
	}
	return nil
}
