package durability

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/guarantee"
)

// Check returns the first violation in the history of a run that ended with every queue
// empty, or nil. A simulated run has been judged as it went, and a violation in what is
// left to judge ends its trial.
func Check(h *History) *guarantee.Violation {
	if h.simulated != nil {
		h.simulated.judgeEnd()
		return nil
	}
	for _, check := range []func(*History) *guarantee.Violation{
		checkStoredOnce, checkNoConfirmedLoss, checkExactlyOnce, checkKeyOrder, checkLinearizableQueue,
	} {
		if violation := check(h); violation != nil {
			return violation
		}
	}
	return nil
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
			return guarantee.Violated(reference.StoredOnce, m.End, m.Publisher, "%v and %v were both confirmed as %d", other, m, m.ID)
		}
		if before := last[m.Publisher]; before != nil && before.ID > m.ID {
			return guarantee.Violated(reference.KeyOrder, m.End, m.Publisher, "%v was published after %v and stored before it", m, before)
		}
		ids[m], owners[m.ID], last[m.Publisher] = m.ID, m, m
	}
	for _, d := range h.Deliveries {
		m := d.Message
		switch {
		case m.Outcome == Refused:
			return guarantee.Violated(reference.StoredOnce, d.At, d.Consumer, "%v was refused, and was delivered", m)
		case owners[d.ID] != nil && owners[d.ID] != m:
			return guarantee.Violated(reference.StoredOnce, d.At, d.Consumer, "%v and %v both have ID %d", owners[d.ID], m, d.ID)
		case ids[m] != 0 && ids[m] != d.ID:
			return guarantee.Violated(reference.StoredOnce, d.At, d.Consumer, "%v was stored as %d and as %d", m, ids[m], d.ID)
		}
		ids[m], owners[d.ID] = d.ID, m
	}
	return nil
}

// checkNoConfirmedLoss checks that a confirmed message leaves its queue only by an ack.
func checkNoConfirmedLoss(h *History) *guarantee.Violation {
	acked := map[*Message]bool{}
	for _, d := range h.Deliveries {
		acked[d.Message] = acked[d.Message] || d.Verdict == durable.Ack && d.Outcome != Refused
	}
	for _, m := range h.Messages {
		if m.Outcome == Confirmed && !acked[m] {
			return guarantee.Violated(reference.NoConfirmedLoss, h.End, m.Publisher, "%v was confirmed, and is gone from %s with no ack", m, queueName(m.Queue))
		}
	}
	return nil
}

// checkExactlyOnce checks that of a message's deliveries, at most one is acked with
// success, and so a stale ack is refused. In an exactly-once queue there is also no
// delivery after that ack. Attempt numbers do not go back on a confirmed nack.
func checkExactlyOnce(h *History) *guarantee.Violation {
	earlier := map[*Message][]*Delivery{}
	for _, d := range h.Deliveries {
		for _, e := range earlier[d.Message] {
			switch {
			case e.final() && d.final():
				return guarantee.Violated(reference.ExactlyOnce, d.At, d.Consumer, "%v was acked with success by %s, and by %s too", d.Message, e.Consumer, d.Consumer)
			case e.final() && h.Queues[d.Queue].ExactlyOnce:
				return guarantee.Violated(reference.ExactlyOnce, d.At, d.Consumer, "%v was delivered again, though the ack of %s succeeded", d.Message, e.Consumer)
			case e.Outcome == Confirmed && d.Outcome == Confirmed && e.Answer.End < d.At && d.Attempt <= e.Attempt:
				return guarantee.Violated(reference.DeadLetters, d.At, d.Consumer, "%v shows attempt %d after a nack of attempt %d", d.Message, d.Attempt, e.Attempt)
			}
		}
		earlier[d.Message] = append(earlier[d.Message], d)
	}
	return nil
}

func (d *Delivery) final() bool { return d.Verdict == durable.Ack && d.Outcome == Confirmed }

// checkKeyOrder checks that once a message has been delivered, no earlier one with its
// ordering key is still live, which an answer that succeeds would show.
func checkKeyOrder(h *History) *guarantee.Violation {
	type chain struct {
		queue int
		key   string
	}
	lines := map[chain][]*Delivery{}
	for _, d := range h.Deliveries {
		if d.Key != "" {
			lines[chain{d.Queue, d.Key}] = append(lines[chain{d.Queue, d.Key}], d)
		}
	}
	for _, d := range h.Deliveries {
		for _, later := range lines[chain{d.Queue, d.Key}] {
			if d.Outcome == Confirmed && later.ID > d.ID && later.At < d.Answer.Begin {
				return guarantee.Violated(reference.KeyOrder, later.At, later.Consumer, "%v was delivered while %v, ahead of it under key %s, was unanswered",
					later.Message, d.Message, d.Key)
			}
		}
	}
	return nil
}
