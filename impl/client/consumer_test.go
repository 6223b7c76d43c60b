package client_test

import (
	"errors"
	"testing"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

func (s *site) takeOne(c *client.Client, queue, want string, options ...client.ConsumeOption) *client.Delivery {
	s.Helper()
	d, err := c.Take(s.ctx, queue, options...)
	s.must(err)
	if d.Text() != want {
		s.Fatalf("took %.40q, want %.40q", d.Payload, want)
	}
	return d
}

func (s *site) awaitDeleted(c *client.Client, queue string) {
	s.Helper()
	s.await(queue+" to be deleted", func() bool { return errors.Is(errorOf(c.Queue(s.ctx, queue)), client.ErrNotFound) })
}

func TestTakeLeavesNoConsumerBehind(t *testing.T) {
	t.Parallel()
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", AutoDelete: true})
	s.expectError(errorOf(c.Take(s.ctx, "missing")), client.ErrNotFound)
	// Each way of ending would reach the limit on consumers if it left its own attached.
	for _, end := range []func(){
		func() { s.expectError(errorOf(c.Take(s.ctx, "q")), client.ErrEmpty) },
		func() { s.takeOne(c, "q", "m", client.WithNoAck()) },
		func() { s.must(s.takeOne(c, "q", "m").AckAsync()) },
		func() { s.must(errorOf(s.takeOne(c, "q", "m").SetDeadline(s.ctx, time.Hour))) },
	} {
		for range durable.MaxConsumers + 1 {
			end()
		}
		s.publishMany(c, client.Message{Topic: "q", Payload: []byte("m")}, durable.MaxConsumers+1)
	}
}

func (s *site) publishMany(c *client.Client, m client.Message, count int) {
	s.Helper()
	for range count {
		s.must(errorOf(c.PublishAsync(s.ctx, m)))
	}
	s.must(c.Flush(s.ctx))
}

func TestTakeFindsWhatIsOnlyOnTheDisk(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.confirm(c, client.Message{Topic: "q"}, "a")
	s.restart()
	c = s.connect()
	s.takeOne(c, "q", "a", client.WithMaxHold(time.Millisecond))
	s.drainQueue(c, "q", "a")
}

func TestRequeueKeepsAMessagesPlaceAndCountsAnAttempt(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", MinBackoff: time.Hour, MaxBackoff: time.Hour, MaxAttempts: 2})
	s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	consumer := s.consume(c, "q", client.WithPrefetch(1))
	s.must(s.take(consumer, "a").Requeue(s.ctx))
	s.must(s.take(consumer, "a").Requeue(s.ctx))
	s.take(consumer, "b")
	s.expectPeek(c, "q.dead", "a")
}

func TestDelayedMessagesJoinTheTailWhenDue(t *testing.T) {
	t.Parallel()
	inEveryDurableMode(t, func(s *site) {
		const delay = 300 * time.Millisecond
		c := s.connect()
		s.createQueue(c, client.QueueConfig{Name: "q"})
		s.confirm(c, client.Message{Topic: "q", Delay: durable.MaxDelay}, "next year")
		s.confirm(c, client.Message{Topic: "q"}, "now")
		began := time.Now()
		s.must(errorOf(c.PublishMessage(s.ctx, client.Message{Topic: "q", Payload: []byte("soon"), Delay: delay, Transient: true})))
		s.restart()
		consumer := s.consume(c, "q")
		s.must(s.take(consumer, "now").Ack(s.ctx))
		s.must(s.take(consumer, "soon").Ack(s.ctx))
		if waited, info := time.Since(began), s.queue(c, "q"); waited < delay-10*time.Millisecond || info.Messages != 1 || info.Delayed != 1 {
			s.Errorf("after %v, the queue is %+v", waited, info)
		}
		for _, bad := range []time.Duration{-1, durable.MaxDelay + 1} {
			s.expectError(errorOf(c.PublishConfirmed(s.ctx, client.Message{Topic: "q", Delay: bad})), client.ErrInvalid)
			s.expectError(errorOf(c.PublishMessage(s.ctx, client.Message{Topic: "q", Delay: bad})), client.ErrInvalid)
		}
	})
}

func TestQueuesGoWithTheirLastConsumerOrWhenUnused(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "shared", AutoDelete: true})
	s.createQueue(c, client.QueueConfig{Name: "untouched", AutoDelete: true})
	s.createQueue(c, client.QueueConfig{Name: "used"})
	first, second, user := s.consume(c, "shared"), s.consume(c, "shared"), s.consume(c, "used")
	s.must(c.UpdateQueue(s.ctx, client.QueueConfig{Name: "used", DeleteUnused: 100 * time.Millisecond}))
	s.must(first.Close(s.ctx))
	s.createQueue(c, client.QueueConfig{Name: "unused", DeleteUnused: 300 * time.Millisecond})
	s.awaitDeleted(c, "unused")

	s.queue(c, "shared")
	s.queue(c, "used")
	s.must(errors.Join(second.Close(s.ctx), user.Close(s.ctx)))
	s.awaitDeleted(c, "shared")
	s.awaitDeleted(c, "used")
	s.queue(c, "untouched")
}

