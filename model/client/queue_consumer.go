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
	// MaxHold is how long a delivery may go unanswered before the client nacks it.
	MaxHold time.Duration
	// NoWait takes one message if one is ready. If none is, NextQueued returns durable.ErrEmpty.
	NoWait bool
	// AutoClose closes the consumer once it has nothing more to give out, and holds nothing.
	AutoClose bool
}

// QueueDelivery is a message from a durable subscription.
type QueueDelivery struct {
	Message     message.Message
	Lease       Lease
	AckID       durable.AckID
	Attempt     int
	Redelivered bool
	Dead        durable.DeadLetter
	// ValidUntil is how long the lease lasts even if it is never renewed.
	ValidUntil machine.Time
}

// buffered is a delivery that the application has yet to take.
type buffered struct {
	QueueDelivery
	// follows is durable.Deliver's Follows.
	follows bool
}

// consumerState is where a consumer is in its life. Any state can lead to closing,
// and the consumer is removed once it is closing and has no lease.
//
//	starting --Consuming--> consuming --the broker cancels it--> failed
type consumerState uint8

const (
	starting consumerState = iota // its OpConsume has no result yet
	consuming
	failed
	closing
)

// consumer takes messages from one queue, under one lease after another.
type consumer struct {
	queues *queueClient
	id     CallID
	ConsumeConfig

	state consumerState
	// err is why the consumer failed, and lostAck why some Ack was not confirmed.
	err, lostAck error
	// closeCalls wait for the consumer to be removed.
	closeCalls []*openCall

	buffer ordered.Ring[buffered]
	given  uint64
	// awaited says that NextQueued had nothing, so that its caller is owed a Notify.
	awaited bool

	lease
}

func (q *queueClient) consume(call *openCall) error {
	config := call.Consume
	if config.NoWait {
		config.Limit, config.Prefetch = 1, 1
	}
	config.Prefetch, config.MaxHold = cmp.Or(config.Prefetch, durable.DefaultPrefetch), cmp.Or(config.MaxHold, DefaultMaxHold)
	switch {
	case config.Prefetch < 1 || config.Prefetch > durable.MaxPrefetch || config.MaxHold < 0:
		return fmt.Errorf("%w: the prefetch must be from 1 to %d, and the longest hold positive", message.ErrInvalid, durable.MaxPrefetch)
	case len(config.Queue) > 2*durable.MaxNameBytes:
		return durable.CheckQueueName("queue", config.Queue)
	}
	k := &consumer{queues: q, id: call.id, ConsumeConfig: config}
	q.consumers.Put(k.id, k)
	k.askForLease()
	return nil
}

func (k *consumer) atLimit() bool { return k.Limit > 0 && k.given >= k.Limit }

// askForLease asks for a lease if the consumer needs one. With NoAck, the consumer
// first uses up what the last lease left, to keep the buffer within the prefetch.
func (k *consumer) askForLease() {
	q := k.queues
	if q.state != queuesOpen || k.number != 0 || k.state > consuming || k.atLimit() || k.buffer.Len() > 0 {
		return
	}
	if k.NoWait {
		if err := q.needVersion2("taking one message without waiting"); err != nil {
			k.fail(err)
			return
		}
	}
	q.lastLease++
	k.lease = lease{number: q.lastLease, askedAt: q.Now}
	q.leases.Put(k.number, k)
	frame := &durable.Consume{Consumer: k.number, Queue: k.Queue, Prefetch: k.Prefetch, NoAck: k.NoAck, NoWait: k.NoWait, Batches: true}
	if k.Limit > 0 {
		frame.Limit = k.Limit - k.given
	}
	q.session.conn.Send(frame)
}

func (q *queueClient) handleConsuming(frame *durable.Consuming) {
	k := q.leases.Get(frame.Consumer)
	if k == nil {
		return
	}
	k.term = min(max(frame.AckDeadline, time.Millisecond), durable.MaxWait)
	k.validUntil = k.askedAt.Add(k.term)
	k.planRenewal(k.askedAt)
	k.finishStarting()
}

func (k *consumer) finishStarting() {
	if calls := &k.queues.calls; k.state == starting {
		k.state = consuming
		calls.finish(calls.open.Get(k.id), nil)
	}
}

