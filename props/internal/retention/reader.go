package retention

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
)

// subscription judges each message as its reader takes it.
type subscription struct {
	run     *run
	app     *app
	id      client.CallID
	filters []topic.Filter
	// wantsValues is false for one that opts out and for a member of a group.
	wantsValues, member bool
	pause               time.Duration
	// changing says that a call on it is in progress, and busy that its reader is pausing.
	changing, busy, interrupted bool
	// topics has those that the filters match.
	topics map[string]*followed
}

// followed is what a subscription has had on one topic since its filters began to match it.
type followed struct {
	// joined is the call that made them match.
	joined *history.Span
	// last is the newest retained message, and plain the newest of the others.
	last, plain *write
	gap         bool
	// cost is that of the value that it was given.
	cost int
}

func (r *run) subscribe(a *app, st step) *subscription {
	s := &subscription{
		run: r, app: a, wantsValues: !st.OptOut && !st.Member, member: st.Member, pause: min(st.For.Duration(), longestPause),
		filters: []topic.Filter{{Pattern: suite.At(filters, st.Topic)}}, topics: map[string]*followed{}, changing: true, busy: true,
	}
	r.subscriptions = append(r.subscriptions, s)
	call := client.Call{Op: client.OpSubscribe, Filters: s.filters, Overflow: st.Overflow, QueueBytes: int(st.QueueBytes), NoRetained: st.OptOut}
	if st.Member {
		call.Group, call.Overflow = "group", message.Block
	}
	s.start(call)
	return s
}

func (s *subscription) change(filter topic.Filter) {
	switch has := slices.Contains(s.filters, filter); {
	case s.changing || has && (s.member || len(s.filters) == 1):
	case has:
		s.filters = slices.DeleteFunc(slices.Clone(s.filters), func(f topic.Filter) bool { return f == filter })
		s.start(client.Call{Op: client.OpRemoveFilters, Subscription: s.id, Filters: []topic.Filter{filter}})
	default:
		s.filters = append(slices.Clone(s.filters), filter)
		s.start(client.Call{Op: client.OpAddFilters, Subscription: s.id, Filters: []topic.Filter{filter}})
	}
}

// start makes a call that gives the subscription its filters.
func (s *subscription) start(call client.Call) {
	r := s.run
	s.changing = true
	r.open++
	s.app.Do(func() {
		span := &history.Span{Begin: r.Now(), End: history.Never}
		for _, name := range topics {
			if !topic.AnyMatches(s.filters, name) || r.plan.Secured && name == secretTopic {
				delete(s.topics, name)
			} else if s.topics[name] == nil {
				s.topics[name] = &followed{joined: span}
			}
		}
		s.app.Call(call, func(result client.Result) {
			if result.Err != nil {
				s.failf(LastValue, "a call on a subscription fails: %v", result.Err)
			}
			r.open--
			span.End, s.changing = r.Now(), false
			if call.Op == client.OpSubscribe {
				s.id, s.busy = result.Call, false
				s.app.Watch(s.id, s.read)
				s.read()
			}
		})
	})
}

func (s *subscription) failf(name, format string, args ...any) {
	s.run.trial.Failf(name, s.app.Name(), format, args...)
}

func (s *subscription) read() {
	var delivery client.Delivery
	for !s.busy && s.app.Model.Next(s.app.Now(), s.id, &delivery) == nil {
		switch event := delivery.Event; {
		case event.Kind == 0:
			s.judge(&delivery.Message)
		case event.Kind != message.Gap:
			s.interrupted = true
		case s.topics[event.Topic] != nil:
			s.topics[event.Topic].gap = true
		}
		if s.pause > 0 {
			s.busy = true
			s.app.After(s.pause, func() {
				s.busy = false
				s.read()
			})
		}
	}
}

