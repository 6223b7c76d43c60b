package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/props/scribe"
	"example.com/tandem/sim/world"
)

const (
	// patience is the deadline of a call whose step gives none.
	patience = 20 * time.Second
	// redial leaves time for a handshake within the broker's grace.
	redial = 250 * time.Millisecond
)

// app is the code that uses a client: a caller for each step, one publisher,
// and a reader for each subscription.
type app struct {
	run     *run
	process *world.Process
	model   *client.Client
	record  *history.Client

	calls   map[client.CallID]*pendingCall
	readers []*reader
	bursts  []*burst
	topics  []string
	closing bool
}

type pendingCall struct {
	record   *history.Call
	returned func()
}

func (r *run) startApp(number int, n *node) *app {
	s, config := r.plan.Settings, client.DefaultConfig()
	for _, host := range r.broker.hosts {
		config.Brokers = append(config.Brokers, host.Address(brokerPort))
	}
	config.Name = fmt.Sprintf("c%d%s", number, strings.Repeat("'", n.runs-1))
	config.Seed, config.Redial, config.Marks = r.world.Rand().Uint64(), redial, cmp.Or(s.Marks, config.Marks)
	config.BatchBytes, config.UplinkBytes = cmp.Or(s.RunBytes, config.BatchBytes), max(2, cmp.Or(s.UplinkBytes, config.UplinkBytes))
	if s.FixedPort {
		config.Listen = "tcp://0.0.0.0:7000"
	}
	if r.hooks.ClientConfig != nil {
		r.hooks.ClientConfig(number, &config)
	}
	model, err := client.New(config)
	if err != nil {
		panic(err)
	}
	a := &app{run: r, model: model, calls: map[client.CallID]*pendingCall{}}
	a.record = &history.Client{ID: model.ID(), Name: config.Name, Host: n.host.Name(), Life: history.Span{Begin: r.now(), End: history.Never}}
	r.history.Clients = append(r.history.Clients, a.record)
	if picture := r.trial.Picture(); picture != nil {
		picture.Alias(model.ID().String(), config.Name)
	}
	a.process = r.start(number, n.host, world.Program{Machine: model, Name: config.Name, Notify: a.notified})
	return a
}

func (a *app) alive() bool { return a.record.Life.End == history.Never }

func (a *app) ended(at history.Time) {
	a.record.Life.End = at
	a.stopReading(at)
}

func (a *app) stopReading(at history.Time) {
	for _, sub := range a.record.Subscriptions {
		sub.Ended = min(sub.Ended, at)
	}
}

// note shows something in a replay. It costs nothing in a sweep.
func (a *app) note(what fmt.Stringer) {
	if a.run.trial.Picture() != nil {
		a.run.trial.Notef(a.record.Name, "%v", what)
	}
}

func (a *app) performInTurn(steps []Step, returned func()) {
	if len(steps) == 0 {
		returned()
		return
	}
	a.perform(&steps[0], func() { a.process.Do(func() { a.performInTurn(steps[1:], returned) }) })
}

func (a *app) perform(step *Step, returned func()) {
	call := client.Call{Topic: step.Topic, Filters: step.filters()}
	switch step.Do {
	case Publish:
		a.remember(step.Topic)
		a.enqueue(step, returned)
	case Register:
		a.remember(step.Topic)
		a.call(client.OpRegister, call, step, returned)
	case Unregister:
		a.call(client.OpUnregister, call, step, returned)
	case Lookup:
		call.Limit = maxSteps
		a.call(client.OpLookup, call, step, returned)
	case Flush:
		a.call(client.OpFlush, call, step, returned)
	case Close:
		a.close(step, returned)
	case Subscribe:
		a.subscribe(call, step, returned)
	default:
		a.changeSubscription(call, step, returned)
	}
}

func (a *app) remember(name string) {
	if !slices.Contains(a.topics, name) {
		a.topics = append(a.topics, name)
	}
}

func (a *app) call(op client.Op, call client.Call, step *Step, returned func()) (client.CallID, *history.Call) {
	call.Op = op
	record := scribe.Begin(a.record, call, a.run.now())
	a.note(record)
	id := a.model.Start(a.process.Now(), call)
	a.calls[id] = &pendingCall{record: record, returned: returned}
	a.process.After(step.For.or(patience), func() {
		record.CutShort = record.Outcome == history.Pending
		a.model.Cancel(a.process.Now(), id)
	})
	return id, record
}

func (a *app) close(step *Step, returned func()) {
	if a.closing {
		returned()
		return
	}
	a.closing = true
	a.stopReading(a.run.now())
	a.call(client.OpClose, client.Call{}, step, func() {
		a.ended(a.run.now())
		returned()
		// The driver lingers for the last writes, but the port is free at once.
		a.process.Exit()
	})
}

func (a *app) notified(token uint64) {
	switch token {
	case client.TokenResults:
		a.takeResults()
	case client.TokenEvents:
		for event, ok := a.model.PollEvent(); ok; event, ok = a.model.PollEvent() {
			if event.Kind == message.Interrupted || event.Kind == message.Resumed {
				a.record.Events = append(a.record.Events, history.Seen{At: a.run.now(), Event: event})
			}
		}
	case client.TokenPublish:
		a.publish()
	default:
		if i := slices.IndexFunc(a.readers, func(r *reader) bool { return r.id == token }); i >= 0 {
			a.readers[i].read()
		}
	}
}

func (a *app) takeResults() {
	for result, ok := a.model.PollResult(); ok; result, ok = a.model.PollResult() {
		if call := a.calls[result.Call]; call != nil {
			delete(a.calls, result.Call)
			scribe.End(call.record, result, a.run.now())
			a.note(call.record)
			call.returned()
		}
	}
}

// hurry ends all slowness, for the calm phase.
func (a *app) hurry() {
	for _, r := range a.readers {
		r.wake()
	}
}
