package amqp

import (
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit"
)

const (
	// maxAssembling is how many of the largest messages a connection's channels may have begun, between them.
	maxAssembling = 4
	// keptPropertyBytes is the most memory that a channel keeps for the next message's properties.
	keptPropertyBytes = 2 << 10
)

// content is a message whose frames are arriving. Its memory grows only as they do.
type content struct {
	// expected is the type of the next frame, or zero between messages.
	expected         codec.FrameType
	publish          codec.BasicPublish
	size             int
	properties, body []byte
}

func (ch *channel) assemble(frame codec.Frame) error {
	c, m := ch.connection, &ch.content
	largest := c.session.MaxBodyBytes()
	switch {
	case frame.Type != m.expected:
		return unexpectedFrame(m.expected)
	case c.assembling+len(frame.Payload) > maxAssembling*max(largest, maxFrameBytes):
		return rabbit.Errorf(codec.ResourceError, "the connection's unfinished messages have more than %d bytes", c.assembling)
	case frame.Type == codec.FrameHeader:
		size, properties, err := codec.ReadContentHeader(frame.Payload)
		if err != nil {
			return err
		}
		if size > uint64(largest) {
			return rabbit.TooLarge(size, largest)
		}
		m.expected, m.size, m.properties = codec.FrameBody, int(size), append(m.properties, properties...)
		c.assembling += len(properties)
	case len(m.body)+len(frame.Payload) > m.size:
		return rabbit.Errorf(codec.FrameError, "a message's body is longer than the %d bytes that its header gave", m.size)
	case len(frame.Payload) == m.size:
		return ch.publish(frame.Payload)
	default:
		m.body = append(m.body, frame.Payload...)
		c.assembling += len(frame.Payload)
	}
	if len(m.body) == m.size {
		return ch.publish(m.body)
	}
	return nil
}

func unexpectedFrame(expected codec.FrameType) error {
	switch expected {
	case codec.FrameHeader:
		return rabbit.Errorf(codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case codec.FrameBody:
		return rabbit.Errorf(codec.UnexpectedFrame, "expected content body, got non content body frame instead")
	}
	return rabbit.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")
}

func (ch *channel) publish(body []byte) error {
	m := &ch.content
	message := rabbit.Message{Exchange: m.publish.Exchange, RoutingKey: m.publish.RoutingKey, Properties: m.properties, Body: body}
	ch.forgetContent()
	if ch.transaction != nil {
		return ch.transaction.Publish(&message, m.publish.Mandatory)
	}
	return ch.session.Publish(&message, m.publish.Mandatory, ch.confirmed)
}

func (ch *channel) forgetContent() {
	m := &ch.content
	ch.connection.assembling -= len(m.properties) + len(m.body)
	m.expected, m.properties, m.body = 0, m.properties[:0], nil
	if cap(m.properties) > keptPropertyBytes {
		m.properties = nil
	}
}
