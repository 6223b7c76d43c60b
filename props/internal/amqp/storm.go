package amqp

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
)

// A message that is rejected in work, or that overflows capped, goes to graveyard. One that is
// rejected in retry spends retryDelay in waiting, and returns. Transactions publish to results.
const (
	work, retry, waiting, capped, graveyard, results, strays = "work", "retry", "waiting", "capped", "graveyard", "results", "strays"

	retryDelay = 100 * time.Millisecond
	// checkedKey is the key whose native topic may have a schema.
	checkedKey = "job.checked"
)

var (
	workedQueues  = []string{work, retry}
	drainedQueues = []string{work, retry, capped, graveyard, results, strays}
	addresses     = []reference.Message{
		{Key: work}, {Key: retry}, {Key: "nowhere"}, {Key: work, CC: []string{retry}, BCC: []string{capped}},
		{Exchange: "in", Key: "job.one"}, {Exchange: "in", Key: "all.of.them"}, {Exchange: "in", Key: "stray"}, {Exchange: "in", Key: "lost"},
		{Exchange: "amq.topic", Key: "job.two"}, {Exchange: "amq.topic", Key: checkedKey},
	}
)

func topology() []codec.Method {
	deadTo := func(exchange, key string, more ...codec.Field) codec.Table {
		return append(codec.Table{{Name: "x-dead-letter-exchange", Value: exchange}, {Name: "x-dead-letter-routing-key", Value: key}}, more...)
	}
	return []codec.Method{
		&codec.ExchangeDeclare{Exchange: "in", Type: "topic", Durable: true, Arguments: codec.Table{{Name: "alternate-exchange", Value: "amq.direct"}}},
		&codec.ExchangeDeclare{Exchange: "fan", Type: "fanout", Durable: true, Internal: true},
		&codec.QueueDeclare{Queue: work, Durable: true, Arguments: deadTo("amq.fanout", "dead")},
		&codec.QueueDeclare{Queue: retry, Durable: true, Arguments: deadTo("", waiting)},
		&codec.QueueDeclare{Queue: waiting, Durable: true, Arguments: deadTo("", retry, codec.Field{Name: "x-message-ttl", Value: retryDelay.Milliseconds()})},
		&codec.QueueDeclare{Queue: capped, Durable: true, Arguments: deadTo("", graveyard, codec.Field{Name: "x-max-length", Value: 2})},
		&codec.QueueDeclare{Queue: graveyard, Durable: true},
		&codec.QueueDeclare{Queue: results, Durable: true},
		&codec.QueueDeclare{Queue: strays, Durable: true},
		&codec.ExchangeBind{Source: "amq.topic", Destination: "in", RoutingKey: "job.#"},
		&codec.ExchangeBind{Source: "in", Destination: "fan", RoutingKey: "all.#"},
		&codec.QueueBind{Exchange: "in", Queue: work, RoutingKey: "job.*"},
		&codec.QueueBind{Exchange: "in", Queue: work, RoutingKey: "#.them"},
		&codec.QueueBind{Exchange: "fan", Queue: work},
		&codec.QueueBind{Exchange: "fan", Queue: retry},
		&codec.QueueBind{Exchange: "fan", Queue: capped},
		&codec.QueueBind{Exchange: "amq.direct", Queue: strays, RoutingKey: "stray"},
		&codec.QueueBind{Exchange: "amq.fanout", Queue: graveyard},
	}
}

// storm keeps clients busy on a fixed topology while faults strike.
type storm struct {
	*weather
	*stormPlan
	// routes is a model that has the topology, and never a message.
	routes *reference.Broker
	fates  fates

	publishers []*publisher
	workers    []*worker
	builder    *builder
}

