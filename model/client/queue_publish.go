package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// publishFrameBytes is the size at which a Publish frame takes no more messages.
const publishFrameBytes = 128 << 10

// outbox is the window of confirmed publishes that the broker has yet to answer.
// Each new durable session resends them in order, and the broker stores each once.
type outbox struct {
	// pending has consecutive sequence numbers, and the first cursor of them have
	// been sent in this durable session.
	pending      ordered.Ring[pending]
	cursor       int
	pendingBytes int
	lastSequence uint64
	frame        durable.Publish
	// clockAskedOn is the connection on which a deadline waits for the broker's clock, or zero.
	clockAskedOn machine.ConnID
}

// pendingState is what is still owed for a confirmed publish. A receipt leads from
// either earlier state to settled.
//
//	resultOwed --Cancel--> receiptOwed --the durable session ends--> settled
type pendingState uint8

const (
	resultOwed  pendingState = iota // the caller waits for a result
	receiptOwed                     // the caller has its result, but the broker owes a receipt
	settled
)

type pending struct {
	durable.Publication
	state pendingState
	call  CallID
	// request is set if the message is an OpRequest's, which a receipt does not end.
	request *openCall
	// sentAt is when the message first left for any broker, or Never.
	sentAt  machine.Time
	delayed bool
	// ends is when the message expires for live subscribers, or Never.
	ends machine.Time
}

func (p *pending) sent() bool { return p.sentAt != machine.Never }

// publish adds a copy of m to the outbox, as a new call or as part of a request.
func (q *queueClient) publish(m *message.Message, unixNanos int64, options durable.PublishOptions, request *openCall) (CallID, error) {
	if q.phase != open {
		return 0, message.ErrClosed
	}
	if err := q.enqueue(m, unixNanos, pending{Publication: durable.Publication{PublishOptions: options}, request: request}); err != nil {
		return 0, err
	}
	p := q.pending.At(q.pending.Len() - 1)
	if request != nil {
		p.call, p.ends = request.id, request.lifetime.Ends
	} else {
		p.call = q.calls.newID()
	}
	call := p.call
	q.advance()
	return call, nil
}

// enqueue completes p from m, and adds it to the outbox.
func (q *queueClient) enqueue(m *message.Message, unixNanos int64, p pending) error {
	p.Topic, p.Record = m.Topic, wire.Record{UnixNanos: unixNanos, Headers: wire.AppendHeaders(nil, m), Payload: m.Payload}
	switch {
	case !p.Record.Fits(q.terms.PayloadBytes):
		return tooLarge(&p.Record, q.terms.PayloadBytes)
	case len(p.DeduplicationKey) > durable.MaxKeyBytes:
		return fmt.Errorf("%w: a deduplication key may have %d bytes", message.ErrLimit, durable.MaxKeyBytes)
	}
	if err := cmp.Or(durable.CheckMessage(m), q.terms.Names().CheckTopic(m.Topic), q.checkDelayVersion(m.Delay > 0), q.checkRetention(&p)); err != nil {
		return err
	}
	if q.pending.Len() >= durable.WindowMessages || q.pendingBytes >= durable.WindowBytes {
		return ErrWait
	}
	q.lastSequence++
	p.Sequence, p.Record.Payload = q.lastSequence, slices.Clone(m.Payload)
	p.sentAt, p.delayed, p.ends = machine.Never, m.Delay > 0, machine.Never
	if m.Expiry > 0 && p.Purpose == durable.Send {
		p.ends = q.Now.Add(durable.Life(m))
	}
	q.pending.Push(p)
	q.pendingBytes += p.Size()
	q.offer()
	return nil
}

func (q *queueClient) checkDelayVersion(delayed bool) error {
	if !delayed {
		return nil
	}
	return q.needVersion2("delayed messages")
}

func (q *queueClient) fillPublish(out *machine.Outgoing) bool {
	frame := &q.frame
	for size := 0; q.cursor < q.pending.Len() && size < q.Limit(publishFrameBytes); q.cursor++ {
		if p := q.pending.At(q.cursor); p.state != settled {
			if !q.setDeadline(p) {
				break
			}
			p.sentAt = min(p.sentAt, q.Now)
			frame.Messages = append(frame.Messages, p.Publication)
			size += p.Size() + len(p.DeduplicationKey)
		}
	}
	if len(frame.Messages) == 0 {
		return false
	}
	frame.Floor = q.pending.At(0).Sequence
	out.Buffer = wire.Append(out.Buffer, frame)
	clear(frame.Messages)
	frame.Messages = frame.Messages[:0]
	return true
}

