package amqp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/props/internal/amqp/reference"
)

// caller is a client that waits for each answer, on channel 1.
type caller struct {
	*peer
	inbox []event
}

func (r *run) newCaller(name, user, host string) *caller {
	r.callers++
	c := &caller{peer: r.newPeer(fmt.Sprint(name, r.callers), user, host)}
	c.onEvent = func(e event) { c.inbox = append(c.inbox, e) }
	return c
}

func (r *run) connect(name, user string) *caller {
	return r.newCaller(name, user, reference.DefaultHost).open()
}

func (c *caller) open() *caller {
	c.Redial = true
	c.dial()
	c.run.await(c.name, "it cannot connect", c.connected)
	c.Redial, c.inbox = false, nil
	c.do(&codec.ChannelOpen{})
	return c
}

// next waits for an event that passes a test, and takes it.
func (c *caller) next(what string, wanted func(event) bool) event {
	const patience = 5 * time.Second
	c.require(c.run.RunUntil(patience, func() bool { return slices.ContainsFunc(c.inbox, wanted) }), Answers, "it is not sent %s, but only %v", what, c.inbox)
	i := slices.IndexFunc(c.inbox, wanted)
	e := c.inbox[i]
	c.inbox = slices.Delete(c.inbox, i, i+1)
	return e
}

// expect waits for a method of one type.
func expect[M codec.Method](c *caller) (M, event) {
	var zero M
	e := c.next(zero.ID().String(), func(e event) bool { return e.ID() == zero.ID() })
	return e.Method.(M), e
}

// closing returns the code and the text of a close, or zero.
func (e event) closing() (codec.Code, string) {
	switch m := e.Method.(type) {
	case *codec.ChannelClose:
		return m.Code, m.Text
	case *codec.ConnectionClose:
		return m.Code, m.Text
	}
	return 0, ""
}

// ask returns a method's answer, which may be a close. It then opens what was closed.
func (c *caller) ask(m codec.Method) event {
	c.send(1, m)
	e := c.next("an answer to "+describe(m), func(e event) bool {
		switch e.Method.(type) {
		case *codec.BasicDeliver, *codec.BasicReturn, *codec.BasicAck, *codec.BasicNack, *codec.BasicCancel:
			return false
		}
		return true
	})
	c.reopenAfter(e)
	return e
}

func (c *caller) reopenAfter(e event) {
	switch e.Method.(type) {
	case *codec.ChannelClose:
		c.do(&codec.ChannelOpen{})
	case *codec.ConnectionClose:
		c.run.await(c.name, "its connection stays open after a close", func() bool { return !c.Open() })
		c.open()
	}
}

func (c *caller) succeeds(m codec.Method) bool {
	code, _ := c.ask(m).closing()
	return code == 0
}

// do calls methods that must succeed, and returns the last answer.
func (c *caller) do(methods ...codec.Method) (e event) {
	for _, m := range methods {
		e = c.ask(m)
		code, _ := e.closing()
		c.require(code == 0, Answers, "%s is answered by %s", describe(m), e)
	}
	return e
}

// refused calls a method that must fail with a code, and with a text that has a phrase.
func (c *caller) refused(m codec.Method, code codec.Code, phrase string) {
	e := c.ask(m)
	got, text := e.closing()
	c.require(got == code && strings.Contains(text, phrase), Answers, "%s is answered by %s, and not by %d with %q", describe(m), e, code, phrase)
}

// closedWith waits for a close that has a code, and a text that has a phrase.
func (c *caller) closedWith(code codec.Code, phrase string) {
	e := c.next("a close with "+code.String(), func(e event) bool {
		got, _ := e.closing()
		return got != 0
	})
	got, text := e.closing()
	c.require(got == code && strings.Contains(text, phrase), Answers, "it is sent %s, and not %d with %q", e, code, phrase)
	c.reopenAfter(e)
}

// post publishes a message, after the given changes to its properties.
func (c *caller) post(m reference.Message, changes ...func(*codec.Properties)) *letter {
	l := c.run.newLetter(m, 0, false)
	for _, change := range changes {
		change(&l.properties)
	}
	c.publish(1, l)
	return l
}

// count returns how many messages wait in a queue, once all is quiet.
func (c *caller) count(queue string) int {
	c.run.Run(calm)
	return int(c.do(&codec.QueueDeclare{Queue: queue, Passive: true}).Method.(*codec.QueueDeclareOk).Messages)
}

// takeAll empties a queue, once all is quiet.
func (c *caller) takeAll(queue string) (messages []event) {
	c.run.Run(calm)
	for e := c.do(&codec.BasicGet{Queue: queue, NoAck: true}); e.body != nil; e = c.do(&codec.BasicGet{Queue: queue, NoAck: true}) {
		messages = append(messages, e)
	}
	return messages
}

// holds requires a queue to have just the given messages, and takes them.
func (c *caller) holds(queue, promise string, want ...*letter) []event {
	got := c.takeAll(queue)
	same := slices.EqualFunc(got, want, func(e event, l *letter) bool { return string(e.body) == string(l.body) })
	c.require(same, promise, "%q has %v, where %d messages are due", queue, got, len(want))
	return got
}
