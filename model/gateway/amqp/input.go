package amqp

import (
	"errors"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

const (
	// maxAheadBytes is how much is read beyond a method that waits.
	maxAheadBytes = 64 << 10
	// keptInputBytes is the most memory that a connection keeps while it has no unread input.
	keptInputBytes = 4 << 10
)

// input is the bytes from the client that have yet to be carried out.
type input struct {
	// unread is the end of buffer.
	buffer, unread []byte
	decoder        codec.Decoder
	// waitingFor is the channel whose method has yet to finish, or nil.
	waitingFor *channel
	// blocked says that a publish waits for room on the disk.
	blocked bool
	// held says that one waits for earlier ones to be safe.
	held bool
	// garbled says that the stream can no longer be split into frames.
	garbled    bool
	processing bool
	// assembling is the bytes of the channels' unfinished messages.
	assembling int
}

// Receive implements gateway.Handler.
func (c *connection) Receive(data []byte) {
	if len(c.unread) > 0 {
		c.buffer = append(append(c.buffer[:0], c.unread...), data...)
		c.unread = c.buffer
		c.process()
		return
	}
	c.unread = data
	c.process()
	c.buffer = append(c.buffer[:0], c.unread...)
	c.unread = c.buffer
}

// process carries out frames until it has to wait.
func (c *connection) process() {
	if c.processing {
		return
	}
	c.processing, c.held = true, false
	for c.waitingFor == nil && c.state != finishing && c.state != closed && c.step() {
	}
	if c.state == open && (c.blocked || c.session.Deferring()) {
		c.isBlocked()
	}
	c.processing = false
	if c.conn.Closed() && c.waitingFor == nil && !c.held && c.state != closed {
		c.hangUp(errClientClosed)
	}
	if len(c.unread) == 0 && cap(c.buffer) > keptInputBytes {
		c.buffer, c.unread = nil, nil
	}
	waits := c.waitingFor != nil || c.state == finishing
	c.conn.Hold(c.blocked || c.state == open && c.session.Held() || waits && len(c.unread) >= c.conn.Env.Limit(maxAheadBytes))
}

// step carries out the next frame, and reports whether there was one.
func (c *connection) step() bool {
	if c.state == awaitingHeader {
		return c.readHeader()
	}
	if c.garbled {
		c.unread = nil
		return false
	}
	// RabbitMQ lets a client leave the frame's own bytes out of the limit.
	frame, size, err := codec.ReadFrame(c.unread, c.frameBytes+codec.Overhead)
	if err != nil {
		c.garbled = true
		c.fail(err, codec.MethodID{})
		return true
	}
	var method codec.MethodID
	if frame.Type == codec.FrameMethod {
		method = codec.PeekMethod(frame.Payload)
	}
	if size == 0 || method == publishID && c.state == open && c.publishMustWait() || c.conn.Closed() && needsSocket(method) {
		return false
	}
	c.unread = c.unread[size:]
	if c.state == closing {
		c.awaitCloseOk(frame.Channel, method)
	} else if err := c.handle(frame); err != nil {
		c.fail(err, method)
	}
	return true
}

var publishID = new(codec.BasicPublish).ID()

// needsSocket reports whether a method finishes only as deliveries are taken for the client.
func needsSocket(method codec.MethodID) bool {
	return method == new(codec.BasicGet).ID() || method == new(codec.QueuePurge).ID()
}

func (c *connection) readHeader() bool {
	if err := checkHeader(c.unread); err != nil {
		c.conn.Send([]byte(codec.ProtocolHeader))
		c.hangUp(err)
	} else if len(c.unread) >= len(codec.ProtocolHeader) {
		c.state, c.unread = awaitingLogin, c.unread[len(codec.ProtocolHeader):]
	}
	return c.state == awaitingLogin
}

func (c *connection) publishMustWait() bool {
	c.held = !c.isBlocked() && c.session.Held()
	return c.blocked || c.held
}

// isBlocked reports whether a publish must wait for room on the disk, and tells the client of each change.
func (c *connection) isBlocked() bool {
	blocked := c.session.Blocked()
	switch {
	case blocked == c.blocked || !c.client.hearsBlocked:
	case blocked:
		c.send(0, &codec.ConnectionBlocked{Reason: "low on disk"})
	default:
		c.send(0, &codec.ConnectionUnblocked{})
	}
	c.blocked = blocked
	return blocked
}

func (c *connection) awaitCloseOk(channel uint16, method codec.MethodID) {
	switch {
	case channel != 0:
	case method == new(codec.ConnectionClose).ID(): // The two closes have crossed.
		c.send(0, &codec.ConnectionCloseOk{})
		c.hangUp(c.cause)
	case method == new(codec.ConnectionCloseOk).ID():
		c.hangUp(c.cause)
	}
}

// handle returns the errors that end the connection.
func (c *connection) handle(frame codec.Frame) error {
	switch {
	case c.state == awaitingLogin:
		return c.logIn(frame)
	case frame.Type == codec.FrameHeartbeat && frame.Channel == 0:
		return nil
	case frame.Type == codec.FrameHeartbeat, frame.Type != codec.FrameMethod && frame.Channel == 0:
		return rabbit.Errorf(codec.UnexpectedFrame, "a frame of type %d cannot be on channel %d", frame.Type, frame.Channel)
	}
	var method codec.Method
	if frame.Type == codec.FrameMethod {
		var err error
		method, err = c.decoder.Decode(frame.Payload)
		if errors.Is(err, codec.ErrUnknownMethod) {
			return rabbit.Errorf(codec.NotImplemented, "%v", err)
		} else if err != nil {
			return err
		}
	}
	switch ch := c.channels.Get(frame.Channel); {
	case frame.Channel == 0:
		return c.control(method)
	case ch == nil:
		return c.openChannel(frame.Channel, method)
	default:
		ch.handle(frame, method)
		return nil
	}
}

// Wake implements rabbit.Handler.
func (c *connection) Wake() {
	c.conn.Wake()
	c.process()
}