func (s *subscription) judge(m *message.Message) {
	r, t := s.run, s.topics[m.Topic]
	serial, err := strconv.Atoi(m.Attributes[serialKey])
	if err != nil || serial >= len(r.writes) || t == nil {
		s.failf(LastValue, "a message on %q comes that was not published, does not match or may not be read", m.Topic)
		return
	}
	w := r.writes[serial]
	switch {
	case w.topic != m.Topic || w.retains != m.Retain || !bytes.Equal(m.Payload, w.payload()) || w.refused || w.misfit:
		s.failf(LastValue, "message %d comes, which was refused or has been changed", serial)
	case w.expiry > 0 && r.Now() >= w.Begin+w.expiry:
		s.failf(guarantee.NeverLate, "message %d comes %v after its expiry", serial, r.Now()-w.Begin-w.expiry)
	case m.Retained && (!s.wantsValues || !w.retains || w.clears):
		s.failf(LastValue, "message %d comes as a value, and should not", serial)
	case m.Retained:
		s.judgeValue(t, w)
		t.cost = (&wire.Value{Topic: m.Topic, Record: wire.Record{Headers: wire.AppendHeaders(nil, m), Payload: m.Payload}}).Cost()
	case t.last == nil && t.plain == nil && s.owedValue(m.Topic) && s.undisturbed():
		s.failf(LastValue, "live message %d comes ahead of the value of %q", serial, m.Topic)
	}
	if w.retains {
		s.judgeSuccession(t, w)
		t.last = w
	} else {
		t.plain = w
	}
}

// undisturbed reports whether nothing excuses a value that is late.
func (s *subscription) undisturbed() bool { return !s.interrupted && !s.run.diskFault }

func (s *subscription) owedValue(name string) bool {
	return s.wantsValues && s.run.hasValue(name, *s.topics[name].joined)
}

func (s *subscription) judgeValue(t *followed, w *write) {
	switch before := s.run.candidates(w.topic, *t.joined)[0]; {
	case before != nil && w.serial < before.serial:
		s.failf(LastValue, "value %d comes, though %d had replaced it before the filter was added", w.serial, before.serial)
	case (t.last != nil || t.plain != nil) && s.undisturbed():
		s.failf(LastValue, "value %d comes after other messages on %q", w.serial, w.topic)
	case t.plain != nil && t.plain.Begin > w.End:
		s.failf(LastValue, "value %d comes after the newer plain message %d", w.serial, t.plain.serial)
	}
}

// judgeSuccession compares a retained message with the topic's last.
func (s *subscription) judgeSuccession(t *followed, w *write) {
	r := s.run
	if t.last == nil || s.member || r.mayRepeat(w) {
		return
	}
	if w.serial <= t.last.serial {
		s.failf(LastValue, "retained message %d comes after %d on %q", w.serial, t.last.serial, w.topic)
		return
	}
	for _, between := range r.writes[t.last.serial+1 : w.serial] {
		owed := s.wantsValues && t.cost > 0 || between.Begin > t.joined.End
		if between.topic == w.topic && between.retains && between.confirmed && owed && !t.gap && !s.interrupted {
			s.failf(LastValue, "retained message %d is missing between %d and %d, with no gap", between.serial, t.last.serial, w.serial)
		}
	}
}

// judgeEnd requires each topic's last value, even after an interruption. Only a gap, or a
// newer plain message, stands in for it.
func (s *subscription) judgeEnd() {
	r := s.run
	now := history.Span{Begin: r.Now(), End: r.Now()}
	for _, name := range topics {
		t := s.topics[name]
		if t == nil || !s.wantsValues {
			continue
		}
		if t.cost == 0 && s.owedValue(name) && s.undisturbed() {
			s.failf(LastValue, "the value of %q has not come", name)
		}
		if !r.hasValue(name, now) || t.gap {
			continue
		}
		value := r.candidates(name, now)[0]
		outdated := slices.ContainsFunc(r.writes[value.serial:], func(w *write) bool { return w.topic == name && !w.retains }) || t.plain != nil && t.plain.End > value.Begin
		if (t.last == nil || t.last.serial < value.serial) && (s.undisturbed() || !outdated) {
			s.failf(LastValue, "the subscription has not had %d, the last value of %q", value.serial, name)
		}
	}
}
