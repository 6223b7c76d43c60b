package amqp

import (
	"reflect"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestTopicsAndPropertiesCrossInEveryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		t.Run(mode.String(), func(t *testing.T) {
			s := start(t, broker.Config{Mode: mode})
			p, native := s.dial(), s.native()
			check(t, native.Register(within(t), "prices/eur/v1.2"))
			p.exchange("sorted", "headers", nil)
			check(t, p.ExchangeBind("sorted", "prices.#.v1/2", "amq.topic", false, nil))
			p.bound("q", "sorted", "", amqp.Table{"desk": "fx"})
			deliveries := p.consume("q", nil)
			sent := client.Message{
				Topic: "prices/eur/v1.2", Payload: []byte("plain"), ContentType: "text/plain", CorrelationID: "c", ReplyTo: "r",
				Priority: 3, Expiry: time.Hour, Attributes: map[string]string{"desk": "fx"},
			}
			_, err := native.PublishMessage(within(t), sent)
			check(t, err)
			if d := receives(t, deliveries, "plain"); d.Exchange != "amq.topic" || d.RoutingKey != "prices.eur.v1/2" || d.ContentType != "text/plain" ||
				d.CorrelationId != "c" || d.ReplyTo != "r" || d.Priority != 3 || d.Expiration != "3600000" || d.Headers["desk"] != "fx" {
				t.Errorf("AMQP got %+v", d)
			}

			subscription, err := native.Subscribe(within(t), "news/#")
			check(t, err)
			returns := p.NotifyReturn(make(chan amqp.Return, 1))
			p.send("amq.direct", "news.private", "not a topic")
			check(t, p.PublishWithContext(within(t), "amq.topic", "news.eu", true, false, amqp.Publishing{
				Body: []byte("live"), ContentType: "text/plain", CorrelationId: "c", ReplyTo: "r", Priority: 3, Expiration: "3600000",
				Headers: amqp.Table{"desk": "fx", "size": 12, "nested": amqp.Table{}},
			}))
			m, err := subscription.Receive(within(t))
			check(t, err)
			if m.Topic != "news/eu" || m.Text() != "live" || m.ContentType != "text/plain" || m.CorrelationID != "c" || m.ReplyTo != "r" || m.Priority != 3 ||
				m.Expiry != time.Hour || !reflect.DeepEqual(m.Attributes, map[string]string{"desk": "fx", "size": "12"}) {
				t.Errorf("the native client got %+v", m)
			}
			p.waiting("q")
			equal(t, "returns of a message that had a subscriber", len(returns), 0)
		})
	}
}

func TestAQueueIsTheSameInBothProtocols(t *testing.T) {
	s := start(t, broker.Config{})
	p, native := s.dial(), s.native()
	equal(t, "the confirm", p.confirmed("", "later", persistent("too early")), true)
	_, err := native.CreateQueue(within(t), client.QueueConfig{Name: "later"})
	check(t, err)
	p.send("", "later", "in time")
	p.holds("later", "in time")

	_, err = native.CreateQueue(within(t), client.QueueConfig{Name: "theirs", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "jobs/#"}}}})
	check(t, err)
	p.bound("theirs", "amq.topic", "jobs.*", nil)
	_, err = native.PublishConfirmed(within(t), client.Message{Topic: "jobs/a", Payload: []byte("native")})
	check(t, err)
	p.send("amq.topic", "jobs.b", "by topic")
	p.send("", "theirs", "by name")
	p.holds("theirs", "native", "by topic", "by name")
	_, err = p.another().QueueDeclare("theirs", true, false, false, false, amqp.Table{"x-max-length": 1})
	refused(t, err, amqp.PreconditionFailed, "inequivalent arg 'x-max-length'")

	p.queue("ours", nil)
	equal(t, "the confirm", p.confirmed("", "ours", persistent("for Go")), true)
	d, err := native.Take(within(t), "ours")
	check(t, err)
	equal(t, "the message", d.Topic+": "+d.Text(), "ours: for Go")
	check(t, d.Ack(within(t)))
	p.holds("ours")
}

func TestRequestsCrossBothWays(t *testing.T) {
	s := start(t, broker.Config{})
	p, native := s.dial(), s.native()
	p.bound("service", "amq.topic", "ask.amqp", nil)
	requests, answers := p.consume("service", nil), make(chan string, 1)
	go func() {
		reply, err := native.Request(t.Context(), "ask/amqp", nil)
		if err != nil {
			t.Error(err)
		}
		answers <- reply.Text()
	}()
	request := next(t, requests)
	p.publish("", request.ReplyTo, amqp.Publishing{CorrelationId: request.CorrelationId, Body: []byte("from AMQP")})
	equal(t, "the answer", next(t, answers), "from AMQP")

	subscription, err := native.Subscribe(within(t), "ask/native")
	check(t, err)
	replies, err := p.QueueDeclare("", false, false, true, false, nil)
	check(t, err)
	p.publish("amq.topic", "ask.native", amqp.Publishing{ReplyTo: replies.Name, CorrelationId: "7"})
	m, err := subscription.Receive(within(t))
	check(t, err)
	check(t, native.Reply(within(t), m, []byte("from Go")))
	equal(t, "the correlation ID", receives(t, p.consume(replies.Name, nil), "from Go").CorrelationId, "7")
}
