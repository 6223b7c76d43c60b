package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// endlessText takes the pattern of the topic "orders" longer than any limit.
var endlessText = `"` + strings.Repeat("a", 80) + `!"`

// schemaSite is an embedded broker whose topic "orders" has a schema, and feeds the queue "all".
type schemaSite struct {
	*testing.T
	ctx    context.Context
	broker *broker.Broker
}

func newSchemaSite(t *testing.T, limit time.Duration) *schemaSite {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	s := &schemaSite{T: t, ctx: ctx}
	var err error
	s.broker, err = broker.Start(ctx, broker.Config{
		Listen: "127.0.0.1:0", Data: t.TempDir(), Grace: -1, Lease: time.Minute, Logger: slog.New(slog.DiscardHandler),
		Limits: broker.Limits{SchemaTime: limit}, Stock: broker.Stock{Pull: "127.0.0.1:0"},
	})
	s.must(err)
	t.Cleanup(func() { s.must(s.broker.Close(ctx)) })
	admin := s.connect()
	s.must(admin.CreateSchema(ctx, client.Schema{Name: "order", Type: client.JSONSchema, Definition: `{"minimum": 0, "pattern": "^(?=a)(a|a?b?a)+\\1$"}`}))
	s.must(admin.CreateTopic(ctx, client.TopicConfig{Name: "orders", Schema: "order"}))
	_, err = admin.CreateQueue(ctx, client.QueueConfig{Name: "all", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "#"}}}})
	s.must(err)
	return s
}

func (s *schemaSite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *schemaSite) connect() *client.Client {
	c, err := client.Connect(s.ctx, s.broker.Address())
	s.must(err)
	s.Cleanup(func() {
		ended, end := context.WithCancel(s.ctx)
		end()
		_ = c.Close(ended) // A publish may still be waiting for its check.
	})
	return c
}

func order(payload string) client.Message {
	return client.Message{Topic: "orders", Payload: []byte(payload)}
}

func TestOthersAreServedDuringACheckThatNeverEnds(t *testing.T) {
	t.Parallel()
	s := newSchemaSite(t, time.Hour)
	slow, other := s.connect(), s.connect()
	_, err := slow.PublishConfirmed(s.ctx, order("0"))
	s.must(err)
	_, err = slow.PublishAsync(s.ctx, order(endlessText))
	s.must(err)
	_, err = slow.PublishAsync(s.ctx, client.Message{Topic: "news"})
	s.must(err)
	for range 20 {
		_, err = other.PublishConfirmed(s.ctx, order("1"))
		s.must(err)
	}
	if _, err := other.PublishConfirmed(s.ctx, order("-1")); !errors.Is(err, client.ErrSchema) {
		t.Errorf("a misfit: %v", err)
	}
	if info, err := other.Queue(s.ctx, "all"); err != nil || info.Messages != 21 {
		t.Errorf("the queue has %d messages, with the error %v; the slow publisher's last must wait", info.Messages, err)
	}
}

func TestAStockSocketsMessagesAreCheckedInOrder(t *testing.T) {
	t.Parallel()
	const count = 3000 // With their padding, these are enough to hold the socket back.
	s := newSchemaSite(t, 300*time.Millisecond)
	push, padding := zmq4.NewPush(s.ctx), strings.Repeat(" ", 1000)
	defer push.Close()
	s.must(push.Dial(s.broker.Stock().Pull))
	send := func(topic, payload string) { s.must(push.SendMulti(zmq4.NewMsgFrom([]byte(topic), []byte(payload)))) }
	send("orders", endlessText)
	for i := range count {
		send([]string{"orders", "news"}[i%2], fmt.Sprint(i, padding))
		if i%1000 == 0 {
			send("orders", "-1")
		}
	}
	consumer, err := s.connect().Consume(s.ctx, "all")
	s.must(err)
	for i := range count {
		delivery, err := consumer.Receive(s.ctx)
		s.must(err)
		if got := string(delivery.Payload); got != fmt.Sprint(i, padding) {
			t.Fatalf("message %d is %.20q", i, got)
		}
		s.must(delivery.AckAsync())
	}
}
