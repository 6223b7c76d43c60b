package requests

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

// responder is a subscription that answers each request with the request's own text.
type responder struct {
	app   *app
	topic string
	id    client.CallID
	// It is in effect all through surely, and at no time outside possibly.
	surely, possibly history.Span
	taken            map[string]bool
}

func (r *run) serve(a *app, name string) {
	s := &responder{
		app: a, topic: name, taken: map[string]bool{},
		surely: history.Span{Begin: history.Never, End: history.Never}, possibly: history.Span{Begin: r.Now(), End: history.Never},
	}
	r.responders = append(r.responders, s)
	a.Do(func() {
		s.id = a.Subscribe(client.Call{Group: r.group, Filters: []topic.Filter{{Pattern: name}}}, func(result client.Result) {
			if result.Err == nil {
				s.surely.Begin = r.Now()
			}
		}, func(d *client.Delivery) {
			if d.Event.Kind == 0 {
				r.answer(s, &d.Message)
			}
		})
	})
}

func (r *run) answer(s *responder, m *message.Message) {
	if s.taken[m.Text()] {
		r.trial.Failf(guarantee.Once, s.app.Name(), "request %s comes twice", m.Text())
	}
	r.judgeArrival(s, m)
	s.taken[m.Text()] = true
	reply := &message.Message{Topic: m.ReplyTo, CorrelationID: m.CorrelationID, Payload: []byte("re " + m.Text())}
	s.app.Publish(reply, func(_ uint64, err error) {
		if err != nil {
			r.trial.Failf(Answered, s.app.Name(), "a reply cannot be published: %v", err)
		}
	})
}

func (r *run) takenBy(text string) *responder {
	if i := slices.IndexFunc(r.responders, func(s *responder) bool { return s.taken[text] }); i >= 0 {
		return r.responders[i]
	}
	return nil
}

// judgeArrival checks that a responder may be handed a request now.
func (r *run) judgeArrival(s *responder, m *message.Message) {
	switch x := r.exchanges[m.Text()]; {
	case x.withdrawn:
		r.trial.Failf(Answered, s.app.Name(), "request %s comes after its caller was told that it had not been sent", x.text)
	case r.Now() >= x.deadline:
		r.trial.Failf(guarantee.NeverLate, s.app.Name(), "request %s comes %v after its deadline", x.text, r.Now()-x.deadline)
	case r.group != "" && r.takenBy(x.text) != nil:
		r.trial.Failf(guarantee.OneMember, s.app.Name(), "request %s comes to two members of a group", x.text)
	}
}

func (r *run) leave(a *app) {
	i := slices.IndexFunc(r.responders, func(s *responder) bool { return s.app == a && s.id != 0 && s.surely.End == history.Never })
	if i < 0 {
		return
	}
	s := r.responders[i]
	s.surely.End = r.Now()
	a.Do(func() {
		a.Call(client.Call{Op: client.OpUnsubscribe, Subscription: s.id}, func(client.Result) { s.possibly.End = r.Now() + promptly })
	})
}

// exchange is one request.
type exchange struct {
	history.Span
	topic, text string
	// misfit says that it breaks a schema, and hasty that its caller gives up at once.
	misfit, hasty bool
	// deadline is when it expires, or Never. Withdrawn says that its caller was told that it had not been sent.
	deadline  history.Time
	withdrawn bool
}

func (r *run) request(a *app, s step) {
	r.made, r.open = r.made+1, r.open+1
	x := &exchange{Span: history.Span{Begin: r.Now()}, deadline: history.Never, topic: suite.At(topics, s.Topic), text: fmt.Sprint(r.made), hasty: s.For > 0}
	if s.Misfit && x.topic == checkedTopic {
		x.text, x.misfit = "not "+x.text, true
	}
	r.exchanges[x.text] = x
	a.Do(func() {
		m := &message.Message{Topic: x.topic, Payload: []byte(x.text)}
		if x.hasty && !s.NoDeadline {
			m.Expiry, x.deadline = s.For.Duration(), r.Now()+s.For.Duration()
		}
		id := a.Call(client.Call{Op: client.OpRequest, Message: m}, func(result client.Result) {
			r.open, x.End = r.open-1, r.Now()
			x.withdrawn = errors.Is(result.Err, client.ErrCanceled) && !errors.Is(result.Err, durable.ErrInDoubt)
			if x.withdrawn && r.takenBy(x.text) != nil {
				r.trial.Failf(Answered, a.Name(), "request %s is said not to have been sent, and a responder has it", x.text)
			}
			if due := r.judge(x, result); due != "" {
				r.trial.Failf(Answered, a.Name(), "request %s on %q returns the error %v, and should %s", x.text, x.topic, result.Err, due)
			}
		})
		a.After(cmp.Or(s.For.Duration(), promptly), func() { a.Model.Cancel(a.Now(), id) })
	})
}

// judge returns what the request should have done instead, or nothing.
func (r *run) judge(x *exchange, result client.Result) (due string) {
	anyResponder := func(is func(*responder) bool) bool {
		return slices.ContainsFunc(r.responders, func(s *responder) bool { return s.topic == x.topic && is(s) })
	}
	var (
		taken = anyResponder(func(s *responder) bool { return s.taken[x.text] })
		// A member of a group that comes or goes meanwhile may take the request with it.
		unsteady = r.group != "" && anyResponder(func(s *responder) bool { return s.possibly.Overlaps(x.Span) && s.surely.End <= x.End })
		served   = !unsteady && anyResponder(func(s *responder) bool { return s.surely.Begin < x.Begin && s.surely.End > x.End })
		mayServe = anyResponder(func(s *responder) bool { return s.possibly.Overlaps(x.Span) })
		canceled = errors.Is(result.Err, client.ErrCanceled)
	)
	switch {
	case x.misfit && taken:
		return "have reached no responder, since it breaks the schema"
	case result.Err == nil && (!taken || result.Reply.Text() != "re "+x.text):
		return "not have the reply " + result.Reply.Text()
	// A request is a live message, and the live suites judge what a fault may do to one.
	case result.Err == nil, canceled && x.hasty, slices.ContainsFunc(r.troubled, x.Overlaps):
		return ""
	case x.misfit != errors.Is(result.Err, durable.ErrSchema):
		return "fail for its schema exactly if it breaks it"
	case x.misfit:
		return ""
	case served:
		return "have had a reply"
	case errors.Is(result.Err, message.ErrNoResponder) && !taken, canceled && (mayServe || x.topic == checkedTopic):
		return ""
	default:
		return "fail at once exactly if it reaches no responder"
	}
}
