package amqp

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// scramblePlan is a script whose steps do not wait for each other.
type scramblePlan struct {
	scriptPlan
	// Pause is the longest between two steps.
	Pause  suite.Micros `json:"pause_us,omitempty"`
	Faults []timedFault `json:"faults,omitempty"`
}

type timedFault struct {
	// Before is the position of the step that the fault precedes.
	Before uint `json:"before,omitempty"`
	gust
}

func (p *scramblePlan) check() error {
	err := cmp.Or(p.scriptPlan.check(), suite.Within("pause_us", p.Pause, suite.Second), suite.Within("the number of faults", len(p.Faults), longestList))
	for _, f := range p.Faults {
		err = cmp.Or(err, f.check())
	}
	return err
}

func drawScramble(d suite.Dice) *scramblePlan {
	p := &scramblePlan{scriptPlan: *drawScript(d), Pause: suite.Pick(d, 100, 500, 3*suite.Millisecond)}
	for range d(80) {
		s := drawStep(d, suite.Pick(d, suite.Pick(d, topologySteps, consumerSteps, otherSteps, []deploy.Action{publish})...), scriptChannels, true)
		p.Steps = append(p.Steps, s)
	}
	for range suite.Pick(d, 0, 1, 2, 4) {
		g := gust{Do: suite.Pick(d, clientFaults...), Node: uint(d(3)), For: d.UpTo(5*suite.Millisecond, 100*suite.Millisecond, 2*suite.Second)}
		if !d.OneIn(4) {
			kinds := suite.Pick(d, processFaults, networkFaults, diskFaults, []deploy.Action{deploy.LowDisk, deploy.FullDisk, deploy.TightDisk})
			g.Do, g.AtBroker, g.Node = suite.Pick(d, kinds...), true, suite.Pick[uint](d, 0, 0, 1)
		}
		p.Faults = append(p.Faults, timedFault{uint(d(len(p.Steps))), g})
	}
	return p
}

// scramble has no model, since its races have many right outcomes. Each method must have one answer
// in its turn, no message may come twice unmarked, and the broker must be left in good order.
type scramble struct {
	*weather
	*scramblePlan
	lanes     []*lane
	consumers int
	native    *deploy.Client
	// meddling counts the native client's calls that have not returned.
	meddling int
	// unmarked has each copy that has been delivered as if for the first time.
	unmarked map[string]bool
}

var opposites = map[deploy.Action]deploy.Action{
	declareQueue: deleteQueue, deleteQueue: declareQueue, declareExchange: deleteExchange, deleteExchange: declareExchange,
	bindQueue: deleteQueue, bindExchange: deleteExchange, consume: deleteQueue, get: deleteQueue, purgeQueue: consume, publish: purgeQueue,
}

// lane is a channel whose client does not wait for answers.
type lane struct {
	*peer
	number uint16
	mode   channelMode
	state  laneState
	view   view
	// asked is the methods that have yet to be answered, and queues is by consumer tag.
	asked  []codec.Method
	queues map[string]string
}

type laneState uint8

const (
	laneClosed laneState = iota
	laneOpen
	laneClosing
)

