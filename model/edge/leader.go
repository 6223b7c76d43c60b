package edge

import (
	"fmt"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/wire"
)

// leaderTrunk is the leader's end of a trunk. To the Local it is a gateway like any
// other, whose protocol is the trunk's.
type leaderTrunk struct {
	edge     *Local
	conn     *link.Conn
	terms    *wire.Terms
	lanes    ordered.Map[uint64, *leaderLane]
	selected uint64
	// pieces says that the follower takes them.
	pieces bool
}

// leaderLane joins one lane of a trunk to a local session, and is that session's Handler.
type leaderLane struct {
	lane
	trunk   *leaderTrunk
	session *localSession
	// outbox is nil if the follower's session has none.
	outbox *Outbox
	// taken counts the messages that have come from the follower.
	taken   uint64
	demands Demands
}

// AcceptTrunk takes a connection whose first frame was Trunk. The member that
// dialled is trusted to say what its peers may do, and to limit their number. The
// terms are those of links between members.
func (e *Local) AcceptTrunk(conn *link.Conn, terms *wire.Terms, fields []byte) error {
	greeting, err := readGreeting(KindTrunk, fields)
	if err != nil {
		return err
	}
	t := &leaderTrunk{edge: e, conn: conn, terms: terms, pieces: greeting.Pieces}
	conn.Handler = t
	conn.SetTerms(terms)
	conn.Greet()
	conn.Send(&Trunk{Version: Version, Regrants: true, Pieces: true, TellsDemand: true})
	e.trunks.Put(conn.ID, t)
	return nil
}

// Drain asks the followers to stop publishing, at the start of a shutdown.
func (e *Local) Drain() {
	for _, t := range e.trunks.All() {
		for _, l := range t.lanes.All() {
			if l.stop == flowing {
				l.stop = stopSent
				l.Answer(&Stop{})
			}
		}
	}
}

// Drained reports whether the followers have stopped, and have all that was for them. To have
// written it is not enough, since a follower drops the trunk when it hears of a new leader.
func (e *Local) Drained() bool {
	for _, t := range e.trunks.All() {
		for _, l := range t.lanes.All() {
			unread := l.sendLimit < l.sent+windowBytes
			if l.stop == stopSent || l.reportDue || l.hasMessages() || unread {
				return false
			}
		}
	}
	return true
}

// Frame implements link.Handler.
func (t *leaderTrunk) Frame(kind wire.Kind, fields []byte) error {
	switch l := t.lanes.Get(t.selected); {
	case kind == KindSelect:
		return wire.Apply(fields, func(frame *Select) { t.selected = frame.Session })
	case l != nil && kind == piece.Kind:
		return l.joiner.Add(fields, t.terms.FrameBytes(), t.Frame)
	case l != nil:
		return l.frame(kind, fields)
	case kind == KindOpen:
		return wire.Handle(fields, t.open)
	default:
		return nil // The frame crossed an Ended.
	}
}

func (t *leaderTrunk) open(frame *Open) error {
	if frame.Peer.Port > machine.Tap || frame.Outbox.Overflow > message.Drop {
		return fmt.Errorf("%w: a session's port or overflow policy is unknown", wire.ErrMalformed)
	}
	l := &leaderLane{lane: lane{conn: t.conn, number: t.selected, sendLimit: windowBytes, pieces: t.pieces}, trunk: t}
	if frame.Outbox.Bytes > 0 {
		l.outbox = NewOutbox(t.edge.Env, frame.Outbox, batchEncoder{})
	}
	l.session = t.edge.open(frame.Peer, l, l.outbox)
	l.session.atFollower = &Progress{}
	t.lanes.Put(l.number, l)
	l.session.admit()
	l.Wake()
	return nil
}

// Disconnected implements link.Handler.
func (t *leaderTrunk) Disconnected(error) {
	t.edge.trunks.Delete(t.conn.ID)
	for _, l := range t.lanes.All() {
		l.close()
	}
}

