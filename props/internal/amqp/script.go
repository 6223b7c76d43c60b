package amqp

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/definitions"
	"example.com/tandem/model/message"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/sim/deploy"
)

const (
	// roundLimit is the most that a round may take. None begins so close to a deadline.
	roundLimit = 250 * time.Millisecond
	// lateness is how long after the model's deadline a broker's may be.
	lateness = reference.Margin / 2
)

// script plays steps on the broker and on the reference model alike, a round at a time.
type script struct {
	*run
	*scriptPlan
	model *reference.Broker
	// lines is the steps' channels, followed by a janitor's for each virtual host.
	lines    []*line
	janitors []*line

	native *deploy.Client
	// heard is what the native subscriber has had, and the model has not been asked about.
	heard []message.Message
	// news says that something has come since the model was last asked.
	news      bool
	consumers int
}

// party is a connection, on the broker and in the model.
type party struct {
	*peer
	model *reference.Connection
	lines []*line
	// acting is the channel that last sent, which is given whatever comes on channel zero.
	acting *line
}

// line is a channel, on the broker and in the model. It is opened again whenever a step needs it.
type line struct {
	*party
	number uint16
	mode   channelMode
	model  *reference.Channel
	inbox  []event
}

// undecided is the panic that ends a script when the model has no single answer.
type undecided struct{}

func (r *run) playScript(p *scriptPlan) {
	defer func() {
		if cause := recover(); cause != nil && cause != (undecided{}) {
			panic(cause)
		}
	}()
	s := r.newScript(p)
	for i := range p.Exchanges {
		s.perform(step{Do: declareExchange, Exchange: uint(i)})
	}
	for i := range p.Queues {
		s.perform(step{Do: declareQueue, Queue: uint(i)})
	}
	for _, next := range p.Steps {
		s.perform(next)
	}
	s.drain()
}

func (r *run) newScript(p *scriptPlan) *script {
	hosts := []string{reference.DefaultHost}
	if p.OtherHost {
		hosts = append(hosts, "other")
	}
	s := &script{run: r, scriptPlan: p, model: reference.New(hosts...)}
	modes := slices.Concat(p.Modes, make([]channelMode, scriptChannels))
	for i := range scriptConnections {
		s.addParty(fmt.Sprint("client", i), hosts[i/(scriptConnections-1)%len(hosts)], modes[2*i]%channelModes, modes[2*i+1]%channelModes)
	}
	for i, host := range hosts {
		s.addParty(fmt.Sprint("janitor", i), host, confirming)
	}
	s.janitors = s.lines[scriptChannels:]
	s.listen()
	if p.OtherHost {
		s.mustDefine(s.native, definitions.Create, definitions.Definitions{VirtualHosts: []definitions.VirtualHost{{Name: hosts[1]}}})
	}
	return s
}

func (s *script) addParty(name, host string, modes ...channelMode) {
	p := &party{peer: s.newPeer(name, root, host)}
	for i, mode := range modes {
		p.lines = append(p.lines, &line{party: p, number: uint16(1 + i), mode: mode})
	}
	p.Redial, s.lines = true, append(s.lines, p.lines...)
	p.onEvent = func(e event) {
		l := p.acting
		if e.channel != 0 {
			l = p.lines[e.channel-1]
		}
		if p.model != nil {
			l.inbox, s.news = append(l.inbox, e), true
		}
	}
}

// open makes sure of a line's connection and channel.
func (s *script) open(l *line) {
	if l.party.model == nil {
		l.dial()
		s.await(l.name, "it cannot connect", l.connected)
		l.party.model = s.model.Connect(l.host)
	}
	if l.model != nil && !l.model.Closed {
		return
	}
	l.model = l.party.model.Open()
	s.round(func() {
		l.model.Owed = []reference.Reply{{Method: &codec.ChannelOpenOk{}}}
		l.put(&codec.ChannelOpen{})
		switch l.mode {
		case confirming:
			l.call(&codec.ConfirmSelect{})
		case transactional:
			l.call(&codec.TxSelect{})
		}
	})
}

// put sends a method to the broker alone, and call to the model too.
func (l *line) put(m codec.Method) {
	l.acting = l
	l.send(l.number, m)
}

func (l *line) call(m codec.Method) {
	l.put(m)
	l.model.Call(m)
}

// forget leaves a party with no connection, once the model has closed it.
func (p *party) forget() {
	p.Drop()
	p.model = nil
	for _, l := range p.lines {
		l.model, l.inbox = nil, nil
	}
}

// round does something while all is quiet, and waits until the broker has done what the model has.
func (s *script) round(act func()) {
	s.passDeadlines(s.Now() + roundLimit)
	s.model.BeginRound(s.Now())
	act()
	s.settle()
}

func (s *script) settle() {
	if s.model.Undecided != "" {
		s.trial.Notef("", "the script ends, since %s", s.model.Undecided)
		panic(undecided{})
	}
	agreed := s.disagreement() == nil
	s.RunUntil(roundLimit-calm, func() bool {
		if s.news {
			agreed = s.disagreement() == nil
		}
		return agreed
	})
	s.Run(calm)
	if f := s.disagreement(); f != nil {
		s.require(false, f.promise, f.who, "%v", f.err)
	}
	for _, l := range s.lines {
		switch p := l.party; {
		case p.model == nil:
		case p.model.Closed:
			p.forget()
		default:
			s.require(p.connected(), Answers, p.name, "its connection has ended for no reason")
		}
	}
}

// passDeadlines lets everything expire that is due by a time, or too soon afterwards for a round.
func (s *script) passDeadlines(until time.Duration) {
	for s.model.NextDeadline() <= until {
		s.model.BeginRound(s.model.Now)
		for next := s.model.NextDeadline(); next <= max(until, s.Now()+roundLimit+calm); next = s.model.NextDeadline() {
			s.Run(max(next+lateness-s.Now(), 0))
			s.model.Expire(next)
			s.disagreement()
		}
		s.settle()
		until = s.Now() + roundLimit
	}
}

// answer sends a method to the broker alone, and returns the first thing that comes back.
func (s *script) answer(l *line, m codec.Method) event {
	l.put(m)
	s.require(s.RunUntil(roundLimit, func() bool { return len(l.inbox) > 0 }), Answers, l.name, "%s is not answered", describe(m))
	return l.inbox[0]
}
