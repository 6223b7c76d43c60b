package client_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// patientReader keeps a loaded machine from making a reader seem stalled.
var patientReader = client.WithStall(time.Hour)

func tickerTopic(n, topics int) string { return fmt.Sprintf("ticks/%d/%d", n%topics%3, n%topics) }

// publishTicks publishes the numbers up to count in the background, on the topics in turn.
func (s *site) publishTicks(c *client.Client, count, topics int) <-chan error {
	done := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < count && err == nil; n++ {
			err = c.Publish(s.ctx, tickerTopic(n, topics), []byte(strconv.Itoa(n)))
		}
		done <- err
	}()
	return done
}

func (s *site) expectTick(m client.Message, n, topics int) {
	s.Helper()
	if m.Text() != strconv.Itoa(n) || m.Topic != tickerTopic(n, topics) {
		s.Fatalf("received %q on %s, want %d on %s", m.Payload, m.Topic, n, tickerTopic(n, topics))
	}
}

func TestEachSubscriberGetsItsShareOfManyTopicsInOrder(t *testing.T) {
	const count, topics = 20_000, 600
	inEveryMode(t, broker.Config{}, func(s *site) {
		var events journal
		all := s.subscribe(s.connect(), "ticks/#", events.option(), patientReader)
		third := s.subscribe(s.connect(), "ticks/1/+", events.option(), patientReader, client.WithBorrowedPayloads())
		one := s.subscribe(s.connect(), tickerTopic(7, topics), events.option(), patientReader)
		published := s.publishTicks(s.connect(), count, topics)
		for n := range count {
			s.expectTick(s.receive(all), n, topics)
			if n%topics%3 == 1 {
				s.expectTick(s.receive(third), n, topics)
			}
			if n%topics == 7 {
				s.expectTick(s.receive(one), n, topics)
			}
		}
		s.must(<-published)
		s.expectNoTrouble(&events)
	})
}

func TestTenTimesTheLimitOnTopicsArriveWhileABystanderHearsNothing(t *testing.T) {
	t.Parallel()
	const limit = 2_000
	s := newSite(t, broker.Config{Limits: broker.Limits{Topics: limit}})
	var events, bystanders journal
	all := s.subscribe(s.connect(), "ticks/#", events.option(), patientReader)
	bystander := s.connect(bystanders.option())
	chat := s.subscribe(bystander, "chat", bystanders.option())
	publisher := s.connect()
	published := s.publishTicks(publisher, 10*limit, 10*limit)
	for n := range 10 * limit {
		s.expectTick(s.receive(all), n, 10*limit)
	}
	s.must(<-published)
	s.must(publisher.Close(s.ctx))
	s.expectNoTrouble(&events)
	s.must(errorOf(bystander.Status(s.ctx, 1)))
	if _, ok := chat.TryReceive(); ok || len(bystanders.of(client.PeerJoined, client.Interrupted, client.Gap)) > 0 {
		t.Errorf("the bystander got a message (%t), or was told %v", ok, bystanders.of(client.PeerJoined, client.Interrupted, client.Gap))
	}
}

// earnPermit publishes on new topics until one is taken with no wait.
func (s *site) earnPermit(c *client.Client, prefix string) {
	s.Helper()
	n := 0
	s.await("a permit", func() bool {
		n++
		return c.TryPublish(fmt.Sprint(prefix, n), nil) == nil
	})
}

func TestAPermitHidesNoRefusalAndNoSchema(t *testing.T) {
	rights := only("prices/#")
	rights.Deny = only("prices/secret").Allow
	s := newSite(t, broker.Config{Data: t.TempDir(), Access: &broker.Access{Users: []broker.User{
		{Name: "feed", Tokens: []string{"feed-token"}, Permissions: broker.Permissions{Publish: rights}},
		{Name: "admin", Tokens: []string{"admin-token"}, Permissions: broker.Permissions{Admin: broker.AllTopics()}},
	}}})
	admin, feed := s.connect(as("admin")), s.connect(as("feed"))
	s.must(admin.CreateSchema(s.ctx, client.Schema{Name: "number", Type: client.JSONSchema, Definition: `{"type": "number"}`}))
	s.must(admin.CreateTopic(s.ctx, client.TopicConfig{Name: "prices/checked", Schema: "number"}))
	s.earnPermit(feed, "prices/")
	s.expectError(feed.Publish(s.ctx, "prices/secret", nil), client.ErrDenied)
	s.expectError(feed.Publish(s.ctx, "orders/new", nil), client.ErrDenied)
	s.expectError(feed.Publish(s.ctx, "prices/checked", []byte("no number")), client.ErrSchema)
	s.must(feed.Flush(s.ctx))
}

func TestBatchCallsKeepOrderAndPayloads(t *testing.T) {
	const count, topics = 5_000, 7
	inEveryMode(t, broker.Config{}, func(s *site) {
		subscriptions := []*client.Subscription{
			s.subscribe(s.connect(), "ticks/#", patientReader),
			s.subscribe(s.connect(), "ticks/#", patientReader, client.WithBorrowedPayloads()),
		}
		messages := make([]client.Message, count)
		for n := range messages {
			messages[n] = client.Message{Topic: tickerTopic(n, topics), Payload: []byte(strconv.Itoa(n))}
		}
		if published, err := s.connect().PublishBatch(s.ctx, messages); published != count || err != nil {
			s.Fatalf("published %d, with the error %v", published, err)
		}
		for _, sub := range subscriptions {
			batch, calls := make([]client.Message, 100), 0
			for n := 0; n < count; calls++ {
				received, err := sub.ReceiveBatch(s.ctx, batch)
				s.must(err)
				for _, m := range batch[:received] {
					s.expectTick(m, n, topics)
					n++
				}
			}
			if calls == count && s.config.Mode != broker.Overlay { // The ring carries no bundles.
				s.Errorf("no call received more than one message")
			}
		}
	})
}

func TestBatchCallsSayHowFarTheyCame(t *testing.T) {
	s := newSite(t, broker.Config{})
	c := s.connect()
	sub := s.subscribe(c, "#")
	published, err := c.PublishBatch(s.ctx, []client.Message{
		{Topic: "a", Payload: []byte("one")}, {Topic: "b", Payload: []byte("two")}, {Topic: "no/#"}, {Topic: "a", Payload: []byte("skipped")},
	})
	s.expectError(err, client.ErrInvalid)
	if published != 2 {
		t.Errorf("published %d, want 2", published)
	}
	s.publish(c, "a", "three")
	s.expect(sub, "one", "two", "three")
	s.expectError(errorOf(sub.ReceiveBatch(s.ctx, nil)), client.ErrInvalid)
	s.must(sub.Unsubscribe(s.ctx))
	s.expectError(errorOf(sub.ReceiveBatch(s.ctx, make([]client.Message, 1))), client.ErrClosed)
}
