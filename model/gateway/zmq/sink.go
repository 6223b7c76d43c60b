package zmq

import (
	"bytes"
	"errors"
	"fmt"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// sink is a SUB socket.
type sink struct {
	socket
	outbox *edge.Outbox

	// prefixes is a set, as in libzmq's XPUB. A SUB socket does the counting: it
	// sends every subscription to a prefix, and only the last cancel.
	prefixes    ordered.Map[string, struct{}]
	prefixBytes int
	// continues says that the last frame had more after it.
	continues bool
}

func (g *Gateway) newSink(from machine.Event) *sink {
	s := &sink{outbox: edge.NewOutbox(g.env, g.config.Outbox(), &g.encoder)}
	s.socket = g.newSocket(s, from)
	g.sinks.Put(from.Conn, s)
	return s
}

// openSession opens a session with all the sink's prefixes, if the gateway has an edge.
func (s *sink) openSession() {
	if !s.open(s.outbox) {
		return
	}
	session := s.session
	for prefix := range s.prefixes.All() {
		session.Subscribe(&edge.Subscribe{Filter: edge.PrefixFilter(prefix)})
	}
}

// Handle implements machine.Owner.
func (s *sink) Handle(event machine.Event) {
	if event.Kind != machine.Received {
		s.Close(errors.New(event.Cause))
		return
	}
	s.heard = s.env.Now
	if err := s.receive(event.Data); err != nil {
		s.Close(err)
	}
	s.splitter.Trim()
}

func (s *sink) receive(data []byte) error {
	for !s.closed() {
		frame, ok, err := s.splitter.Next(&data, len(commandSubscribe)+s.gateway.terms.TopicBytes)
		if !ok {
			return err
		}
		if err := s.frame(frame); err != nil {
			return err
		}
	}
	return nil
}

// frame takes subscriptions in both their forms: ZMTP 3.1's commands, and the
// messages of 3.0. Whatever else an XSUB socket sends upstream is ignored.
func (s *sink) frame(frame wire.RawFrame) error {
	subscribe, cancel := "\x01", "\x00"
	if frame.Flags&wire.FlagCommand != 0 {
		subscribe, cancel = commandSubscribe, commandCancel
		s.command(frame.Body)
	} else {
		isFirst := !s.continues
		s.continues = frame.Flags&wire.FlagMore != 0
		if !isFirst {
			return nil
		}
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(subscribe)); ok {
		return s.subscribe(string(prefix))
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(cancel)); ok {
		s.cancel(string(prefix))
	}
	return nil
}

func (s *sink) subscribe(prefix string) error {
	switch limit := s.gateway.terms.Filters; {
	case s.prefixes.Has(prefix): // The edge is told of a repeat too, for the publishers that watch.
	case s.prefixes.Len() >= limit || s.prefixBytes+len(prefix) > edge.MaxNameBytes:
		return fmt.Errorf("%w: a stock socket may have %d subscriptions, of %d bytes in all", message.ErrLimit, limit, edge.MaxNameBytes)
	default:
		s.prefixes.Put(prefix, struct{}{})
		s.prefixBytes += len(prefix)
	}
	if s.session != nil {
		s.session.Subscribe(&edge.Subscribe{Filter: edge.PrefixFilter(prefix)})
	}
	return nil
}

func (s *sink) cancel(prefix string) {
	if !s.prefixes.Has(prefix) {
		return
	}
	s.prefixes.Delete(prefix)
	s.prefixBytes -= len(prefix)
	if s.session != nil {
		s.session.Unsubscribe(&edge.Unsubscribe{Filter: edge.PrefixFilter(prefix)})
	}
}

// Wake implements edge.Handler.
func (s *sink) Wake() { s.wakeDriver() }

// PollSend implements machine.Owner.
func (s *sink) PollSend(out *machine.Outgoing) {
	s.sendControl(out)
	s.outbox.Fill(out)
	s.awake = out.Len() > 0
}

// Tick implements machine.Part.
func (s *sink) Tick() {
	if s.retryDue() {
		s.openSession()
	}
	if s.closed() {
		return
	}
	if err := s.checkAlive(); err != nil {
		s.Close(err)
	}
}

// Close implements machine.Owner.
func (s *sink) Close(cause error) {
	s.gateway.sinks.Delete(s.conn)
	s.outbox.Discard()
	s.hangUp(cause)
}
