package reference

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// end removes the consumer, and returns the messages that go back to the queue: those that
// its application is known to have taken, and the rest.
func (k *consumer) end() (taken, buffered []*entry) {
	l := k.line
	l.consumers = slices.DeleteFunc(l.consumers, func(other *consumer) bool { return other == k })
	delete(k.session.consumers, k.Consumer)
	k.detached = true // It may still be a key's holder, while a transaction has one of its deliveries.
	l.restartTurns()
	l.usedAt = l.term.now()
	if !k.NoWait {
		l.consumedAt, l.closed = l.usedAt, k.Left
	}
	for _, handout := range k.release(func(*Handout) bool { return true }) {
		switch {
		case k.NoAck:
		case handout.Tag <= k.Taken:
			taken = append(taken, handout.entry)
		default:
			buffered = append(buffered, handout.entry)
		}
	}
	return taken, buffered
}

func (k *consumer) leave() {
	k.Left = true
	taken, buffered := k.end()
	for _, e := range taken {
		e.answer(durable.Nack)
	}
	for _, e := range buffered {
		e.putBack()
	}
}

// disconnect ends a consumer whose lease is valid. In an exactly-once queue, what it holds
// waits until the lease ends.
func (k *consumer) disconnect() {
	if !k.line.ExactlyOnce || len(k.held) == 0 {
		k.lose()
		return
	}
	k.detached = true
	k.line.restartTurns()
	if k.session.Pusher {
		k.leaseEnds = k.line.term.now().Add(k.Deadline)
	}
}

// lose ends a consumer that did not leave. Only a message that it held alone is surely to
// blame. One of several that its application had taken is excused the attempt.
func (k *consumer) lose() {
	taken, buffered := k.end()
	for i, e := range slices.Concat(taken, buffered) {
		e.progress.Losses++
		k.line.mostLosses = max(k.line.mostLosses, e.progress.Losses)
		switch {
		case len(taken)+len(buffered) == 1:
			e.fail(true)
		case i >= len(taken):
			e.returned = true
			e.putBack()
		case len(taken) > 1:
			e.progress.Excused++
			e.fail(false)
		default:
			e.fail(false)
		}
	}
}

// dismissAll has the leader cancel every consumer, of which none holds anything any more.
func (l *line) dismissAll(kind error) {
	for _, k := range l.consumers {
		k.held, k.dismissal = nil, kind
	}
	for id, ended := range l.term.loans {
		if ended.entry.line == l {
			l.term.endLoan(id)
		}
	}
	l.generation++
}

// lapsed reports whether the lease had ended by a time. A connected pusher needs none.
func (k *consumer) lapsed(by ledger.WallTime) bool {
	return k.leaseEnds <= by && (!k.session.Pusher || k.detached)
}

// cancelled judges the leader's reason to end a consumer.
func (k *consumer) cancelled(kind error) {
	l, t := k.line, k.line.term
	forbidden := func(e *entry) bool { return !k.session.Grant.Subscribe.Permits(e.topic) }
	switch {
	case k.keepsLease && errors.Is(kind, k.dismissal):
		k.Err, k.dismissal, k.keepsLease = kind, nil, false
		k.disconnect()
		return
	case errors.Is(kind, durable.ErrEmpty) && k.impatient() && len(l.ready(t.caughtUp)) == 0:
	case k.dismissal != nil && errors.Is(kind, k.dismissal):
	case errors.Is(kind, durable.ErrStaleAck) && k.lapsed(t.now()):
		if !k.detached {
			k.Lapsed = t.trial.Now()
		}
	case errors.Is(kind, message.ErrDenied) && slices.ContainsFunc(l.ready(t.now()), forbidden),
		errors.Is(kind, durable.ErrInUse) && l.PushEndpoint != "" && !k.session.Pusher:
		k.Err = kind
		k.disconnect()
		return
	case errors.Is(kind, durable.ErrNotFound) && k.finishing && len(k.held) == 0:
	default:
		t.failf(OnTime, "a consumer of %s is cancelled with no cause, as %q", l.Name, kind)
	}
	k.Err = cmp.Or(k.Err, kind)
	k.lose()
}

func (k *consumer) checkOverdue() {
	if t := k.line.term; k.dismissal != nil || k.lapsed(t.caughtUp) || k.finishing && len(k.held) == 0 {
		t.failf(OnTime, "a consumer of %s is still attached: %v", k.line.Name, cmp.Or(k.dismissal, durable.ErrStaleAck))
	}
}
