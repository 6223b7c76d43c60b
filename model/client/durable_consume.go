package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// DefaultMaxHold is how long an application may keep a delivery unanswered.
const DefaultMaxHold = time.Hour

// ConsumeConfig is a consumer's settings. Zero stands for the default.
type ConsumeConfig struct {
	Queue    string
	Prefetch int
	NoAck    bool
	// Limit is how many messages to take in all.
	Limit uint64
	// MaxHold is when the client stops vouching for a handler, and nacks.
	MaxHold time.Duration
}

// Lease names a delivery, in order to answer it.
type Lease struct {
	attachment, tag uint64
}

// QueueDelivery is a message from a durable subscription.
type QueueDelivery struct {
	Message     message.Message
	Lease       Lease
	Attempt     int
	Redelivered bool
	Dead        durable.DeadLetter
	// ValidUntil is how long the lease lasts even if it is never renewed.
	ValidUntil machine.Time
}

// consumer lasts across attachments, each of which has a lease of its own.
type consumer struct {
	durable *Durable
	id      CallID
	ConsumeConfig

	starting bool // its Consume call has no result yet
	leaving  bool
	// leaveCalls wait for it to be gone.
	leaveCalls []CallID
	// err is why it has ended, and lostAnswer why an answer that nobody waited
	// for was not confirmed.
	err, lostAnswer error

	buffer ordered.Ring[durable.Deliver]
	given  uint64
	// hungry says that Next had nothing, so that the caller is owed a Notify.
	hungry bool

	standing
}

// Consume starts a consumer. The call's ID goes on to name it, and is the token
// of a Notify when Next has something again.
func (d *Durable) Consume(now machine.Time, config ConsumeConfig) CallID {
	config.Prefetch, config.MaxHold = cmp.Or(config.Prefetch, durable.DefaultPrefetch), cmp.Or(config.MaxHold, DefaultMaxHold)
	k := &consumer{durable: d, id: d.newCall(now), ConsumeConfig: config, starting: true}
	switch {
	case d.client.closing.stage != open:
		k.started(message.ErrClosed)
	case config.Prefetch < 1 || config.Prefetch > durable.MaxPrefetch || config.MaxHold < 0:
		k.started(fmt.Errorf("%w: the prefetch must be from 1 to %d, and the longest hold positive", message.ErrInvalid, durable.MaxPrefetch))
	case len(config.Queue) > 2*durable.MaxNameBytes:
		k.started(durable.CheckName("queue", config.Queue))
	default:
		d.consumers.Put(k.id, k)
		k.attach()
		d.advance()
	}
	return k.id
}

func (k *consumer) started(err error) {
	if k.starting {
		k.starting = false
		k.durable.finish(DurableResult{Call: k.id, Err: err})
	}
}

func (k *consumer) sated() bool { return k.Limit > 0 && k.given >= k.Limit }

// attach asks for a new lease, if the consumer needs one. With NoAck it first
// uses up what an earlier one left, to keep the buffer within the prefetch.
func (k *consumer) attach() {
	d := k.durable
	if d.link == nil || k.number != 0 || k.err != nil || k.leaving || k.sated() || k.buffer.Len() > 0 {
		return
	}
	d.lastAttachment++
	k.standing = standing{number: d.lastAttachment, askedAt: d.client.Now}
	d.attachments.Put(k.number, k)
	frame := &durable.Consume{Consumer: k.number, Queue: k.Queue, Prefetch: k.Prefetch, NoAck: k.NoAck}
	if k.Limit > 0 {
		frame.Limit = k.Limit - k.given
	}
	d.link.Send(frame)
}

func (d *Durable) consuming(frame *durable.Consuming) error {
	if k := d.attachments.Get(frame.Consumer); k != nil {
		k.deadline = min(max(frame.AckDeadline, time.Millisecond), durable.MaxWait)
		k.validUntil = k.askedAt.Add(k.deadline)
		k.planRenewal(k.askedAt)
		k.started(nil)
	}
	return nil
}

func (d *Durable) deliver(fields []byte) error {
	var frame durable.Deliver
	if err := wire.Decode(slices.Clone(fields), &frame); err != nil {
		return err
	}
	k := d.attachments.Get(frame.Consumer)
	if k == nil || k.leaving {
		return nil
	}
	if k.buffer.Len() >= k.Prefetch {
		return fmt.Errorf("%w: a delivery beyond the prefetch", wire.ErrMalformed)
	}
	k.buffer.Push(frame)
	k.wake()
	return frame.Record.Check(len(fields)) // It may have been queued under a higher limit.
}

func (k *consumer) wake() {
	if k.hungry {
		k.hungry = false
		k.durable.client.Notify(k.id)
	}
}

// Next takes a consumer's next message, or returns ErrWait. It gives out
// nothing under a lease that may have ended, so now must be fresh.
func (d *Durable) Next(now machine.Time, id CallID, into *QueueDelivery) error {
	d.client.Now = now
	k := d.consumers.Get(id)
	switch {
	case k == nil || k.leaving || k.sated():
		return message.ErrClosed
	case k.buffer.Len() == 0 && k.err != nil:
		return k.err
	case k.buffer.Len() == 0 || !k.NoAck && now >= k.validUntil:
		k.hungry = true
		return ErrWait
	}
	frame := k.buffer.Pop()
	k.given++
	*into = QueueDelivery{
		Message: message.Message{Topic: frame.Topic, Sender: frame.Sender, ID: message.ID{Sequence: frame.ID}},
		Lease:   Lease{frame.Consumer, frame.Tag}, Attempt: frame.Attempt, Redelivered: frame.Redelivered, Dead: frame.Dead,
		ValidUntil: k.validUntil,
	}
	frame.Record.Fill(&into.Message)
	if k.number == 0 {
		k.attach()
		return nil
	}
	if k.taken = frame.Tag; !k.NoAck {
		k.inHand.Put(frame.Tag, now)
	}
	k.wantReport()
	return nil
}

func (d *Durable) cancelled(frame *durable.Cancelled) error {
	k := d.attachments.Get(frame.Consumer)
	if k == nil {
		return nil
	}
	reason := cmp.Or(durable.Err(frame.Reason), durable.ErrStaleAck)
	if errors.Is(reason, durable.ErrStaleAck) {
		d.client.Cover("durable.lease-ended")
		k.detach(reason)
		k.attach()
		return nil
	}
	k.detach(fmt.Errorf("%w: %w", durable.ErrStaleAck, reason))
	k.end(reason)
	return nil
}

// end stops a consumer that has no attachment. Its owner must still Leave,
// unless it never started.
func (k *consumer) end(cause error) {
	if k.err = cause; k.starting {
		k.started(cause)
		k.durable.consumers.Delete(k.id)
	}
	k.wake()
}

// Leave ends a consumer, and gives back what it holds. The result has an error
// if some answer that nobody waited for was not confirmed.
func (d *Durable) Leave(now machine.Time, id CallID) CallID {
	call := d.newCall(now)
	k := d.consumers.Get(id)
	if k == nil {
		d.finish(DurableResult{Call: call})
		return call
	}
	d.answering.Put(call, struct{}{})
	k.leaveCalls = append(k.leaveCalls, call)
	k.leave()
	return call
}

func (k *consumer) leave() {
	k.started(message.ErrClosed)
	k.wake()
	switch {
	case k.number == 0:
		k.gone()
	case !k.leaving:
		k.leaving, k.mustNumber = true, true
		k.wantReport()
	}
}

func (k *consumer) gone() {
	k.durable.consumers.Delete(k.id)
	for _, call := range k.leaveCalls {
		k.durable.answered(call, k.lostAnswer)
	}
}
