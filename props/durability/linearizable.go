package durability

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/anishathalye/porcupine"

	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

// maxPerQueue is how many messages of one queue the search for a linear order can follow.
const maxPerQueue = 64

// queueState is the sequential specification's: how many of the messages, in order of ID,
// have been queued, and a bit for each that is still there.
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

// checkLinearizableQueue checks that publishes, answers and counts are linearizable.
// Messages enter in the order of their IDs, an answer succeeds only for a message that is
// there and first under its key, and a count is exact.
func checkLinearizableQueue(h *History) *guarantee.Violation {
	for queue := range h.Queues {
		messages := h.stored(queue)
		if len(messages) > maxPerQueue {
			return &guarantee.Violation{
				Guarantee: reference.LinearizableQueue, Inconclusive: true, Text: fmt.Sprintf("%s has more than %d messages", queueName(queue), maxPerQueue),
			}
		}
		operations := h.operations(queue, messages)
		subject := fmt.Sprintf("the %d calls on %s", len(operations), queueName(queue))
		if violation := guarantee.Linearize(reference.LinearizableQueue, h.End, "", subject, queueModel, operations); violation != nil {
			return violation
		}
	}
	return nil
}

// stored returns the deliveries of each message that was in a queue, in the order of IDs.
// The queue was drained, so a message that was never delivered was never there.
func (h *History) stored(queue int) (messages [][]*Delivery) {
	byMessage := map[*Message][]*Delivery{}
	for _, d := range h.Deliveries {
		if d.Queue == queue {
			byMessage[d.Message] = append(byMessage[d.Message], d)
		}
	}
	for _, deliveries := range byMessage {
		messages = append(messages, deliveries)
	}
	slices.SortFunc(messages, func(a, b []*Delivery) int { return cmp.Compare(a[0].ID, b[0].ID) })
	return messages
}

func (h *History) operations(queue int, messages [][]*Delivery) (operations []porcupine.Operation) {
	add := func(lane int, when history.Span, text string, step func(queueState) (bool, queueState)) {
		operations = append(operations, porcupine.Operation{
			ClientId: lane, Input: queueOp{text, step}, Call: int64(when.Begin), Return: int64(min(when.End, h.End)),
		})
	}
	ahead := map[string]uint64{} // by ordering key
	for i, deliveries := range messages {
		m := deliveries[0].Message
		bit, blockers := uint64(1)<<i, ahead[m.Key]
		if m.Key != "" {
			ahead[m.Key] |= bit
		}
		add(i+1, history.Span{Begin: m.Begin, End: min(m.End, deliveries[0].At)}, "publish "+m.String(), func(s queueState) (bool, queueState) {
			return s.queued == i, queueState{i + 1, s.present | bit}
		})
		for _, d := range deliveries {
			if d.Outcome == Confirmed {
				add(i+1, d.Answer, fmt.Sprintf("verdict %d on %v", d.Verdict, m), func(s queueState) (bool, queueState) {
					ok := s.present&bit != 0 && s.present&blockers == 0
					if d.Verdict == durable.Ack {
						s.present &^= bit
					}
					return ok, s
				})
			}
		}
		// With no ack that succeeded, one of those in doubt removed the message.
		doubtful := slices.IndexFunc(deliveries, func(d *Delivery) bool { return d.Verdict == durable.Ack && d.Outcome == InDoubt })
		if doubtful >= 0 && !slices.ContainsFunc(deliveries, (*Delivery).final) {
			add(i+1, history.Span{Begin: deliveries[doubtful].Answer.Begin, End: history.Never}, "remove "+m.String(), func(s queueState) (bool, queueState) {
				return true, queueState{s.queued, s.present &^ bit}
			})
		}
	}
	for _, count := range h.Counts {
		if count.Queue == queue && count.Outcome == Confirmed {
			add(0, count.Span, fmt.Sprint("count: ", count.Messages), func(s queueState) (bool, queueState) {
				return count.Messages == int64(bits.OnesCount64(s.present)), s
			})
		}
	}
	return operations
}
