package queue

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// redrive sends dead letters back to the queues that they came from, a page at
// a time. Each page moves atomically, so a redrive that is cut short loses
// nothing and can be repeated. The queue delivers nothing meanwhile.
type redrive struct {
	backlog *backlog
	session *Session
	answer  *durable.Managed
	// origin, if set, is the one queue whose dead letters are wanted.
	origin string
	// rest is the keys not yet read, and end is the first place that is too new.
	rest ledger.Span
	end  uint64
	done bool
}

// startRedrive takes the name of a queue that holds dead letters, or else of
// the queue that they came from.
func (c *Session) startRedrive(q *ledger.Queue, answer *durable.Managed) error {
	s := c.service
	r := &redrive{session: c, answer: answer}
	if q.DeadLetters == 0 {
		r.origin, q = q.Config.Name, s.ledger.Queue(q.Config.DeadLetter)
	}
	if q == nil || q.DeadLetters == 0 || !s.backlogs.Has(q.ID) {
		s.replyInTurn(c, answer)
		return nil
	}
	b := s.backlogs.Get(q.ID)
	if b.window == nil || b.inFlight() > 0 {
		return fmt.Errorf("queue %q is %w: it is being redriven, or consumers hold some of its messages", q.Config.Name, durable.ErrInUse)
	}
	b.abandonWindow(errPurged)
	r.backlog, r.rest, r.end = b, ledger.QueueSpan(q.ID), q.Next
	c.unanswered++
	s.gathering().redrive = r
	s.proposeSteps()
	return nil
}

// nextPage follows the command that moved the last page, or the opening barrier.
func (r *redrive) nextPage(outcome *ledger.Outcome) {
	b := r.backlog
	r.answer.Count += outcome.Count
	r.answer.Refusal = outcome.Refusal
	if !r.done && !b.deleted && outcome.Refusal.Code == 0 {
		b.service.read(r.rest, b.env.Limit(pagePairs)+1, pageBytes, r) // A message with progress takes two pairs.
		return
	}
	if !b.deleted {
		b.rewind()
		b.updatePusher()
	}
	r.session.answer(r.answer)
}

func (r *redrive) take(page *ledger.Page, more bool) error {
	b := r.backlog
	var steps []ledger.Step
	for {
		item, err := page.Next()
		if err != nil {
			return err
		}
		if item.Message == nil {
			break
		}
		if from := item.Message.Dead.Queue; from != "" && item.Place < r.end && (r.origin == "" || from == r.origin) {
			step := b.stepOn(&item, ledger.Redrive)
			step.Message = item.Message
			steps = append(steps, step)
		}
	}
	r.rest.From, r.done = slices.Clone(page.Resume), !more
	b.service.propose(&proposal{mustSync: true, redrive: r}, &ledger.Command{Kind: ledger.Settle, Steps: steps})
	return nil
}