func (r *run) playScramble(p *scramblePlan) {
	s := &scramble{weather: &weather{run: r}, scramblePlan: p, unmarked: map[string]bool{}}
	modes := slices.Concat(p.Modes, make([]channelMode, scriptChannels))
	for i := range scriptConnections {
		s.addClient(fmt.Sprint("client", i), modes[2*i]%channelModes, modes[2*i+1]%channelModes)
	}
	s.await("", "a client cannot connect", s.answered)
	s.native = s.startNative("native")
	s.call(s.native, client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.ListQueues}})
	for i := range p.Exchanges {
		s.perform(step{Do: declareExchange, Exchange: uint(i), Channel: uint(i)})
	}
	for i := range p.Queues {
		s.perform(step{Do: declareQueue, Queue: uint(i), Channel: uint(i)})
	}
	for i, next := range p.Steps {
		for _, f := range p.Faults {
			if f.Before%uint(len(p.Steps)) == uint(i) {
				s.strike(f.gust)
			}
		}
		s.perform(next)
		if s.Rand().IntN(4) == 0 {
			// Another connection does the same, or its opposite, at the same moment.
			next.Channel, next.Do = next.Channel+2, suite.Pick(s.Rand().IntN, next.Do, cmp.Or(opposites[next.Do], next.Do))
			s.perform(next)
		}
		s.Run(s.UpTo(p.Pause.Duration()))
	}
	s.awaitCalm()
	s.await(s.native.Name(), "a call does not return", func() bool { return s.meddling == 0 })
	if !s.RunUntil(s.patience(), s.answered) {
		l := s.lanes[slices.IndexFunc(s.lanes, (*lane).waits)]
		l.require(false, Answers, "channel %d still waits, for %d answers, when no fault is left: %+v", l.number, len(l.asked), l.channels[l.number])
	}
	for _, p := range s.clients {
		p.Drop()
	}
	s.judgeTopology()
}

func (l *lane) waits() bool {
	return !l.connected() || l.blocked || len(l.asked) > 0 || l.state == laneOpen && len(l.channels[l.number].unconfirmed) > 0
}

func (s *scramble) answered() bool { return !slices.ContainsFunc(s.lanes, (*lane).waits) }

func (s *scramble) addClient(name string, modes ...channelMode) {
	p := s.newPeer(name, root, reference.DefaultHost)
	var lanes []*lane
	for i, mode := range modes {
		lanes = append(lanes, &lane{peer: p, number: uint16(1 + i), mode: mode})
	}
	p.Redial, s.clients, s.lanes = true, append(s.clients, p), append(s.lanes, lanes...)
	p.onReady = func() {
		for _, l := range lanes {
			l.state, l.asked = laneClosed, nil
		}
	}
	p.onEvent = func(e event) {
		if e.channel != 0 {
			s.take(lanes[e.channel-1], e)
			return
		}
		// The careless steps have two ways to lose a connection.
		code, _ := e.closing()
		p.require(code == 0 || code == codec.NotAllowed || code == codec.NotImplemented || s.faulty && code == codec.ConnectionForced, Answers, "it is sent %s", e)
	}
	p.beat()
	p.dial()
}

func (l *lane) ask(m codec.Method, noWait bool) {
	if !noWait {
		l.asked = append(l.asked, m)
	}
	l.send(l.number, m)
}

func (l *lane) open() {
	l.state, l.view, l.queues = laneOpen, view{transactional: l.mode == transactional}, map[string]string{}
	l.ask(&codec.ChannelOpen{}, false)
	switch l.mode {
	case confirming:
		l.ask(&codec.ConfirmSelect{}, false)
	case transactional:
		l.ask(&codec.TxSelect{}, false)
	}
}

func (s *scramble) perform(st step) {
	l := suite.At(s.lanes, st.Channel)
	if !l.connected() || l.state == laneClosing {
		return
	}
	if l.state == laneClosed {
		l.open()
	}
	s.consumers++
	v := &l.view
	v.queue, v.newConsumer = s.queueName(st.Queue), fmt.Sprint("c", s.consumers)
	v.exchange, v.other = suite.At(s.exchangeNames(), st.Exchange), suite.At(s.exchangeNames(), st.Number)
	switch st.Do {
	case wait:
		s.Run(s.UpTo(time.Second))
	case publishNative:
		s.meddle(st, v.queue)
	case publish:
		for _, m := range st.Messages {
			l.publish(l.number, s.letterFor(v.exchange, m))
		}
	case get:
		l.ask(&codec.BasicGet{Queue: v.queue, NoAck: st.NoAck}, false)
	case closeConnection:
		l.ready = false
		l.send(0, &codec.ConnectionClose{Code: codec.ReplySuccess})
	case drop:
		l.HangUp()
		l.dial()
	case deploy.Reset:
		l.giveUp("a step")
	default:
		l.call(s.method(st, *v), st.NoWait)
	}
}

