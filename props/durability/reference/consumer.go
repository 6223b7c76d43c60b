package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	service "example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
)

type consumer struct {
	*Attachment
	line    *line
	session *session
	// held is its loans that are unanswered or, with NoAck, not yet taken.
	held      []*Loan
	leaseEnds ledger.WallTime
	// reportedAt is when each report came that has yet to be confirmed.
	reportedAt []time.Duration
	// detached says that its connection has ended, and finishing that its queue no longer pushes.
	detached, finishing bool
	// dismissal is the kind of the error with which the leader must now cancel it.
	dismissal error
	// aloneUntil is until when an isolated message has it to itself.
	aloneUntil ledger.WallTime
	// skipped counts the deliveries in a row that went to others while it had room.
	skipped int
}

func (t *term) consumer(c *service.Session, number uint64) *consumer {
	k := t.sessions[c].consumers[number]
	if k == nil {
		t.failf(ExactlyOnce, "the broker still has consumer %d, which has ended", number)
	}
	return k
}

func (t *term) consume(c *session, frame *durable.Consume) {
	a, l := &Attachment{Consume: *frame, Client: c.ID}, t.lineNamed(frame.Queue)
	t.Attachments[c.ID] = append(t.Attachments[c.ID], a)
	switch {
	case l == nil:
		a.Err = durable.ErrNotFound
	case !t.store.covers(c.Grant.Subscribe, &l.QueueConfig):
		a.Err = message.ErrDenied
	case l.Exclusive && l.owner != uint64(c.ID) || l.PushEndpoint != "":
		a.Err = durable.ErrInUse
	default:
		l.attach(c, a)
	}
}

func (l *line) attach(c *session, a *Attachment) *consumer {
	a.Granted, a.Deadline = true, l.AckDeadline
	k := &consumer{Attachment: a, line: l, session: c, leaseEnds: l.term.now().Add(l.AckDeadline)}
	l.consumers, c.consumers[a.Consumer] = append(l.consumers, k), k
	l.restartTurns()
	return k
}

func (l *line) restartTurns() {
	for _, k := range l.consumers {
		k.skipped = 0
	}
}

// room returns how many more messages the consumer takes at a time.
func (k *consumer) room(at ledger.WallTime) int {
	if k.detached || k.finishing || k.dismissal != nil || len(k.held) > 0 && at < k.aloneUntil {
		return 0
	}
	if k.Limit > 0 {
		return min(k.Prefetch-len(k.held), int(k.Limit)-len(k.Loans))
	}
	return k.Prefetch - len(k.held)
}

// lent judges a delivery.
func (k *consumer) lent(place uint64, delivery *durable.Deliver) {
	l, t := k.line, k.line.term
	e := l.at(place)
	switch {
	case e == nil || !e.waiting() || l.redrive != nil:
		t.failf(ExactlyOnce, "ID %d is delivered from %s, where it is not waiting", delivery.ID, l.Name)
	case k.room(t.now()) <= 0:
		t.failf(QueueLimits, "%v goes to a consumer that has no room: it holds %d, with a prefetch of %d", e, len(k.held), k.Prefetch)
	case !k.session.Grant.Subscribe.Permits(e.topic):
		t.failf(QueueAccess, "%v goes to a user who may not read %q", e, e.topic)
	case delivery.ID != e.id || delivery.Topic != e.topic || delivery.Sender != e.sender || delivery.Tag != uint64(len(k.Loans)+1):
		t.failf(StoredOnce, "%v is delivered with ID %d, topic %q, sender %q and tag %d", e, delivery.ID, delivery.Topic, delivery.Sender, delivery.Tag)
	case delivery.Attempt != e.progress.Attempts+1 || delivery.Redelivered != e.returned || delivery.Dead != e.dead:
		t.failf(DeadLetters, "%v shows attempt %d, redelivered %t and %+v, and should show %d, %t and %+v",
			e, delivery.Attempt, delivery.Redelivered, delivery.Dead, e.progress.Attempts+1, e.returned, e.dead)
	}
	l.checkNext(e)
	k.checkTurn(e)

	loan := &Loan{Deliver: delivery, To: k.Attachment, Broker: t.name, Label: e.label, SafeAt: t.trial.Now(), entry: e}
	k.held, k.Loans, t.Loans = append(k.held, loan), append(k.Loans, loan), append(t.Loans, loan)
	e.holder, e.lent, l.stalledSince = k, true, 0
	switch {
	case k.NoAck:
		e.owe(decision{action: ledger.Acknowledge})
	case l.ExactlyOnce:
		e.progress.Lease, loan.Lease = k.Deadline, Lease{position{l.id, place}, e.id, l.updates}
		e.owe(decision{action: ledger.SaveProgress, progress: e.progress})
	default:
		return
	}
	e.loan, loan.Unsafe = loan, loan.Unsafe+1
}