func (q *queueClient) handleDeliver(fields []byte) error {
	var frame durable.Deliver
	if err := wire.Decode(slices.Clone(fields), &frame); err != nil {
		return err
	}
	k := q.leases.Get(frame.Consumer)
	if k == nil || k.state == closing {
		return nil
	}
	if err := frame.Record.Check(len(fields)); err != nil { // The message may have been queued under a higher limit.
		return err
	}
	d := buffered{follows: frame.Follows, QueueDelivery: QueueDelivery{
		Message: message.Message{Topic: frame.Topic, Sender: frame.Sender, ID: message.ID{Sequence: frame.ID}},
		Lease:   Lease{frame.Consumer, frame.Tag}, AckID: durable.AckID{Client: q.id, Consumer: frame.Consumer, Tag: frame.Tag},
		Attempt: frame.Attempt, Redelivered: frame.Redelivered, Dead: frame.Dead,
	}}
	frame.Record.Fill(&d.Message)
	if !k.admit(d.Message.OrderingKey, d.follows) {
		return nil
	}
	if k.buffer.Len() >= k.Prefetch {
		return fmt.Errorf("%w: a delivery beyond the prefetch", wire.ErrMalformed)
	}
	k.buffer.Push(d)
	k.wakeReader()
	return nil
}

func (k *consumer) wakeReader() {
	if k.awaited {
		k.awaited = false
		k.queues.Notify(k.id)
	}
}

func (q *queueClient) next(id CallID, into *QueueDelivery) error {
	k := q.consumers.Get(id)
	switch {
	case k == nil || k.state == closing || k.atLimit():
		return message.ErrClosed
	case k.buffer.Len() == 0 && k.state == failed:
		if k.AutoClose {
			k.close()
		}
		return k.err
	case k.buffer.Len() == 0 || !k.NoAck && q.Now >= k.validUntil:
		k.awaited = true
		return ErrWait
	}
	d := k.buffer.Pop()
	k.given++
	*into = d.QueueDelivery
	into.ValidUntil = k.validUntil
	if k.number == 0 {
		k.askForLease()
	} else {
		k.hold(&d)
	}
	k.closeIfDone()
	return nil
}

// hold notes that the application has taken a delivery under the present lease.
func (k *consumer) hold(d *buffered) {
	q := k.queues
	k.taken = d.Lease.Tag
	if !k.NoAck {
		if k.held.Len() == 0 {
			k.overdueAt = q.Now.Add(k.MaxHold)
			q.WakeAt(k.overdueAt)
		}
		k.held.Put(d.Lease.Tag, heldDelivery{since: q.Now, key: d.Message.OrderingKey, follows: d.follows})
	}
	k.wantReport()
}

func (q *queueClient) handleCancelled(frame *durable.Cancelled) {
	k := q.leases.Get(frame.Consumer)
	if k == nil {
		return
	}
	reason := cmp.Or(durable.Err(frame.Reason), durable.ErrStaleAck)
	if errors.Is(reason, durable.ErrStaleAck) {
		q.Cover("durable.lease-ended")
		k.dropLease(reason)
		k.askForLease()
		return
	}
	if errors.Is(reason, durable.ErrEmpty) {
		k.finishStarting()
	}
	k.dropLease(fmt.Errorf("%w: %w", durable.ErrStaleAck, reason))
	k.fail(reason)
}

// fail stops a consumer that has no lease. The caller must still close the
// consumer, unless it never started.
func (k *consumer) fail(cause error) {
	if q := k.queues; k.state == starting {
		q.calls.finish(q.calls.open.Get(k.id), cause)
		q.consumers.Delete(k.id)
	}
	k.state, k.err = failed, cause
	k.wakeReader()
}

func (q *queueClient) closeConsumer(call *openCall) {
	if k := q.consumers.Get(call.Consumer); k != nil {
		k.closeCalls = append(k.closeCalls, call)
		k.close()
	} else {
		q.calls.finish(call, nil)
	}
}

// close has the consumer's last report give back whatever it holds.
func (k *consumer) close() {
	if call := k.queues.calls.open.Get(k.id); call != nil {
		k.queues.calls.finish(call, message.ErrClosed)
	}
	k.wakeReader()
	if k.number == 0 {
		k.remove()
	} else if k.state != closing {
		k.state = closing
		k.wantConfirmedReport()
	}
}

func (k *consumer) closeIfDone() {
	if k.AutoClose && k.state != closing && k.atLimit() && k.held.Len() == 0 {
		k.close()
	}
}

// leaving reports whether the next report is the consumer's last. That report would nack
// the deliveries of any commit that it overtook, so it waits until those have been sent.
func (k *consumer) leaving() bool { return k.state == closing && k.committing == 0 }

func (k *consumer) remove() {
	k.queues.consumers.Delete(k.id)
	for _, call := range k.closeCalls {
		k.queues.calls.finish(call, k.lostAck)
	}
}
