package amqp

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
)

// fault is a difference between the broker and the model.
type fault struct {
	promise, who string
	err          error
}

// disagreement gives the model all that has come and that it permits by now, and returns
// the first difference that is left.
func (s *script) disagreement() (first *fault) {
	s.news = false
	for progress := true; progress; {
		progress, first = false, nil
		for _, l := range s.lines {
			for len(l.inbox) > 0 {
				if promise, err := s.absorb(l, l.inbox[0]); err != nil {
					first = &fault{promise, l.name, err}
					break
				}
				l.inbox, progress = l.inbox[1:], true
			}
		}
	}
	if first != nil {
		return first
	}
	for _, l := range s.lines {
		if l.model != nil && len(l.model.Owed) > 0 {
			owed := l.model.Owed[0].Method
			return &fault{promiseOf(owed), l.name, fmt.Errorf("it is not sent %s on channel %d", describe(owed), l.number)}
		}
	}
	if err := s.model.CheckIdle(); err != nil {
		return &fault{Prefetch, "", err}
	}
	if err := s.compareLive(); err != nil {
		return &fault{Routes, s.native.Name(), err}
	}
	return nil
}

// promiseOf returns the promise that a missing or a needless method breaks.
func promiseOf(m codec.Method) string {
	switch m.(type) {
	case *codec.BasicAck, *codec.BasicNack:
		return Confirms
	case *codec.BasicReturn:
		return Routes
	}
	return Answers
}

// promiseBehind returns the promise that a wrong delivery breaks.
func promiseBehind(err error) string {
	switch {
	case errors.Is(err, reference.ErrFlag):
		return Redelivers
	case errors.Is(err, reference.ErrPrefetch):
		return Prefetch
	case errors.Is(err, errHistory):
		return DeadLetters
	}
	return Routes
}

func (s *script) shown(l *line, e event) reference.Shown {
	if e.body == nil {
		return reference.Shown{}
	}
	sent := s.letterOf(l.name, e.body)
	return reference.Shown{Serial: sent.Serial, Differs: func(want reference.Message) error { return sent.differs(e, want) }}
}

func (s *script) absorb(l *line, e event) (promise string, err error) {
	owed := l.model.Owed
	if m, ok := e.Method.(*codec.BasicDeliver); ok {
		early := func(reply reference.Reply) bool {
			return reflect.DeepEqual(reply.Method, &codec.BasicConsumeOk{ConsumerTag: m.ConsumerTag})
		}
		if slices.ContainsFunc(owed, early) {
			return Answers, fmt.Errorf("%s comes before its consumer is confirmed", e)
		}
		err = l.model.Deliver(m, s.shown(l, e))
		return promiseBehind(err), err
	}
	got, shown := withoutText(e.Method), s.shown(l, e)
	i := slices.IndexFunc(owed, func(reply reference.Reply) bool {
		return reflect.DeepEqual(reply.Method, got) && (reply.Message == nil || reply.Message.Serial == shown.Serial)
	})
	switch {
	case i < 0 && len(owed) == 0:
		return promiseOf(e.Method), fmt.Errorf("it is sent %s on channel %d, and is owed nothing", e, l.number)
	case i < 0:
		return promiseOf(e.Method), fmt.Errorf("it is sent %s on channel %d, and is owed %s", e, l.number, describe(owed[0].Method))
	case i > 0 && owed[i-1].Message != nil:
		return Confirms, fmt.Errorf("%s overtakes the return of message %d", e, owed[i-1].Message.Serial)
	case owed[i].Message != nil:
		if err := shown.Differs(*owed[i].Message); err != nil {
			return Routes, err
		}
	}
	l.model.Owed = slices.Delete(owed, i, i+1)
	return "", nil
}

// withoutText returns a method as the model words it.
func withoutText(method codec.Method) codec.Method {
	switch m := method.(type) {
	case *codec.ChannelClose:
		return &codec.ChannelClose{Code: m.Code, Cause: m.Cause}
	case *codec.ConnectionClose:
		return &codec.ConnectionClose{Code: m.Code, Cause: m.Cause}
	case *codec.BasicReturn:
		return &codec.BasicReturn{Code: m.Code, Exchange: m.Exchange, RoutingKey: m.RoutingKey}
	}
	return method
}
