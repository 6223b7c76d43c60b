package amqp

import (
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/sim/deploy"
)

// barrier is a queue for messages whose confirms show that all before them is safe.
const barrier = "barrier"

// restart stops the broker that serves, and then finds out what the model could not know.
func (s *script) restart(how deploy.Action) {
	const lasts = 200 * time.Millisecond
	// A plain publish that the broker has not confirmed may be stored twice.
	s.round(func() { s.call(s.native, client.Call{Op: client.OpFlush}) })
	for next := s.model.NextDeadline(); next != reference.Never; next = s.model.NextDeadline() {
		s.passDeadlines(next)
	}
	first := s.janitors[0]
	s.open(first)
	s.round(func() { first.call(&codec.QueueDeclare{Queue: barrier, Durable: true}) })
	s.round(func() { first.publishBoth(s.newLetter(reference.Message{Key: barrier, Persistent: true}, 0, false)) })

	var fleeting [][]codec.Method
	for _, janitor := range s.janitors {
		fleeting = append(fleeting, s.model.Fleeting(janitor.host))
	}
	var connections []*reference.Connection
	var parties []*party
	for _, l := range s.lines {
		if p := l.party; p.model != nil {
			connections, parties = append(connections, p.model), append(parties, p)
			p.model, p.Redial = nil, false
		}
	}
	s.model.BeginRound(s.Now())
	s.model.Restart(connections...)
	victim := s.leader()
	s.Inject(deploy.Fault{Do: how, Node: &victim.Node, Delay: lasts / 2}, lasts)
	s.Run(lasts)
	for _, p := range parties {
		if how != deploy.PowerOff || p.Address != victim.Address(machine.AMQP) {
			s.await(p.name, "its connection outlives the broker that served it", func() bool { return !p.Open() })
		}
		p.forget()
		p.Redial = true
	}
	s.awaitService()
	s.call(s.native, client.Call{Op: client.OpSubscribe, Filters: nothing})
	s.removeFleeting(fleeting)
	for _, janitor := range s.janitors {
		s.takeStock(janitor)
	}
}

// removeFleeting deletes what may or may not have outlived a restart, before the model's next round.
func (s *script) removeFleeting(deletions [][]codec.Method) {
	for i, janitor := range s.janitors {
		ch := s.model.Connect(janitor.host).Open()
		for _, m := range deletions[i] {
			ch.Call(m)
		}
	}
	for i, janitor := range s.janitors {
		s.open(janitor)
		for _, m := range deletions[i] {
			e := s.answer(janitor, m)
			s.require(e.ID().Class == m.ID().Class, Answers, janitor.name, "after a restart, %s is answered by %s", describe(m), e)
			janitor.inbox = nil
		}
	}
}

// takeStock counts each queue's messages. If some may have gone, it gets all and gives them back.
func (s *script) takeStock(janitor *line) {
	for _, name := range s.model.Queues(janitor.host) {
		if s.model.Doubtful(janitor.host, name) {
			s.round(func() {
				for more := true; more; {
					more = s.get(janitor, &codec.BasicGet{Queue: name})
				}
				janitor.call(&codec.BasicNack{Multiple: true, Requeue: true})
			})
		}
	}
	for i := range s.Queues {
		s.open(janitor)
		s.round(func() { janitor.call(&codec.QueueDeclare{Queue: s.queueName(uint(i)), Passive: true}) })
	}
}

// drain closes the steps' connections, and takes what is left in every queue.
func (s *script) drain() {
	for _, l := range s.lines[:scriptChannels] {
		if l.party.model != nil {
			s.round(func() { s.act(l, step{Do: drop}) })
		}
	}
	for _, janitor := range s.janitors {
		for _, name := range s.model.Queues(janitor.host) {
			s.open(janitor)
			s.round(func() { janitor.call(&codec.BasicConsume{Queue: name, ConsumerTag: "all of " + name, NoAck: true}) })
		}
	}
}
