package amqp

import (
	"fmt"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

func limitsDeliveries(s *scene) {
	const limit = 2
	queue, dead := s.queueWithDead("x-queue-type", "quorum", "x-delivery-limit", limit)
	sent := s.postTo(queue)
	s.do(&codec.BasicConsume{Queue: queue})
	for n := range int64(limit + 1) {
		m, e := expect[*codec.BasicDeliver](s.caller)
		value, _ := e.properties.Headers.Get("x-delivery-count")
		count, _ := codec.Integer(value)
		s.require(count == n && m.Redelivered == (n > 0), Redelivers, "after %d requeues it is sent %s with the count %d", n, e, count)
		s.send(1, &codec.BasicReject{DeliveryTag: m.DeliveryTag, Requeue: true})
	}
	s.diedOf(dead, "delivery_limit", sent)
}

// expiresAtOnce has a message with no time to live, which only a consumer that has room gets.
func expiresAtOnce(s *scene) {
	var arguments []any
	expiration := suite.Pick(s.dice, "", "0")
	if expiration == "" {
		arguments = []any{"x-message-ttl", 0}
	}
	queue, dead := s.queueWithDead(arguments...)
	hasty := func(p *codec.Properties) { p.Expiration = expiration }
	s.diedOf(dead, "expired", s.postTo(queue, hasty))
	s.do(&codec.BasicConsume{Queue: queue, NoAck: true})
	s.postTo(queue, hasty)
	expect[*codec.BasicDeliver](s.caller)
}

// limitsBytes counts only bodies.
func limitsBytes(s *scene) {
	const size = 100
	queue, dead := s.queueWithDead("x-max-length-bytes", 2*size)
	var sent []*letter
	for i := range 3 {
		sent = append(sent, s.run.newLetter(reference.Message{Key: queue}, size, true))
		s.publish(1, sent[i])
	}
	s.diedOf(dead, "maxlen", sent[0])
	s.holds(queue, Routes, sent[1:]...)
	none := s.queue("none", "x-max-length", 0)
	s.postTo(none)
	s.holds(none, Routes)
}

// passesABurst requires a limit on a queue's length to leave out what its consumer has room for.
func passesABurst(s *scene) {
	const burst = 6
	queue := s.queue("short", "x-max-length", 2, "x-overflow", suite.At(overflows[1:], uint(s.dice(len(overflows)))))
	s.do(&codec.BasicConsume{Queue: queue, NoAck: s.dice.OneIn(2)})
	for range burst {
		s.postTo(queue)
	}
	for range burst {
		expect[*codec.BasicDeliver](s.caller)
	}
}

// keepsAHistory has a client publish a dead letter again, with its headers, as retry libraries do.
func keepsAHistory(s *scene) {
	queue, dead := s.queueWithDead()
	var headers codec.Table
	for count := int64(1); count <= 2; count++ {
		sent := s.postTo(queue, func(p *codec.Properties) { p.Headers, p.Expiration = headers, "60000" })
		got, ok := s.do(&codec.BasicGet{Queue: queue}).Method.(*codec.BasicGetOk)
		s.require(ok, Routes, "a get does not find what it has just published")
		s.send(1, &codec.BasicReject{DeliveryTag: got.DeliveryTag})
		e := s.diedOf(dead, "rejected", sent)
		deaths, _ := e.deaths()
		headers = e.properties.Headers
		s.require(len(deaths) == 1 && deaths[0].Count == count && strings.Contains(fmt.Sprint(headers), "original-expiration 60000"), DeadLetters,
			"after %d deaths it has %v", count, headers)
	}
}

func prefersAConsumer(s *scene) {
	queue := s.queue("ranked")
	s.do(&codec.BasicQos{PrefetchCount: 2}, &codec.BasicConsume{Queue: queue, ConsumerTag: "low"},
		&codec.BasicConsume{Queue: queue, ConsumerTag: "high", Arguments: table("x-priority", 5)})
	for _, due := range []string{"high", "high", "low"} {
		s.postTo(queue)
		m, e := expect[*codec.BasicDeliver](s.caller)
		s.require(m.ConsumerTag == due, Prefetch, "it is sent %s, which was due to %q", e, due)
	}
}

// refusesATransaction requires a commit that a full queue refuses to leave no trace.
func refusesATransaction(s *scene) {
	full, other := s.queue("full", "x-max-length", 1, "x-overflow", "reject-publish"), s.queue("other")
	filler, input := s.postTo(full), s.postTo(other)
	s.do(&codec.TxSelect{}, &codec.BasicGet{Queue: other})
	s.send(1, &codec.BasicAck{DeliveryTag: 1})
	s.postTo(other)
	s.postTo(full)
	s.refused(&codec.TxCommit{}, codec.PreconditionFailed, "")
	s.holds(other, Transactions, input)
	s.holds(full, Transactions, filler)
}

// spillsDeadLetters requires a full queue to cost no other queue its copy of a dead letter, and to pass its own on.
func spillsDeadLetters(s *scene) {
	full, spill := s.queueWithDead("x-max-length", 1, "x-overflow", "reject-publish-dlx")
	exchange, roomy := s.named("morgue"), s.queue("roomy")
	s.do(&codec.ExchangeDeclare{Exchange: exchange, Type: "fanout"}, &codec.QueueBind{Exchange: exchange, Queue: full}, &codec.QueueBind{Exchange: exchange, Queue: roomy})
	source := s.queue("source", "x-message-ttl", 0, "x-dead-letter-exchange", exchange)
	filler, sent := s.postTo(full), s.postTo(source)
	s.diedOf(roomy, "expired", sent)
	s.diedOf(spill, "maxlen", sent)
	s.holds(full, DeadLetters, filler)
}

// commitsMuch has a transaction that is too large for one of the queues' own commits.
func commitsMuch(s *scene) {
	if s.run.plan.SmallBuffers || s.run.plan.Cluster {
		return // It would take too long.
	}
	const count = durable.WindowBytes/payloadBytes + 2
	queue := s.queue("bulk")
	s.do(&codec.TxSelect{})
	sent := s.run.newLetter(reference.Message{Key: queue, Persistent: true}, payloadBytes, false)
	for range count {
		s.publish(1, sent)
	}
	s.require(s.count(queue) == 0, Transactions, "messages are queued before their commit")
	s.do(&codec.TxCommit{})
	got := s.count(queue)
	s.require(got == count, Transactions, "%d of a transaction's %d messages are queued", got, count)
	s.do(&codec.QueueDelete{Queue: queue})
}

// boundsHeaders requires large headers to arrive whole, and those beyond the limit to be refused.
func boundsHeaders(s *scene) {
	queue, c := s.queue("wordy"), s.run.newCaller("wordy", root, reference.DefaultHost)
	c.frameBytes = largeFrameBytes
	c.open()
	withNote := func(size int) func(*codec.Properties) {
		return func(p *codec.Properties) { p.Headers = table("note", strings.Repeat("n", size)) }
	}
	sent := []*letter{c.postTo(queue, withNote(wire.MaxHeaderBytes*3/4)), c.postTo(queue, withNote(wire.MaxHeaderBytes*3/4))}
	for i, e := range c.holds(queue, Routes, sent...) {
		s.require(sent[i].differs(e, sent[i].Message) == nil, Routes, "large headers have changed")
	}
	c.postTo(queue, withNote(wire.MaxHeaderBytes))
	c.closedWith(codec.PreconditionFailed, "larger than the limit")
}
