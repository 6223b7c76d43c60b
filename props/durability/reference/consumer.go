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
	// held is its handouts that are unanswered or, with NoAck, not yet taken.
	held      []*Handout
	leaseEnds ledger.WallTime
	// reportedAt is when each report came that has yet to be confirmed.
	reportedAt []time.Duration
	// detached says that it or its connection has ended, and finishing that its queue no longer pushes.
	detached, finishing bool
	// dismissal is the kind of the error with which the leader must now cancel it.
	dismissal error
	// keepsLease says that the dismissal leaves its lease to run out.
	keepsLease bool
	// recalled counts the deliveries that were taken back from it with their batch.
	recalled int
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
		return min(k.Prefetch-len(k.held), int(k.Limit)-len(k.Handouts)+k.recalled)
	}
	return k.Prefetch - len(k.held)
}

// lent judges a delivery.
func (k *consumer) lent(place uint64, delivery *durable.Deliver) {
	l, t := k.line, k.line.term
	e := l.at(place)
	switch {
	case e == nil || !e.waiting() || l.scan != nil:
		t.failf(ExactlyOnce, "ID %d is delivered from %s, where it is not waiting", delivery.ID, l.Name)
	case k.room(t.now()) <= 0:
		t.failf(QueueLimits, "%v goes to a consumer that has no room: it holds %d, with a prefetch of %d", e, len(k.held), k.Prefetch)
	case !k.session.Grant.Subscribe.Permits(e.topic):
		t.failf(QueueAccess, "%v goes to a user who may not read %q", e, e.topic)
	case delivery.ID != e.id || delivery.Topic != e.topic || delivery.Sender != e.sender || delivery.Tag != uint64(len(k.Handouts)+1):
		t.failf(StoredOnce, "%v is delivered with ID %d, topic %q, sender %q and tag %d", e, delivery.ID, delivery.Topic, delivery.Sender, delivery.Tag)
	case delivery.Attempt != e.progress.Attempts+1 || delivery.Redelivered != e.returned || delivery.Dead != e.dead:
		t.failf(DeadLetters, "%v shows attempt %d, redelivered %t and %+v, and should show %d, %t and %+v",
			e, delivery.Attempt, delivery.Redelivered, delivery.Dead, e.progress.Attempts+1, e.returned, e.dead)
	}
	l.checkNext(e, k, delivery.Follows)
	if delivery.Follows {
		l.restartTurns()
	} else {
		k.checkTurn(e)
	}
	delete(l.holders, e.key)
	if k.Batches && !k.NoAck {
		l.holders[e.key] = k
	}

	handout := &Handout{Deliver: delivery, To: k.Attachment, Broker: t.name, Label: e.label, Key: e.key, SafeAt: t.trial.Now(), entry: e}
	k.held, k.Handouts, t.Handouts = append(k.held, handout), append(k.Handouts, handout), append(t.Handouts, handout)
	e.holder, e.lent, l.stalledSince = k, true, 0
	switch {
	case k.NoAck:
		e.owe(decision{action: ledger.Acknowledge})
	case l.ExactlyOnce:
		e.progress.Lease, handout.Lease = k.Deadline, Lease{position{l.id, place}, e.id, l.updates + l.generation}
		e.owe(decision{action: ledger.SaveProgress, progress: e.progress})
	default:
		return
	}
	e.handout, handout.Unsafe = handout, handout.Unsafe+1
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
	handoutOf := func(tag uint64) *Handout {
		return find(k.held, func(handout *Handout) bool { return handout.Tag == tag })
	}
	if slices.ContainsFunc(frame.Answers, func(a durable.Answer) bool { return handoutOf(a.Tag) == nil }) {
		k.dismissal = durable.ErrStaleAck
		return
	}
	k.leaseEnds, k.Taken = t.now().Add(k.Deadline), max(k.Taken, frame.Taken)
	k.release(func(handout *Handout) bool { return k.NoAck && handout.Tag <= k.Taken })
	for _, answer := range frame.Answers {
		handout := handoutOf(answer.Tag)
		if handout == nil {
			t.failf(KeyOrder, "a client answers a delivery that it has just recalled")
		}
		k.release(func(other *Handout) bool { return other == handout })
		handout.answer(answer.Verdict)
		if answer.Verdict == durable.Nack || answer.Verdict == durable.Requeue {
			k.recall(handout)
		}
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

func (h *Handout) answer(verdict durable.Verdict) {
	h.Verdict, h.Unsafe, h.AnsweredAt, h.entry.handout = verdict, h.Unsafe+1, h.entry.line.term.trial.Now(), h
	h.entry.answer(verdict)
}

// behind reports whether a delivery was sent ahead of another's answer, under the same key.
func (h *Handout) behind(other *Handout) bool {
	return h.Key != "" && h.Key == other.Key && h.entry.place > other.entry.place
}

// recall takes back what the consumer holds behind a delivery that has failed.
func (k *consumer) recall(failed *Handout) {
	for _, h := range k.release(func(h *Handout) bool { return h.behind(failed) }) {
		h.Recalled, h.entry.returned = true, h.entry.returned || h.Tag <= k.Taken
		h.entry.putBack()
		k.recalled++
	}
}

// impatient reports whether the consumer is owed either a message or the news that there is none.
func (k *consumer) impatient() bool { return k.NoWait && len(k.Handouts) == 0 }

// confirmed follows the answer to the consumer's oldest report.
func (k *consumer) confirmed(now time.Duration) {
	if now-k.reportedAt[0] > k.Deadline/3 {
		k.LateRenewal = now
	}
	k.reportedAt = k.reportedAt[1:]
}

// release takes back the chosen handouts, and returns them.
func (k *consumer) release(chosen func(*Handout) bool) (released []*Handout) {
	for _, handout := range k.held {
		if chosen(handout) {
			handout.entry.holder, released = nil, append(released, handout)
		}
	}
	k.held = slices.DeleteFunc(k.held, chosen)
	if len(k.held) == 0 {
		k.aloneUntil = 0
	}
	return released
}
