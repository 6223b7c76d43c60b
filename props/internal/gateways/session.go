package gateways

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/sim/deploy"
)

const outboxBytes = 4 << 10

// session is the gateway's end of an edge session. Like a real gateway, it runs on its
// broker's process, takes nothing until it is woken, and publishes nothing while it is held.
type session struct {
	edge.Session
	inbox

	run    *run
	member *deploy.Broker
	peer   edge.Peer
	outbox *edge.Outbox
	// ended says that nothing more may be heard, after Close or Ended.
	ended bool

	// filters is those that the edge has confirmed, and asked those that it has yet to answer.
	filters, asked []topic.Filter
	// waiting is the messages that Held keeps back.
	waiting []*sent
	// paused leaves the outbox and the deliveries alone.
	paused     bool
	answers    []wire.Frame
	deliveries []*durable.Deliver
}

// open waits until a member has an edge, and opens a session there.
func (r *run) open(name string, member *deploy.Broker, peer edge.Peer, reads bool) *session {
	peer.User, peer.Address = name, name
	s := &session{inbox: inbox{name: name}, run: r, member: member, peer: peer}
	if reads {
		s.outbox = edge.NewOutbox(machine.NewEnv(0), edge.Limits{Bytes: outboxBytes}, lineEncoder{})
	}
	r.await(name, "its member has no edge", func() bool { return member.Server.Edge() != nil })
	s.do(func() { s.Session = member.Server.Edge().Open(peer, s, s.outbox) })
	r.await(name, "it was not opened", func() bool { return s.Session != nil })
	return s
}

// do makes calls as part of an input, at whose end the server catches up.
func (s *session) do(calls func()) {
	process := s.member.Process
	process.Do(func() {
		process.Handle(machine.Event{Kind: machine.Tick})
		calls()
		process.Handle(machine.Event{Kind: machine.Tick})
	})
}

func (s *session) close() {
	closed := false
	s.do(func() {
		s.Close()
		s.Close() // A gateway may close twice, and may call on after it has closed.
		s.ended = true
		s.Subscribe(&edge.Subscribe{Filter: filters[0], Confirm: true})
		s.Publish([]byte(topics[0]), &wire.Record{Payload: []byte("after the end")})
		s.Flush()
		s.OpenQueues()
		closed = true
	})
	s.run.await(s.name, "it was not closed", func() bool { return closed })
}

// Answer implements edge.Handler.
func (s *session) Answer(frame wire.Frame) {
	s.run.require(!s.ended, Contract, s.name, "after its end it is given %T", frame)
	switch frame := frame.(type) {
	case *edge.Subscribed:
		s.run.subscribed(s, frame)
		return
	case *edge.Ended:
		s.ended = true
	}
	// A frame is valid only during the call, so a copy is kept.
	fields := wire.AppendFields(nil, &frame, func(c *wire.Codec, f *wire.Frame) { (*f).Fields(c) })
	s.answers = append(s.answers, catalog.Decode(frame.Kind(), fields).(wire.Frame))
}

// Wake implements edge.Handler.
func (s *session) Wake() { s.do(s.poll) }

func (s *session) poll() {
	if s.ended {
		return
	}
	for len(s.waiting) > 0 && !s.Held() {
		count := min(len(s.waiting), 3)
		for _, m := range s.waiting[:count] {
			s.run.begin(m)
			s.Publish([]byte(m.topic), &wire.Record{Payload: m.payload})
		}
		s.Flush()
		s.waiting = s.waiting[count:]
	}
	for more := !s.paused && s.outbox != nil; more; {
		var out machine.Outgoing
		s.outbox.Fill(&out)
		s.read(slices.Concat(out.AppendSegments(nil)...))
		more = out.Len() > 0
	}
	for more := !s.paused; more; {
		delivery := s.NextDelivery()
		more = delivery != nil
		if more {
			s.deliveries = append(s.deliveries, delivery)
		}
	}
}

// lineEncoder writes each message as a line of its topic, its sender and its payload's
// length, and then the payload.
type lineEncoder struct{}

// Encode implements edge.Encoder.
func (lineEncoder) Encode(dst []byte, batch flow.Batch) []byte {
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		dst = append(fmt.Appendf(dst, "%s,%s,%d\n", batch.Stream.Topic, batch.Stream.Sender, len(record.Payload)), record.Payload...)
	}
	return dst
}

func (s *session) read(data []byte) {
	for len(data) > 0 {
		line, rest, _ := bytes.Cut(data, []byte("\n"))
		fields := bytes.Split(line, []byte(","))
		size, err := strconv.Atoi(string(fields[len(fields)-1]))
		s.run.require(len(fields) == 3 && err == nil && size <= len(rest), Contract, s.name, "its outbox gives %.40q, which its encoder did not write", data)
		s.run.receive(&s.inbox, string(fields[0]), string(fields[1]), rest[:size])
		data = rest[size:]
	}
}

// expect waits for a session's oldest answer of one type.
func expect[F wire.Frame](s *session) (frame F) {
	is := func(answer wire.Frame) bool {
		_, ok := answer.(F)
		return ok
	}
	if !s.run.RunUntil(callLimit, func() bool { return slices.ContainsFunc(s.answers, is) }) {
		s.run.require(false, guarantee.Bounded, s.name, "it has had no %T, but only %+v", frame, s.answers)
	}
	i := slices.IndexFunc(s.answers, is)
	frame = s.answers[i].(F)
	s.answers = slices.Delete(s.answers, i, i+1)
	return frame
}
