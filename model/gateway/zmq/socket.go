package zmq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// The ZMTP commands that a stock socket may send, each after its name's length.
const (
	commandPing      = "\x04PING"
	commandSubscribe = "\x09SUBSCRIBE"
	commandCancel    = "\x06CANCEL"
)

const (
	// maxControlBytes bounds the PONGs that wait for a peer which is not
	// reading. Further PINGs get no answer of their own.
	maxControlBytes = 1 << 10
	// timeToLiveUnit is what a PING counts its time to live in.
	timeToLiveUnit = 100 * time.Millisecond
)

// socket is what sources and sinks share: a connection, its heartbeats and its
// session. The broker only answers heartbeats, because some libraries pass a PING
// on to the application as a message.
type socket struct {
	gateway *Gateway
	owner   socketOwner
	env     *machine.Env
	conn    machine.ConnID
	peer    edge.Peer
	// credential is as in access.Login.
	credential uint64
	// session is nil while the gateway has no edge, or the user no room.
	session edge.Session
	// retryAt is when to ask again for a session that its user had no room for, or Never.
	retryAt machine.Time
	// hasWaited says that this has been logged.
	hasWaited bool

	splitter wire.Splitter
	control  []byte
	awake    bool // the driver owes a PollSend

	heard      machine.Time
	sendsPings bool
	// timeToLive is the silence after which the peer asked to be taken for dead.
	timeToLive time.Duration
}

// socketOwner is a source or a sink.
type socketOwner interface {
	machine.Owner
	machine.Part
	edge.Handler
}

func (g *Gateway) newSocket(owner socketOwner, from machine.Event) socket {
	g.env.SetOwner(from.Conn, owner)
	g.countSocket(from.Identity, 1)
	peer := edge.Peer{Port: from.Port, User: from.Identity, Address: from.Remote, Grant: g.policy.Stock(from.Port, from.Identity)}
	return socket{
		gateway: g, owner: owner, env: g.env.NewPart(owner), conn: from.Conn, peer: peer, credential: from.Credential,
		retryAt: machine.Never, heard: g.env.Now,
	}
}

// open opens a session if the gateway has an edge, and reports whether the socket then has one.
func (s *socket) open(outbox *edge.Outbox) bool {
	if s.gateway.edge == nil {
		return false
	}
	s.retryAt = machine.Never
	if session := s.gateway.edge.Open(s.peer, s.owner, outbox); s.retryAt == machine.Never {
		s.session = session
	}
	return s.session != nil
}

// Answer implements edge.Handler. ZMTP has no way to refuse one subscription, so a
// refusal costs the peer its connection.
func (s *socket) Answer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *edge.Subscribed:
		s.owner.Close(frame.Refusal.Err())
	case *edge.Ended:
		s.session = nil
		switch err := durable.Err(frame.Reason); {
		case errors.Is(err, durable.ErrUnavailable):
			s.owner.Wake()
		case errors.Is(err, durable.ErrInUse):
			s.awaitRoom(err)
		default:
			s.owner.Close(err)
		}
	}
}

func (s *socket) command(body []byte) {
	fields, ok := bytes.CutPrefix(body, []byte(commandPing))
	if !ok || len(fields) < 2 {
		return
	}
	s.sendsPings, s.timeToLive = true, time.Duration(binary.BigEndian.Uint16(fields))*timeToLiveUnit
	if s.timeToLive > 0 {
		s.env.WakeAt(s.heard.Add(s.timeToLive))
	}
	s.pong(body)
}

func (s *socket) pong(ping []byte) {
	if len(s.control) < maxControlBytes {
		s.control = wire.AppendPong(s.control, ping)
		s.wakeDriver()
	}
}

func (s *socket) wakeDriver() {
	if !s.awake {
		s.awake = true
		s.env.Emit(machine.Effect{Kind: machine.Wake, Conn: s.conn})
	}
}

func (s *socket) sendControl(out *machine.Outgoing) {
	out.Buffer, s.control = append(out.Buffer, s.control...), s.control[:0]
}

func (s *socket) checkAlive() error {
	if s.timeToLive > 0 && s.env.Due(s.heard.Add(s.timeToLive)) {
		s.env.Cover("stock.silent")
		return fmt.Errorf("silent for %v, the time to live of its heartbeats", s.timeToLive)
	}
	return nil
}

func (s *socket) closed() bool { return s.env.Owner(s.conn) == nil }

// hangUp closes the connection and the session. ZMTP has no way to tell the peer why.
func (s *socket) hangUp(cause error) {
	s.env.Log(link.Severity(cause), "stock socket closed", "port", s.peer.Port.String(), "remote", s.peer.Address, "cause", cause.Error())
	s.env.Emit(machine.Effect{Kind: machine.Close, Conn: s.conn})
	s.env.RemoveOwner(s.conn)
	s.gateway.countSocket(s.peer.User, -1)
	s.env.Retire()
	if s.session != nil {
		s.session.Close()
	}
}
