package amqp

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
)

func TestConsumerAndChannelPrefetchAreSeparateLimits(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	for _, name := range []string{"a", "b"} {
		p.queue(name, nil)
		p.send("", name, "1", "2", "3", "4")
	}
	check(t, p.Qos(2, 0, false))
	check(t, p.Qos(3, 0, true))
	first := p.consume("a", nil)
	last := receives(t, first, "1", "2")
	second := p.consume("b", nil)
	receives(t, second, "1")
	equal(t, "waiting", [2]int{p.waiting("a"), p.waiting("b")}, [2]int{2, 3})

	check(t, p.Qos(10, 0, true))
	receives(t, second, "2")
	check(t, last.Ack(true))
	receives(t, first, "3", "4")
	equal(t, "waiting", [2]int{p.waiting("a"), p.waiting("b")}, [2]int{0, 2})
}

func TestUnansweredDeliveriesReturnInOrder(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("q", nil)
	p.send("", "q", "a", "b", "c", "d")
	first := p.another()
	check(t, first.Qos(3, 0, false))
	d := receives(t, first.consume("q", nil), "a", "b", "c")
	check(t, first.Cancel(d.ConsumerTag, false))
	check(t, first.Ack(2, false))
	equal(t, "waiting after the cancel", p.waiting("q"), 1)
	check(t, first.Ack(2, false))
	first.closes(amqp.PreconditionFailed, "unknown delivery tag 2")

	for _, body := range []string{"a", "c", "d"} {
		d := p.get("q")
		equal(t, "the body", string(d.Body), body)
		equal(t, "whether it is redelivered", d.Redelivered, body != "d")
	}
	check(t, p.Nack(0, true, true))
	p.holds("q", "a", "c", "d")
}

func TestThousandsOfGetsCanWaitForOneAck(t *testing.T) {
	const messages = 1500
	s := start(t, broker.Config{})
	p := s.dial()
	p.queue("q", nil)
	p.send("", "q", make([]string, messages)...)
	for i := range messages {
		equal(t, "the rest", int(p.get("q").MessageCount), messages-i-1)
	}
	equal(t, "unacked", s.figure("unacked"), messages)
	check(t, p.Ack(0, true))
	check(t, p.Close())
	equal(t, "waiting", p.another().waiting("q"), 0)
}

func TestOneConsumerIsActiveAtATime(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("q", amqp.Table{"x-single-active-consumer": true})
	first, second := p.another(), p.another()
	active, standby := first.consume("q", nil), second.consume("q", nil)
	p.send("", "q", "a", "b", "c")
	check(t, receives(t, active, "a").Ack(false))
	receives(t, active, "b", "c")
	check(t, first.Close())
	p.send("", "q", "d")
	receives(t, standby, "b", "c", "d")
}

func TestExclusiveAndPreferredConsumers(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("q", nil)
	check(t, p.Qos(2, 0, false))
	low, high := p.consume("q", nil), p.consume("q", amqp.Table{"x-priority": 5})
	p.send("", "q", "a", "b", "c")
	receives(t, high, "a", "b")
	receives(t, low, "c")
	_, err := p.another().Consume("q", "", false, true, false, false, nil)
	refused(t, err, amqp.AccessRefused, "queue 'q' in vhost '/' in exclusive use")
}

func TestAConsumerOutlastsAPurgeAndHearsOfADeletion(t *testing.T) {
	s := start(t, broker.Config{})
	p, native := s.dial(), s.native()
	p.queue("q", nil)
	cancels, deliveries := p.NotifyCancel(make(chan string, 1)), p.consume("q", nil)
	p.send("", "q", "a")
	purged := receives(t, deliveries, "a")
	_, err := native.PurgeQueue(within(t), "q")
	check(t, err)
	check(t, purged.Ack(false))
	p.send("", "q", "b")
	deleted := receives(t, deliveries, "b")
	_, err = native.DeleteQueue(within(t), "q")
	check(t, err)
	equal(t, "the cancelled consumer", next(t, cancels), deleted.ConsumerTag)
	check(t, deleted.Ack(false))
	p.queue("q", nil)
}

func TestTransactions(t *testing.T) {
	p := start(t, broker.Config{}).dial()
	p.queue("in", nil)
	p.queue("out", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	p.send("", "in", "a", "b", "c")
	tx := p.another()
	equal(t, "waiting", p.waiting("in"), 3)
	check(t, tx.Tx())
	a, b := tx.get("in"), tx.get("in")
	tx.send("", "out", "forgotten")
	check(t, a.Ack(false))
	check(t, tx.TxRollback())

	tx.send("", "out", "A")
	check(t, a.Ack(false))
	check(t, b.Reject(true))
	equal(t, "waiting before the commit", [2]int{p.waiting("in"), p.waiting("out")}, [2]int{1, 0})
	check(t, tx.TxCommit())
	equal(t, "waiting after it", [2]int{p.waiting("in"), p.waiting("out")}, [2]int{2, 1})

	check(t, tx.get("in").Ack(false))
	tx.send("", "out", "B", "too many")
	refused(t, tx.TxCommit(), amqp.PreconditionFailed, "the transaction was refused")
	p.holds("in", "b", "c")
	p.holds("out", "A")

	large := p.another()
	check(t, large.Tx())
	large.send("", "in", make([]string, 5000)...)
	check(t, large.TxCommit())
	equal(t, "waiting", p.waiting("in"), 5000)
	refused(t, large.Confirm(false), amqp.PreconditionFailed, "cannot switch from tx to confirm mode")
}

func TestAStreamIsConfirmedAndDeliveredInOrder(t *testing.T) {
	const messages = 20000
	s := start(t, broker.Config{})
	publisher, consumer := s.dial(), s.dial()
	publisher.queue("q", nil)
	deliveries, err := consumer.Consume("q", "", true, false, false, false, nil)
	check(t, err)
	confirms := publisher.NotifyPublish(make(chan amqp.Confirmation, messages))
	check(t, publisher.Confirm(false))
	for i := range messages {
		publisher.publish("", "q", amqp.Publishing{DeliveryMode: uint8(1 + i/7%2), Body: []byte(strconv.Itoa(i))})
	}
	for i := range messages {
		equal(t, "the confirm", next(t, confirms), amqp.Confirmation{DeliveryTag: uint64(i + 1), Ack: true})
		receives(t, deliveries, strconv.Itoa(i))
	}
	check(t, consumer.Close())
	equal(t, "waiting", publisher.waiting("q"), 0)
}

func TestWhatSeveralHoldersGiveBackKeepsItsOrder(t *testing.T) {
	s := start(t, broker.Config{})
	first, second := s.dial(), s.dial()
	first.queue("q", nil)
	first.send("", "q", "a", "b", "c", "d")
	other := first.another()
	for _, p := range []*peer{first, other, first, other} {
		p.get("q")
	}
	deliveries := second.consume("q", nil)
	check(t, first.connection.Close())
	receives(t, deliveries, "a", "b", "c", "d")
}
