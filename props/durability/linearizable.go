package durability

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/anishathalye/porcupine"

	"example.com/tandem/model/durable"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

const (
	// maxTracked bounds the messages that the model follows one by one. The
	// rest only widen what a count may be.
	maxTracked = 64
	// maxDoubtful bounds those whose last answer has no known end, since each
	// doubles the search.
	maxDoubtful = 6
)

// queueState is the sequential specification's: how many of the tracked
// messages, in order of ID, have been queued, and a bit for each still there.
type queueState struct {
	queued  int
	present uint64
}

type queueOp struct {
	text string
	step func(queueState) (bool, queueState)
}

var queueModel = porcupine.Model{
	Init: func() any { return queueState{} },
	Step: func(state, input, _ any) (bool, any) {
		ok, next := input.(queueOp).step(state.(queueState))
		return ok, next
	},
	DescribeOperation: func(input, _ any) string { return input.(queueOp).text },
	DescribeState:     func(state any) string { return fmt.Sprintf("%b", state.(queueState).present) },
}

// checkLinearizableQueue checks that publishes, answers, purges and counts are
// linearizable. Messages enter in the order of their IDs, an answer succeeds
// only for a message that is there and first under its key, and a count is exact.
func checkLinearizableQueue(h *History) *guarantee.Violation {
	for queue, q := range h.Queues {
		if h.mayDrop(queue) || q.MaxAttempts > 0 || q.Push {
			continue // Its messages also leave with no call to show for it.
		}
		operations := h.operations(queue)
		if linearizableInTurn(operations) {
			continue
		}
		subject := fmt.Sprintf("the %d calls on %s", len(operations), queueName(queue))
		if violation := guarantee.Linearize(LinearizableQueue, h.End, "", subject, queueModel, operations); violation != nil {
			return violation
		}
	}
	return nil
}

// tracked is a message whose whole stay in a queue is known from calls.
type tracked struct {
	*Message
	id uint64
	// queuedBy is when it was confirmed or first delivered.
	queuedBy history.Time
	answers  []*Delivery
	// doubtful is the span in which an answer in doubt may have removed it.
	doubtful *history.Span
}

func (h *History) track(queue int) (messages []*tracked, untracked []*Message) {
	deliveries := map[*Message][]*Delivery{}
	for _, d := range h.Deliveries {
		if d.Queue == queue && !d.Dead {
			deliveries[d.Message] = append(deliveries[d.Message], d)
		}
	}
	doubtful, redriven := 0, h.mayHave(Redrive, queue, 0)
	for _, m := range h.Messages {
		if !m.goesTo(queue) || m.Outcome == Refused && !h.mayRepeat(m) {
			continue
		}
		t, rejected := follow(m, deliveries[m])
		if t.doubtful != nil {
			doubtful++
		}
		if t.id == 0 || m.Expiry > 0 || m.Transient || m.Plain || rejected && redriven || len(messages) == maxTracked ||
			t.doubtful != nil && doubtful > maxDoubtful {
			untracked = append(untracked, m)
		} else {
			messages = append(messages, t)
		}
	}
	slices.SortFunc(messages, func(a, b *tracked) int { return cmp.Compare(a.id, b.id) })
	return messages, untracked
}

func follow(m *Message, deliveries []*Delivery) (t *tracked, rejected bool) {
	t = &tracked{Message: m, id: m.ID, queuedBy: m.End}
	removed := false
	for _, d := range deliveries {
		t.id, t.queuedBy = d.ID, min(t.queuedBy, d.At)
		removes := d.Verdict == durable.Ack || d.Verdict == durable.Reject
		rejected = rejected || d.Verdict == durable.Reject
		switch {
		case d.Outcome == Confirmed:
			t.answers, removed = append(t.answers, d), removed || removes
		case d.Outcome == InDoubt && removes && t.doubtful == nil:
			t.doubtful = &history.Span{Begin: d.Answer.Begin, End: history.Never}
		case d.Outcome == InDoubt && removes:
			t.doubtful.Begin = min(t.doubtful.Begin, d.Answer.Begin)
		}
	}
	if removed {
		t.doubtful = nil
	}
	return t, rejected
}

func (h *History) operations(queue int) (operations []porcupine.Operation) {
	add := func(lane int, when history.Span, text string, step func(queueState) (bool, queueState)) {
		operations = append(operations, porcupine.Operation{
			ClientId: lane, Input: queueOp{text, step}, Call: int64(when.Begin), Return: int64(min(when.End, h.End)),
		})
	}
	messages, untracked := h.track(queue)
	ahead := map[string]uint64{} // by ordering key
	for i, t := range messages {
		bit, blockers := uint64(1)<<i, ahead[t.Key]
		if t.Key != "" {
			ahead[t.Key] |= bit
		}
		add(i+1, history.Span{Begin: t.Begin, End: t.queuedBy}, "publish "+t.String(), func(s queueState) (bool, queueState) {
			return s.queued == i, queueState{i + 1, s.present | bit}
		})
		for _, d := range t.answers {
			add(i+1, d.Answer, verdictNames[d.Verdict]+" "+t.String(), answerStep(d.Verdict, bit, blockers, h.mayHave(Purge, queue, d.At)))
			operations[len(operations)-1].Output = answerMark{}
		}
		if t.doubtful != nil {
			add(i+1, *t.doubtful, "perhaps remove "+t.String(), func(s queueState) (bool, queueState) {
				return true, queueState{s.queued, s.present &^ bit}
			})
		}
	}
	for _, call := range h.Calls {
		if call.Queue != queue || call.Do == Redrive || call.Outcome == Refused || call.Do == Show && call.Outcome == InDoubt {
			continue
		}
		when := call.Span
		if call.Outcome == InDoubt {
			when.End = history.Never
		}
		add(0, when, fmt.Sprintf("%s: %d", call.Do, call.Count), h.countStep(call, untracked))
	}
	return operations
}

// answerStep lets an answer that raced a purge succeed, with nothing left to do.
func answerStep(verdict durable.Verdict, bit, blockers uint64, purged bool) func(queueState) (bool, queueState) {
	return func(s queueState) (bool, queueState) {
		ok := (s.present&bit != 0 || purged) && s.present&blockers == 0
		if verdict != durable.Nack {
			s.present &^= bit
		}
		return ok, s
	}
}

func (h *History) countStep(call *Call, untracked []*Message) func(queueState) (bool, queueState) {
	var slack int64
	for _, m := range untracked {
		switch {
		case m.Begin > call.End:
		case m.Plain && h.Troubled:
			slack += int64(len(h.Messages)) // Each outage may bring another copy.
		default:
			slack++
		}
	}
	return func(s queueState) (bool, queueState) {
		known := int64(bits.OnesCount64(s.present))
		if call.Do == Purge {
			s.present = 0
		}
		return call.Outcome == InDoubt || known <= call.Count && call.Count <= known+slack, s
	}
}
