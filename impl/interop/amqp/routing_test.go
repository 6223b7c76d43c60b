package amqp

import (
	"bytes"
	"reflect"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
)

func TestEachTypeOfExchangeRoutes(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.exchange("direct", "direct", nil)
	p.bound("errors", "direct", "error", nil)
	p.send("direct", "error", "a")
	p.send("direct", "info", "b")
	p.holds("errors", "a")

	p.bound("one", "amq.fanout", "x", nil)
	p.bound("two", "amq.fanout", "y", nil)
	p.send("amq.fanout", "z", "c")
	p.holds("one", "c")
	p.holds("two", "c")

	for _, exchange := range []string{"topic", "amq.topic"} {
		p.exchange(exchange, "topic", nil)
		p.bound("words", exchange, "a.#.z", nil)
		p.bound("words", exchange, "*.z", nil)
		p.bound("all", exchange, "#", nil)
		keys := []string{"a.z", "a.b.c.z", "b.c.z", "", "c++.z", "x/y.z"}
		for _, key := range keys {
			p.send(exchange, key, key)
		}
		p.holds("words", "a.z", "a.b.c.z", "c++.z", "x/y.z")
		p.holds("all", keys...)
	}

	p.bound("both", "amq.headers", "", amqp.Table{"format": "pdf", "pages": 2})
	p.bound("either", "amq.headers", "", amqp.Table{"x-match": "any", "format": "pdf", "pages": 2})
	p.publish("amq.headers", "", amqp.Publishing{Headers: amqp.Table{"format": "pdf", "pages": int64(2)}, Body: []byte("d")})
	p.publish("amq.headers", "", amqp.Publishing{Headers: amqp.Table{"format": "pdf"}, Body: []byte("e")})
	p.holds("both", "d")
	p.holds("either", "d", "e")
}

func TestAConsistentHashKeepsEachKeyToOneQueue(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.exchange("hash", "x-consistent-hash", nil)
	p.bound("left", "hash", "1", nil)
	p.bound("right", "hash", "1", nil)
	for i := range 80 {
		p.send("hash", strconv.Itoa(i%40), "")
	}
	equal(t, "messages", p.waiting("left")+p.waiting("right"), 80)
	counts := map[string]int{}
	for range p.waiting("left") {
		counts[p.get("left").RoutingKey]++
	}
	for key, count := range counts {
		equal(t, "messages with key "+key, count, 2)
	}
	if len(counts) == 0 || len(counts) == 40 {
		t.Errorf("one queue has %d of the keys", len(counts))
	}
	refused(t, p.QueueBind("left", "heavy", "hash", false, nil), amqp.PreconditionFailed, "must be an integer")
}

func TestExchangesPassMessagesOn(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	p.exchange("first", "direct", amqp.Table{"alternate-exchange": "rest"})
	p.exchange("rest", "fanout", nil)
	check(t, p.ExchangeDeclare("inner", "fanout", false, false, true, false, nil))
	check(t, p.ExchangeBind("inner", "k", "first", false, nil))
	check(t, p.ExchangeBind("first", "", "inner", false, nil))
	p.bound("taken", "inner", "", nil)
	p.bound("taken", "first", "k", nil)
	p.bound("left", "rest", "", nil)
	p.send("first", "k", "a")
	p.send("first", "other", "b")
	p.holds("taken", "a")
	p.holds("left", "b")

	p.send("inner", "", "c")
	p.closes(amqp.AccessRefused, "cannot publish to internal exchange 'inner' in vhost '/'")
	equal(t, "channel errors", s.figure("channel_errors"), 1)
}

func TestAnExchangeDeletesItselfWithItsLastBinding(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	for _, name := range []string{"outer", "inner"} {
		check(t, p.ExchangeDeclare(name, "fanout", true, true, false, false, nil))
	}
	check(t, p.ExchangeBind("inner", "", "outer", false, nil))
	p.bound("q", "inner", "", nil)
	refused(t, p.another().ExchangeDelete("inner", true, false), amqp.PreconditionFailed, "in use")
	_, err := p.QueueDelete("q", false, false, false)
	check(t, err)
	equal(t, "whether an exchange is left", p.hasExchange("inner") || p.hasExchange("outer"), false)
}

