package edge

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// leaderEnd is the leader's end of a trunk. To the Local it is a gateway like any
// other, whose protocol is the trunk's.
type leaderEnd struct {
	edge     *Local
	conn     *link.Conn
	terms    *wire.Terms
	sessions ordered.Map[uint64, *remoteSession]
	selected uint64
}

// remoteSession joins one lane of a trunk to a local session. It is that
// session's Handler.
type remoteSession struct {
	lane
	trunk   *leaderEnd
	session *localSession
	// outbox is nil if the follower's session has none.
	outbox *Outbox
	taken  uint64
	// stopping says that a Stop has been sent, and has not come back.
	stopping bool
}

// AcceptTrunk takes a connection whose first frame was Trunk, from a member that
// is trusted to say who its peers are. The terms are those of links between members.
func (e *Local) AcceptTrunk(conn *link.Conn, terms *wire.Terms, fields []byte) error {
	if err := checkGreeting(KindTrunk, fields); err != nil {
		return err
	}
	t := &leaderEnd{edge: e, conn: conn, terms: terms}
	conn.Handler = t
	conn.SetTerms(terms)
	conn.Greet()
	conn.Send(&Trunk{Version: Version})
	e.trunks.Put(conn.ID, t)
	return nil
}

// Drain asks the followers to stop publishing, at the start of a shutdown.
func (e *Local) Drain() {
	for _, t := range e.trunks.All() {
		for _, r := range t.sessions.All() {
			r.stopping = true
			r.Answer(&Stop{})
		}
	}
}

// Drained reports whether the followers have stopped, and have been sent all that
// waits for them.
func (e *Local) Drained() bool {
	for _, t := range e.trunks.All() {
		for _, r := range t.sessions.All() {
			if r.stopping || r.reportDue || r.outbox != nil && r.outbox.chunks.Len() > 0 {
				return false
			}
		}
	}
	return true
}

// Frame implements link.Handler.
func (t *leaderEnd) Frame(kind wire.Kind, fields []byte) error {
	switch r := t.sessions.Get(t.selected); {
	case kind == KindSelect:
		return wire.Apply(fields, func(frame *Select) { t.selected = frame.Session })
	case r != nil:
		return r.frame(kind, fields)
	case kind == KindOpen:
		return wire.Handle(fields, t.open)
	default:
		return nil // The frame crossed an Ended.
	}
}

func (t *leaderEnd) open(frame *Open) error {
	if frame.Peer.Port > machine.Tap || frame.Outbox.Overflow > message.Drop {
		return fmt.Errorf("%w: a session's port or overflow policy is unknown", wire.ErrMalformed)
	}
	r := &remoteSession{lane: lane{conn: t.conn, number: t.selected, sendLimit: windowBytes}, trunk: t}
	if limit := t.edge.live.Config().Clients; t.sessions.Len() >= limit {
		r.Answer(&Ended{Reason: wire.Refuse(fmt.Errorf("%w: a member may carry %d peers", message.ErrLimit, limit))})
		return nil
	}
	if frame.Outbox.Bytes > 0 {
		r.outbox = NewOutbox(t.edge.Env, frame.Outbox, batchEncoder{})
	}
	r.session = t.edge.open(frame.Peer, r, r.outbox)
	r.session.remote = &Progress{}
	t.sessions.Put(r.number, r)
	r.Wake()
	return nil
}

// Disconnected implements link.Handler.
func (t *leaderEnd) Disconnected(error) {
	t.edge.trunks.Delete(t.conn.ID)
	for _, r := range t.sessions.All() {
		r.close()
	}
}

func (r *remoteSession) frame(kind wire.Kind, fields []byte) error {
	switch kind {
	case wire.KindBatch:
		return r.publish(fields)
	case KindSubscribe:
		return wire.Apply(fields, r.session.Subscribe)
	case KindUnsubscribe:
		return wire.Apply(fields, r.session.Unsubscribe)
	case KindProgress:
		return wire.Apply(fields, func(progress *Progress) {
			r.session.remote, r.sendLimit = progress, progress.Limit
			r.Wake()
		})
	case KindStop:
		r.stopping = false
		return nil
	case KindClose:
		r.close()
		return nil
	default:
		return CallQueues(r.session, kind, fields)
	}
}

func (r *remoteSession) publish(fields []byte) error {
	var batch wire.Batch
	if err := batch.Decode(fields, r.trunk.terms.PayloadBytes); err != nil {
		return err
	}
	r.receive(fields)
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		r.session.Publish(batch.Topic, &record)
	}
	r.session.Flush()
	r.taken += batch.Count
	r.Wake()
	return nil
}

func (r *remoteSession) close() {
	r.trunk.sessions.Delete(r.number)
	if r.outbox != nil {
		r.outbox.Discard()
	}
	if r.session != nil {
		r.session.Close()
	}
}

// Answer implements Handler.
func (r *remoteSession) Answer(frame wire.Frame) {
	r.conn.Send(&Select{Session: r.number})
	r.conn.Send(frame)
	if _, ended := frame.(*Ended); ended {
		r.close()
	}
}

// Wake implements Handler.
func (r *remoteSession) Wake() { r.offer(r) }

// Fill implements link.Source.
func (r *remoteSession) Fill(l *link.Link, out *machine.Outgoing) bool {
	r.offered = false
	if r.session.closed {
		return false
	}
	if !r.session.Held() {
		r.reopenWindow()
	}
	var delivery *durable.Deliver
	hasChunk := r.sent < r.sendLimit && r.outbox != nil && r.outbox.chunks.Len() > 0
	if r.sent < r.sendLimit && !hasChunk {
		delivery = r.session.NextDelivery()
	}
	if !r.reportDue && !hasChunk && delivery == nil {
		return false
	}
	start := r.begin(out)
	if hasChunk {
		r.sendChunk(l, out)
	} else if delivery != nil {
		out.Buffer = wire.Append(out.Buffer, delivery)
	}
	r.sent += uint64(out.Len() - start)
	if r.reportDue {
		r.reportDue, out.Buffer = false, wire.Append(out.Buffer, &PublishCredit{Limit: r.receiveLimit, Taken: r.taken})
	}
	r.offered = true
	return true
}

func (r *remoteSession) sendChunk(l *link.Link, out *machine.Outgoing) {
	o, wasFull := r.outbox, r.outbox.full()
	if buffer := o.pop(&o.state.delivered); appendOrLend(out, buffer) {
		l.ReleaseAfterWrite(buffer)
	}
	o.changed(wasFull)
}