func (l *leaderLane) frame(kind wire.Kind, fields []byte) (err error) {
	switch kind {
	case wire.KindBatch:
		err = l.publish(fields)
	case KindSubscribe:
		err = wire.Apply(fields, l.session.Subscribe)
	case KindUnsubscribe:
		err = wire.Apply(fields, l.session.Unsubscribe)
	case KindWatchDemand:
		l.session.WatchDemand()
	case KindRegrant:
		err = wire.Apply(fields, l.session.Regrant)
	case KindProgress:
		err = wire.Apply(fields, func(progress *Progress) { l.session.atFollower, l.sendLimit = progress, progress.Limit })
	case KindStop:
		l.handleStop()
	case KindClose:
		l.close()
	default:
		err = CallQueues(l.session, kind, fields)
	}
	// Answers need no credit, so only this check bounds them.
	if len(l.waiting) > maxWaitingBytes {
		l.waiting = nil
		l.session.end(errFlooded)
	}
	l.Wake()
	return err
}

func (l *leaderLane) publish(fields []byte) error {
	var batch wire.Batch
	if err := batch.Decode(fields, l.trunk.terms.PayloadBytes); err != nil {
		return err
	}
	l.chargeReceived(fields)
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		l.session.Publish(batch.Topic, &record)
	}
	l.session.Flush()
	l.taken += batch.Count
	return nil
}

func (l *leaderLane) handleStop() {
	if l.stop == flowing {
		l.stop = stopOwed
		l.session.unsubscribeAll() // The follower is shutting down, and wants only what is queued.
	} else {
		l.stop = stopped
	}
}

func (l *leaderLane) close() {
	l.trunk.lanes.Delete(l.number)
	if l.outbox != nil {
		l.outbox.Discard()
	}
	l.session.Close()
}

// Answer implements Handler.
func (l *leaderLane) Answer(frame wire.Frame) {
	if change, ok := frame.(*Demand); ok {
		l.demands.Add(l.trunk.edge.Env, *change)
	} else {
		l.waiting = wire.Append(l.waiting, frame)
	}
	l.Wake()
	if _, ended := frame.(*Ended); ended {
		l.close()
	}
}

// Wake implements Handler.
func (l *leaderLane) Wake() { l.offer(l) }

func (l *leaderLane) hasMessages() bool { return l.outbox != nil && l.outbox.chunks.Len() > 0 }

// Fill implements link.Source.
func (l *leaderLane) Fill(_ *link.Link, out *machine.Outgoing) bool {
	if !l.session.closed && !l.session.Held() {
		l.reopenWindow()
	}
	if l.stop == stopOwed && !l.hasMessages() {
		l.stop, l.waiting = stopped, wire.Append(l.waiting, &Stop{})
	}
	if l.reportDue {
		l.reportDue, l.waiting = false, wire.Append(l.waiting, &PublishCredit{Limit: l.receiveLimit, Taken: l.taken})
	}
	for l.demands.Waiting() && len(l.waiting) < shareBytes {
		l.waiting = wire.Append(l.waiting, new(l.demands.Next()))
	}
	// A delivery is framed only when it can start at once, so it never counts as a flood.
	if l.sent < l.sendLimit && len(l.large) == 0 && len(l.waiting) <= piece.Bytes(l.trunk.edge.Env) {
		l.queueDelivery()
	}
	sendsChunk := l.sent < l.sendLimit && l.hasMessages()
	l.offered = sendsChunk || l.hasFrames()
	if l.offered {
		l.beginTurn(l.trunk.edge.Env, out)
	}
	if sendsChunk && !l.hasFrames() {
		l.sendChunk(out)
	}
	return l.offered
}

func (l *leaderLane) queueDelivery() {
	if delivery := l.session.NextDelivery(); delivery != nil {
		before := len(l.waiting)
		l.waiting = wire.Append(l.waiting, delivery)
		l.sent += uint64(len(l.waiting) - before)
	}
}

func (l *leaderLane) sendChunk(out *machine.Outgoing) {
	o, wasFull := l.outbox, l.outbox.full()
	buffer := o.pop(&o.state.delivered)
	l.sent += uint64(len(buffer.Bytes))
	if l.pieces && len(buffer.Bytes) > piece.Bytes(l.trunk.edge.Env) {
		// The buffer is not released but left to the garbage collector, since many writes will read it.
		l.large = append(l.large, buffer.Bytes)
	} else if copyOrShare(out, buffer) {
		l.conn.ReleaseAfterWrite(buffer)
	}
	o.changed(wasFull)
}