// meddle has a native client create, purge or delete a queue, which may well be refused.
func (s *scramble) meddle(st step, queue string) {
	request := &durable.Manage{Operation: suite.At([]durable.Operation{durable.PurgeQueue, durable.DeleteQueue}, st.Number), Name: queue}
	if st.Multiple {
		request = &durable.Manage{Operation: durable.CreateQueue, Queue: durable.QueueConfig{Name: queue}}
	}
	s.meddling++
	s.native.Do(func() {
		s.native.Call(client.Call{Op: client.OpManage, Manage: request}, func(client.Result) { s.meddling-- })
	})
}

func (l *lane) call(method codec.Method, noWait bool) {
	switch m := method.(type) {
	case nil:
		return
	case *codec.BasicAck, *codec.BasicNack, *codec.BasicReject:
		l.view.tags, noWait = nil, true
	case *codec.BasicConsume:
		l.view.consumers = append(l.view.consumers, m.ConsumerTag)
		l.queues[m.ConsumerTag] = cmp.Or(l.queues[m.ConsumerTag], m.Queue)
	case *codec.QueueBind:
		l.view.unbinds = append(l.view.unbinds, &codec.QueueUnbind{Queue: m.Queue, Exchange: m.Exchange, RoutingKey: m.RoutingKey, Arguments: m.Arguments})
	case *codec.ExchangeBind:
		l.view.unbinds = append(l.view.unbinds, &codec.ExchangeUnbind{Destination: m.Destination, Source: m.Source, RoutingKey: m.RoutingKey, Arguments: m.Arguments})
	case *codec.QueueDeclare:
		noWait = m.NoWait
	case *codec.ChannelClose:
		l.state, noWait = laneClosing, false
	case *codec.QueueUnbind, *codec.ExchangeUnbind, *codec.BasicQos, *codec.BasicRecover, *codec.TxSelect, *codec.TxCommit, *codec.TxRollback:
		noWait = false
	}
	l.ask(method, noWait)
}

func (s *scramble) take(l *lane, e event) {
	switch m := e.Method.(type) {
	case *codec.BasicAck, *codec.BasicNack, *codec.BasicReturn, *codec.BasicCancel:
		return
	case *codec.BasicDeliver:
		l.view.tags = append(l.view.tags, m.DeliveryTag)
		s.delivered(l, l.queues[m.ConsumerTag], m.Redelivered, e)
		return
	case *codec.ChannelClose:
		// If the two closes have crossed, the client's own is still answered.
		l.asked = slices.DeleteFunc(l.asked, func(asked codec.Method) bool { return asked.ID() != m.ID() })
		if l.state == laneOpen {
			l.state = laneClosed
		}
		return
	case *codec.ChannelCloseOk:
		l.state = laneClosed
	}
	l.require(len(l.asked) > 0, Answers, "it is sent %s on channel %d, and has asked nothing", e, l.number)
	asked, answer := l.asked[0], e.ID()
	// An answer is numbered just after its method, or else ten later if it is to an exchange's unbind.
	l.require(answer.Class == asked.ID().Class && answer.Method-asked.ID().Method <= 11, Answers, "%s is answered by %s", describe(asked), e)
	l.asked = l.asked[1:]
	if m, ok := e.Method.(*codec.BasicGetOk); ok {
		l.view.tags = append(l.view.tags, m.DeliveryTag)
		s.delivered(l, asked.(*codec.BasicGet).Queue, m.Redelivered, e)
	}
}

func (s *scramble) delivered(l *lane, queue string, marked bool, e event) {
	deaths, _ := e.deaths()
	_, withCC := e.properties.Headers.Get("CC")
	sent := s.letterOf(l.name, e.body)
	err := sent.propertiesDiffer(e, withCC)
	l.require(err == nil, Routes, "%v", err)
	name := fmt.Sprintf("message %d in %q with the history %v", sent.Serial, queue, deaths)
	l.require(marked || !s.unmarked[name], Redelivers, "%s comes a second time, and is not marked as redelivered", name)
	s.unmarked[name] = s.unmarked[name] || !marked
}
