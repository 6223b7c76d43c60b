package durability

import (
	"cmp"
	"slices"

	"github.com/anishathalye/porcupine"

	"example.com/tandem/props/guarantee"
)

// answerMark is the Output of an operation that is a confirmed answer.
type answerMark struct{}

// linearizableInTurn looks only at orders in which answers take effect as they
// returned. Answers that overlap mostly commute, and the full search tries
// every subset of them. An order found here is a proof; finding none is not.
func linearizableInTurn(operations []porcupine.Operation) bool {
	type state struct {
		queue    any
		answered int
	}
	operations = slices.Clone(operations)
	slices.SortStableFunc(operations, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
	turns := 0
	for i := range operations {
		if operations[i].Output == (answerMark{}) {
			operations[i].Output = turns
			turns++
		}
	}
	model := porcupine.Model{
		Init: func() any { return state{queue: queueModel.Init()} },
		Step: func(before, input, output any) (ok bool, after any) {
			s := before.(state)
			if turn, isAnswer := output.(int); isAnswer {
				if turn != s.answered {
					return false, s
				}
				s.answered++
			}
			ok, s.queue = queueModel.Step(s.queue, input, nil)
			return ok, s
		},
	}
	return porcupine.CheckOperationsTimeout(model, operations, guarantee.SearchTime) == porcupine.Ok
}