// setDeadline puts a message's end on the broker's clock. It returns false if the link must first learn that.
func (q *queueClient) setDeadline(p *pending) bool {
	switch conn := q.session.conn; {
	case p.ends == machine.Never || !q.features.Retained():
		p.Deadline = 0
	case conn.KnowsClock():
		p.Deadline = conn.PeerTime(p.ends)
	default:
		if q.clockAskedOn != conn.ID {
			q.clockAskedOn = conn.ID
			conn.AwaitClock(q)
		}
		return false
	}
	return true
}

// ClockKnown implements link.ClockWaiter.
func (q *queueClient) ClockKnown() {
	q.clockAskedOn = 0
	q.offer()
}

func (q *queueClient) handleConfirm(frame *durable.Confirm) error {
	oldest, sent := q.lastSequence+1-uint64(q.pending.Len()), uint64(q.cursor)
	for _, receipt := range frame.Receipts {
		first, err := receipt.Sequence-oldest, durable.Err(receipt.Refusal)
		if first >= sent || receipt.Count > sent-first {
			return fmt.Errorf("%w: a receipt for a message that was not sent", wire.ErrMalformed)
		}
		for i := range receipt.Count {
			q.conclude(q.pending.At(int(first+i)), settled, receipt.ID+i, err)
		}
	}
	q.trim()
	return nil
}

// conclude moves p to a later state, and tells the caller if it is still waiting.
func (q *queueClient) conclude(p *pending, state pendingState, id uint64, err error) {
	switch {
	case p.state != resultOwed:
	case p.Purpose != durable.Send:
		q.willAnswered(p.Purpose, err)
	case p.request != nil && err != nil:
		q.calls.finish(p.request, err)
	case err != nil:
		q.calls.results.put(Result{Call: p.call, Err: err})
	case p.request == nil:
		q.calls.results.put(Result{Call: p.call, ID: message.ID{Publisher: q.origin, Sequence: id}})
	}
	if state == settled && p.state != settled { // The message may stay behind one that is not, and must not fill the window there.
		q.pendingBytes -= p.Size()
		p.Topic, p.Record = "", wire.Record{}
		q.unblock()
	}
	p.state = max(p.state, state)
}

// trim opens the window as far as the oldest message that is not settled.
func (q *queueClient) trim() {
	for q.pending.Len() > 0 && q.pending.At(0).state == settled {
		q.pending.Pop()
		q.cursor = max(0, q.cursor-1)
		q.unblock()
	}
}

// failPublishes gives up the chosen messages. One that this durable session has
// sent keeps its place until its receipt comes.
func (q *queueClient) failPublishes(cause error, chosen func(*pending) bool) {
	for i := range q.pending.Len() {
		if p := q.pending.At(i); chosen(p) {
			state := settled
			if i < q.cursor {
				state = receiptOwed
			}
			q.conclude(p, state, 0, inDoubtIf(p.sent(), cause))
		}
	}
	q.trim()
}

func (q *queueClient) abortPublish(call CallID, cause error) {
	q.failPublishes(cause, func(p *pending) bool { return p.call == call })
}

// rewind follows the end of a durable session. A message that nobody waits for is
// not sent again.
func (q *queueClient) rewind() {
	q.cursor = 0
	q.failPublishes(ErrCanceled, func(p *pending) bool { return p.state == receiptOwed })
}

var errForgotten = errors.New("the broker was away too long for a retry to be safe")

func (q *queueClient) resend() {
	q.failPublishes(errForgotten, func(p *pending) bool { return p.sent() && q.Now.Sub(p.sentAt) >= durable.ResendFor })
	// This broker's limit or version may be lower than the one under which a message was taken.
	limit := q.terms.PayloadBytes
	for i := range q.pending.Len() {
		if p := q.pending.At(i); !p.Record.Fits(limit) {
			q.conclude(p, settled, 0, inDoubtIf(p.sent(), tooLarge(&p.Record, limit)))
		} else if err := q.checkDelayVersion(p.delayed); err != nil {
			q.conclude(p, settled, 0, inDoubtIf(p.sent(), err))
		}
	}
	q.trim()
	if q.pending.Len() > 0 && q.pending.At(0).sent() {
		q.Cover("durable.resend")
	}
	q.offer()
}

// unconfirmed counts the publishes up to a sequence number that have no result.
func (q *queueClient) unconfirmed(through uint64) (count uint64) {
	for i := 0; i < q.pending.Len() && q.pending.At(i).Sequence <= through; i++ {
		if q.pending.At(i).state == resultOwed {
			count++
		}
	}
	return count
}
