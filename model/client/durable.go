package client

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// TokenDurable says to call Durable.PollResult until it has no more.
const TokenDurable uint64 = 12

// reopenPause is the wait before a broker that could not serve is asked again.
const reopenPause = 50 * time.Millisecond

// Durable is the half of a client that uses durable subscriptions. Its methods
// are inputs of the client. Each call that they start has exactly one result.
type Durable struct {
	client *Client

	// link is the broker's, while there is a durable session on it.
	link    *link.Link
	opening bool
	openAt  machine.Time
	offered bool
	// trouble is why the broker last refused a session.
	trouble error

	managing   ordered.Map[CallID, *managing]
	unsent     ordered.Ring[CallID]
	unanswered int
	results    ordered.Ring[DurableResult]

	outbox
	consumers   ordered.Map[CallID, *consumer]
	attachments ordered.Map[uint64, *consumer]
	// reporting is the consumers that have something to report.
	reporting      ordered.Map[CallID, *consumer]
	lastAttachment uint64
	// answering is the calls that wait for the broker to confirm an answer.
	answering ordered.Map[CallID, struct{}]
}

// DurableResult is the end of a durable call.
type DurableResult struct {
	Call CallID
	Err  error
	// ID is the broker's for a confirmed message.
	ID      message.ID
	Managed *durable.Managed
}

// Durable returns the client's durable half. Until it is asked for, it costs
// neither memory nor frames.
func (c *Client) Durable() *Durable {
	if c.durable == nil {
		c.durable = &Durable{client: c}
	}
	return c.durable
}

// PollResult returns the next durable call that has ended.
func (d *Durable) PollResult() (DurableResult, bool) {
	if d.results.Len() == 0 {
		return DurableResult{}, false
	}
	return d.results.Pop(), true
}

// Trouble returns why the broker is not serving durable calls, if it has said.
func (d *Durable) Trouble() error { return d.trouble }

func (d *Durable) finish(result DurableResult) {
	if d.results.Len() == 0 {
		d.client.Notify(TokenDurable)
	}
	d.results.Push(result)
}

func (d *Durable) newCall(now machine.Time) CallID {
	c := d.client
	c.Now = now
	c.calls.next++
	return c.calls.next - 1
}

// Cancel ends a call whose caller will wait no longer, unless it has its result
// already. The error wraps ErrCanceled, and ErrInDoubt if the call was sent.
func (d *Durable) Cancel(now machine.Time, call CallID) {
	d.client.Now = now
	if m := d.managing.Get(call); m != nil {
		d.managing.Delete(call)
		d.finish(DurableResult{Call: call, Err: inDoubtIf(m.sent && !m.request.Operation.Reads(), ErrCanceled)})
	} else if d.answering.Has(call) {
		d.answered(call, inDoubtIf(true, ErrCanceled))
	} else if k := d.consumers.Get(call); k != nil && k.starting {
		k.started(ErrCanceled)
		k.leave()
	} else {
		d.cancelPublish(call)
	}
	d.client.settle()
}

func inDoubtIf(sent bool, cause error) error {
	if sent {
		return fmt.Errorf("%w: %w", durable.ErrInDoubt, cause)
	}
	return cause
}

// advance follows every input. It is safe on a client with no durable half.
func (d *Durable) advance() {
	if d == nil {
		return
	}
	c := d.client
	if d.link != nil {
		d.sendManages()
		return
	}
	if err := c.leaderless(); err != nil {
		d.trouble = err
		d.refuseUnsent(err)
	}
	wanted := d.managing.Len()+d.pending.Len()+d.consumers.Len() > 0
	if wanted && c.session.ready && c.closing.stage < leaving && !d.opening && c.Due(d.openAt) {
		d.opening = true
		c.broker.conn.link.Send(&durable.Open{})
	}
}

