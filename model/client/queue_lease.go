package client

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// renewalsPerTerm leaves a lease room for two late renewals.
const renewalsPerTerm = 3

// Lease names a delivery, in order to answer it: by the Number of its consumer's
// lease, and its Tag under that lease.
type Lease struct{ Number, Tag uint64 }

// lease is a consumer's state under one Consume frame. The zero value is no lease.
// The consumer keeps the lease by reports, which also carry its answers.
type lease struct {
	number  uint64
	askedAt machine.Time
	// term is the queue's deadline for an answer, or zero until the broker has said.
	term time.Duration
	// validUntil counts from when the last confirmed report left, so it is no later
	// than the broker's end of the lease.
	validUntil machine.Time
	renewAt    machine.Time
	// overdueAt is when to look for deliveries that have been held for too long.
	overdueAt machine.Time

	// taken is the last tag that the application took, and held has, by tag, each
	// delivery that it took and for which the broker is still owed an answer.
	taken uint64
	held  ordered.Map[uint64, heldDelivery]
	// committing counts the held deliveries that wait for a commit to be sent.
	committing int

	recalls

	// gathering is the next report, and sent the reports that are not yet confirmed.
	gathering  report
	sent       ordered.Ring[report]
	lastReport uint64
}

type heldDelivery struct {
	// since is when the application took the delivery.
	since   machine.Time
	key     string
	follows bool
	// commit is the OpCommit that will carry the answer, or zero if there is no answer yet.
	commit CallID
}

type report struct {
	// number is zero unless the broker must confirm the report.
	number  uint64
	sentAt  machine.Time
	answers []durable.Answer
	// calls wait for the confirmation, and hasAck says that an Ack depends on it too.
	calls  []*openCall
	hasAck bool
	last   bool
	// recalled is the ordering keys whose later deliveries the answers recall.
	recalled []string
}

var (
	errAnswered  = fmt.Errorf("%w, or the delivery was answered or recalled already", durable.ErrStaleAck)
	errNeedsNone = fmt.Errorf("%w: a no-ack delivery takes no answer", message.ErrInvalid)
)

// answer gives one verdict on some of a consumer's deliveries, or on none if it
// returns an error. The call is nil for an Ack.
func (q *queueClient) answer(id CallID, verdict durable.Verdict, leases []Lease, call *openCall) error {
	k := q.consumers.Get(id)
	switch {
	case verdict < durable.Ack || verdict > durable.Requeue:
		return fmt.Errorf("%w: verdict %d is not one that a consumer can give", message.ErrInvalid, verdict)
	case k == nil || k.state == closing:
		return fmt.Errorf("%w, because the consumer is %w", durable.ErrStaleAck, message.ErrClosed)
	case k.NoAck:
		return errNeedsNone
	case k.number == 0:
		return durable.ErrStaleAck
	}
	if verdict == durable.Requeue {
		if err := q.needVersion2("a requeue"); err != nil {
			return err
		}
	}
	for _, l := range leases {
		if l.Number != k.number || !k.unanswered(l.Tag) {
			return errAnswered
		}
	}
	for _, l := range leases {
		k.answer(l.Tag, verdict)
	}
	if call == nil {
		k.gathering.hasAck = true
	} else {
		k.gathering.calls = append(k.gathering.calls, call)
	}
	k.wantConfirmedReport()
	k.closeIfDone()
	return nil
}

// unanswered reports whether the application holds a delivery and may still answer it.
func (k *consumer) unanswered(tag uint64) bool { return k.held.Has(tag) && k.held.Get(tag).commit == 0 }

// answer adds a verdict to the next report, which the caller must have confirmed. It
// ignores a delivery that an earlier verdict has answered or recalled.
func (k *consumer) answer(tag uint64, verdict durable.Verdict) {
	if !k.held.Has(tag) {
		return
	}
	key := k.forget(tag).key
	k.gathering.answers = append(k.gathering.answers, durable.Answer{Tag: tag, Verdict: verdict})
	if key != "" && (verdict == durable.Nack || verdict == durable.Requeue) {
		k.recall(key, tag)
	}
}

