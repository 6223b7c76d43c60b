package reference

import (
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// offered judges the checks that a leader makes before a message goes in the log.
func (t *term) offered(c *session, publication *durable.Publication, refusal error) {
	var m message.Message
	publication.Record.Fill(&m)
	label, schema := m.Attributes[Label], t.store.schemas[t.store.topics[publication.Topic].Schema]
	resent := t.noteOffer(c, publication)
	var due error
	switch {
	case c != nil && !c.Grant.Publish.Permits(publication.Topic):
		due = message.ErrDenied
	case schema.Type != "" && resent:
		due = durable.ErrUnavailable // The store gives the first try's receipt in its place.
	case schema.Type != "" && t.checks.unchecked[label] != nil:
		due = t.checks.unchecked[label]
		t.counts["schema_unchecked"]++
	case !strings.Contains(m.Attributes[Fits], string(schema.Type)):
		due = durable.ErrSchema
		t.counts["schema_misfits"]++
	case m.Delay > 0 && c != nil && !t.store.upgraded:
		due = durable.ErrUnavailable
	case t.diskLow, !m.Transient && int64(len(m.Payload)) > t.diskRoom && len(t.store.route(publication.Topic, m.Attributes)) > 0,
		errors.Is(refusal, durable.ErrDiskFull) && t.mayLackRoom():
		due = durable.ErrDiskFull
	case publication.Immediate && !t.promise(t.store.route(publication.Topic, m.Attributes), refusal == nil):
		due = durable.ErrNoConsumer
	}
	if !errors.Is(refusal, due) {
		t.failf(QueueAccess, "message %s on %q gets the refusal %v, and should get %v", label, publication.Topic, refusal, due)
	}
	receipt := &Receipt{Plain: c == nil, Term: t.period}
	t.Receipts[label] = append(t.Receipts[label], receipt)
	if c == nil && refusal != nil {
		receipt.Err, receipt.Safe = refusal, true
	} else {
		t.next.receipts = append(t.next.receipts, receipt)
	}
	if refused := t.next.commit; refused != nil && refusal != nil {
		t.next.commit, t.next.receipts = nil, nil
		refused.refuse(refusal)
	}
}

// ampleRoom is more disk space than any plan uses.
const ampleRoom = 1 << 30

// mayLackRoom reports whether the leader's disk is tight, or it may have heard that another's is.
func (t *term) mayLackRoom() bool {
	for name, tight := range t.tight {
		if tight && name != t.name {
			return true
		}
	}
	return t.diskRoom < ampleRoom
}

// promise reports whether a consumer of one of the queues can take an immediate message
// at once, and reserves room with each that can. While a leader reads its disk, or a
// back-off has only just ended, it may or may not know of messages that go first. Then its
// own answer, claimed, decides.
func (t *term) promise(queues []*queue, claimed bool) (possible bool) {
	for _, q := range queues {
		l, room := t.lineOf(q.id), 0
		if l == nil || l.scan != nil {
			continue
		}
		for _, k := range l.consumers {
			room += k.room(t.now())
		}
		unsure := t.service.Reading() || l.resetting() || len(l.ready(t.now())) > 0
		surelyBehind := !l.resetting() && slices.ContainsFunc(l.ready(t.caughtUp), func(e *entry) bool { return e.key == "" || e.lent })
		switch {
		case room <= l.promised-l.perhapsPromised || surelyBehind:
		case room > l.promised && !unsure:
			l.promised++
			t.next.promised, possible = append(t.next.promised, promise{l, true}), true
		case claimed:
			l.promised, l.perhapsPromised = l.promised+1, l.perhapsPromised+1
			t.next.promised, possible = append(t.next.promised, promise{l, false}), true
		}
	}
	return possible
}

// resetting reports whether a purge or a seek has been applied and is not yet safe. The
// queue delivers nothing meanwhile, and its consumers are about to lose their leases.
func (l *line) resetting() bool {
	resets := func(c change) bool {
		return c.queue == l.queue && (c.operation == durable.PurgeQueue || c.operation == durable.SeekQueue)
	}
	return slices.ContainsFunc(l.term.proposals, func(p *proposal) bool { return p.effect != nil && slices.ContainsFunc(p.effect.changed, resets) })
}

// promise is room that an immediate message has reserved, surely or perhaps.
type promise struct {
	line *line
	sure bool
}

// published lets the publishers of a safe command hear their receipts.
func (t *term) published(p *proposal) {
	for _, kept := range p.promised {
		kept.line.promised--
		if !kept.sure {
			kept.line.perhapsPromised--
		}
	}
	for i, receipt := range p.receipts {
		result := p.effect.receipts[i]
		receipt.ID, receipt.Err, receipt.Safe = result.id, result.err, true
		if result.err != nil && p.commit == nil {
			t.counts["refused"]++
		}
	}
}
