package queue

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// scan goes through a queue's messages a page at a time, and takes a step on those that a
// request is for. A redrive sends dead letters back to the queues that they came from. A seek
// in a queue that keeps no acknowledged messages acknowledges those before its target. Each
// page is atomic, so a scan that is cut short loses nothing and can be repeated. The queue
// delivers nothing meanwhile.
type scan struct {
	backlog *backlog
	session *Session
	request *durable.Manage
	// origin, if set, is the one queue whose dead letters a redrive wants.
	origin string
	// rest is the keys not yet read, and end is the first place that is too new.
	rest  ledger.Span
	end   uint64
	done  bool
	count int64
}

func busyError(q *ledger.Queue) error {
	return fmt.Errorf("queue %q is %w: a redrive or a seek is going through it", q.Config.Name, durable.ErrInUse)
}

// startRedrive takes the name of a queue that holds dead letters, or else of
// the queue that they came from.
func (c *Session) startRedrive(request *durable.Manage) error {
	s := c.service
	q, r := s.ledger.Queue(request.Name), &scan{session: c, request: request}
	if q.DeadLetters == 0 {
		r.origin, q = q.Config.Name, s.ledger.Queue(q.Config.DeadLetter)
	}
	if q == nil || q.Hidden() || q.DeadLetters == 0 || !s.backlogs.Has(q.ID) {
		s.replyInTurn(c, &durable.Managed{Call: request.Call})
		return nil
	}
	switch b := s.backlogs.Get(q.ID); {
	case b.window == nil:
		return busyError(q)
	case b.inFlight() > 0:
		return fmt.Errorf("queue %q is %w: consumers hold some of its messages", q.Config.Name, durable.ErrInUse)
	default:
		b.startScan(r)
		return nil
	}
}

func (b *backlog) startScan(r *scan) {
	b.abandonWindow(errPurged)
	r.backlog, r.end, r.done = b, b.queue.Next, r.request.Target.Kind == durable.Start
	r.session.unanswered++
	b.service.gathering().then = r
	b.service.proposeSteps()
}

// safe follows the opening barrier, an expansion, or the command that took the last page.
func (r *scan) safe(outcome *ledger.Outcome) {
	b := r.backlog
	r.count += outcome.Count
	switch {
	case r.done || b.deleted || outcome.Refusal.Code != 0:
		r.finish(outcome)
	case b.queue.FoldedFrom() < r.end:
		b.expand(b.env.Limit(pagePairs), r)
	default:
		if r.rest.From == nil {
			r.rest = b.queue.EntrySpan()
		}
		b.service.read(r.rest, b.env.Limit(pagePairs)+1, pageBytes, r) // A message with progress takes two pairs.
	}
}

func (r *scan) take(page *ledger.Page, more bool) error {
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
		if action := r.actionOn(&item); action == ledger.Redrive {
			steps = append(steps, b.stepOn(&item, action))
			steps[len(steps)-1].Message = item.Message
		} else if action != 0 {
			steps = append(steps, b.stepOn(&item, action))
			b.dropTransient(item.Place)
		}
	}
	r.rest.From, r.done = slices.Clone(page.Resume), !more
	b.service.propose(&proposal{mustSync: true, then: r}, &ledger.Command{Kind: ledger.Settle, Steps: steps})
	return nil
}

// actionOn returns zero for an item that the scan leaves alone.
func (r *scan) actionOn(item *ledger.Item) ledger.Action {
	switch m, seeks := item.Message, r.request.Operation == durable.SeekQueue; {
	case item.Pointer || item.Place >= r.end || r.backlog.queue.Lost(item.Place, &m.Summary):
		return 0
	case seeks && !goalOf(&r.request.Target).reachedBy(m.Queued, m.ID):
		return ledger.Acknowledge
	case !seeks && m.Dead.Queue != "" && (r.origin == "" || m.Dead.Queue == r.origin):
		return ledger.Redrive
	default:
		return 0
	}
}

func (r *scan) finish(last *ledger.Outcome) {
	b := r.backlog
	if r.request.Operation == durable.SeekQueue {
		command := &ledger.Command{Kind: ledger.Locate, Queue: b.queue.ID, Position: ledger.InPlace, Request: *r.request}
		b.service.propose(&proposal{session: r.session, request: r.request}, command)
	}
	if !b.deleted {
		b.rewind()
		b.updatePusher()
	}
	if r.request.Operation == durable.RedriveQueue {
		r.session.answer(&durable.Managed{Call: r.request.Call, Count: r.count, Refusal: last.Refusal})
	}
}
