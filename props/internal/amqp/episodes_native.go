package amqp

import (
	"encoding/json"
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// sharesQueues has each protocol use, and delete, a queue that the other made.
func sharesQueues(s *scene) {
	native, theirs, ours := s.run.startNative(s.named("native")), s.named("theirs"), s.queue("ours")
	config := durable.QueueConfig{Name: theirs, Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: s.named("/#")}}}}
	s.run.manage(native, &durable.Manage{Operation: durable.CreateQueue, Queue: config})
	s.do(&codec.QueueDeclare{Queue: theirs, Durable: true})
	s.refused(&codec.QueueDeclare{Queue: theirs, Durable: true, Arguments: table("x-max-length", 1)}, codec.PreconditionFailed, "x-max-length")
	s.holds(theirs, Routes, s.post(reference.Message{Exchange: "amq.topic", Key: s.named(".key")}), s.postTo(theirs))

	sent := s.postTo(ours, func(p *codec.Properties) { p.ContentType, p.Headers = "text/plain", table("count", int8(3)) })
	consumer := s.run.call(native, client.Call{Op: client.OpConsume, Consume: client.ConsumeConfig{Queue: ours}}).Call
	s.refused(&codec.BasicConsume{Queue: ours, Exclusive: true}, codec.AccessRefused, "in exclusive use")
	var got client.QueueDelivery
	s.run.Run(calm)
	native.Do(func() { _ = native.Model.NextQueued(native.Now(), consumer, &got) }) // A failure leaves it empty.
	s.run.Run(calm)
	m := got.Message
	s.require(string(m.Payload) == string(sent.body) && m.ContentType == "text/plain" && m.Attributes["count"] == "3", Routes, "a native consumer gets %+v", m)

	s.do(&codec.BasicConsume{Queue: theirs, ConsumerTag: "doomed"})
	s.run.manage(native, &durable.Manage{Operation: durable.PurgeQueue, Name: theirs})
	s.postTo(theirs)
	expect[*codec.BasicDeliver](s.caller)
	s.run.manage(native, &durable.Manage{Operation: durable.DeleteQueue, Name: theirs})
	expect[*codec.BasicCancel](s.caller)
	s.do(&codec.QueueDelete{Queue: ours})
	err := s.run.try(native, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.ShowQueue, Name: ours}}).Err
	s.require(errors.Is(err, durable.ErrNotFound), Answers, "a queue that it has deleted is shown with the error %v", err)
}

// crossesRequests has each protocol answer a request of the other's.
func crossesRequests(s *scene) {
	native, requests := s.run.startNative(s.named("native")), s.queue("requests")
	s.do(&codec.QueueBind{Exchange: "amq.topic", Queue: requests, RoutingKey: s.named(".ask")}, &codec.BasicConsume{Queue: requests, NoAck: true})
	var result *client.Result
	native.Do(func() {
		request := &message.Message{Topic: s.named("/ask"), Payload: []byte("why")}
		native.Call(client.Call{Op: client.OpRequest, Message: request, UnixNanos: int64(native.Wall())}, func(got client.Result) { result = &got })
	})
	_, e := expect[*codec.BasicDeliver](s.caller)
	reply := s.postTo(e.properties.ReplyTo, func(p *codec.Properties) { p.CorrelationID = e.properties.CorrelationID })
	s.run.await(native.Name(), "its request is not answered", func() bool { return result != nil })
	s.require(result.Err == nil && string(result.Reply.Payload) == string(reply.body), Routes, "a native request gives %+v", result)

	serving := false
	native.Do(func() {
		native.Subscribe(client.Call{Filters: []topic.Filter{{Pattern: s.named("/echo")}}}, func(client.Result) { serving = true }, func(d *client.Delivery) {
			if m := d.Message; d.Event.Kind == 0 {
				native.Publish(&message.Message{Topic: m.ReplyTo, Payload: slices.Clone(m.Payload)}, func(uint64, error) {})
			}
		})
	})
	s.run.await(native.Name(), "it cannot subscribe", func() bool { return serving })
	replies := s.do(&codec.QueueDeclare{Exclusive: true}).Method.(*codec.QueueDeclareOk).Queue
	s.do(&codec.BasicConsume{Queue: replies, NoAck: true})
	request := s.post(reference.Message{Exchange: "amq.topic", Key: s.named(".echo")}, wantsReplyAt(replies))
	_, e = expect[*codec.BasicDeliver](s.caller)
	s.require(string(e.body) == string(request.body), Routes, "a native responder's reply comes as %s", e)
}

