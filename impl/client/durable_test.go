package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func newDurableSite(t *testing.T) *site {
	return newSite(t, broker.Config{Data: t.TempDir(), Grace: -1})
}

func inEveryDurableMode(t *testing.T, test func(s *site)) {
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) { test(newSite(t, broker.Config{Mode: mode, Data: t.TempDir(), Grace: -1})) })
	}
}

func bound(filters ...string) (bindings []client.Binding) {
	for _, filter := range filters {
		bindings = append(bindings, client.Binding{Filter: client.Filter{Pattern: filter}})
	}
	return bindings
}

// createQueue binds a queue to the topic of its own name, unless it says otherwise.
func (s *site) createQueue(c *client.Client, config client.QueueConfig) {
	s.Helper()
	if config.Bindings == nil && !config.CatchAll {
		config.Bindings = bound(config.Name)
	}
	if config.MinBackoff == 0 {
		config.MinBackoff = time.Millisecond
	}
	_, err := c.CreateQueue(s.ctx, config)
	s.must(err)
}

func (s *site) confirm(c *client.Client, m client.Message, texts ...string) (last client.MessageID) {
	s.Helper()
	for _, text := range texts {
		var err error
		m.Payload = []byte(text)
		last, err = c.PublishConfirmed(s.ctx, m)
		s.must(err)
	}
	return last
}

func (s *site) consume(c *client.Client, queue string, options ...client.ConsumeOption) *client.Consumer {
	s.Helper()
	consumer, err := c.Consume(s.ctx, queue, options...)
	s.must(err)
	return consumer
}

func (s *site) take(consumer *client.Consumer, want string) *client.Delivery {
	s.Helper()
	d, err := consumer.Receive(s.ctx)
	s.must(err)
	if want != "" && d.Text() != want {
		s.Fatalf("received %.40q, want %.40q", d.Payload, want)
	}
	return d
}

// drainQueue acks these messages, in this order, and checks that no other is left.
func (s *site) drainQueue(c *client.Client, queue string, texts ...string) {
	s.Helper()
	consumer := s.consume(c, queue)
	for _, text := range texts {
		s.must(s.take(consumer, text).AckAsync())
	}
	s.must(consumer.Close(s.ctx))
	if left := s.queue(c, queue).Messages; left != 0 {
		s.Fatalf("%d more messages are in %s", left, queue)
	}
}

func (s *site) queue(c *client.Client, name string) client.QueueInfo {
	s.Helper()
	info, err := c.Queue(s.ctx, name)
	s.must(err)
	return info
}

func errorOf[T any](_ T, err error) error { return err }

func (s *site) restart() {
	s.Helper()
	s.stop()
	s.start()
}

func numberedTexts(count int) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

func TestQueuesAndSubscribersGetBothKindsOfPublishOnce(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		c, publisher := s.connect(), s.connect()
		s.createQueue(c, client.QueueConfig{Name: "one", Bindings: bound("jobs/#", "jobs/a")})
		s.createQueue(c, client.QueueConfig{Name: "two", Bindings: bound("jobs/+")})
		live := s.subscribe(c, "jobs/a")
		id := s.confirm(publisher, client.Message{Topic: "jobs/a", Attributes: map[string]string{"k": "v"}}, "confirmed")
		if m := s.receive(live); m.ID != id || m.Text() != "confirmed" {
			s.Fatalf("the live subscriber got %+v, want ID %v", m, id)
		}
		s.publish(publisher, "jobs/a", "plain")
		s.must(publisher.Flush(s.ctx))
		s.expect(live, "plain")
		if queued := s.queue(c, "one").Messages; queued != 2 {
			s.Fatalf("%d messages are queued, want 2", queued)
		}
		s.restart()
		consumer := s.consume(c, "one")
		if d := s.take(consumer, "confirmed"); d.ID != id || d.Topic != "jobs/a" || d.Attributes["k"] != "v" || d.Attempt != 1 {
			s.Fatalf("got %+v", d)
		}
		s.drainQueue(c, "two", "confirmed", "plain")
	})
}

func TestABacklogLargerThanMemoryKeepsItsOrder(t *testing.T) {
	s := newDurableSite(t)
	c, texts := s.connect(), numberedTexts(10_000)
	s.createQueue(c, client.QueueConfig{Name: "q"})
	for _, text := range texts {
		s.must(errorOf(c.PublishAsync(s.ctx, client.Message{Topic: "q", Payload: []byte(text)})))
	}
	s.must(c.Flush(s.ctx))
	s.drainQueue(c, "q", texts...)
}

