package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// What the broker offers is what RabbitMQ does.
const (
	maxFrameBytes    = 128 << 10
	maxChannels      = 2047
	offeredHeartbeat = 60 // seconds
)

const (
	// handshakeTime is how long a client has from its login to the opening of a virtual host.
	handshakeTime = 10 * time.Second
	// closeTime is how long a client has to answer the broker's connection.close.
	closeTime = time.Second
)

var (
	errClientClosed = errors.New("the client closed the connection")
	errHandshake    = fmt.Errorf("%w: the client took more than %v to open a virtual host", message.ErrLimit, handshakeTime)
	errSilent       = errors.New("the client missed two heartbeats")
)

// fault is an error of the client's, which is logged as a warning.
type fault struct{ error }

func (fault) Unwrap() error { return wire.ErrMalformed }

type connectionState uint8

const (
	awaitingHeader connectionState = iota
	awaitingLogin
	awaitingTune
	awaitingOpen
	open
	// finishing has been closed by the client, which is answered once all that it sent is safe.
	finishing
	// closing has been closed by the broker, which waits for the client's answer.
	closing
	closed
)

// connection implements gateway.Handler and rabbit.Handler.
type connection struct {
	gateway *Gateway
	conn    *gateway.Conn
	state   connectionState
	// deadline ends the handshake, or closing. cause is why the broker is closing.
	deadline machine.Time
	cause    error

	client     identity
	vhost      string
	frameBytes int
	channelMax uint16
	heartbeat  time.Duration
	wroteAt    machine.Time

	// session is nil until the connection is open.
	session  *rabbit.Connection
	channels ordered.Map[uint16, *channel]

	input
	output
}

func (c *connection) send(channel uint16, m codec.Method) {
	if !c.conn.Closed() {
		c.conn.Out = c.encoder.Append(c.conn.Out, channel, m)
		c.conn.Wake()
	}
}

// handshake takes the methods that come between the login and the first channel.
func (c *connection) handshake(method codec.Method) error {
	switch m := method.(type) {
	case *codec.ConnectionTuneOk:
		if c.state == awaitingTune {
			return c.tune(m)
		}
	case *codec.ConnectionOpen:
		if c.state == awaitingOpen {
			return c.open(m)
		}
	}
	return rabbit.Errorf(codec.ChannelError, "unexpected method in connection state: %v", method.ID())
}

func (c *connection) logIn(frame codec.Frame) (err error) {
	c.client, _, err = readLogin(frame)
	if err == nil {
		c.state = awaitingTune
		c.send(0, &codec.ConnectionTune{ChannelMax: maxChannels, FrameMax: maxFrameBytes, Heartbeat: offeredHeartbeat})
	}
	return err
}

// tune takes a limit of zero, which is none, for the broker's own.
func (c *connection) tune(m *codec.ConnectionTuneOk) error {
	switch {
	case m.FrameMax != 0 && m.FrameMax < codec.MinFrameBytes || m.FrameMax > maxFrameBytes:
		return rabbit.Errorf(codec.NotAllowed, "negotiated frame_max = %d is not from %d to %d", m.FrameMax, codec.MinFrameBytes, maxFrameBytes)
	case m.ChannelMax > maxChannels:
		return rabbit.Errorf(codec.NotAllowed, "negotiated channel_max = %d is higher than the maximum allowed value (%d)", m.ChannelMax, maxChannels)
	}
	c.state, c.frameBytes, c.channelMax = awaitingOpen, cmp.Or(int(m.FrameMax), maxFrameBytes), cmp.Or(m.ChannelMax, maxChannels)
	c.heartbeat, c.wroteAt = time.Duration(m.Heartbeat)*time.Second, c.conn.Env.Now
	return nil
}

func (c *connection) open(m *codec.ConnectionOpen) error {
	c.conn.Peer.Name = c.client.name
	session, err := c.gateway.broker.Connect(c.conn.Peer, c.client.login, m.VirtualHost, c)
	if err != nil {
		return err
	}
	c.state, c.session, c.vhost = open, session, m.VirtualHost
	c.send(0, &codec.ConnectionOpenOk{})
	c.Tick()
	return nil
}

