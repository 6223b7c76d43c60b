package amqp

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

var episodes = []func(*scene){
	hashesConsistently, repliesDirectly, checksTheSender, refusesBadArguments, answersRareMethods,
	limitsDeliveries, expiresAtOnce, limitsBytes, keepsAHistory, passesABurst, prefersAConsumer, refusesATransaction,
	containsABadPeer, containsABadPeer, containsABadPeer, dropsASilentPeer, blocksOnALowDisk, outlastsASlowReader,
	sharesQueues, crossesRequests, obeysPermissions, managesDefinitions, refusesBadDefinitions, reportsItsStatus,
	logsIn, crossesCloses, boundsHeaders, spillsDeadLetters, commitsMuch,
}

// scene is what an episode has: a client, and names that no other episode uses.
type scene struct {
	*caller
	dice   suite.Dice
	prefix string
	// restarted says that the episode has restarted the broker.
	restarted bool
}

// playEpisodes keeps a bystander connected throughout, who must notice none but a restart.
func (r *run) playEpisodes() {
	bystander := r.connect("bystander", root)
	bystander.do(&codec.QueueDeclare{Queue: "bystander", Durable: true})
	for i, position := range r.plan.Episodes {
		s := &scene{caller: r.connect("actor", root), dice: r.Rand().IntN, prefix: fmt.Sprint("open", i)}
		suite.At(episodes, position)(s)
		s.HangUp()
		if s.restarted {
			bystander.open()
		}
		bystander.holds("bystander", Routes, bystander.post(reference.Message{Key: "bystander"}))
	}
}

func (s *scene) named(name string) string { return s.prefix + name }

// table makes a table of names and values in turn.
func table(pairs ...any) (t codec.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		t = append(t, codec.Field{Name: pair[0].(string), Value: pair[1]})
	}
	return t
}

// queue declares a durable queue, and returns its name.
func (s *scene) queue(name string, arguments ...any) string {
	s.do(&codec.QueueDeclare{Queue: s.named(name), Durable: true, Arguments: table(arguments...)})
	return s.named(name)
}

