package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
)

const (
	warmUp = time.Second
	// mostAhead is how far the publisher may run ahead of the consumer. Without such a bound
	// a broker could spend the measurement on filling its queue.
	mostAhead = 5000
	// A safe workload has at most window messages unconfirmed and as many unacknowledged, and acks in groups.
	window, ackGroup = 1000, 100
	// writeMessages is how many messages share a write.
	writeMessages = 50
)

// workload is one publisher and one consumer on one queue, each with its own connection.
type workload struct {
	name string
	size int
	// safe has persistent messages confirmed and acknowledged, on a quorum queue. Otherwise they
	// are transient, on a classic queue that is not durable, and the consumer sends no acks.
	safe bool
}

// load is one measurement in progress.
type load struct {
	workload
	queue               string
	confirmed, consumed atomic.Uint64
	// progress tells the publisher that one of those counts has risen.
	progress chan struct{}
}

// measure returns how many messages a second went the whole way. Each must arrive once and in order.
func (w workload) measure(ctx context.Context, address string, duration time.Duration) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, duration+patience)
	defer cancel()
	l := &load{workload: w, queue: fmt.Sprintf("bench-%x", rand.Uint64()), progress: make(chan struct{}, 1)}
	admin, err := dial(ctx, address)
	if err == nil {
		err = admin.call(l.declaration())
	}
	if err != nil {
		return 0, err
	}
	rate, err := l.run(ctx, address, duration)
	return rate, errors.Join(err, admin.call(&codec.QueueDelete{Queue: l.queue}))
}

func (l *load) declaration() codec.Method {
	if l.safe {
		return &codec.QueueDeclare{Queue: l.queue, Durable: true, Arguments: codec.Table{{Name: "x-queue-type", Value: "quorum"}}}
	}
	return &codec.QueueDeclare{Queue: l.queue}
}

func (l *load) run(ctx context.Context, address string, duration time.Duration) (float64, error) {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	publisher, publisherErr := dial(ctx, address)
	consumer, consumerErr := dial(ctx, address)
	err := errors.Join(publisherErr, consumerErr)
	if err == nil && l.safe {
		err = errors.Join(publisher.call(&codec.ConfirmSelect{}), consumer.call(&codec.BasicQos{PrefetchCount: window}))
	}
	if err == nil {
		err = consumer.call(&codec.BasicConsume{Queue: l.queue, NoAck: !l.safe})
	}
	if err != nil {
		return 0, err
	}
	workers.Go(func() { fail(l.consume(consumer)) })
	workers.Go(func() { fail(l.readConfirms(publisher)) })
	workers.Go(func() { fail(l.publish(ctx, publisher)) })

	sleep(ctx, warmUp)
	before, start := l.done(), time.Now()
	sleep(ctx, duration)
	return float64(l.done()-before) / time.Since(start).Seconds(), context.Cause(ctx)
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (l *load) done() uint64 {
	if l.safe {
		return min(l.confirmed.Load(), l.consumed.Load())
	}
	return l.consumed.Load()
}

func (l *load) advance(count *atomic.Uint64, to uint64) {
	count.Store(to)
	select {
	case l.progress <- struct{}{}:
	default:
	}
}

// publish numbers its messages from 1. The rest of each body is random, so that it cannot be compressed.
func (l *load) publish(ctx context.Context, c *conn) error {
	properties := codec.Properties{DeliveryMode: 1}
	if l.safe {
		properties.DeliveryMode = codec.Persistent
	}
	one := codec.AppendMethod(nil, 1, &codec.BasicPublish{RoutingKey: l.queue})
	one = codec.AppendContent(one, 1, codec.AppendProperties(nil, &properties), make([]byte, l.size), frameBytes)
	bodyAt := len(one) - 1 - l.size
	var batch []byte
	random := rand.NewChaCha8([32]byte{})
	for range writeMessages {
		batch = append(batch, one...)
	}
	for sent := uint64(0); ; sent += writeMessages {
		for next := sent + writeMessages; next > l.consumed.Load()+mostAhead || l.safe && next > l.confirmed.Load()+window; {
			select {
			case <-ctx.Done():
				return nil
			case <-l.progress:
			}
		}
		for i := range writeMessages {
			body := batch[i*len(one)+bodyAt:][:l.size]
			_, _ = random.Read(body) // It cannot fail.
			binary.BigEndian.PutUint64(body, sent+uint64(i)+1)
		}
		if _, err := c.Write(batch); err != nil {
			return err
		}
	}
}

// readConfirms counts the publishes up to the first that has not been confirmed.
func (l *load) readConfirms(c *conn) error {
	early := map[uint64]bool{}
	for through := uint64(0); ; l.advance(&l.confirmed, through) {
		method, err := c.nextMethod()
		if err != nil {
			return err
		}
		switch ack, ok := method.(*codec.BasicAck); {
		case !ok:
			return fmt.Errorf("the publisher is sent %s", method.ID())
		case ack.Multiple:
			through = max(through, ack.DeliveryTag)
		default:
			early[ack.DeliveryTag] = true
		}
		for ; early[through+1]; through++ {
			delete(early, through+1)
		}
	}
}

func (l *load) consume(c *conn) error {
	for due := uint64(1); ; due++ {
		tag, body, err := c.nextDelivery()
		switch {
		case err != nil:
			return err
		case len(body) != l.size || binary.BigEndian.Uint64(body) != due:
			return fmt.Errorf("message %d is missing or damaged", due)
		case due%ackGroup != 0:
			continue
		case l.safe:
			if _, err := c.Write(codec.AppendMethod(nil, 1, &codec.BasicAck{DeliveryTag: tag, Multiple: true})); err != nil {
				return err
			}
		}
		l.advance(&l.consumed, due)
	}
}
