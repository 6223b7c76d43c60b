package reference

import (
	"errors"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// search is a seek, a peek or the making of a snapshot. The queue goes on while the leader
// reads, so the result is judged by the queue both as it was at the start and as it is at the end.
type search struct {
	session *session
	queue   *queue
	// waiting is the messages that were unacknowledged at the start, and attempts their failures.
	waiting  []*stored
	attempts map[*stored]int
	// nextPlace, historyEnd and oldest are the queue's at the start.
	nextPlace          uint64
	historyEnd, oldest int
	// A seek stops at a message that is at first or later and was queued after expired.
	first   int
	expired ledger.WallTime
}

func (m *stored) attempts() int {
	if m.saved == nil {
		return 0
	}
	return m.saved.Attempts
}

// reaches reports whether a message is at or after a target that is a time or an ID.
func (m *stored) reaches(target *durable.Target) bool {
	return (target.Kind != durable.AtTime || int64(m.queued) >= target.UnixNanos) && (target.Kind != durable.AtID || m.id >= target.ID)
}

func (r *search) stopsAt(m *stored, target *durable.Target) bool {
	return m.reaches(target) && m.queued > r.expired && max(m.keptAt, r.queue.keptFrom, r.queue.trimmedTo) >= r.first
}

// startSearch returns the kind of the error with which the leader must refuse at once, or nil.
func (t *term) startSearch(c *session, reply *Reply) error {
	request := reply.Request
	l, seeks := t.lineNamed(request.Name), request.Operation == durable.SeekQueue
	named := request.Operation == durable.CreateSnapshot || seeks && request.Target.Kind == durable.AtSnapshot
	switch {
	case l == nil:
		return durable.ErrNotFound
	case named && !l.KeepAcked:
		return message.ErrInvalid
	case seeks && l.scan != nil:
		return durable.ErrInUse
	case seeks && named && l.snapshotNamed(request.Target.Snapshot) == nil:
		return durable.ErrNotFound
	case seeks && !l.KeepAcked && request.Target.Kind != durable.End:
		l.startScan(&scan{reply: reply})
		return nil
	}
	r := &search{
		session: c, queue: l.queue, attempts: map[*stored]int{},
		nextPlace: l.nextPlace, historyEnd: len(l.history), oldest: l.oldestKept(), expired: t.now() - ledger.WallTime(l.Retention),
	}
	for _, m := range l.messages {
		if !m.lost {
			r.waiting, r.attempts[m] = append(r.waiting, m), m.attempts()
		}
	}
	if seeks && named {
		r.first = l.snapshotNamed(request.Target.Snapshot).index
	}
	reply.search = r
	return nil
}

// checkPosition judges a Locate command that the store is about to apply.
func (t *term) checkPosition(reply *Reply, logged *logEntry) {
	r, target, command := reply.search, &reply.Request.Target, logged.command
	q := r.queue
	index, surelyKept := len(q.history)-logged.following, max(q.keptFrom, q.trimmedTo)
	switch {
	case t.store.numbered(q.id) == nil || q.revision != command.Revision || index < q.keptFrom:
		return
	case reply.Request.Operation == durable.CreateSnapshot:
		if latest := max(q.oldestKept(), surelyKept); index < r.oldest || index > latest {
			t.failf(Replay, "a snapshot of %s is at message %d, and the oldest unacknowledged one was from %d to %d", q.Name, index, r.oldest, latest)
		}
		return
	case target.Kind == durable.End:
		if index < len(q.history) {
			t.failf(Replay, "a seek to the end of %s leaves messages", q.Name)
		}
		return
	}
	stops := func(m stored) bool { return m.keptAt >= r.first && r.stopsAt(&m, target) }
	if index > surelyKept && slices.ContainsFunc(q.history[surelyKept:index], stops) {
		t.failf(Replay, "a seek in %s goes past its target, to message %d", q.Name, index)
	}
	if index < r.historyEnd && !slices.ContainsFunc(q.history[q.keptFrom:index+1], stops) {
		t.failf(Replay, "a seek in %s stops before its target, at message %d", q.Name, index)
	}
	earlier := func(m *stored) bool { return !m.lost && m.keptAt < q.keptFrom && r.stopsAt(m, target) }
	if m := find(q.messages, earlier); m != nil && index == q.keptFrom && r.first <= q.keptFrom {
		t.failf(NoConfirmedLoss, "a seek acknowledges %v, which is after its target", m)
	}
}

// searched judges the answer to a search that had no command of its own.
func (t *term) searched(reply *Reply, answer *durable.Managed) {
	r, err := reply.search, kindOf(durable.Err(answer.Refusal))
	q, peeks := r.queue, reply.Request.Operation == durable.PeekQueue
	unkept := func(m *stored) bool {
		return m.keptAt < max(q.keptFrom, q.trimmedTo) && r.stopsAt(m, &reply.Request.Target)
	}
	forbidden := func(m *stored) bool { return !r.session.Grant.Subscribe.Permits(m.topic) }
	switch {
	case peeks && err == nil:
		t.checkPeek(r, reply.Request.From, answer.Peeked)
	case peeks && errors.Is(err, message.ErrDenied) && slices.ContainsFunc(q.all, forbidden):
	case !peeks && errors.Is(err, durable.ErrInUse) && slices.ContainsFunc(r.waiting, unkept):
	default:
		t.failf(Replay, "operation %d on %s has the error %v, with no cause", reply.Request.Operation, q.Name, err)
	}
	reply.Err, reply.Answer.Peeked, reply.Safe = err, answer.Peeked, true
}

// checkPeek checks that a message was there during the peek, and that none which was there
// throughout has been passed over.
func (t *term) checkPeek(r *search, from uint64, shown []durable.Peeked) {
	q, place := r.queue, r.queue.nextPlace
	if len(shown) > 0 {
		place = shown[0].Next - 1
	}
	for _, m := range r.waiting {
		if m.place >= from && m.place < place && slices.Contains(q.messages, m) {
			t.failf(Replay, "a peek passes over %v", m)
		}
	}
	if len(shown) == 0 {
		return
	}
	if place < from || place >= q.nextPlace {
		t.failf(Replay, "a peek from place %d of %s shows place %d", from, q.Name, place)
	}
	switch m, got := q.all[place], &shown[0]; {
	case m.lost || place < r.nextPlace && !slices.Contains(r.waiting, m):
		t.failf(Replay, "a peek shows %v, which had gone", m)
	case !r.session.Grant.Subscribe.Permits(m.topic):
		t.failf(QueueAccess, "a peek shows %v to a user who may not read %q", m, m.topic)
	case got.ID != m.id || got.Topic != m.topic || got.Sender != m.sender || got.Dead != m.dead || got.QueuedUnixNanos != int64(m.queued) ||
		got.Attempts < r.attempts[m] || got.Attempts > m.attempts() || int64(len(got.Record.Headers)+got.PayloadBytes) != m.size:
		t.failf(Replay, "a peek shows %v as %+v", m, got)
	}
}
