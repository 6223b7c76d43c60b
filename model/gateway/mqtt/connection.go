package mqtt

import (
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/wire"
)

const (
	// connectTimeout is how long a client may be silent before its CONNECT is whole.
	connectTimeout = 10 * time.Second
	// packetHeadroomBytes is what a packet may have beyond the largest payload: a topic, and properties.
	packetHeadroomBytes = 128 << 10
	// deferredBytes is how much may wait for its turn before the client is no longer read.
	deferredBytes = 64 << 10
)

// phase is how far a connection has come. Its socket may close in any of them. The packets that
// came before are still acted on, since a client need not wait for answers before it hangs up.
type phase uint8

const (
	// greeting waits for the CONNECT.
	greeting phase = iota
	// joining waits for the session to be free, and then to be stored.
	joining
	serving
	// leaving has no more packets, and waits for the answers to its calls.
	leaving
	finished
)

// connection implements gateway.Handler, gateway.Listener and edge.Writer.
type connection struct {
	gateway *Gateway
	conn    *gateway.Conn
	phase   phase
	// connect is nil once it has been answered.
	connect *packet.Connect
	agreed
	session *session
	// link is nil until the session is free. calls counts those that it has yet to answer.
	link  *gateway.Session
	calls int

	// partial is the start of a packet, and deferred is whole ones that have to wait.
	partial, deferred []byte
	// request is the CONNECT, SUBSCRIBE or UNSUBSCRIBE that is being carried out, or nil.
	request *request

	publisher
	receiver
}

// Accept implements gateway.Gateway.
func (g *Gateway) Accept(conn *gateway.Conn) gateway.Handler {
	conn.Env.WakeAt(conn.Env.Now.Add(connectTimeout))
	return &connection{gateway: g, conn: conn, connect: new(packet.Connect), agreed: agreed{silence: connectTimeout}}
}

func (g *Gateway) maxPacketBytes() int {
	return min(g.host.Terms.PayloadBytes+packetHeadroomBytes, packet.MaxBytes)
}

// Receive implements gateway.Handler.
func (c *connection) Receive(data []byte) {
	joined := len(c.partial) > 0
	if joined {
		c.partial = append(c.partial, data...)
		data = c.partial
	}
	switch rest := c.receivePackets(data); {
	case len(rest) == 0 || c.conn.Closed():
		c.partial = nil
	case !joined || len(rest) < len(data):
		c.partial = append(edge.Recycle(c.partial), rest...)
	}
	c.proceed()
}

// receivePackets takes the whole packets, and returns the rest.
func (c *connection) receivePackets(data []byte) (rest []byte) {
	if c.phase == greeting {
		data = data[c.receiveConnect(data):]
	}
	for limit := c.gateway.maxPacketBytes(); c.phase != greeting && !c.conn.Closed(); {
		frame, size, err := packet.Split(data, limit)
		if err != nil {
			c.flush()
			c.conn.Close(classify(err))
		}
		if size == 0 {
			break
		}
		if len(c.deferred) > 0 && !overtakes(frame.Type) || !c.take(frame) {
			c.deferred = append(c.deferred, data[:size]...)
		}
		data = data[size:]
	}
	return data
}

// overtakes reports whether a packet need not wait for those before it. A client that is held
// back must still be able to acknowledge, and to learn that the broker is alive.
func overtakes(t packet.Type) bool {
	return t == packet.PUBACK || t == packet.PUBREC || t == packet.PUBCOMP || t == packet.PINGREQ
}

// take acts on a packet, or reports false if that has to wait.
func (c *connection) take(frame packet.Frame) (taken bool) {
	if c.phase != serving {
		return false
	}
	var err error
	switch frame.Type {
	case packet.PUBACK, packet.PUBREC, packet.PUBCOMP:
		taken, err = true, c.takeAcknowledgement(frame)
	default:
		if c.request == nil {
			taken, err = c.takeInTurn(frame)
		}
	}
	if err != nil {
		c.stop(classify(err))
	}
	return taken || err != nil
}