func TestBindingsCoverTheFourKindsOfExchange(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	headers := map[string]string{"format": "pdf", "type": "report"}
	for name, binding := range map[string]client.Binding{
		"direct": {Filter: client.Filter{Pattern: "x.error"}},
		"fanout": {Filter: client.Filter{Dialect: client.Prefix, Pattern: "x."}},
		"topic":  {Filter: client.Filter{Dialect: client.AMQP, Pattern: "x.*.eu.#"}},
		"all":    {Filter: client.Filter{Pattern: "#"}, Attributes: headers},
		"any":    {Filter: client.Filter{Pattern: "#"}, Attributes: headers, MatchAny: true},
	} {
		s.createQueue(c, client.QueueConfig{Name: name, Bindings: []client.Binding{binding}})
	}
	s.createQueue(c, client.QueueConfig{Name: "rest", CatchAll: true})
	s.confirm(c, client.Message{Topic: "x.error", Attributes: headers}, "1")
	s.confirm(c, client.Message{Topic: "x.sale.eu", Attributes: map[string]string{"format": "pdf", "type": "log"}}, "2")
	s.confirm(c, client.Message{Topic: "y", Attributes: map[string]string{"format": "zip"}}, "3")
	for name, want := range map[string]string{"direct": "1", "fanout": "12", "topic": "2", "all": "1", "any": "12", "rest": "3"} {
		s.drainQueue(c, name, strings.Split(want, "")...)
	}
}

func TestMandatoryImmediateAndDeduplicatedPublishes(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	publish := func(text string, options ...client.PublishOption) (client.MessageID, error) {
		return c.PublishConfirmed(s.ctx, client.Message{Topic: "q", Payload: []byte(text)}, options...)
	}
	s.must(errorOf(publish("nowhere")))
	s.expectRefusal(errorOf(publish("unrouted", client.Mandatory())), client.ErrUnroutable, `"q"`)
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.expectRefusal(errorOf(publish("unwanted", client.Immediate())), client.ErrNoConsumer, `"q"`)
	consumer := s.consume(c, "q", client.WithPrefetch(1))
	s.must(errorOf(publish("wanted", client.Immediate(), client.Mandatory())))
	s.expectRefusal(errorOf(publish("busy", client.Immediate())), client.ErrNoConsumer, "")
	s.must(s.take(consumer, "wanted").Ack(s.ctx))
	s.must(consumer.Close(s.ctx))

	first, err := publish("once", client.WithDeduplicationKey("k"))
	s.must(err)
	s.restart()
	if again, err := publish("twice", client.WithDeduplicationKey("k")); err != nil || again != first {
		s.Fatalf("the retry got %v, %v; want %v", again, err, first)
	}
	s.drainQueue(c, "q", "once")
}

func TestPriorityYieldsToAnOrderingKey(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.confirm(c, client.Message{Topic: "q"}, "low")
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "k", Priority: 1}, "first")
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "k", Priority: 9}, "second")
	s.confirm(c, client.Message{Topic: "q", Priority: 5}, "high")
	s.restart()
	consumer := s.consume(c, "q")
	s.take(consumer, "high")
	first := s.take(consumer, "first")
	s.take(consumer, "low")
	s.must(first.Ack(s.ctx))
	s.take(consumer, "second")
}

func TestAHeldKeyDoesNotHoldUpOthersHoweverLongItsLine(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	for _, text := range numberedTexts(5000) {
		s.must(errorOf(c.PublishAsync(s.ctx, client.Message{Topic: "q", OrderingKey: "slow", Payload: []byte(text)})))
	}
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "other"}, "behind")
	consumer := s.consume(c, "q")
	held := s.take(consumer, "0")
	s.take(consumer, "behind")
	s.must(held.Nack(s.ctx))
	s.must(s.take(consumer, "0").Ack(s.ctx))
	s.take(consumer, "1")
}

func TestConsumersShareAQueueAndAckMany(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	consumers := []*client.Consumer{s.consume(c, "q"), s.consume(s.connect(), "q")}
	s.confirm(c, client.Message{Topic: "q"}, numberedTexts(10)...)
	for _, consumer := range consumers {
		var batch []*client.Delivery
		for range 5 {
			batch = append(batch, s.take(consumer, ""))
		}
		s.must(consumer.Ack(s.ctx, batch...))
		s.expectRefusal(batch[0].Ack(s.ctx), client.ErrStaleAck, "")
	}
	if info := s.queue(c, "q"); info.Messages != 0 || info.Totals.Acked != 10 || info.Consumers != 2 {
		s.Fatalf("got %+v", info)
	}
}

