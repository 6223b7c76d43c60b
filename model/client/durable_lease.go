package client

import (
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// renewalsPerDeadline leaves a lease room for two late renewals.
const renewalsPerDeadline = 3

// standing is a consumer's state under one lease. The zero value is no lease.
type standing struct {
	number   uint64
	askedAt  machine.Time
	deadline time.Duration
	// validUntil counts from when the last answered report left, so it is no
	// later than the broker's end of the lease.
	validUntil machine.Time
	renewAt    machine.Time

	taken uint64
	// inHand has, by tag, when the application took each unanswered delivery.
	inHand ordered.Map[uint64, machine.Time]

	// next is the report being gathered, and sent those not yet answered.
	next       report
	mustNumber bool
	sent       ordered.Ring[report]
	lastReport uint64
}

type report struct {
	number  uint64
	sentAt  machine.Time
	answers []durable.Answer
	calls   []CallID
	// unwatched counts the answers that no call waits for.
	unwatched int
	leaving   bool
}

var (
	errAnswered  = fmt.Errorf("%w, or the delivery was answered already", durable.ErrStaleAck)
	errNeedsNone = fmt.Errorf("%w: a no-ack delivery takes no answer", message.ErrInvalid)
)

// Answer gives one verdict on some of a consumer's deliveries. If it returns an
// error, it gave none. Otherwise, with confirm set, it starts a call that ends
// once the broker has made the verdict safe.
func (d *Durable) Answer(now machine.Time, id CallID, verdict durable.Verdict, confirm bool, leases ...Lease) (CallID, error) {
	d.client.Now = now
	k := d.consumers.Get(id)
	switch {
	case k == nil || k.leaving:
		return 0, fmt.Errorf("%w, because the consumer is %w", durable.ErrStaleAck, message.ErrClosed)
	case k.NoAck:
		return 0, errNeedsNone
	case k.number == 0:
		return 0, durable.ErrStaleAck
	}
	for _, lease := range leases {
		if lease.attachment != k.number || !k.inHand.Has(lease.tag) {
			return 0, errAnswered
		}
	}
	for _, lease := range leases {
		k.answer(lease.tag, verdict)
	}
	k.mustNumber = true
	k.wantReport()
	if !confirm {
		k.next.unwatched += len(leases)
		return 0, nil
	}
	call := d.newCall(now)
	d.answering.Put(call, struct{}{})
	k.next.calls = append(k.next.calls, call)
	return call, nil
}

func (k *consumer) answer(tag uint64, verdict durable.Verdict) {
	if k.inHand.Has(tag) {
		k.inHand.Delete(tag)
		k.next.answers = append(k.next.answers, durable.Answer{Tag: tag, Verdict: verdict})
	}
}

func (d *Durable) answered(call CallID, err error) {
	if d.answering.Has(call) {
		d.answering.Delete(call)
		d.finish(DurableResult{Call: call, Err: err})
	}
}

func (k *consumer) wantReport() {
	k.durable.reporting.Put(k.id, k)
	k.durable.offer()
}

// report returns the frame for all that has been gathered.
func (k *consumer) report() *durable.Report {
	k.durable.reporting.Delete(k.id)
	frame := &durable.Report{Consumer: k.number, Taken: k.taken, Answers: k.next.answers, Leaving: k.leaving}
	if k.mustNumber {
		k.lastReport++
		frame.Number = k.lastReport
		k.next.number, k.next.sentAt, k.next.leaving, k.next.answers = k.lastReport, k.durable.client.Now, k.leaving, nil
		k.sent.Push(k.next)
		k.planRenewal(k.next.sentAt)
		k.next, k.mustNumber = report{}, false
	}
	return frame
}

func (k *consumer) planRenewal(from machine.Time) {
	k.renewAt = from.Add(k.deadline / renewalsPerDeadline)
	k.durable.client.WakeAt(k.renewAt)
}

func (d *Durable) reported(frame *durable.Reported) error {
	k := d.attachments.Get(frame.Consumer)
	if k == nil {
		return nil
	}
	if k.sent.Len() == 0 || k.sent.At(0).number != frame.Number {
		return fmt.Errorf("%w: an answer to report %d, which is not the next", wire.ErrMalformed, frame.Number)
	}
	r := k.sent.Pop()
	k.conclude(&r, nil)
	if k.validUntil = r.sentAt.Add(k.deadline); k.buffer.Len() > 0 {
		k.wake()
	}
	if r.leaving {
		k.detach(durable.ErrStaleAck)
	}
	return nil
}

func (k *consumer) conclude(r *report, err error) {
	for _, call := range r.calls {
		k.durable.answered(call, err)
	}
	if r.unwatched > 0 && err != nil {
		k.lostAnswer = err
	}
}

// sweep renews the lease. That covers the messages in the buffer as well as
// those in hand, so a slow handler costs no redelivery.
func (k *consumer) sweep() {
	c := k.durable.client
	if k.deadline == 0 || k.leaving || !c.Due(k.renewAt) {
		return
	}
	for tag, since := range k.inHand.All() {
		if c.Now.Sub(since) >= k.MaxHold {
			c.Cover("durable.held-too-long")
			k.answer(tag, durable.Nack)
		}
	}
	k.mustNumber = true
	k.wantReport()
	k.planRenewal(c.Now)
}

// detach gives up the lease. Answers that were sent end with the given error,
// and those that were not are stale.
func (k *consumer) detach(ofSent error) {
	d := k.durable
	if k.number == 0 {
		return
	}
	for k.sent.Len() > 0 {
		r := k.sent.Pop()
		k.conclude(&r, ofSent)
	}
	k.conclude(&k.next, durable.ErrStaleAck)
	d.attachments.Delete(k.number)
	d.reporting.Delete(k.id)
	if k.standing = (standing{}); !k.NoAck {
		k.buffer = ordered.Ring[durable.Deliver]{}
	}
	if k.leaving {
		k.gone()
	}
}