// forget ends the hold on a delivery, and returns it.
func (k *consumer) forget(tag uint64) heldDelivery {
	d := k.held.Get(tag)
	k.held.Delete(tag)
	if d.commit != 0 {
		k.committing--
	}
	return d
}

func (k *consumer) wantReport() {
	k.queues.reporting.Put(k.id, k)
	k.queues.offer()
}

func (k *consumer) wantConfirmedReport() {
	k.gathering.number = k.lastReport + 1
	k.wantReport()
}

// takeReport returns the frame for all that has been gathered.
func (k *consumer) takeReport() *durable.Report {
	k.queues.reporting.Delete(k.id)
	r := k.gathering
	frame := &durable.Report{Consumer: k.number, Number: r.number, Taken: k.taken, Answers: r.answers, Leaving: k.leaving()}
	if r.number != 0 {
		r.sentAt, r.last, r.answers = k.queues.Now, frame.Leaving, nil
		k.sent.Push(r)
		k.gathering, k.lastReport = report{}, r.number
		k.planRenewal(r.sentAt)
	}
	return frame
}

func (k *consumer) planRenewal(from machine.Time) {
	k.renewAt = from.Add(k.term / renewalsPerTerm)
	k.queues.WakeAt(k.renewAt)
}

func (q *queueClient) handleReported(frame *durable.Reported) error {
	k := q.leases.Get(frame.Consumer)
	if k == nil {
		return nil
	}
	if k.sent.Len() == 0 || k.sent.At(0).number != frame.Number {
		return fmt.Errorf("%w: an answer to report %d, which is not the next", wire.ErrMalformed, frame.Number)
	}
	r := k.sent.Pop()
	k.conclude(r, nil)
	k.endRecalls(&r)
	k.validUntil = r.sentAt.Add(k.term)
	if k.buffer.Len() > 0 {
		k.wakeReader()
	}
	if r.last {
		k.dropLease(durable.ErrStaleAck)
	}
	return nil
}

func (k *consumer) conclude(r report, err error) {
	for _, call := range r.calls {
		k.queues.calls.finish(call, err)
	}
	if r.hasAck && err != nil {
		k.lostAck = err
	}
}

// renewIfDue renews the lease. That covers the messages in the buffer as well as
// those that the application holds, so a slow handler causes no redelivery.
func (k *consumer) renewIfDue() {
	q := k.queues
	if k.term == 0 || k.leaving() || !q.Due(k.renewAt) {
		return
	}
	k.wantConfirmedReport()
	k.planRenewal(q.Now)
}

// nackOverdue has a timer of its own, since a consumer that keeps answering other
// messages never needs a renewal. It looks no more often than renewals would.
func (k *consumer) nackOverdue() {
	q := k.queues
	if k.held.Len() == 0 || k.state == closing || !q.Due(k.overdueAt) {
		return
	}
	oldest := q.Now
	var overdue []uint64
	for tag, d := range k.held.All() {
		if q.Now.Sub(d.since) < k.MaxHold {
			oldest = min(oldest, d.since)
		} else if d.commit == 0 {
			overdue = append(overdue, tag)
		}
	}
	slices.Sort(overdue) // A key's first delivery recalls the others, which then lose no attempt.
	for _, tag := range overdue {
		q.Cover("durable.held-too-long")
		k.answer(tag, durable.Nack)
		k.wantConfirmedReport()
	}
	k.overdueAt = max(oldest.Add(k.MaxHold), q.Now.Add(k.term/renewalsPerTerm))
	q.WakeAt(k.overdueAt)
	k.closeIfDone()
}

// dropLease gives up the lease. Answers that were sent end with the given error,
// and those that were not sent are stale.
func (k *consumer) dropLease(ofSent error) {
	if k.number == 0 {
		return
	}
	for k.sent.Len() > 0 {
		k.conclude(k.sent.Pop(), ofSent)
	}
	k.conclude(k.gathering, durable.ErrStaleAck)
	k.queues.leases.Delete(k.number)
	k.queues.reporting.Delete(k.id)
	k.lease = lease{}
	if !k.NoAck {
		k.buffer = ordered.Ring[buffered]{}
	}
	if k.state == closing {
		k.remove()
	}
	k.closeIfDone()
}