func TestNoAckIsAtMostOnceAndALimitTakesNoMore(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.confirm(c, client.Message{Topic: "q"}, "a", "b", "c", "d")
	consumer := s.consume(c, "q", client.WithNoAck(), client.WithPrefetch(2), client.WithCount(3))
	s.take(consumer, "a")
	s.take(consumer, "b")
	s.expectRefusal(s.take(consumer, "c").Nack(s.ctx), client.ErrInvalid, "no-ack")
	s.expectRefusal(errorOf(consumer.Receive(s.ctx)), client.ErrClosed, "")
	s.restart()
	s.drainQueue(c, "q", "d")
}

func TestDeadLettersKeepTheirReasonsAndCanBeSentBack(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q", MaxAttempts: 2})
	s.confirm(c, client.Message{Topic: "q", Expiry: time.Millisecond}, "expired")
	s.await("the expiry", func() bool { return s.queue(c, "q").Totals.DeadLettered == 1 })
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "k"}, "rejected", "max-attempts")
	consumer := s.consume(c, "q")
	s.must(s.take(consumer, "rejected").Reject(s.ctx))
	s.must(s.take(consumer, "max-attempts").Nack(s.ctx))
	s.restart()
	last := s.take(consumer, "max-attempts")
	if last.Attempt != 2 || !last.Redelivered {
		s.Fatalf("the second attempt is %+v", last)
	}
	s.must(last.Nack(s.ctx))
	s.must(consumer.Close(s.ctx))

	dead := s.consume(c, "q.dead")
	for attempts, reason := range []client.DeadLetterReason{client.Expired, client.Rejected} {
		d := s.take(dead, string(reason))
		if want := (client.DeadLetter{Reason: reason, Queue: "q", Attempts: attempts}); *d.DeadLetter != want {
			s.Fatalf("got %+v, want %+v", d.DeadLetter, want)
		}
	}
	s.expectRefusal(errorOf(c.RedriveQueue(s.ctx, "q.dead")), client.ErrInUse, "q.dead")
	s.must(dead.Close(s.ctx))
	if count, err := c.RedriveQueue(s.ctx, "q"); count != 3 || err != nil {
		s.Fatalf("redrove %d: %v", count, err)
	}
	s.drainQueue(c, "q", "expired", "rejected", "max-attempts")
	s.drainQueue(c, "q.dead")
}

func TestSizeLimitsAndRetention(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "strict", MaxMessages: 2, Bindings: bound("t")})
	s.createQueue(c, client.QueueConfig{Name: "lossy", MaxBytes: 2, DropOldest: true, Bindings: bound("t", "u")})
	s.createQueue(c, client.QueueConfig{Name: "brief", Retention: time.Millisecond, Bindings: bound("t")})
	s.confirm(c, client.Message{Topic: "t"}, "a", "b")
	s.expectRefusal(errorOf(c.PublishConfirmed(s.ctx, client.Message{Topic: "t", Payload: []byte("x")})), client.ErrQueueFull, "strict")
	s.confirm(c, client.Message{Topic: "u"}, "c")
	s.drainQueue(c, "strict", "a", "b")
	s.drainQueue(c, "lossy", "b", "c")
	s.await("retention", func() bool { return s.queue(c, "brief").Totals.Dropped == 2 })
}

func TestTransientPayloadsDoNotOutliveTheBroker(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	transient := client.Message{Topic: "q", Transient: true, OrderingKey: "k"}
	s.confirm(c, transient, numberedTexts(100)...)
	s.drainQueue(c, "q", numberedTexts(100)...)
	s.confirm(c, transient, "lost")
	s.confirm(c, client.Message{Topic: "q", OrderingKey: "k"}, "kept")
	s.restart()
	s.drainQueue(c, "q", "kept")
}

func TestAnExclusiveQueueGoesWithItsConnection(t *testing.T) {
	s := newDurableSite(t)
	owner, other := s.connect(), s.connect()
	config, err := owner.CreateQueue(s.ctx, client.QueueConfig{Exclusive: true, Bindings: bound("t")})
	s.must(err)
	s.expectRefusal(errorOf(other.Consume(s.ctx, config.Name)), client.ErrInUse, "exclusive")
	s.confirm(other, client.Message{Topic: "t"}, "mine")
	s.must(s.take(s.consume(owner, config.Name), "mine").Reject(s.ctx))
	s.must(owner.Close(s.ctx))
	if queues, err := other.Queues(s.ctx); len(queues) > 0 || err != nil {
		s.Fatalf("left behind: %+v, %v", queues, err)
	}
}