// control takes a method on channel zero.
func (c *connection) control(method codec.Method) error {
	switch method.(type) {
	case *codec.ConnectionClose:
		c.finish()
	case *codec.ConnectionUpdateSecret:
		return rabbit.Errorf(codec.NotImplemented, "connection.update_secret: a token does not expire while its connection lasts")
	default:
		return c.handshake(method)
	}
	return nil
}

func (c *connection) finish() {
	answer := func() {
		c.appendConfirms()
		c.send(0, &codec.ConnectionCloseOk{})
		c.hangUp(errClientClosed)
	}
	if c.state != open {
		answer()
		return
	}
	c.state = finishing
	c.session.Finish(answer)
}

// replyText cuts a text to the length of its field, at the end of a character.
func replyText(err *rabbit.Error) string {
	const ellipsis = "..."
	text := err.Error()
	if len(text) > codec.MaxShortString {
		text = text[:codec.MaxShortString-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}

func connectionClose(err *rabbit.Error, method codec.MethodID) *codec.ConnectionClose {
	return &codec.ConnectionClose{Code: err.Code, Text: replyText(err), Cause: method}
}

// fail closes the connection with an error. The socket stays open until the client has answered,
// since closing it on unread bytes could destroy the error on its way.
func (c *connection) fail(err error, method codec.MethodID) {
	if c.state >= closing {
		return
	}
	refusal := rabbit.AsError(err)
	c.appendConfirms()
	c.release()
	c.send(0, connectionClose(refusal, method))
	c.state, c.cause, c.deadline = closing, refusal, c.conn.Env.Now.Add(closeTime)
	if refusal.Code != codec.ConnectionForced {
		c.gateway.connectionErrors++
		c.cause = fault{refusal}
	}
	c.conn.Env.WakeAt(c.deadline)
	c.conn.Hold(false)
}

// Ended implements rabbit.Handler.
func (c *connection) Ended(cause error) {
	c.fail(cause, codec.MethodID{})
	c.gateway.host.Later(c.process)
}

// release gives up the channels, and all that they hold.
func (c *connection) release() {
	if c.session != nil {
		c.session.Close()
	}
	c.channels, c.waitingFor, c.blocked, c.assembling = ordered.Map[uint16, *channel]{}, nil, false, 0
}

// hangUp closes the socket with no further word.
func (c *connection) hangUp(cause error) {
	c.state = closed
	c.release()
	c.gateway.connections.Delete(c)
	c.conn.Close(cause)
}

// Closed implements gateway.Handler.
func (c *connection) Closed(cause error) {
	byBroker := errors.Is(cause, gateway.ErrStopping) || errors.Is(cause, message.ErrDenied)
	switch {
	case byBroker && c.state > awaitingHeader && c.state < closing:
		c.conn.Out = c.confirms(c.conn.Out)
		c.conn.Out = c.encoder.Append(c.conn.Out, 0, connectionClose(&rabbit.Error{Code: codec.ConnectionForced, Text: cause.Error()}, codec.MethodID{}))
	case c.state == open && (c.held || c.waitingFor != nil && !needsSocket(c.waitingFor.method)):
		c.conn.Env.Cover("amqp.hung-up-while-waiting")
		return // What the client sent before it hung up is still carried out.
	}
	c.hangUp(cause)
}

// Regrant implements gateway.Handler.
func (c *connection) Regrant() {
	if c.state == open {
		c.session.Regrant(c.conn.Peer.Grant)
	}
}

// Tick implements gateway.Handler.
func (c *connection) Tick() {
	env := c.conn.Env
	switch {
	case c.state < open || c.state == closing:
		if env.Due(c.deadline) {
			c.hangUp(cmp.Or(c.cause, errHandshake))
		}
	case c.heartbeat == 0:
	case c.conn.Silent(2 * c.heartbeat):
		env.Cover("amqp.heartbeats-missed")
		c.hangUp(errSilent)
	case env.Due(c.wroteAt.Add(c.heartbeat / 2)):
		c.wroteAt = env.Now
		c.conn.Send(codec.AppendHeartbeat(nil))
		env.WakeAt(c.wroteAt.Add(c.heartbeat / 2))
	}
}