// obeysPermissions has a guest try what is not its own, and then lose what was.
func obeysPermissions(s *scene) {
	if !s.run.plan.Secured {
		return
	}
	g, own, secret := s.run.connect("guest", guest), s.named("own"), "secret"+s.prefix
	s.do(&codec.QueueDeclare{Queue: secret, Durable: true}, &codec.ExchangeDeclare{Exchange: secret, Type: "fanout"}, &codec.QueueBind{Queue: secret, Exchange: secret})
	kept := s.postTo(secret)
	g.do(&codec.QueueDeclare{Queue: own, Durable: true}, &codec.ExchangeDeclare{Exchange: own, Type: "fanout"}, &codec.QueueBind{Queue: own, Exchange: own})
	for _, m := range []codec.Method{
		&codec.QueueDeclare{Queue: secret, Durable: true}, &codec.QueueDeclare{Queue: secret, Passive: true},
		&codec.QueueDeclare{Queue: secret + "2"}, &codec.QueueDelete{Queue: secret}, &codec.QueuePurge{Queue: secret}, &codec.BasicGet{Queue: secret},
		&codec.BasicConsume{Queue: secret}, &codec.QueueBind{Queue: own, Exchange: secret}, &codec.QueueBind{Queue: secret, Exchange: own},
		&codec.QueueUnbind{Queue: secret, Exchange: secret}, &codec.QueueBind{Queue: own, Exchange: "amq.topic", RoutingKey: "secret.#"},
		&codec.ExchangeDeclare{Exchange: secret + "2", Type: "direct"}, &codec.ExchangeDelete{Exchange: secret},
		&codec.ExchangeBind{Source: secret, Destination: own}, &codec.ExchangeBind{Source: own, Destination: secret},
		&codec.ExchangeDeclare{Exchange: own + "2", Type: "direct", Arguments: table("alternate-exchange", secret)},
		&codec.QueueDeclare{Queue: own + "2", Arguments: table("x-dead-letter-exchange", secret)},
	} {
		g.refused(m, codec.AccessRefused, "")
	}
	for _, m := range []reference.Message{{Key: secret}, {Key: own, BCC: []string{secret}}, {Exchange: secret}, {Exchange: "amq.topic", Key: "secret.key"}} {
		g.post(m)
		g.closedWith(codec.AccessRefused, "")
	}
	// Neither a dead letter nor a wide binding may get round the rules.
	if g.succeeds(&codec.QueueDeclare{Queue: own + "3", Arguments: table("x-max-length", 0, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", secret)}) {
		g.postTo(own + "3")
	}
	g.succeeds(&codec.QueueBind{Queue: own, Exchange: "amq.topic", RoutingKey: "#"})
	s.post(reference.Message{Exchange: "amq.topic", Key: "secret.key"})
	s.holds(secret, Routes, kept)
	g.holds(own, Routes, g.post(reference.Message{Exchange: own}))

	g.do(&codec.BasicConsume{Queue: own, NoAck: true})
	s.run.Begin(deploy.Fault{Do: deploy.Reload, Rules: policy("other")})
	g.closedWith(codec.AccessRefused, "")
	g.post(reference.Message{Exchange: own})
	g.closedWith(codec.AccessRefused, "")
	s.holds(own, Routes, s.postTo(own))
	s.run.Begin(deploy.Fault{Do: deploy.Reload, Rules: policy("open")})
}

// reportsItsStatus requires the figures to move by just what a client does.
func reportsItsStatus(s *scene) {
	native, queue := s.run.startNative(s.named("native")), s.queue("counted")
	figures := func() map[string]float64 {
		s.run.Run(calm)
		var answer status.Status
		err := json.Unmarshal([]byte(s.run.call(native, client.Call{Op: client.OpAsk, Question: wire.Question{About: wire.AboutStatus, Limit: 10}}).JSON), &answer)
		i := slices.IndexFunc(answer.Sections, func(section status.Section) bool { return section.Name == "amqp" })
		s.require(err == nil && i >= 0, Answers, "the status has no section for AMQP: %v", err)
		values := map[string]float64{}
		for _, figure := range answer.Sections[i].Figures {
			values[figure.Name] = figure.Value
		}
		return values
	}
	before, count := figures(), suite.Pick(s.dice, 1, 3)
	s.do(&codec.BasicConsume{Queue: queue})
	for range count {
		s.postTo(queue)
	}
	s.postTo("nowhere")
	after := figures()
	for _, due := range table("published", count+1, "delivered", count, "unacked", count, "unroutable", 1, "consumers", 1) {
		got := int(after[due.Name] - before[due.Name])
		s.require(got == due.Value, Answers, "the figure %q has risen by %d, and not by %d", due.Name, got, due.Value)
	}
}