func TestCreatePurgeAndDelete(t *testing.T) {
	s := newDurableSite(t)
	c := s.connect()
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.expectRefusal(errorOf(c.CreateQueue(s.ctx, client.QueueConfig{Name: "q"})), client.ErrExists, `"q"`)
	s.expectRefusal(errorOf(c.CreateQueue(s.ctx, client.QueueConfig{Name: "a\xff"})), client.ErrInvalid, "UTF-8")
	s.expectRefusal(errorOf(c.CreateQueue(s.ctx, client.QueueConfig{Name: "r", Bindings: bound("#/a")})), client.ErrInvalid, "#/a")
	s.confirm(c, client.Message{Topic: "q"}, "a", "b")
	consumer := s.consume(c, "q")
	held := s.take(consumer, "a")
	if count, err := c.PurgeQueue(s.ctx, "q"); count != 2 || err != nil {
		s.Fatalf("purged %d: %v", count, err)
	}
	s.expectRefusal(held.Ack(s.ctx), client.ErrStaleAck, "")
	s.confirm(c, client.Message{Topic: "q"}, "c")
	s.take(consumer, "c")
	s.must(errorOf(c.DeleteQueue(s.ctx, "q")))
	s.expectRefusal(errorOf(consumer.Receive(s.ctx)), client.ErrNotFound, `"q"`)
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.drainQueue(c, "q")
}

func TestAQueueSharesOutRequests(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		worker, caller := s.connect(), s.connect()
		s.createQueue(worker, client.QueueConfig{Name: "rpc"})
		consumer := s.consume(worker, "rpc")
		served := make(chan error, 1)
		go func() {
			d, err := consumer.Receive(s.ctx)
			if err == nil {
				err = errors.Join(worker.Reply(s.ctx, d.Message, append(d.Payload, '!')), d.Ack(s.ctx))
			}
			served <- err
		}()
		reply, err := caller.Request(s.ctx, "rpc", []byte("hello"))
		if err != nil || reply.Text() != "hello!" {
			s.Fatalf("got %q, %v", reply.Payload, err)
		}
		s.must(<-served)
	})
}

func TestASchemaIsEnforcedOnEveryPublishInEveryMode(t *testing.T) {
	inEveryDurableMode(t, func(s *site) {
		c, early := s.connect(), s.connect()
		live := s.subscribe(c, "orders")
		s.must(early.Register(s.ctx, "orders"))
		s.expectRefusal(c.CreateSchema(s.ctx, client.Schema{Name: "s", Type: client.Avro, Definition: "{"}), client.ErrInvalid, `"s"`)
		s.must(c.CreateSchema(s.ctx, client.Schema{Name: "s", Type: client.JSONSchema, Definition: `{"required": ["price"]}`}))
		s.must(c.CreateTopic(s.ctx, client.TopicConfig{Name: "orders", Schema: "s"}))
		s.expectRefusal(c.DeleteSchema(s.ctx, "s"), client.ErrInUse, "orders")
		s.must(errorOf(early.DeclaredTopics(s.ctx))) // By now it has heard.
		for _, publisher := range []*client.Client{c, early} {
			s.expectRefusal(publisher.Publish(s.ctx, "orders", []byte(`{}`)), client.ErrSchema, "price")
			s.publish(publisher, "orders", `{"price": 1}`)
			s.expect(live, `{"price": 1}`)
		}
		s.must(c.DeleteTopic(s.ctx, "orders"))
		s.publish(c, "orders", "anything")
		s.expect(live, "anything")
	})
}

func TestABrokerWithNoDataDirectorySaysSo(t *testing.T) {
	s := newSite(t, broker.Config{})
	c := s.connect()
	s.expectRefusal(errorOf(c.PublishConfirmed(s.ctx, client.Message{Topic: "t"})), client.ErrUnavailable, "--data")
	s.expectRefusal(errorOf(c.Consume(s.ctx, "q")), client.ErrUnavailable, "--data")
	s.expectRefusal(errorOf(c.Queues(s.ctx)), client.ErrUnavailable, "--data")
}

func TestAPublishThatNeverLeftIsNotInDoubt(t *testing.T) {
	s := newDurableSite(t)
	away := make(chan struct{}, 1)
	c := s.connect(client.OnEvent(func(event client.Event) {
		if event.Kind == client.Interrupted && len(away) == 0 {
			away <- struct{}{}
		}
	}))
	s.createQueue(c, client.QueueConfig{Name: "q"})
	s.stop()
	<-away
	brief, cancel := context.WithTimeout(s.ctx, time.Millisecond)
	defer cancel()
	if _, err := c.PublishConfirmed(brief, client.Message{Topic: "q"}); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, client.ErrInDoubt) {
		s.Fatalf("got %v", err)
	}
	s.start()
	s.confirm(c, client.Message{Topic: "q"}, "only")
	s.drainQueue(c, "q", "only")
}
