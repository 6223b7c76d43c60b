package client_test

import (
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
)

func (s *site) begin(c *client.Client, topic string, texts ...string) *client.Transaction {
	s.Helper()
	tx := c.Begin()
	for _, text := range texts {
		s.must(tx.Publish(client.Message{Topic: topic, Payload: []byte(text)}, client.Mandatory()))
	}
	return tx
}

func TestATransactionPublishesAndAcksTogether(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		c := s.connect()
		s.createQueue(c, client.QueueConfig{Name: "in"})
		s.createQueue(c, client.QueueConfig{Name: "out"})
		s.confirm(c, client.Message{Topic: "in"}, "taken", "lent", "held")
		live := s.subscribe(s.connect(), "out")
		tx := s.begin(c, "out", "x", "y")
		taken := s.takeOne(c, "in", "taken")
		tx.AckLoans(s.lend(s.takeOne(s.connect(), "in", "lent"), time.Hour))
		tx.Ack(taken, s.take(s.consume(c, "in"), "held"), taken)
		ids, err := tx.Commit(s.ctx)
		s.must(err)
		s.expectError(errorOf(tx.Commit(s.ctx)), client.ErrClosed)
		s.expectError(taken.Ack(s.ctx), client.ErrStaleAck)
		s.expect(live, "x", "y")
		s.must(errorOf(c.Begin().Commit(s.ctx)))

		s.restart()
		s.expectPeek(c, "in")
		for i, m := range s.expectPeek(c, "out", "x", "y") {
			if m.ID != ids[i] || time.Since(m.Time).Abs() > patience {
				s.Errorf("message %d is %+v, want the ID %v", i, m, ids[i])
			}
		}
	})
}

func TestARefusedTransactionDoesNothingAndStrandsNothing(t *testing.T) {
	t.Parallel()
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "in"})
	s.createQueue(c, client.QueueConfig{Name: "out", MaxMessages: 2})
	s.confirm(c, client.Message{Topic: "in"}, "answered", "a")
	answered := s.takeOne(c, "in", "answered")
	s.must(answered.Ack(s.ctx))
	consumer := s.consume(c, "in")
	add := func(m client.Message, count int, options ...client.PublishOption) func(*client.Transaction) {
		return func(tx *client.Transaction) {
			for range count {
				s.must(tx.Publish(m, options...))
			}
		}
	}
	for _, refusal := range []struct {
		spoil func(*client.Transaction)
		want  error
	}{
		{add(client.Message{Topic: "nowhere"}, 1, client.Mandatory()), client.ErrUnroutable},
		{add(client.Message{Topic: "out"}, 2), client.ErrQueueFull},
		{func(tx *client.Transaction) { tx.Ack(answered) }, client.ErrStaleAck},
		{add(client.Message{Topic: "out"}, 1, client.Immediate()), client.ErrInvalid},
		{add(client.Message{Topic: "out/#"}, 1), client.ErrInvalid},
		{add(client.Message{Topic: "nowhere"}, durable.WindowMessages), client.ErrLimit},
		{add(client.Message{Topic: "nowhere", Payload: make([]byte, c.MaxPayload()+1)}, 1), client.ErrLimit},
		{func(tx *client.Transaction) { // Each message is within the limits, but one frame cannot hold both.
			add(client.Message{Topic: "nowhere", Payload: make([]byte, 2<<20)}, 1)(tx)
			add(client.Message{Topic: "nowhere", Payload: make([]byte, c.MaxPayload())}, 1)(tx)
		}, client.ErrLimit},
	} {
		tx := s.begin(c, "out", "x")
		tx.Ack(s.take(consumer, "a"))
		refusal.spoil(tx)
		s.expectError(errorOf(tx.Commit(s.ctx)), refusal.want)
		s.expectPeek(c, "out")
	}

	// A transaction that could not be put together leaves its deliveries with the caller.
	tx, d := c.Begin(), s.take(consumer, "a")
	tx.Ack(d)
	s.expectError(tx.Publish(client.Message{Topic: "out", Delay: -1}), client.ErrInvalid)
	s.expectError(errorOf(tx.Commit(s.ctx)), client.ErrInvalid)
	s.must(d.Ack(s.ctx))
}

func TestTransactionsWaitForRoomInTheirWindow(t *testing.T) {
	const transactions = 12
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	texts := numberedTexts(durable.WindowMessages / 2)
	var committing sync.WaitGroup
	for range transactions {
		tx := s.begin(c, "q", texts...)
		committing.Go(func() {
			if _, err := tx.Commit(s.ctx); err != nil {
				t.Error(err)
			}
		})
	}
	committing.Wait()
	if got, want := s.queue(c, "q").Messages, int64(transactions*len(texts)); got != want {
		t.Errorf("the queue has %d messages, want %d", got, want)
	}
}

func TestTheBrokerChecksATransactionsSchemasAndFanOut(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	for _, name := range numberedTexts(17) {
		s.createQueue(c, client.QueueConfig{Name: name, Bindings: bound("t")})
	}
	s.must(c.CreateSchema(s.ctx, client.Schema{Name: "number", Type: client.JSONSchema, Definition: `{"type": "number"}`}))
	s.must(c.CreateTopic(s.ctx, client.TopicConfig{Name: "t", Schema: "number"}))
	s.expectError(errorOf(s.begin(c, "t", "1", "one").Commit(s.ctx)), client.ErrSchema)
	s.expectError(errorOf(s.begin(c, "t", numberedTexts(durable.WindowMessages)...).Commit(s.ctx)), client.ErrLimit)
	s.must(errorOf(s.begin(c, "t", "2").Commit(s.ctx)))
	s.expectPeek(c, "16", "2")
}

// A worker moves each message to another queue, and never retries a commit. Its input
// comes again exactly if the commit did not happen.
func TestTransactionsMoveEachMessageOnceThroughAFailover(t *testing.T) {
	cluster := newTrio(t, broker.Config{}).found()
	c, texts := cluster.join(cluster.all()), numberedTexts(60)
	cluster.createQueue(c, client.QueueConfig{Name: "in", KeyBatches: true})
	cluster.createQueue(c, client.QueueConfig{Name: "out"})
	cluster.confirm(c, client.Message{Topic: "in", OrderingKey: "k"}, texts...)
	leader, _ := cluster.awaitVoters(3)
	consumer, halfway := cluster.consume(c, "in"), make(chan struct{})
	signal := sync.OnceFunc(func() { close(halfway) })
	go func() {
		defer signal()
		for d, err := consumer.Receive(cluster.ctx); err == nil; d, err = consumer.Receive(cluster.ctx) {
			if d.Text() == texts[len(texts)/2] {
				signal()
			}
			tx := c.Begin()
			tx.Ack(d)
			_ = tx.Publish(client.Message{Topic: "out", Payload: d.Payload}) // Any failure shows in the output.
			_, _ = tx.Commit(cluster.ctx)
		}
	}()
	<-halfway
	cluster.leave(leader)
	cluster.await("the input to be used up", func() bool { return cluster.queue(c, "in").Messages == 0 })
	cluster.expectPeek(c, "out", texts...)
}
