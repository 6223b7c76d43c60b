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

func (s *script) perform(st step) {
	l := s.lineFor(st)
	switch {
	case slices.Contains(restarts, st.Do):
		s.restart(st.Do)
	case st.Do == wait:
		if next := s.model.NextDeadline(); next != reference.Never {
			s.passDeadlines(next)
		}
	case st.Do == publishNative:
		s.publishNative(st)
	case st.Do == publish:
		s.publish(l, st)
	default:
		s.open(l)
		s.round(func() { s.act(l, st) })
	}
}

// lineFor returns a step's channel, or the next one on which the step would do something.
func (s *script) lineFor(st step) *line {
	for i := range uint(scriptChannels) {
		l := suite.At(s.lines[:scriptChannels], st.Channel+i)
		if st.Careless || l.model == nil || l.model.Closed {
			continue
		}
		switch st.Do {
		case ack, nack, reject, recoverAll:
			if len(l.model.Unanswered()) > 0 {
				return l
			}
		case commit, rollBack:
			if l.model.Transactional {
				return l
			}
		case cancel:
			if len(l.model.Consumers()) > 0 {
				return l
			}
		}
	}
	return suite.At(s.lines[:scriptChannels], st.Channel)
}

func (s *script) act(l *line, st step) {
	switch st.Do {
	case get:
		s.get(l, &codec.BasicGet{Queue: s.queueFor(l, st), NoAck: st.NoAck})
	case closeConnection:
		l.acting = l
		l.send(0, &codec.ConnectionClose{Code: codec.ReplySuccess, Text: "done"})
		s.model.CloseAll(l.party.model)
		l.model.Owed = []reference.Reply{{Method: &codec.ConnectionCloseOk{}}}
	case drop, deploy.Reset:
		if st.Do == deploy.Reset {
			s.Begin(deploy.Fault{Do: deploy.Reset, Node: l.Node})
		}
		s.model.CloseAll(l.party.model)
		l.forget()
	default:
		m := s.method(st, s.viewFrom(l, st))
		if declare, ok := m.(*codec.QueueDeclare); ok && declare.Queue == "" && !declare.Passive {
			s.declareUnnamed(l, declare)
		} else if m != nil {
			l.call(m)
		}
	}
}

// queueFor returns a queue that exists, unless the step is careless. It may be named by nothing.
func (s *script) queueFor(l *line, st step) string {
	existing := slices.DeleteFunc(s.model.Queues(l.host), func(name string) bool { return name == barrier })
	if st.Careless || len(existing) == 0 {
		return s.queueName(st.Queue)
	}
	name := suite.At(existing, st.Queue)
	if name == l.model.LastQueue() && st.Global {
		return ""
	}
	return name
}

func (s *script) exchangeFor(l *line, position uint, careless bool) string {
	existing := s.model.Exchanges(l.host)
	return suite.At(slices.DeleteFunc(s.exchangeNames(), func(name string) bool { return !careless && !slices.Contains(existing, name) }), position)
}

func (s *script) viewFrom(l *line, st step) view {
	s.consumers++
	return view{
		queue: s.queueFor(l, st), exchange: s.exchangeFor(l, st.Exchange, st.Careless), other: s.exchangeFor(l, st.Number, st.Careless),
		newConsumer: fmt.Sprint("c", s.consumers), consumers: l.model.Consumers(), tags: l.model.Unanswered(),
		transactional: l.model.Transactional, unbinds: s.model.Unbinds(l.host),
	}
}

// declareUnnamed has the broker choose a name, and gives the model the same.
func (s *script) declareUnnamed(l *line, m *codec.QueueDeclare) {
	e, named := s.answer(l, m), *m
	if ok, is := e.Method.(*codec.QueueDeclareOk); is {
		named.Queue = ok.Queue
	}
	fresh := strings.HasPrefix(named.Queue, reference.GeneratedPrefix) && !slices.Contains(s.model.Queues(l.host), named.Queue)
	s.require(fresh, Answers, l.name, "a queue with no name is answered by %s", e)
	l.model.Call(&named)
}

// get reports whether there was a message.
func (s *script) get(l *line, m *codec.BasicGet) bool {
	e := s.answer(l, m)
	err := l.model.Get(m, e.Method, s.shown(l, e))
	s.require(err == nil, promiseBehind(err), l.name, "%v", err)
	if !l.model.Closed {
		l.inbox = l.inbox[1:]
	}
	return e.body != nil
}

// publish sends a burst in one round, unless a queue's limit would make the outcome a race.
func (s *script) publish(l *line, st step) {
	for rest := st.Messages; len(rest) > 0; {
		s.open(l)
		s.round(func() {
			exchange := s.exchangeFor(l, st.Exchange, st.Careless)
			for bounded := false; len(rest) > 0 && !bounded; rest = rest[1:] {
				sent := s.letterFor(exchange, rest[0])
				bounded = s.model.Bounded(l.host, sent.Message)
				l.publishBoth(sent)
			}
		})
	}
}

func (l *line) publishBoth(sent *letter) {
	l.acting = l
	l.publish(l.number, sent)
	l.model.Publish(sent.Message, sent.mandatory)
}
