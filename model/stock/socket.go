package stock

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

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

// socket is what sources and sinks share: a connection and its heartbeats. The
// broker only answers them, as some libraries pass a PING on as a message.
type socket struct {
	service *Service
	id      message.PeerID
	conn    machine.ConnID
	port    machine.Port
	address string
	counts  Counts

	splitter wire.Splitter
	control  []byte
	awake    bool // the driver owes a PollSend

	heard machine.Time
	pings bool
	// timeToLive is the silence after which the peer asked to be taken for dead.
	timeToLive time.Duration
}

func (s *Service) newSocket(conn machine.ConnID, port machine.Port, address string) socket {
	b := s.broker
	return socket{service: s, id: message.PeerID(b.Random() | 1), conn: conn, port: port, address: address, heard: b.Now}
}

func (c *socket) command(body []byte) {
	fields, ok := bytes.CutPrefix(body, []byte(commandPing))
	if !ok || len(fields) < 2 {
		return
	}
	c.pings, c.timeToLive = true, time.Duration(binary.BigEndian.Uint16(fields))*timeToLiveUnit
	if c.timeToLive > 0 {
		c.service.broker.WakeAt(c.heard.Add(c.timeToLive))
	}
	c.pong(body)
}

func (c *socket) pong(ping []byte) {
	if len(c.control) < maxControlBytes {
		c.control = wire.AppendPong(c.control, ping)
		c.wake()
	}
}

func (c *socket) wake() {
	if !c.awake {
		c.awake = true
		c.service.broker.Emit(machine.Effect{Kind: machine.Wake, Conn: c.conn})
	}
}

func (c *socket) pollControl(out *machine.Outgoing) {
	out.Buffer = append(out.Buffer, c.control...)
	c.control, c.awake = c.control[:0], out.Len() > 0
}

func (c *socket) checkAlive() error {
	if c.timeToLive > 0 && c.service.broker.Due(c.heard.Add(c.timeToLive)) {
		c.service.broker.Cover("stock.silent")
		return fmt.Errorf("silent for %v, the time to live of its heartbeats", c.timeToLive)
	}
	return nil
}

// hangUp closes the connection. ZMTP has no way to tell the peer why.
func (c *socket) hangUp(cause error) {
	b, level := c.service.broker, machine.Debug
	if errors.Is(cause, wire.ErrMalformed) || errors.Is(cause, message.ErrLimit) {
		level = machine.Warn
	}
	b.Log(level, "stock socket closed", "port", portName(c.port), "remote", c.address, "cause", cause.Error())
	b.Emit(machine.Effect{Kind: machine.Close, Conn: c.conn})
	c.service.totals.add(c.counts)
}

func portName(port machine.Port) string {
	return [...]string{machine.XSub: "xsub", machine.XPub: "xpub", machine.Pull: "pull", machine.Tap: "tap"}[port]
}