func (r *run) playStorm(p *stormPlan) {
	s := &storm{weather: &weather{run: r}, stormPlan: p, routes: reference.New(reference.DefaultHost)}
	s.fates.storm = s
	s.setUp()
	if p.SlowSyncs {
		s.Config.SyncTime = calm / 2
	}
	for _, g := range p.Gusts {
		s.Run(g.Wait.Duration())
		switch {
		case g.Do == build:
			s.builder.build(g.Node)
		case g.Do == publish && len(s.publishers) > 0:
			suite.At(s.publishers, g.Node).burst(g)
		case g.Do != publish:
			s.strike(g)
		}
	}
	s.awaitCalm()
	for _, p := range s.publishers {
		s.await(p.name, "its publishes are not confirmed, or it is blocked, when no fault is left", p.idle)
	}
	s.await(s.builder.name, "its declarations are not answered", s.builder.idle)
	s.Run(calm)
	for _, w := range s.workers {
		w.retire()
	}
	s.drain()
	s.builder.judge()
}

func (s *storm) setUp() {
	if s.Schema {
		admin, text := s.startNative("admin"), durable.Schema{Name: "text", Type: durable.JSONSchema, Definition: `{"type": "string"}`}
		s.manage(admin, &durable.Manage{Operation: durable.CreateSchema, Schema: text})
		s.manage(admin, &durable.Manage{Operation: durable.CreateTopic, Topic: durable.TopicConfig{Name: topicOf(checkedKey), Schema: text.Name}})
	}
	installer, model := s.connect("installer", root), s.routes.Connect(reference.DefaultHost).Open()
	for _, m := range topology() {
		installer.do(m)
		model.Call(m)
	}
	installer.HangUp()
	s.builder = s.startBuilder()
	for i, mode := range s.Publishers {
		s.publishers = append(s.publishers, s.startPublisher(fmt.Sprint("publisher", i), mode%channelModes))
	}
	for i, w := range s.Workers {
		s.workers = append(s.workers, s.startWorker(fmt.Sprint("worker", i), w))
	}
	s.await("", "a client cannot connect", func() bool { return !slices.ContainsFunc(s.clients, func(p *peer) bool { return !p.connected() }) })
}

// startClient starts a peer that has one channel, and that connects again whenever it loses either.
func (s *storm) startClient(name string, ready func(), take func(event)) *peer {
	p := s.newPeer(name, root, reference.DefaultHost)
	p.Redial, s.clients = true, append(s.clients, p)
	p.OnClose = func(cause string) { p.require(s.faulty, Answers, "its connection ends with no fault: %s", cause) }
	p.onReady = func() {
		p.send(1, &codec.ChannelOpen{})
		ready()
	}
	p.onEvent = func(e event) {
		switch m := e.Method.(type) {
		case *codec.ChannelClose:
			s.closed(p, e, m.Code)
		case *codec.ConnectionClose:
			s.closed(p, e, m.Code)
		case *codec.BasicCancel:
			p.require(false, Answers, "its consumer is cancelled, although the queue is durable")
		default:
			take(e)
		}
	}
	p.beat()
	p.dial()
	return p
}

// closed judges a close. These clients make no mistakes, so only a fault can explain one.
func (s *storm) closed(p *peer, e event, code codec.Code) {
	excused := []codec.Code{codec.ConnectionForced, codec.PreconditionFailed, codec.ResourceError, codec.InternalError}
	p.require(s.faulty && slices.Contains(excused, code), Answers, "it is sent %s", e)
	p.giveUp("a close")
}

// drain has one client take every message, and hold it, until all are accounted for.
func (s *storm) drain() {
	var drainer *peer
	news, settled := true, false
	drainer = s.startClient("drainer", func() {
		s.fates.forgetDrained()
		for _, name := range drainedQueues {
			drainer.send(1, &codec.BasicConsume{Queue: name, ConsumerTag: name})
		}
	}, func(e event) {
		if m, ok := e.Method.(*codec.BasicDeliver); ok {
			s.fates.drained(drainer, s.fates.delivered(drainer, m.ConsumerTag, e))
			news = true
		}
	})
	s.await(drainer.name, "it cannot connect", drainer.connected)
	s.RunUntil(s.patience(), func() bool {
		if news {
			news, settled = false, s.fates.unaccounted() == nil
		}
		return settled
	})
	s.Run(3 * retryDelay)
	if f := s.fates.unaccounted(); f != nil {
		s.require(false, f.promise, f.who, "%v", f.err)
	}
}
