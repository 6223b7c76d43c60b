package live

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// app is the code that uses one incarnation of a client: a caller for each step,
// one publisher, and a reader for each subscription.
type app struct {
	*deploy.Client
	run    *run
	record *history.Client

	readers []*reader
	bursts  []*burst
	topics  []string
	// early is how many of topics it used before a broker had told it the limit.
	early   int
	closing bool
	// brokerAway says that the last event about the broker was an interruption.
	brokerAway bool
}

// ops holds the call that each action makes.
var ops = map[deploy.Action]client.Op{
	Register: client.OpRegister, Unregister: client.OpUnregister, Lookup: client.OpLookup, Flush: client.OpFlush, Close: client.OpClose,
	Subscribe: client.OpSubscribe, AddFilter: client.OpAddFilters, RemoveFilter: client.OpRemoveFilters, Unsubscribe: client.OpUnsubscribe,
}

func (r *run) startApp(number int) {
	n, config := r.node(number), r.Config.Client
	config.Name = fmt.Sprintf("c%d%s", number, strings.Repeat("'", n.incarnations))
	if r.plan.Settings.Advertises {
		config.Advertise = n.Host.Address(0)
	}
	old := slices.Contains(r.plan.Old, number)
	if old {
		makeOld(&config)
	}
	a := &app{Client: r.NewClient(config), run: r}
	a.record = &history.Client{ID: a.Model.ID(), Name: config.Name, Host: n.Host.Name(), Old: old, Lifetime: history.Span{Begin: r.trial.Now(), End: history.Never}}
	a.OnEvent = func(event message.Event) {
		if event.Peer == 0 && (event.Kind == message.Interrupted || event.Kind == message.Resumed) {
			a.judgeBrokerEvent(event)
		}
		if event.Kind == message.Interrupted || event.Kind == message.Resumed {
			a.record.Events = append(a.record.Events, history.Seen{At: r.trial.Now(), Event: event})
		}
	}
	if picture := r.trial.Picture(); picture != nil {
		picture.Alias(a.record.ID.String(), config.Name)
	}
	a.Start(n.Node)
	n.app, n.incarnations = a, n.incarnations+1
	r.apps, r.history.Clients = append(r.apps, a), append(r.history.Clients, a.record)
}

// judgeBrokerEvent checks that an interruption is reported once, and ends only after it has begun.
func (a *app) judgeBrokerEvent(event message.Event) {
	away := event.Kind == message.Interrupted
	if away == a.brokerAway {
		a.run.trial.Failf(guarantee.Recovers, a.record.Name, "%s is told out of turn: %v", a.record.Name, event)
	}
	a.brokerAway = away
}

func (a *app) ended(at history.Time) {
	a.record.Lifetime.End = at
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
	a.perform(&steps[0], func() { a.Do(func() { a.performInTurn(steps[1:], returned) }) })
}

func (a *app) perform(step *Step, returned func()) {
	for _, name := range step.topics() {
		if slices.Contains(a.topics, name) {
			continue
		}
		a.topics = append(a.topics, name)
		if a.Model.Terms().Topics != a.run.history.Terms.Topics {
			a.early++
		}
	}
	call := client.Call{Op: ops[step.Do], Topic: step.Topic, Filters: topicFilters(step.Filters)}
	switch step.Do {
	case Publish:
		a.enqueue(&burst{step: step, left: 1 + step.More, returned: returned})
	case Register, Unregister, Flush:
		a.call(call, step, returned)
	case Lookup:
		call.Limit = maxSteps
		a.call(call, step, returned)
	case Close:
		a.close(step, returned)
	case Subscribe:
		a.subscribe(call, step, returned)
	default:
		a.changeSubscription(call, step, returned)
	}
}

// timeout returns how long the step's call may take.
func (s *Step) timeout() time.Duration { return cmp.Or(s.For.Duration(), 20*time.Second) }

// call makes a call, records it, and cancels it when the step's time is up.
func (a *app) call(call client.Call, step *Step, returned func()) (client.CallID, *history.Call) {
	record := a.record.BeginCall(call, a.run.trial.Now())
	a.note(record)
	id := a.Call(call, func(result client.Result) {
		record.Finish(result, a.run.trial.Now())
		a.note(record)
		a.judgeCall(call, record, result.Err)
		returned()
	})
	a.After(step.timeout(), func() {
		record.CutShort = record.Outcome == history.Pending
		a.Model.Cancel(a.Now(), id)
	})
	return id, record
}

func (a *app) close(step *Step, returned func()) {
	if a.closing {
		returned()
		return
	}
	a.closing = true
	a.stopReading(a.run.trial.Now())
	a.call(client.Call{Op: client.OpClose}, step, func() {
		a.ended(a.run.trial.Now())
		returned()
	})
}
