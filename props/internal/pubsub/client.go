package pubsub

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/raw"
)

const (
	// probeEvery is how often a client makes a call to learn that its broker is alive, as HTTP/2 would
	// ping. It bears a silent one for patience.
	probeEvery = time.Second
	patience   = 3 * probeEvery
)

var broken = &api.Answer{Error: api.Error{Code: api.Unavailable, Text: "the connection has ended"}}

// client stands for the adapter and a program behind it. It connects again whenever its connection ends.
type client struct {
	*raw.Stream
	run     *run
	name    string
	stopped bool
	// deaf has the client pass on nothing that a stream brings.
	deaf bool

	lastID uint64
	calls  map[uint64]openCall
	// onOpen may be nil.
	onOpen func()
}

type openCall struct {
	stream bool
	answer func(*api.Answer)
}

func (r *run) newClient(role, user string, member uint) *client {
	r.hosts++
	name := fmt.Sprint(role, r.hosts)
	c := &client{Stream: raw.StartStream(r.Deployment, name, user), run: r, name: name, calls: map[uint64]openCall{}}
	c.Redial, c.OnData = true, c.read
	c.OnClose = func(string) { c.failCalls() }
	c.OnOpen = func() {
		if c.onOpen != nil {
			c.onOpen()
		}
	}
	c.Connect(raw.Addresses(r.Deployment, machine.PubSub, member)...)
	r.After(probeEvery, c.probe)
	return c
}

func (c *client) probe() {
	if c.stopped {
		return
	}
	if c.Open() && c.run.Now()-c.Heard > patience {
		c.reconnect()
	}
	c.call(&api.Call{Method: api.ListSchemas, Name: "projects/probe"}, func(*api.Answer) {})
	c.run.After(probeEvery, c.probe)
}

func (c *client) reconnect() {
	c.GiveUp()
	c.failCalls()
}

func (c *client) stop() {
	c.stopped = true
	c.HangUp()
}

func (c *client) failCalls() {
	calls := c.calls
	c.calls = map[uint64]openCall{}
	for _, id := range slices.Sorted(maps.Keys(calls)) {
		calls[id].answer(broken)
	}
}

// call gives a function each answer, which may be at once if there is no connection.
func (c *client) call(call *api.Call, answer func(*api.Answer)) {
	if !c.Open() {
		answer(broken)
		return
	}
	c.lastID++
	call.ID, c.calls[c.lastID] = c.lastID, openCall{stream: call.Method == api.StreamingPull, answer: answer}
	c.send(call)
}

func (c *client) send(call *api.Call) { c.Send(api.AppendCall(nil, call)) }

func (c *client) read(unused []byte) int {
	size := api.FrameBytes(unused)
	if size > len(unused) {
		return 0
	}
	answer := new(api.Answer)
	err := api.DecodeAnswer(slices.Clone(unused[:size]), answer)
	call, open := c.calls[answer.ID]
	c.run.require(err == nil && open, Dialogue, c.name, "it is sent %+v, which answers no call: %v", answer, err)
	if !call.stream || answer.Error.Code != api.OK {
		delete(c.calls, answer.ID)
	} else if !c.deaf {
		c.send(&api.Call{ID: answer.ID, Method: api.Sent})
	}
	call.answer(answer)
	return size
}

// ask makes a call from outside the client's process, and waits for the answer.
func (c *client) ask(call *api.Call) (answer *api.Answer) {
	c.run.await(c.name, "it cannot connect", c.Open)
	c.call(call, func(got *api.Answer) { answer = got })
	c.run.await(c.name, "a call is not answered", func() bool { return answer != nil })
	return answer
}

// must is ask for a call that has to succeed, once any fault has passed.
func (c *client) must(call *api.Call) *api.Answer {
	for tries := 0; ; tries++ {
		answer := c.ask(call)
		if answer.Error.Code == api.OK {
			return answer
		}
		c.excuse(answer)
		c.run.require(tries < mostItems, guarantee.Recovers, c.name, "a call goes on failing: %s", answer.Error.Text)
		c.run.Run(probeEvery)
	}
}

// excuse ends the run unless a fault can be the cause of an error, or there is none.
func (c *client) excuse(answer *api.Answer) {
	code := answer.Error.Code
	excused := code == api.OK || answer == broken || c.run.troubled && (code == api.Unavailable || code == api.ResourceExhausted)
	c.run.require(excused, Dialogue, c.name, "a call fails with code %d: %s", code, answer.Error.Text)
}
