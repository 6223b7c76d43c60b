package zmq

import (
	"bytes"
	"errors"
	"fmt"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// sink is a SUB socket.
type sink struct {
	socket
	outbox *edge.Outbox

	// prefixes counts as ZeroMQ's RFC 29 does: two subscriptions take two cancels.
	prefixes    ordered.Map[string, uint64]
	prefixBytes int
	// continues says that the last frame had more after it.
	continues bool
}

func (g *Gateway) newSink(conn machine.ConnID, address string) *sink {
	k := &sink{outbox: edge.NewOutbox(g.env, edge.Limits{Bytes: g.config.QueueBytes, Overflow: g.config.Overflow, Stall: g.config.Stall}, &g.encoder)}
	k.socket = g.newSocket(k, conn, machine.XPub, address)
	g.sinks.Put(conn, k)
	return k
}

// connect opens a session with all the sink's prefixes, if the gateway has an edge.
func (k *sink) connect() {
	if k.gateway.edge == nil {
		return
	}
	session := k.gateway.edge.Open(k.peer, k, k.outbox)
	k.session = session
	for prefix := range k.prefixes.All() {
		session.Subscribe(&edge.Subscribe{Filter: prefixFilter(prefix)})
	}
}

func prefixFilter(prefix string) topic.Filter {
	return topic.Filter{Dialect: topic.Prefix, Pattern: prefix}
}

// Handle implements machine.Owner.
func (k *sink) Handle(event machine.Event) {
	if event.Kind != machine.Received {
		k.Close(errors.New(event.Cause))
		return
	}
	k.heard = k.env.Now
	if err := k.receive(event.Data); err != nil {
		k.Close(err)
	}
	k.splitter.Trim()
}

func (k *sink) receive(data []byte) error {
	for !k.closed() {
		frame, ok, err := k.splitter.Next(&data, len(commandSubscribe)+k.gateway.terms.TopicBytes)
		if !ok {
			return err
		}
		if err := k.frame(frame); err != nil {
			return err
		}
	}
	return nil
}

// frame takes subscriptions in both their forms: ZMTP 3.1's commands, and the
// messages of 3.0. Whatever else an XSUB socket sends upstream is ignored.
func (k *sink) frame(frame wire.RawFrame) error {
	subscribe, cancel := "\x01", "\x00"
	if frame.Flags&wire.FlagCommand != 0 {
		subscribe, cancel = commandSubscribe, commandCancel
		k.command(frame.Body)
	} else {
		isFirst := !k.continues
		k.continues = frame.Flags&wire.FlagMore != 0
		if !isFirst {
			return nil
		}
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(subscribe)); ok {
		return k.subscribe(string(prefix))
	}
	if prefix, ok := bytes.CutPrefix(frame.Body, []byte(cancel)); ok {
		k.cancel(string(prefix))
	}
	return nil
}

func (k *sink) subscribe(prefix string) error {
	if count := k.prefixes.Get(prefix); count > 0 {
		k.prefixes.Put(prefix, count+1)
		return nil
	}
	if limit := k.gateway.terms.Filters; k.prefixes.Len() >= limit || k.prefixBytes+len(prefix) > edge.MaxNameBytes {
		return fmt.Errorf("%w: a stock socket may have %d subscriptions, of %d bytes in all", message.ErrLimit, limit, edge.MaxNameBytes)
	}
	k.prefixes.Put(prefix, 1)
	k.prefixBytes += len(prefix)
	if k.session != nil {
		k.session.Subscribe(&edge.Subscribe{Filter: prefixFilter(prefix)})
	}
	return nil
}

func (k *sink) cancel(prefix string) {
	switch count := k.prefixes.Get(prefix); count {
	case 0:
	case 1:
		k.prefixes.Delete(prefix)
		k.prefixBytes -= len(prefix)
		if k.session != nil {
			k.session.Unsubscribe(&edge.Unsubscribe{Filter: prefixFilter(prefix)})
		}
	default:
		k.prefixes.Put(prefix, count-1)
	}
}

// Wake implements edge.Handler.
func (k *sink) Wake() { k.wakeDriver() }

// PollSend implements machine.Owner.
func (k *sink) PollSend(out *machine.Outgoing) {
	k.sendControl(out)
	k.outbox.Fill(out)
	k.awake = out.Len() > 0
}

// Tick implements machine.Part.
func (k *sink) Tick() {
	if err := k.checkAlive(); err != nil {
		k.Close(err)
	}
}

// Close implements machine.Owner.
func (k *sink) Close(cause error) {
	k.gateway.sinks.Delete(k.conn)
	k.outbox.Discard()
	k.hangUp(cause)
}