func TestTheSenderChoosesFurtherKeys(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	for _, name := range []string{"to", "cc", "bcc"} {
		p.queue(name, nil)
	}
	p.publish("", "to", amqp.Publishing{Headers: amqp.Table{"CC": []any{"cc", "to"}, "BCC": []any{"bcc"}}})
	for _, name := range []string{"to", "cc", "bcc"} {
		if d := p.get(name); d.RoutingKey != "to" || d.MessageCount != 0 || !reflect.DeepEqual(d.Headers, amqp.Table{"CC": []any{"cc", "to"}}) {
			t.Errorf("%s got %+v", name, d)
		}
	}
	p.publish("", "to", amqp.Publishing{Headers: amqp.Table{"CC": "cc"}})
	p.closes(amqp.PreconditionFailed, "unacceptable_type_in_header")
}

func TestAMandatoryMessageComesBackBeforeItsConfirm(t *testing.T) {
	s := start(t, broker.Config{})
	p := s.dial()
	returns, confirms := p.NotifyReturn(make(chan amqp.Return, 2)), p.NotifyPublish(make(chan amqp.Confirmation, 2))
	check(t, p.Confirm(false))
	for _, exchange := range []string{"amq.direct", "amq.topic"} {
		check(t, p.PublishWithContext(within(t), exchange, "nobody", true, false, persistent("lost")))
		equal(t, "the confirm", next(t, confirms).Ack, true)
		equal(t, "returns before the confirm", len(returns), 1)
		if r := <-returns; r.ReplyCode != amqp.NoRoute || r.ReplyText != "NO_ROUTE" || r.Exchange != exchange || string(r.Body) != "lost" {
			t.Errorf("the return is %+v", r)
		}
	}
	equal(t, "returned", s.figure("returned"), 2)
}

func TestEveryPropertyAndALargeBodyArriveUnchanged(t *testing.T) {
	s := start(t, broker.Config{Limits: broker.Limits{PayloadBytes: 1 << 20}})
	connection, err := amqp.DialConfig("amqp://guest:any@"+s.address, amqp.Config{FrameSize: 4096})
	check(t, err)
	p := opened(t, connection)
	sent := amqp.Publishing{
		Headers: amqp.Table{
			"bool": true, "byte": int8(-1), "short": int16(2), "int": int32(3), "long": int64(4), "float": float32(5), "double": 6.5, "void": nil,
			"decimal": amqp.Decimal{Scale: 1, Value: 7}, "bytes": []byte{8}, "time": time.Unix(9, 0), "list": []any{"a", amqp.Table{"b": "c"}},
		},
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 200, CorrelationId: "c", ReplyTo: "r", Expiration: "600000",
		MessageId: "m", Timestamp: time.Unix(10, 0), Type: "t", UserId: "guest", AppId: "app", Body: bytes.Repeat([]byte("0123456789abcdef"), 1<<16),
	}
	p.queue("q", nil)
	p.publish("", "q", sent)
	d := p.get("q")
	got := amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("the message has changed; its headers are %v", got.Headers)
	}
	for text, m := range map[string]amqp.Publishing{
		"larger than configured max size 1048576":                           {Body: make([]byte, 1<<20+1)},
		"user_id property set to 'root' but authenticated user was 'guest'": {UserId: "root"},
		"invalid expiration 'soon'":                                         {Expiration: "soon"},
	} {
		other := p.another()
		_ = other.PublishWithContext(within(t), "", "q", false, false, m) // The close may come before the last frame has gone.
		other.closes(amqp.PreconditionFailed, text)
	}
}

func TestADirectReplyNeedsNoQueue(t *testing.T) {
	const replyTo = "amq.rabbitmq.reply-to"
	s := start(t, broker.Config{})
	requester, responder := s.dial(), s.dial()
	responder.queue("requests", nil)
	replies, err := requester.Consume(replyTo, "", true, false, false, false, nil)
	check(t, err)
	requester.publish("", "requests", amqp.Publishing{ReplyTo: replyTo})
	address := next(t, responder.consume("requests", nil)).ReplyTo
	equal(t, "whether the requester is there", responder.hasQueue(address), true)
	responder.send("", address, "answer")
	receives(t, replies, "answer")
	check(t, requester.Close())
	equal(t, "whether the requester is there", responder.hasQueue(address), false)

	responder.publish("", "requests", amqp.Publishing{ReplyTo: replyTo})
	responder.closes(amqp.PreconditionFailed, "fast reply consumer does not exist")
}

func TestAWideFanOutGetsEveryMessage(t *testing.T) {
	const queues, messages = 400, 200
	p := start(t, broker.Config{}).dial()
	for i := range queues {
		p.bound(strconv.Itoa(i), "amq.fanout", "", nil)
	}
	p.send("amq.fanout", "", make([]string, messages)...)
	for i := range queues {
		equal(t, "waiting", p.waiting(strconv.Itoa(i)), messages)
	}
}
