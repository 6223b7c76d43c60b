package edge

import (
	"bytes"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// followerSession implements Session by sending each call down the trunk.
type followerSession struct {
	lane
	edge *Follower
	// handler is nil once the session has been closed. The session stays in the
	// edge's table until the leader has taken its messages.
	handler Handler
	outbox  *Outbox

	// confirmed counts the published messages that the leader has taken.
	published, confirmed uint64

	// deliveries is bounded by the window, which stays shut until it is empty.
	deliveries []*durable.Deliver
}

// Open implements Edge.
func (e *Follower) Open(peer Peer, handler Handler, outbox *Outbox) Session {
	e.lastSession++
	s := &followerSession{lane: lane{conn: e.conn, number: e.lastSession, receiveLimit: windowBytes, pieces: e.pieces}, edge: e, handler: handler, outbox: outbox}
	e.sessions.Put(s.number, s)
	outbox.attach(&peer, handler, s)
	open := &Open{Peer: peer}
	if outbox != nil {
		open.Outbox = outbox.limits
	}
	s.send(open)
	return s
}

// Publish implements Session.
func (s *followerSession) Publish(topic []byte, record *wire.Record) {
	e := s.edge
	if len(e.body) >= e.Limit(batchBytes) || !bytes.Equal(topic, e.topic) {
		s.Flush()
		e.topic = append(e.topic, topic...)
	}
	e.body = record.Append(e.body)
	e.count++
}

// Flush implements Session.
func (s *followerSession) Flush() {
	e := s.edge
	if e.count > 0 && s.handler != nil {
		e.stream.Topic = view(e.topic)
		before := len(s.waiting)
		s.waiting = batchEncoder{}.Encode(s.waiting, flow.Batch{Stream: &e.stream, Count: e.count, Body: e.body})
		s.published, s.sent = s.published+e.count, s.sent+uint64(len(s.waiting)-before)
		s.queued()
	}
	e.topic, e.body, e.count = Recycle(e.topic), Recycle(e.body), 0
}

// Held implements Session.
func (s *followerSession) Held() bool { return s.sent >= s.sendLimit || s.stop != flowing }

// Subscribe implements Session.
func (s *followerSession) Subscribe(request *Subscribe) { s.send(request) }

// Unsubscribe implements Session.
func (s *followerSession) Unsubscribe(request *Unsubscribe) { s.send(request) }

// OpenQueues implements Session.
func (s *followerSession) OpenQueues() { s.send(&durable.Open{}) }

// PublishConfirmed implements Session.
func (s *followerSession) PublishConfirmed(request *durable.Publish) { s.send(request) }

// Consume implements Session.
func (s *followerSession) Consume(request *durable.Consume) { s.send(request) }

// Settle implements Session.
func (s *followerSession) Settle(request *durable.Report) { s.send(request) }

// Commit implements Session.
func (s *followerSession) Commit(request *durable.Commit) { s.send(request) }

// Manage implements Session.
func (s *followerSession) Manage(request *durable.Manage) { s.send(request) }

// Finish implements Session.
func (s *followerSession) Finish(request *durable.Finish) { s.send(request) }

// NextDelivery implements Session.
func (s *followerSession) NextDelivery() *durable.Deliver {
	if len(s.deliveries) == 0 {
		return nil
	}
	s.offer(s) // Taking the last one opens the window.
	next := s.deliveries[0]
	s.deliveries[0], s.deliveries = nil, s.deliveries[1:]
	return next
}

// Close implements Session.
func (s *followerSession) Close() {
	if s.handler == nil {
		return
	}
	s.detach()
	s.reportDue = true
	s.offer(s)
}

func (s *followerSession) detach() {
	s.handler, s.deliveries = nil, nil
	s.outbox.detach()
}

// end removes the session at once, and tells its handler why.
func (s *followerSession) end(reason error) {
	handler := s.handler
	s.edge.sessions.Delete(s.number)
	s.edge.inDoubt += s.published - s.confirmed
	if handler != nil {
		s.detach()
		handler.Answer(&Ended{Reason: durable.Refuse(reason)})
	}
}

func (s *followerSession) send(frame wire.Frame) {
	if s.handler != nil {
		s.waiting = wire.Append(s.waiting, frame)
		s.queued()
	}
}

// queued follows each addition to the waiting frames.
func (s *followerSession) queued() {
	s.offer(s)
	if len(s.waiting) > maxWaitingBytes+s.edge.payloadBytes {
		s.waiting = wire.Append(nil, &Close{})
		s.end(errFlooded)
	}
}

func (s *followerSession) outboxChanged(bool) {
	s.reportDue = true
	s.offer(s)
}

// Fill implements link.Source.
func (s *followerSession) Fill(_ *link.Link, out *machine.Outgoing) bool {
	if s.edge.sessions.Has(s.number) {
		s.queueReports()
	}
	s.offered = s.hasFrames()
	if s.offered {
		s.beginTurn(s.edge.Env, out)
	}
	return s.offered
}

// queueReports adds a Progress if one is due, and a Close if one is.
func (s *followerSession) queueReports() {
	if len(s.deliveries) == 0 && (s.outbox == nil || !s.outbox.full()) {
		s.reopenWindow()
	}
	if s.reportDue {
		s.reportDue, s.waiting = false, wire.Append(s.waiting, s.progress())
	}
	if s.handler == nil && s.confirmed == s.published {
		s.waiting = wire.Append(s.waiting, &Close{})
		s.edge.sessions.Delete(s.number)
	}
}

func (s *followerSession) progress() *Progress {
	var state outboxState
	if s.outbox != nil {
		state = s.outbox.state
	}
	return &Progress{Limit: s.receiveLimit, QueuedBytes: state.queuedBytes, Delivered: state.delivered, Dropped: state.dropped, Stalled: state.stalled}
}

// frame takes one of the leader's frames.
func (s *followerSession) frame(kind wire.Kind, fields []byte) error {
	switch kind {
	case KindPublishCredit:
		return wire.Apply(fields, s.credited)
	case KindStop:
		s.handleStop()
		return nil
	case KindEnded:
		return wire.Apply(fields, func(ended *Ended) { s.end(durable.Err(ended.Reason)) })
	case wire.KindBatch, durable.KindDeliver:
		return s.handleData(kind, fields)
	}
	answer := newAnswer(kind)
	if answer == nil || s.handler == nil {
		return nil
	}
	if err := wire.Decode(fields, answer); err != nil {
		return err
	}
	s.recall(answer)
	s.handler.Answer(answer)
	return nil
}

func (s *followerSession) credited(credit *PublishCredit) {
	wasHeld := s.Held()
	s.sendLimit, s.confirmed = credit.Limit, min(credit.Taken, s.published)
	s.offer(s)
	if wasHeld && !s.Held() && s.handler != nil {
		s.handler.Wake()
	}
}

func (s *followerSession) handleStop() {
	if s.stop == flowing {
		s.send(&Stop{})
	}
	s.stop = stopped
	if s.handler != nil {
		s.handler.Wake()
	}
}

// recall drops the deliveries that an answer has made void, as a local session does.
func (s *followerSession) recall(answer wire.Frame) {
	switch answer := answer.(type) {
	case *durable.Suspended:
		s.deliveries = nil
	case *durable.Cancelled:
		s.deliveries = slices.DeleteFunc(s.deliveries, func(d *durable.Deliver) bool { return d.Consumer == answer.Consumer })
	default:
		return
	}
	s.offer(s)
}

// handleData takes one of the frames that need credit.
func (s *followerSession) handleData(kind wire.Kind, fields []byte) error {
	s.chargeReceived(fields)
	if s.handler == nil {
		return nil
	}
	s.offer(s)
	if kind == durable.KindDeliver {
		return wire.Apply(slices.Clone(fields), func(delivery *durable.Deliver) {
			s.deliveries = append(s.deliveries, delivery)
			s.handler.Wake()
		})
	}
	e := s.edge
	var frame wire.Batch
	if err := frame.Decode(fields, e.terms.PayloadBytes); err != nil || s.outbox == nil {
		return err
	}
	if frame.Publisher != 0 && s.outbox.isRepeat(frame.Publisher, frame.Order) {
		return nil
	}
	e.stream = flow.Stream{Topic: view(frame.Topic), Sender: view(frame.Sender)}
	c := e.encoder.encode(&e.pool, s.outbox.encoder, flow.BatchOf(&e.stream, &frame))
	e.stream = flow.Stream{}
	s.outbox.push(&e.pool, c, e.payloadBytes)
	c.buffer.Release()
	return nil
}

// newAnswer returns an empty frame of a kind that a Handler is given, or nil.
func newAnswer(kind wire.Kind) wire.Frame {
	for _, answer := range []wire.Frame{
		&durable.Confirm{}, &durable.Reported{}, &durable.Opened{}, &durable.Suspended{}, &durable.Managed{},
		&durable.Consuming{}, &durable.Pushing{}, &durable.Cancelled{}, &durable.Committed{}, &Subscribed{}, &Demand{},
	} {
		if answer.Kind() == kind {
			return answer
		}
	}
	return nil
}