// checkTurn judges the choice of a consumer. Those with room take turns, but a message
// that has lost a consumer goes to an idle one if there is any, and has it to itself.
func (k *consumer) checkTurn(e *entry) {
	l, now := k.line, k.line.term.now()
	if e.progress.Losses > 0 {
		if len(k.held) == 0 {
			k.aloneUntil = now.Add(isolation(e.progress.Losses))
		} else if slices.ContainsFunc(l.consumers, func(other *consumer) bool { return len(other.held) == 0 && other.room(now) > 0 }) {
			l.term.failf(DeliveryOrder, "%v has lost a consumer, and goes to a busy one beside an idle one", e)
		}
		l.restartTurns()
		return
	}
	for _, other := range l.consumers {
		other.skipped++
		if other == k || other.room(now) == 0 {
			other.skipped = 0
		} else if other.skipped >= len(l.consumers) {
			l.term.failf(DeliveryOrder, "a consumer of %s has room, and is passed over %d times in a row", l.Name, other.skipped)
		}
	}
}

// report renews a lease and applies verdicts. A report with a stale answer applies none.
func (t *term) report(c *session, frame *durable.Report) {
	k := c.consumers[frame.Consumer]
	if k == nil || k.detached {
		return
	}
	loanOf := func(tag uint64) *Loan { return find(k.held, func(loan *Loan) bool { return loan.Tag == tag }) }
	if slices.ContainsFunc(frame.Answers, func(a durable.Answer) bool { return loanOf(a.Tag) == nil }) {
		k.dismissal = durable.ErrStaleAck
		return
	}
	k.leaseEnds, k.Taken = t.now().Add(k.Deadline), max(k.Taken, frame.Taken)
	k.release(func(loan *Loan) bool { return k.NoAck && loan.Tag <= k.Taken })
	for _, answer := range frame.Answers {
		loan := loanOf(answer.Tag)
		k.release(func(other *Loan) bool { return other == loan })
		loan.Verdict, loan.Unsafe, loan.entry.loan = answer.Verdict, loan.Unsafe+1, loan
		loan.AnsweredAt = t.trial.Now()
		loan.entry.answer(answer.Verdict)
		if c.Pusher && answer.Verdict == durable.Nack {
			t.counts["failed_pushes"]++
		}
	}
	if frame.Number != 0 {
		k.reportedAt = append(k.reportedAt, t.trial.Now())
	}
	if frame.Leaving {
		k.leave()
	}
}

// confirmed follows the answer to the consumer's oldest report.
func (k *consumer) confirmed(now time.Duration) {
	if now-k.reportedAt[0] > k.Deadline/3 {
		k.LateRenewal = now
	}
	k.reportedAt = k.reportedAt[1:]
}

// release takes back the chosen loans, and returns them.
func (k *consumer) release(chosen func(*Loan) bool) (released []*Loan) {
	for _, loan := range k.held {
		if chosen(loan) {
			loan.entry.holder, released = nil, append(released, loan)
		}
	}
	k.held = slices.DeleteFunc(k.held, chosen)
	if len(k.held) == 0 {
		k.aloneUntil = 0
	}
	return released
}
