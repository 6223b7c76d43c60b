package ledger

import (
	"fmt"

	"example.com/tandem/model/durable"
)

func (l *Ledger) settle(command *Command, outcome *Outcome) {
	for i := range command.Steps {
		step := &command.Steps[i]
		q := l.queues.Get(step.Queue)
		if q == nil || step.Place < q.Floor {
			continue // The queue was deleted or purged after the step was proposed.
		}
		l.dirty.Put(q.ID, q)
		switch step.Action {
		case Acknowledge:
			l.remove(q, step)
			q.Totals.Acked++
		case Drop:
			if l.remove(q, step) {
				q.Totals.Dropped++
			}
		case SaveProgress, Retry:
			put(l, l.messageKey(q, step.Place, &step.Summary, progressPart), &step.Progress, progressFields)
			if step.Action == Retry {
				q.Totals.Retried++
			}
		case DeadLetter:
			q.Totals.DeadLettered++
			l.move(q, l.deadLetterQueue(q, outcome), step, command.Time, outcome)
		case Redrive:
			l.redrive(q, step, command.Time, outcome)
		}
	}
}

// deadLetterQueue returns the queue for q's dead letters. It makes one if there
// is none, whatever the limit on queues, so that no dead letter is lost. A queue
// made here keeps its messages for ever, and is its own dead-letter queue.
func (l *Ledger) deadLetterQueue(q *Queue, outcome *Outcome) *Queue {
	name := q.Config.DeadLetter
	if target := l.names[name]; target != nil {
		return target
	}
	config := durable.QueueConfig{Name: name, DeadLetter: name, Retention: durable.Forever}
	var owner uint64
	if q.Owner != 0 && name == q.Config.Name+durable.DeadSuffix {
		config.Exclusive, owner = true, q.Owner // Only the owner knows the queue's name.
	}
	return l.addQueue(durable.WithDefaults(config), owner, outcome)
}

func (l *Ledger) move(from, to *Queue, step *Step, now WallTime, outcome *Outcome) {
	l.remove(from, step)
	m := step.Message
	m.Queued, m.Expiry, m.Transient = now, 0, false
	outcome.Arrivals = append(outcome.Arrivals, l.enqueue(to, m))
}

// redrive moves a dead letter back. After one that does not fit, the command
// moves no more, since later messages would overtake that one.
func (l *Ledger) redrive(from *Queue, step *Step, now WallTime, outcome *Outcome) {
	to := l.names[step.Message.Dead.Queue]
	switch {
	case to == nil || outcome.Refusal.Code != 0:
	case to.refuses(step.Size):
		outcome.Refusal = durable.Refuse(fullError(to))
	default:
		step.Message.Dead = durable.DeadLetter{}
		from.DeadLetters = max(from.DeadLetters-1, 0)
		l.move(from, to, step, now, outcome)
		outcome.Count++
	}
}

func fullError(q *Queue) error {
	return fmt.Errorf("%w: %q is at its size limit, with %d messages and %d bytes", durable.ErrQueueFull, q.Config.Name, q.Messages, q.Bytes)
}
