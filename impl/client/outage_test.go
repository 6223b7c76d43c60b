package client_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// These tests concern links between clients while the broker is away or new.

func outsideRouting(t *testing.T, config broker.Config, test func(s *site)) {
	for _, mode := range []broker.Mode{broker.Direct, broker.Overlay} {
		t.Run(mode.String(), func(t *testing.T) {
			config.Mode = mode
			test(newSite(t, config))
		})
	}
}

// unawarePublisher returns a publisher of "t" whose broker has been replaced without its knowledge.
func (s *site) unawarePublisher(options ...client.Option) (*client.Client, *cable) {
	toBroker := s.cableTo(s.broker.Address())
	publisher := s.connectTo(toBroker.address, options...)
	s.publish(publisher, "t", "before")
	s.must(publisher.Flush(s.ctx))
	toBroker.cuts.Add(1)
	s.stop()
	s.start()
	return publisher, toBroker
}

func TestASubscriberAtANewBrokerGetsWhatAnUnawarePublisherSent(t *testing.T) {
	t.Parallel()
	outsideRouting(t, unhurried, func(s *site) {
		publisher, toBroker := s.unawarePublisher()
		sub := s.subscribe(s.connect(), "t")
		s.publish(publisher, "t", "unnoticed")
		closed := make(chan error, 1)
		go func() { closed <- publisher.Close(s.ctx) }()
		toBroker.reset() // This stands for the end of the lease.
		s.expect(sub, "unnoticed")
		s.must(<-closed)
	})
}

func TestACloseThatCannotAskTheBrokerCountsItsMessages(t *testing.T) {
	t.Parallel()
	outsideRouting(t, unhurried, func(s *site) {
		publisher, _ := s.unawarePublisher()
		s.publish(publisher, "t", "one", "two")
		ctx, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
		defer cancel()
		if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](publisher.Close(ctx)); !ok || unconfirmed.Count != 2 {
			s.Fatalf("got %v, want 2 messages unconfirmed", unconfirmed)
		}
	})
}

func TestAFlushWithNoBrokerSaysSoBeforeItReturns(t *testing.T) {
	t.Parallel()
	outsideRouting(t, unhurried, func(s *site) {
		var told journal
		publisher, sub := s.connect(told.option()), s.subscribe(s.connect(), "t")
		s.publish(publisher, "t", "before")
		s.stop()
		s.publish(publisher, "t", "with no broker")
		s.must(publisher.Flush(s.ctx))
		if len(told.of(client.Interrupted)) == 0 {
			s.Error("Flush returned, and the publisher had not been told that the broker is away")
		}
		s.expect(sub, "before", "with no broker")
		s.start()
	})
}

func TestAWithdrawnRightEndsOneSubscriptionAndNotItsSibling(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Mode: broker.Direct, Access: market(), Heartbeat: 400 * time.Millisecond, Resume: 50 * time.Millisecond})
	var toKept, toWithdrawn journal
	desk, feed := s.connect(as("desk")), s.connect(as("feed"))
	kept, withdrawn := s.subscribe(desk, "prices/eur", toKept.option()), s.subscribe(desk, "prices/+/bid", toWithdrawn.option())
	s.publish(feed, "prices/eur", "first")
	s.publish(feed, "prices/usd/bid", "first")
	s.expect(kept, "first")
	s.expect(withdrawn, "first")

	s.stop()
	s.config.Access.Users[1].Subscribe.Deny = only("prices/usd/#").Allow
	s.start()
	ofFeed := func(e client.Event) bool { return e.Peer == feed.ID() }
	s.await("the end of one channel", func() bool {
		withdrawn.TryReceive()
		return slices.ContainsFunc(toWithdrawn.of(client.Interrupted), ofFeed)
	})
	s.publish(feed, "prices/eur", "second")
	s.expect(kept, "second")
	if events := toKept.of(client.Interrupted); slices.ContainsFunc(events, ofFeed) {
		s.Errorf("the sibling was interrupted: %v", events)
	}
}

func TestMessagesOnAWithdrawnTopicReachASlowReaderUnderANewBroker(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Mode: broker.Direct, Access: market(), Heartbeat: 400 * time.Millisecond, Resume: 50 * time.Millisecond})
	desk, feed := s.connect(as("desk")), s.connect(as("feed"))
	slow := s.subscribe(desk, "prices/eur", client.WithQueueBytes(1), client.WithStall(time.Minute))
	s.publish(feed, "prices/eur", "first")
	s.must(feed.Flush(s.ctx))
	s.publish(feed, "prices/eur", "owed")
	s.must(feed.Unregister(s.ctx, "prices/eur"))

	// The new broker withdraws the right to another topic. When that channel ends, the time
	// for which an unlisted channel is trusted is over.
	var toWithdrawn journal
	withdrawn := s.subscribe(desk, "prices/+/bid", toWithdrawn.option())
	s.publish(feed, "prices/usd/bid", "first")
	s.expect(withdrawn, "first")
	s.stop()
	s.config.Access.Users[1].Subscribe.Deny = only("prices/usd/#").Allow
	s.start()
	s.await("the end of trust", func() bool {
		withdrawn.TryReceive()
		return slices.ContainsFunc(toWithdrawn.of(client.Interrupted), func(e client.Event) bool { return e.Peer == feed.ID() })
	})
	s.expect(slow, "first", "owed")
}

func TestAStreamGoesAroundAHoleThatNoBrokerCanClose(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Mode: broker.Overlay, Heartbeat: 400 * time.Millisecond})
	relays, publisher, sub := s.joinRing(4), s.connect(), s.subscribe(s.connect(), "t")
	s.publish(publisher, "t", "before")
	s.expect(sub, "before")
	// With one entry in each table, every relay is on the way there or on the way back.
	_, err := s.connect().SetupRing(s.ctx, 1)
	s.must(err)
	s.stop()
	for _, relay := range relays {
		s.must(relay.Close(s.ctx))
	}
	s.publish(publisher, "t", "with no ring")
	s.must(publisher.Flush(s.ctx))
	s.expect(sub, "with no ring")
	s.start()
}