// queueWithDead declares a queue and one for its dead letters.
func (s *scene) queueWithDead(arguments ...any) (queue, dead string) {
	dead = s.queue("dead")
	return s.queue("queue", append(arguments, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", dead)...), dead
}

func (c *caller) postTo(queue string, changes ...func(*codec.Properties)) *letter {
	return c.post(reference.Message{Key: queue, Persistent: true}, changes...)
}

// diedOf requires a queue to have just one message, which last died for a reason.
func (s *scene) diedOf(dead, reason string, l *letter) event {
	e := s.holds(dead, DeadLetters, l)[0]
	deaths, _ := e.deaths()
	s.require(len(deaths) > 0 && deaths[0].Reason == reason, DeadLetters, "message %d has died as %v, and not as %q", l.Serial, deaths, reason)
	return e
}

// hashesConsistently requires each key to keep its queue over a restart, and when another queue leaves.
func hashesConsistently(s *scene) {
	const keyCount = 16
	exchange, by := s.named("ring"), suite.Pick(s.dice, nil, table("hash-header", "n"), table("hash-property", "message_id"),
		table("hash-property", "correlation_id"), table("hash-property", "timestamp"))
	s.do(&codec.ExchangeDeclare{Exchange: exchange, Type: "x-consistent-hash", Durable: true, Arguments: by})
	queues := []string{s.queue("a"), s.queue("b"), s.queue("c")}
	for _, queue := range queues {
		s.do(&codec.QueueBind{Exchange: exchange, Queue: queue, RoutingKey: "10"})
	}
	s.refused(&codec.QueueBind{Exchange: exchange, Queue: queues[0], RoutingKey: "heavy"}, codec.PreconditionFailed, "integer")
	spread := func() (homes [keyCount]string) {
		first := len(s.run.letters)
		for n := range keyCount {
			m, text := reference.Message{Exchange: exchange, Key: fmt.Sprint(len(s.run.letters)), Headers: table("n", n)}, fmt.Sprint("key", n)
			if by == nil {
				m.Key = text
			}
			s.post(m, func(p *codec.Properties) { p.MessageID, p.CorrelationID, p.Timestamp = text, text, uint64(1+n) })
		}
		for _, queue := range queues {
			for _, e := range s.takeAll(queue) {
				n := s.run.letterOf(s.name, e.body).Serial - first
				s.require(n >= 0 && homes[n] == "", Routes, "key %d is hashed to two queues", n)
				homes[n] = queue
			}
		}
		s.require(!slices.Contains(homes[:], ""), Routes, "a key is hashed to no queue: %q", homes)
		return homes
	}
	before := spread()
	s.require(len(slices.Compact(slices.Clone(before[:]))) > 1, Routes, "every key is hashed to %q", before[0])
	if s.dice.OneIn(3) {
		s.count(queues[0]) // It is answered once the gets are safe.
		s.run.Inject(deploy.Fault{Do: deploy.Crash, Node: &s.run.leader().Node}, calm)
		s.run.Run(2 * calm)
		s.run.awaitService()
		s.restarted = true
		s.open()
	}
	s.do(&codec.QueueUnbind{Exchange: exchange, Queue: queues[2], RoutingKey: "10"})
	for n, home := range spread() {
		s.require(home != queues[2] && (home == before[n] || before[n] == queues[2]), Routes, "key %d moves from %q to %q", n, before[n], home)
	}
}

const replyTo = "amq.rabbitmq.reply-to"

func wantsReplyAt(name string) func(*codec.Properties) {
	return func(p *codec.Properties) { p.ReplyTo = name }
}

func repliesDirectly(s *scene) {
	requests, server := s.queue("requests"), s.run.connect("server", root)
	s.postTo(requests, wantsReplyAt(replyTo))
	s.closedWith(codec.PreconditionFailed, "fast reply consumer does not exist")
	s.refused(&codec.BasicConsume{Queue: replyTo}, codec.PreconditionFailed, "cannot acknowledge")
	s.do(&codec.QueueDeclare{Queue: replyTo, Passive: true}, &codec.BasicConsume{Queue: replyTo, ConsumerTag: "replies", NoAck: true})
	name := server.holds(requests, Routes, s.postTo(requests, wantsReplyAt(replyTo)))[0].properties.ReplyTo
	s.require(strings.HasPrefix(name, replyTo+"."), Answers, "its request asks for a reply at %q", name)
	probe := server.do(&codec.QueueDeclare{Queue: name, Passive: true}).Method.(*codec.QueueDeclareOk)
	s.require(probe.Consumers == 1, Answers, "its reply queue has %d consumers", probe.Consumers)
	reply := server.postTo(name)
	m, e := expect[*codec.BasicDeliver](s.caller)
	s.require(m.ConsumerTag == "replies" && reply.differs(e, reply.Message) == nil, Routes, "its reply is %s", e)
	if s.dice.OneIn(2) {
		s.refused(&codec.BasicConsume{Queue: replyTo, NoAck: true}, codec.PreconditionFailed, "already set")
	} else {
		s.do(&codec.BasicCancel{ConsumerTag: "replies"})
	}
	server.postTo(name)
	server.refused(&codec.QueueDeclare{Queue: name, Passive: true}, codec.NotFound, "")
	s.run.Run(calm)
	s.require(len(s.inbox) == 0, Routes, "after its consumer has ended it is sent %v", s.inbox)
}

func checksTheSender(s *scene) {
	queue := s.queue("signed")
	s.postTo(queue, func(p *codec.Properties) { p.UserID = guest })
	s.closedWith(codec.PreconditionFailed, "user_id")
	got := s.holds(queue, Routes, s.postTo(queue, func(p *codec.Properties) { p.UserID = root }))[0].properties.UserID
	s.require(got == root, Routes, "a message's user_id has become %q", got)
}

func refusesBadArguments(s *scene) {
	name, queue := s.named("bad"), s.queue("good", "x-queue-type", "classic", "x-unknown", true)
	for _, arguments := range []codec.Table{
		table("x-message-ttl", -1), table("x-message-ttl", "soon"), table("x-expires", 0), table("x-max-length", int8(-1)), table("x-max-priority", 256),
		table("x-overflow", "spill"), table("x-dead-letter-exchange", 1), table("x-dead-letter-routing-key", "alone"), table("x-single-active-consumer", "yes"),
		table("x-queue-type", "heap"), table("x-dead-letter-exchange", strings.Repeat("x", 300)),
	} {
		s.refused(&codec.QueueDeclare{Queue: name, Arguments: arguments}, codec.PreconditionFailed, arguments[0].Name)
	}
	quorum := &codec.QueueDeclare{Queue: name, Exclusive: s.dice.OneIn(2), AutoDelete: s.dice.OneIn(2), Arguments: table("x-queue-type", "quorum")}
	s.refused(quorum, codec.PreconditionFailed, "invalid property")
	s.refused(&codec.QueueDeclare{Queue: "\xff"}, codec.PreconditionFailed, "UTF-8")
	s.refused(&codec.QueueDeclare{Queue: strings.Repeat("é", codec.MaxShortString/2), Passive: true}, codec.NotFound, "é...")
	s.refused(&codec.QueueDeclare{Queue: "amq.mine"}, codec.AccessRefused, "reserved prefix")
	s.refused(&codec.QueueDeclare{Queue: name, Passive: true}, codec.NotFound, "no queue '"+name+"'")
	s.refused(&codec.QueueDeclare{Queue: queue}, codec.PreconditionFailed, "inequivalent arg 'durable'")
	s.refused(&codec.ExchangeDeclare{Exchange: name, Type: "sieve"}, codec.CommandInvalid, "sieve")
	s.refused(&codec.ExchangeDeclare{Exchange: name, Type: "direct", Arguments: table("alternate-exchange", 1)}, codec.PreconditionFailed, "alternate-exchange")
	s.refused(&codec.ExchangeDeclare{Exchange: name, Type: "x-consistent-hash", Arguments: table("hash-property", "colour")}, codec.PreconditionFailed, "colour")
	s.refused(&codec.QueueBind{Queue: queue, Exchange: "amq.match", Arguments: table("x-match", "most")}, codec.PreconditionFailed, "x-match")
	s.postTo(queue, func(p *codec.Properties) { p.Expiration = "soon" })
	s.closedWith(codec.PreconditionFailed, "invalid expiration")
	s.postTo(queue, func(p *codec.Properties) { p.Headers = table("CC", "one") })
	s.closedWith(codec.PreconditionFailed, "CC")
	s.publish(1, s.run.newLetter(reference.Message{Key: queue}, payloadBytes+1, false))
	s.closedWith(codec.PreconditionFailed, "larger than")
	largest := s.run.newLetter(reference.Message{Key: queue}, payloadBytes, false)
	s.publish(1, largest)
	s.holds(queue, Routes, largest)
}

func answersRareMethods(s *scene) {
	queue := s.queue("rare")
	s.do(&codec.ChannelFlow{Active: true}, &codec.AccessRequest{Realm: "/data"})
	s.refused(&codec.ChannelFlow{}, codec.NotImplemented, "active=false")
	s.refused(&codec.BasicQos{PrefetchSize: 1}, codec.NotImplemented, "prefetch_size")
	s.refused(&codec.BasicGet{}, codec.NotFound, "no previously declared queue")
	s.send(1, &codec.BasicPublish{RoutingKey: queue, Immediate: true})
	s.Send(codec.AppendContent(nil, 1, []byte{0, 0}, nil, s.frameBytes))
	s.closedWith(codec.NotImplemented, "immediate=true")

	tag := s.do(&codec.BasicConsume{Queue: queue}).Method.(*codec.BasicConsumeOk).ConsumerTag
	s.send(1, &codec.BasicPublish{RoutingKey: queue})
	s.Send(codec.AppendContent(nil, 1, []byte{0, 0}, nil, s.frameBytes))
	first, e := expect[*codec.BasicDeliver](s.caller)
	s.require(tag != "" && first.ConsumerTag == tag && len(e.body) == 0, Answers, "an empty message for %q comes as %s", tag, e)
	s.send(1, &codec.BasicRecoverAsync{Requeue: true})
	second, e := expect[*codec.BasicDeliver](s.caller)
	s.require(second.Redelivered, Redelivers, "after a recover it is sent %s", e)
	s.refused(&codec.BasicAck{DeliveryTag: first.DeliveryTag}, codec.PreconditionFailed, "unknown delivery tag 1")

	unaware := s.run.newCaller("unaware", root, reference.DefaultHost)
	unaware.unaware = true
	unaware.open().do(&codec.BasicConsume{Queue: queue, NoAck: true})
	expect[*codec.BasicDeliver](unaware)
	s.do(&codec.QueueDelete{Queue: queue})
	s.run.Run(calm)
	s.require(len(unaware.inbox) == 0, Answers, "a client that knows no cancel notices is sent %v", unaware.inbox)
}
