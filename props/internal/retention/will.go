package retention

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

var willFilter = []topic.Filter{{Pattern: "will/+"}}

// testator is a client that has a will.
type testator struct {
	*app
	will    message.Message
	started history.Time
	// ending says that it has been killed or asked to close. Closed says that Close has succeeded.
	connected, ending, killed, closed bool
	// published counts the times that the watcher has had the will.
	published int
}

func (r *run) makeWill(s step) {
	name := fmt.Sprint("t", len(r.testators))
	t := &testator{will: message.Message{Topic: "will/" + name, Payload: []byte(name), Retain: s.Node%3 > 0}, started: r.Now()}
	forbidden := r.plan.Secured && s.Topic == 1
	if forbidden {
		t.will.Topic = forbiddenTopic
	}
	config := r.Config.Client
	config.Will = &t.will
	t.app = r.startApp(name, writerUser, config)
	r.testators = append(r.testators, t)
	r.call(t.app, client.Call{Op: client.OpConnect}, func(err error) {
		t.connected = err == nil
		switch {
		case r.excusesRefusal(err), !forbidden && (err == nil || errors.Is(err, message.ErrLimit) && r.limited()):
		case !forbidden || !errors.Is(err, message.ErrDenied):
			r.trial.Failf(LastWill, name, "Connect, with a will on %q, returns the error %v", t.will.Topic, err)
		}
	})
}

func (r *run) end(t *testator, s step) {
	if !t.connected || t.ending {
		return
	}
	t.ending = true
	if s.Do == killClient {
		t.killed = true
		t.node.Stop([]deploy.Action{deploy.Crash, deploy.PowerOff}[s.Topic%2])
		return
	}
	r.call(t.app, client.Call{Op: client.OpClose}, func(err error) {
		t.closed = err == nil
		if err != nil && r.calmAt == 0 {
			r.trial.Failf(LastWill, t.Name(), "Close fails: %v", err)
		}
	})
}

// watchWills subscribes a client that has no faults of its own to every will.
func (r *run) watchWills(a *app) {
	r.open++
	a.Do(func() {
		a.Subscribe(client.Call{Filters: willFilter}, func(client.Result) { r.open-- }, func(d *client.Delivery) {
			if d.Event.Kind == 0 {
				r.judgeWill(&d.Message)
			}
		})
	})
}

func (r *run) judgeWill(m *message.Message) {
	i := slices.IndexFunc(r.testators, func(t *testator) bool { return t.will.Topic == m.Topic })
	if i < 0 || m.Text() != r.testators[i].will.Text() || r.plan.Secured && m.Sender != writerUser {
		r.trial.Failf(LastWill, "", "a will on %q comes that nobody made", m.Topic)
		return
	}
	t := r.testators[i]
	t.published++
	switch {
	case t.troubled: // The broker may have taken it for dead, and more than once.
	case t.closed:
		r.trial.Failf(LastWill, t.Name(), "the will is published after a clean Close")
	case t.connected && !t.ending:
		r.trial.Failf(LastWill, t.Name(), "the will of a healthy client is published")
	case t.published > 1:
		r.trial.Failf(LastWill, t.Name(), "the will is published twice")
	}
}

// judgeWills requires the will of each client that was killed. A will that is not retained is
// a live message, which the watcher may miss when the broker fails.
func (r *run) judgeWills() {
	for _, t := range r.testators {
		mayBeLost := r.forgottenSince(t.started) || r.diskFault || r.limited() || !t.will.Retain && r.calmAt > 0
		if t.killed && t.published == 0 && !mayBeLost {
			r.trial.Failf(LastWill, t.Name(), "the client was killed, and its will has not been published")
		}
	}
}