func (c *connection) takeInTurn(frame packet.Frame) (taken bool, err error) {
	if frame.Type == packet.PUBLISH {
		return c.takePublish(frame)
	}
	c.flush()
	switch frame.Type {
	case packet.PUBREL:
		return c.takeRelease(frame)
	case packet.SUBSCRIBE, packet.UNSUBSCRIBE:
		if c.unconfirmed > 0 { // What the client has published comes before the change.
			return false, nil
		}
		return true, c.takeRequest(frame)
	case packet.PINGREQ:
		if err := frame.CheckEmpty(c.version); err != nil {
			return true, err
		}
		c.conn.Out = packet.AppendEmpty(c.conn.Out, packet.PINGRESP)
		c.conn.Wake()
		return true, nil
	case packet.DISCONNECT:
		return true, c.takeDisconnect(frame)
	}
	return true, packet.Errorf(packet.ProtocolError, "a client that has connected cannot send %v", frame.Type)
}

// proceed does whatever the last input or answer has made possible. Each of those ends with it.
func (c *connection) proceed() {
	if c.gateway.host.Ended() {
		return
	}
	for len(c.deferred) > 0 {
		waiting := c.deferred
		frame, size, _ := packet.Split(waiting, len(waiting))
		if !c.take(frame) {
			break
		}
		if c.phase == serving {
			c.deferred = waiting[size:]
		}
	}
	if len(c.deferred) == 0 {
		c.deferred = nil
	}
	c.flush()
	c.commit()
	c.conn.Hold(len(c.deferred) >= c.gateway.env.Limit(deferredBytes))
	if c.phase == serving && c.conn.Closed() && c.deferred == nil && c.request == nil {
		c.phase = leaving
	}
	if c.phase == leaving && c.calls == 0 && c.request == nil {
		c.phase = finished
		c.link.Close()
		c.session.leave()
	}
}

// call counts a call on the link. Its answer must go through answered.
func (c *connection) call() *gateway.Session {
	c.calls++
	return c.link
}

// answered follows the answer to a call, once that has been acted on.
func (c *connection) answered() {
	c.calls--
	c.proceed()
}

// stop closes the connection, and discards the packets that have not been acted on.
func (c *connection) stop(cause error) {
	c.flush()
	c.deferred = nil
	if c.phase == serving {
		c.phase = leaving
	}
	c.conn.Close(cause)
}

// Closed implements gateway.Handler.
func (c *connection) Closed(cause error) {
	switch reason := reasonFor(cause); {
	case c.connect != nil && (c.connect.Version != 0 || reason == packet.UnsupportedVersion):
		c.conn.Out = append(c.conn.Out, refusal(c.connect, cause)...)
	case c.connect == nil && c.version == packet.V5 && reason != packet.Unspecified:
		disconnect := packet.Disconnect{Reason: reason, Properties: explain(cause, c.maxPacketBytes)}
		c.conn.Out = disconnect.Append(c.conn.Out, c.version)
	}
	c.partial = nil
	if c.link != nil && !c.gateway.host.Ended() {
		c.stopReceiving()
	}
	c.gateway.host.Later(func() {
		c.request.stopAwaitingFilters()
		c.proceed()
	})
}

// Tick implements gateway.Handler.
func (c *connection) Tick() {
	if c.silence > 0 && c.conn.Silent(c.silence) {
		c.gateway.env.Cover("mqtt.silent")
		c.conn.Close(errSilent)
		return
	}
	c.watchBacklog()
}

// Answer implements gateway.Listener.
func (c *connection) Answer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *edge.Subscribed:
		if err := durable.Err(frame.Refusal); err != nil {
			c.stop(err)
		} else if !c.conn.Closed() {
			c.request.filterTookEffect()
		}
	case *durable.Cancelled:
		if c.sources.Has(frame.Consumer) {
			c.stop(durable.Err(frame.Reason))
		}
	case *edge.Ended:
		c.stop(durable.Err(frame.Reason))
	}
	c.proceed()
}

// Wake implements gateway.Listener.
func (c *connection) Wake() {
	if c.outbox.Lost() && !c.conn.Closed() {
		c.gateway.env.Cover("mqtt.too-slow")
		c.conn.Close(errTooSlow)
	}
	c.held = c.held && c.link.Live.Held()
	c.conn.Wake()
	c.proceed()
}

// reply queues an acknowledgement. A failure is explained to a client that wants that.
func (c *connection) reply(t packet.Type, id uint16, reason packet.Reason, failure error) {
	ack := packet.Ack{Type: t, ID: id, Reason: reason}
	if failure != nil && c.wantsProblems {
		ack.Properties = explain(failure, c.maxPacketBytes)
	}
	if !c.conn.Closed() {
		c.conn.Out = ack.Append(c.conn.Out, c.version)
		c.conn.Wake()
	}
}
