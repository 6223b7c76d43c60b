package durability

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/props/guarantee"
)

// The names of the guarantees of durable subscriptions.
const (
	NoConfirmedLoss   = "no-confirmed-loss"
	StoredOnce        = "stored-once"
	ExactlyOnce       = "exactly-once"
	KeyOrder          = "key-order"
	DeadLetters       = "dead-letters"
	LinearizableQueue = "linearizable-queue"
	SpaceReturned     = "space-returned"
)

// Check returns the first violation in the history of a run that ended with
// every queue empty, or nil.
func Check(h *History) *guarantee.Violation {
	for _, check := range []func(*History) *guarantee.Violation{
		checkStoredOnce, checkNoConfirmedLoss, checkExactlyOnce, checkKeyOrder, checkDeadLetters, checkLinearizableQueue,
	} {
		if violation := check(h); violation != nil {
			return violation
		}
	}
	return nil
}

// copyOf names one queue's copy of a message.
type copyOf struct {
	queue int
	id    uint64
}

// checkStoredOnce checks that a message has one ID, however often it was sent, and shares
// it with no other. A refused message is in no queue. One publisher's IDs rise.
func checkStoredOnce(h *History) *guarantee.Violation {
	ids, owners, last := map[*Message]uint64{}, map[uint64]*Message{}, map[string]*Message{}
	for _, m := range h.Messages {
		if m.Outcome != Confirmed {
			continue
		}
		if other := owners[m.ID]; other != nil {
			return guarantee.Violated(StoredOnce, m.End, m.Publisher, "%v and %v were both confirmed as %d", other, m, m.ID)
		}
		if before := last[m.Publisher]; before != nil && before.ID > m.ID && !h.mayRepeat(before) {
			return guarantee.Violated(KeyOrder, m.End, m.Publisher, "%v was published after %v and stored before it", m, before)
		}
		ids[m], owners[m.ID], last[m.Publisher] = m.ID, m, m
	}
	for _, d := range h.Deliveries {
		m := d.Message
		switch {
		case m.Outcome == Refused && !h.mayRepeat(m) || !m.goesTo(d.Queue):
			return guarantee.Violated(StoredOnce, d.At, d.Consumer, "%v was refused, or is not for %s, and was delivered", m, queueName(d.Queue))
		case owners[d.ID] != nil && owners[d.ID] != m:
			return guarantee.Violated(StoredOnce, d.At, d.Consumer, "%v and %v both have ID %d", owners[d.ID], m, d.ID)
		case ids[m] != 0 && ids[m] != d.ID && !h.mayRepeat(m):
			return guarantee.Violated(StoredOnce, d.At, d.Consumer, "%v was stored as %d and as %d", m, ids[m], d.ID)
		}
		ids[m], owners[d.ID] = d.ID, m
	}
	return nil
}

// mayRepeat reports whether a broker may have forgotten that it had m: only a
// message that was promised no sync, and only in an outage.
func (h *History) mayRepeat(m *Message) bool {
	return m.Transient && h.LastOutage > m.Begin || m.Plain && h.Troubled
}

// checkNoConfirmedLoss checks that a confirmed message leaves each of its queues only by
// an ack, from there or from the dead-letter queue, or in a way that the queue's
// owner asked for. With no fault, the same holds for plain publishes.
func checkNoConfirmedLoss(h *History) *guarantee.Violation {
	type stay struct {
		queue   int
		message *Message
	}
	ended := map[stay]bool{}
	for _, d := range h.Deliveries {
		if d.NoAck || d.Verdict == durable.Ack && d.Outcome != Refused {
			ended[stay{d.Queue, d.Message}] = true
		}
	}
	for _, m := range h.Messages {
		for queue, q := range h.Queues {
			owed := m.Outcome == Confirmed || m.Plain && m.Outcome != Refused && m.End <= h.End && q.MaxMessages == 0
			if owed && m.goesTo(queue) && !ended[stay{queue, m}] && !h.mayDrop(queue) && !h.mayRepeat(m) && !h.mayHave(Purge, queue, m.Begin) {
				return guarantee.Violated(NoConfirmedLoss, h.End, m.Publisher, "%v was accepted, and is gone from %s with no ack", m, queueName(queue))
			}
		}
	}
	return nil
}

