package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"example.com/tandem/model/gateway/mqtt/packet"
)

const version = packet.V311

// client does as little for each message as it can, so that the broker is what is measured.
type client struct {
	conn net.Conn
	// unread is the part of buffer that has come and has not been taken.
	buffer, unread []byte
}

func connect(address, id string, persistent bool) (*client, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &client{conn: conn, buffer: make([]byte, 64)}
	var connack packet.Connack
	frame, err := c.ask((&packet.Connect{Version: version, ClientID: id, CleanStart: !persistent}).Append(nil))
	if err == nil && (connack.Decode(frame, version) != nil || connack.Reason.Failed()) {
		err = fmt.Errorf("CONNECT is answered with %v %x", frame.Type, frame.Body)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return c, nil
}

func (c *client) subscribe(filter string, qos uint8) error {
	request := packet.Subscribe{Type: packet.SUBSCRIBE, ID: 1, Filters: []packet.Filter{{Pattern: filter, Options: packet.Options(qos)}}}
	var suback packet.Suback
	frame, err := c.ask(request.Append(nil, version))
	if err == nil && (suback.Decode(frame, version) != nil || !slices.Equal(suback.Reasons, []packet.Reason{packet.Reason(qos)})) {
		err = fmt.Errorf("SUBSCRIBE is answered with %v %x", frame.Type, frame.Body)
	}
	return err
}

func (c *client) ask(request []byte) (answer packet.Frame, err error) {
	_, err = c.conn.Write(request)
	for err == nil && answer.Type == 0 {
		err = c.read(func(frame packet.Frame) { answer = frame })
	}
	return answer, err
}

// read reads once, and gives take each packet that is then whole.
func (c *client) read(take func(packet.Frame)) error {
	if len(c.unread) == len(c.buffer) {
		c.buffer = make([]byte, 2*len(c.buffer))
	}
	kept := copy(c.buffer, c.unread)
	_ = c.conn.SetReadDeadline(time.Now().Add(patience)) // A closed socket fails the read too.
	size, err := c.conn.Read(c.buffer[kept:])
	for c.unread = c.buffer[:kept+size]; err == nil; {
		var frame packet.Frame
		frame, size, err = packet.Split(c.unread, packet.MaxBytes)
		if size == 0 {
			break
		}
		c.unread = c.unread[size:]
		take(frame)
	}
	return err
}