func TestKeyBatchesComeAgainInOrderAfterAFailure(t *testing.T) {
	texts := numberedTexts(200)
	for name, fail := range map[string]func(*site, *client.Delivery){
		"nack":    func(s *site, d *client.Delivery) { s.must(d.Nack(s.ctx)) },
		"requeue": func(s *site, d *client.Delivery) { s.must(d.Requeue(s.ctx)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newDurableSite(t)
			c := s.connect()
			s.createQueue(c, client.QueueConfig{Name: "q", KeyBatches: true})
			for _, text := range texts {
				s.publishMany(c, client.Message{Topic: "q", OrderingKey: "k", Payload: []byte(text)}, 1)
			}
			consumer := s.consume(c, "q")
			first, failed, recalled := s.take(consumer, "0"), s.take(consumer, "1"), s.take(consumer, "2")
			s.expectError(errorOf(s.connect().Take(s.ctx, "q")), client.ErrEmpty)
			fail(s, failed)
			s.expectError(recalled.Ack(s.ctx), client.ErrStaleAck)
			s.must(first.Ack(s.ctx))
			for _, text := range texts[1:] {
				d := s.take(consumer, text)
				if retried := d.Attempt > 1; retried != (text == "1") {
					t.Errorf("%s came as attempt %d", text, d.Attempt)
				}
				s.must(d.AckAsync())
			}
			s.must(consumer.Close(s.ctx))
			s.expectPeek(c, "q")
		})
	}
}

func TestKeyBatchesKeepEachKeysOrderAmongFailingConsumers(t *testing.T) {
	const keys, perKey, consumers = 5, 200, 3
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", KeyBatches: true})
	for n := range keys * perKey {
		s.must(errorOf(c.PublishAsync(s.ctx, client.Message{Topic: "q", OrderingKey: string(rune('a' + n%keys)), Payload: []byte{byte(n / keys)}})))
	}
	handled := make(chan *client.Delivery, keys*perKey)
	for range consumers {
		consumer := s.consume(s.connect(), "q", client.WithPrefetch(16))
		go func() {
			for d, err := consumer.Receive(s.ctx); err == nil; d, err = consumer.Receive(s.ctx) {
				if d.Payload[0]%7 == 3 && d.Attempt == 1 {
					_ = d.Requeue(s.ctx) // An answer that fails shows as a repeat.
				} else {
					handled <- d
					_ = d.AckAsync()
				}
			}
		}()
	}
	next := map[string]byte{}
	for range keys * perKey {
		select {
		case d := <-handled:
			if d.Payload[0] != next[d.OrderingKey] {
				t.Fatalf("key %s gave message %d, want %d", d.OrderingKey, d.Payload[0], next[d.OrderingKey])
			}
			next[d.OrderingKey]++
		case <-s.ctx.Done():
			t.Fatalf("the keys got only as far as %v", next)
		}
	}
}
