package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"testing"
	"time"

	"example.com/tandem/impl/client"
)

// numbered returns a payload of 1 KiB that begins with n.
func numbered(n uint64) []byte {
	return append(binary.BigEndian.AppendUint64(nil, n), make([]byte, 1016)...)
}

// drain receives up to the message numbered last. It checks that each gap is
// reported ahead of the hole that it stands for, and is exactly as large.
func (s *site) drain(sub *client.Subscription, events *journal, last uint64) (delivered uint64) {
	s.Helper()
	for {
		n := binary.BigEndian.Uint64(s.receive(sub).Payload)
		if n != delivered+events.lost() {
			s.Fatalf("message %d came after %d delivered and %d in gaps", n, delivered, events.lost())
		}
		delivered++
		if n == last {
			return delivered
		}
	}
}

func TestAFrozenSubscriberHoldsNobodyAndGetsAnExactGap(t *testing.T) {
	const messages, queueBytes = 20_000, 64 << 10
	inEveryMode(t, unhurried, func(s *site) {
		var frozenEvents, liveEvents journal
		frozen := s.subscribe(s.connect(), "t", frozenEvents.option(), client.WithQueueBytes(queueBytes), client.WithStall(50*time.Millisecond))
		live := s.subscribe(s.connect(), "t", liveEvents.option(), client.WithStall(patience))
		publisher, published := s.connect(), make(chan error, 1)
		go func() {
			var err error
			for n := uint64(0); n < messages && err == nil; n++ {
				err = publisher.Publish(s.ctx, "t", numbered(n))
			}
			published <- err
		}()
		s.drain(live, &liveEvents, messages-1)
		s.must(<-published)
		s.expectNoTrouble(&liveEvents)
		// Its own queue and its source's, each with a run to spare.
		if kept := s.drain(frozen, &frozenEvents, messages-1); kept > 2*(queueBytes+64<<10)/1024 {
			s.Errorf("%d messages were kept for the frozen subscriber", kept)
		}
	})
}

func TestDropKeepsTheNewest(t *testing.T) {
	const messages = 5000
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		sub := s.subscribe(s.connect(), "t", events.option(), client.WithOverflow(client.Drop), client.WithQueueBytes(16<<10), client.WithStall(patience))
		publisher := s.connect()
		for n := range uint64(messages) {
			s.must(publisher.Publish(s.ctx, "t", numbered(n)))
		}
		s.must(publisher.Close(s.ctx))
		s.drain(sub, &events, messages-1)
		if events.lost() == 0 {
			s.Error("5 MB went through a queue of 16 KiB that nobody read, with no gap")
		}
	})
}

func TestLatestHandsOverFreshValues(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		listener, publisher := s.connect(), s.connect()
		sub := s.subscribe(listener, "pose/+", events.option(), client.WithOverflow(client.Latest))
		for second := range 5 {
			for tenth := range 10 {
				s.publish(publisher, "pose/arm", strconv.Itoa(10*second+tenth))
			}
			s.publish(publisher, "pose/leg", "leg")
			// Once the broker has the messages, its answer to the subscriber's
			// second question is behind them on the wire.
			s.must(publisher.Flush(s.ctx))
			s.registered(listener)
			s.registered(listener)
			s.expect(sub, strconv.Itoa(10*second+9), "leg")
		}
		if events.lost() != 45 {
			s.Errorf("gaps add up to %d, want 45", events.lost())
		}
	})
}

// fill publishes on topic until back-pressure stops it, and returns how many went.
func (s *site) fill(publisher *client.Client, topic string) (count uint64) {
	s.Helper()
	s.must(publisher.Register(s.ctx, topic))
	for ; count < 100_000; count++ {
		ctx, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
		err := publisher.Publish(ctx, topic, numbered(count))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return count
		}
		s.must(err)
	}
	s.Fatal("100 MB were published to a subscriber that reads nothing")
	return count
}

func TestBackPressureSparesOtherTopicsAndRegistrations(t *testing.T) {
	inEveryMode(t, unhurried, func(s *site) {
		var events journal
		listener, publisher := s.connect(), s.connect()
		stuck := s.subscribe(listener, "stuck", events.option(), client.WithQueueBytes(64<<10), client.WithStall(patience))
		count := s.fill(publisher, "stuck")

		other := s.subscribe(listener, "other")
		s.publish(publisher, "other", "gets through")
		s.expect(other, "gets through")

		s.drain(stuck, &events, count-1)
		s.expectNoTrouble(&events)
	})
}
