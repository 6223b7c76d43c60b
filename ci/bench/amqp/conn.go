package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
)

const (
	frameBytes = 128 << 10
	// patience bounds a connection's whole life beyond the time that it measures.
	patience = time.Minute
)

// conn is an AMQP connection with one channel. One goroutine may read while another writes.
type conn struct {
	net.Conn
	reader  *bufio.Reader
	decoder codec.Decoder
}

// dial logs in as guest, and opens channel 1. The connection is closed when ctx ends.
func dial(ctx context.Context, address string) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	c := &conn{Conn: socket, reader: bufio.NewReaderSize(socket, 2*frameBytes)}
	login := codec.AppendMethod(nil, 0, &codec.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US"})
	open := codec.AppendMethod(codec.AppendMethod(nil, 0, &codec.ConnectionTuneOk{ChannelMax: 1, FrameMax: frameBytes}), 0, &codec.ConnectionOpen{VirtualHost: "/"})
	for _, request := range [][]byte{[]byte(codec.ProtocolHeader), login, open} {
		if err := c.exchange(request); err != nil {
			return nil, err
		}
	}
	return c, c.call(&codec.ChannelOpen{})
}

// call sends each method on channel 1, and waits for its answer.
func (c *conn) call(methods ...codec.Method) error {
	for _, m := range methods {
		if err := c.exchange(codec.AppendMethod(nil, 1, m)); err != nil {
			return fmt.Errorf("%s: %w", m.ID(), err)
		}
	}
	return nil
}

func (c *conn) exchange(request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	_, err := c.nextMethod()
	return err
}

// nextFrame returns a frame that is valid until the next read.
func (c *conn) nextFrame() (codec.Frame, error) {
	data, err := c.reader.Peek(codec.HeaderBytes)
	if err == nil {
		data, err = c.reader.Peek(codec.FrameSize(data))
	}
	if err != nil {
		return codec.Frame{}, err
	}
	frame, size, err := codec.ReadFrame(data, frameBytes)
	if err == nil {
		_, err = c.reader.Discard(size)
	}
	return frame, err
}

// nextMethod skips other frames, and returns a close as an error.
func (c *conn) nextMethod() (codec.Method, error) {
	for {
		frame, err := c.nextFrame()
		if err != nil {
			return nil, err
		}
		if frame.Type != codec.FrameMethod {
			continue
		}
		method, err := c.decoder.Decode(frame.Payload)
		switch m := method.(type) {
		case *codec.ChannelClose:
			err = fmt.Errorf("the channel is closed: %s", m.Text)
		case *codec.ConnectionClose:
			err = fmt.Errorf("the connection is closed: %s", m.Text)
		}
		return method, err
	}
}

// nextDelivery returns the tag and the body of a message that fits in one frame.
func (c *conn) nextDelivery() (tag uint64, body []byte, err error) {
	method, err := c.nextMethod()
	if err != nil {
		return 0, nil, err
	}
	deliver, ok := method.(*codec.BasicDeliver)
	if !ok {
		return 0, nil, fmt.Errorf("the consumer is sent %s", method.ID())
	}
	for {
		if frame, err := c.nextFrame(); err != nil || frame.Type == codec.FrameBody {
			return deliver.DeliveryTag, frame.Payload, err
		}
	}
}