func (d *Durable) handle(kind wire.Kind, fields []byte) error {
	switch {
	case d == nil:
		return nil
	case kind == durable.KindOpened && d.opening:
		d.opened()
		return nil
	case kind == durable.KindSuspended:
		return wire.Handle(fields, d.suspended)
	case d.link == nil:
		return nil
	}
	switch kind {
	case durable.KindManaged:
		return wire.Handle(fields, d.managed)
	case durable.KindConfirm:
		return wire.Handle(fields, d.confirm)
	case durable.KindConsuming:
		return wire.Handle(fields, d.consuming)
	case durable.KindDeliver:
		return d.deliver(fields)
	case durable.KindReported:
		return wire.Handle(fields, d.reported)
	case durable.KindCancelled:
		return wire.Handle(fields, d.cancelled)
	}
	return nil
}

func (d *Durable) opened() {
	d.link, d.opening, d.trouble = d.client.broker.conn.link, false, nil
	d.resend()
	for _, k := range d.consumers.All() {
		k.attach()
	}
}

func (d *Durable) suspended(frame *durable.Suspended) error {
	d.client.Cover("durable.suspended")
	d.lost(errSuspended)
	d.openAt = d.client.Now.Add(reopenPause)
	if d.trouble = durable.Err(frame.Refusal); d.trouble != nil {
		d.refuseUnsent(d.trouble)
	}
	return nil
}

var (
	errSuspended = errors.New("the broker stopped serving")
	errCutOff    = errors.New("the connection to the broker was lost")
)

// lost ends the durable session. What is safe to send again waits for the next.
func (d *Durable) lost(cause error) {
	if d == nil {
		return
	}
	if d.opening = false; d.link == nil {
		return
	}
	d.link, d.offered, d.unanswered = nil, false, 0
	for call, m := range d.managing.All() {
		switch {
		case !m.sent:
		case m.request.Operation.Reads():
			m.sent = false
			d.unsent.Push(call)
		default:
			d.managing.Delete(call)
			d.finish(DurableResult{Call: call, Err: inDoubtIf(true, cause)})
		}
	}
	d.rewind()
	for _, k := range d.consumers.All() {
		k.detach(inDoubtIf(true, cause))
	}
}

// refuseUnsent fails the calls that the broker is known not to have.
func (d *Durable) refuseUnsent(cause error) {
	for call, m := range d.managing.All() {
		if !m.sent {
			d.managing.Delete(call)
			d.finish(DurableResult{Call: call, Err: cause})
		}
	}
	d.unsent = ordered.Ring[CallID]{}
	for _, k := range d.consumers.All() {
		if k.starting {
			k.end(cause)
		}
	}
	d.failPublishes(func(p *pending) error {
		if p.sent {
			return nil
		}
		return cause
	})
}

func (d *Durable) sweep() {
	if d == nil {
		return
	}
	for _, k := range d.consumers.All() {
		k.sweep()
	}
}

// offer asks the link for a turn.
func (d *Durable) offer() {
	if d.link != nil && !d.offered {
		d.offered = true
		d.link.Offer(d)
	}
}

// Fill implements link.Source. Reports go first: a late one costs a lease.
func (d *Durable) Fill(l *link.Link, out *machine.Outgoing) bool {
	switch {
	case l != d.link:
		return false
	case d.reporting.Len() > 0:
		out.Buffer = wire.Append(out.Buffer, d.reporting.At(0).report())
	case !d.fillPublish(out):
		d.offered = false
		return false
	}
	return true
}

// beginClose gives back what the consumers hold, and starts nothing new.
func (d *Durable) beginClose() {
	if d == nil {
		return
	}
	for call, m := range d.managing.All() {
		d.managing.Delete(call)
		d.finish(DurableResult{Call: call, Err: inDoubtIf(m.sent && !m.request.Operation.Reads(), message.ErrClosed)})
	}
	for _, k := range d.consumers.All() {
		k.leave()
	}
}

// quiet reports whether the consumers have all gone.
func (d *Durable) quiet() bool { return d == nil || d.consumers.Len() == 0 }

// finishSession comes just before the client leaves, and fails whatever is left.
func (d *Durable) finishSession() {
	if d == nil {
		return
	}
	if d.link != nil && d.lastSequence > 0 {
		d.link.Send(&durable.Finish{})
	}
	d.lost(message.ErrClosed)
	d.failPublishes(func(p *pending) error { return inDoubtIf(p.sent, message.ErrClosed) })
}