// mayDrop reports whether a queue is set up, or read, so as to lose messages.
func (h *History) mayDrop(queue int) bool {
	q := h.Queues[queue]
	return q.Retention > 0 || q.DropOldest && q.MaxMessages > 0 || h.NoAck[queue]
}

// checkExactlyOnce checks that of a message's deliveries, at most one is acked with
// success, and so a stale ack is refused. In an exactly-once queue there is also
// no delivery after that ack, nor while another's lease is valid.
func checkExactlyOnce(h *History) *guarantee.Violation {
	earlier := map[copyOf][]*Delivery{}
	for _, d := range h.Deliveries {
		key := copyOf{d.Queue, d.ID}
		for _, e := range earlier[key] {
			strict := h.Queues[d.Queue].ExactlyOnce && !e.Dead && !d.NoAck
			switch {
			case e.final() && d.final():
				return guarantee.Violated(ExactlyOnce, d.At, d.Consumer, "%v was acked with success by %s, and by %s too", d.Message, e.Consumer, d.Consumer)
			case strict && e.final():
				return guarantee.Violated(ExactlyOnce, d.At, d.Consumer, "%v was delivered again, though the ack of %s succeeded", d.Message, e.Consumer)
			case strict && d.At < min(e.Until, e.Answer.Begin):
				return guarantee.Violated(ExactlyOnce, d.At, d.Consumer, "%v was delivered again while %s had a valid lease", d.Message, e.Consumer)
			}
		}
		earlier[key] = append(earlier[key], d)
	}
	return nil
}

func (d *Delivery) final() bool { return d.NoAck || d.Verdict == durable.Ack && d.Outcome == Confirmed }

// checkKeyOrder checks that once a message has been delivered, no earlier one with its
// ordering key is still live, which an answer that succeeds would show.
func checkKeyOrder(h *History) *guarantee.Violation {
	type chain struct {
		queue int
		key   string
	}
	lines := map[chain][]*Delivery{}
	for _, d := range h.Deliveries {
		if d.Key != "" && !d.Dead && !h.mayHave(Redrive, d.Queue, 0) {
			lines[chain{d.Queue, d.Key}] = append(lines[chain{d.Queue, d.Key}], d)
		}
	}
	for _, d := range h.Deliveries {
		for _, later := range lines[chain{d.Queue, d.Key}] {
			if !d.Dead && d.Outcome == Confirmed && later.ID > d.ID && later.At < d.Answer.Begin {
				return guarantee.Violated(KeyOrder, later.At, later.Consumer, "%v was delivered while %v, ahead of it under key %s, was unanswered",
					later.Message, d.Message, d.Key)
			}
		}
	}
	return nil
}

// checkDeadLetters checks that a message is dead-lettered only for the reason that it
// shows, and attempt numbers do not go back on a confirmed nack.
func checkDeadLetters(h *History) *guarantee.Violation {
	rejected, nacked := map[copyOf]bool{}, map[copyOf]*Delivery{}
	for _, d := range h.Deliveries {
		key, limit := copyOf{d.Queue, d.ID}, int(h.Queues[d.Queue].MaxAttempts)
		rejected[key] = rejected[key] || d.Verdict == durable.Reject && d.Outcome != Refused
		justified := map[durable.Reason]bool{
			"": !d.Dead, durable.Rejected: rejected[key], durable.Expired: d.Expiry > 0,
			durable.Exhausted: limit > 0 && d.History.Attempts >= limit,
		}
		if !justified[d.History.Reason] {
			return guarantee.Violated(DeadLetters, d.At, d.Consumer, "%v is a dead letter with no cause: %+v", d.Message, d.History)
		}
		if d.Dead || d.Outcome != Confirmed || h.mayHave(Redrive, d.Queue, 0) {
			continue
		}
		if before := nacked[key]; before != nil && before.Answer.End < d.At && d.Attempt <= before.Attempt {
			return guarantee.Violated(DeadLetters, d.At, d.Consumer, "%v shows attempt %d after a nack of attempt %d", d.Message, d.Attempt, before.Attempt)
		}
		nacked[key] = d
	}
	return nil
}
