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
	"example.com/tandem/model/message"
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
	env     *machine.Env
	conn    machine.ConnID
	peer    edge.Peer
	// session is nil while the gateway has no edge.
	session edge.Session

	splitter wire.Splitter
	control  []byte
	awake    bool // the driver owes a PollSend

	heard machine.Time
	pings bool
	// timeToLive is the silence after which the peer asked to be taken for dead.
	timeToLive time.Duration
}

// socketOwner is a source or a sink.
type socketOwner interface {
	machine.Owner
	machine.Part
}

func (g *Gateway) newSocket(owner socketOwner, conn machine.ConnID, port machine.Port, address string) socket {
	g.env.SetOwner(conn, owner)
	return socket{gateway: g, env: g.env.NewPart(owner), conn: conn, peer: edge.Peer{Port: port, Address: address}, heard: g.env.Now}
}

// Answer implements edge.Handler. ZMTP has no way to refuse one subscription, so
// one that is not permitted just brings nothing.
func (c *socket) Answer(frame wire.Frame) {
	var err error
	switch frame := frame.(type) {
	case *edge.Subscribed:
		err = frame.Refusal.Err()
	case *edge.Ended:
		c.session, err = nil, durable.Err(frame.Reason)
	}
	if owner := c.env.Owner(c.conn); err != nil && !errors.Is(err, message.ErrDenied) && !errors.Is(err, durable.ErrUnavailable) {
		owner.Close(err)
	}
}

func (c *socket) command(body []byte) {
	fields, ok := bytes.CutPrefix(body, []byte(commandPing))
	if !ok || len(fields) < 2 {
		return
	}
	c.pings, c.timeToLive = true, time.Duration(binary.BigEndian.Uint16(fields))*timeToLiveUnit
	if c.timeToLive > 0 {
		c.env.WakeAt(c.heard.Add(c.timeToLive))
	}
	c.pong(body)
}

func (c *socket) pong(ping []byte) {
	if len(c.control) < maxControlBytes {
		c.control = wire.AppendPong(c.control, ping)
		c.wakeDriver()
	}
}

func (c *socket) wakeDriver() {
	if !c.awake {
		c.awake = true
		c.env.Emit(machine.Effect{Kind: machine.Wake, Conn: c.conn})
	}
}

func (c *socket) sendControl(out *machine.Outgoing) {
	out.Buffer, c.control = append(out.Buffer, c.control...), c.control[:0]
}

func (c *socket) checkAlive() error {
	if c.timeToLive > 0 && c.env.Due(c.heard.Add(c.timeToLive)) {
		c.env.Cover("stock.silent")
		return fmt.Errorf("silent for %v, the time to live of its heartbeats", c.timeToLive)
	}
	return nil
}

func (c *socket) closed() bool { return c.env.Owner(c.conn) == nil }

// hangUp closes the connection and the session. ZMTP has no way to tell the peer why.
func (c *socket) hangUp(cause error) {
	c.env.Log(link.Severity(cause), "stock socket closed", "port", c.peer.Port.String(), "remote", c.peer.Address, "cause", cause.Error())
	c.env.Emit(machine.Effect{Kind: machine.Close, Conn: c.conn})
	c.env.RemoveOwner(c.conn)
	c.env.Retire()
	if c.session != nil {
		c.session.Close()
	}
}
