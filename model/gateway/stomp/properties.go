package stomp

import (
	"strconv"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/stomp/frame"
)

// priorityFlag is the bit of codec.Properties.Zeros that tells a priority of 0 from none.
const priorityFlag = 1 << 11

// textProperties is the headers that are AMQP's properties of text.
var textProperties = []string{
	"content-type", "content-encoding", "correlation-id", "reply-to", "expiration", "amqp-message-id", "type", "user-id", "app-id",
}

// textProperty returns the field that has one of those headers, or nil.
func textProperty(p *codec.Properties, name string) *string {
	switch name {
	case "content-type":
		return &p.ContentType
	case "content-encoding":
		return &p.ContentEncoding
	case "correlation-id":
		return &p.CorrelationID
	case "reply-to":
		return &p.ReplyTo
	case "expiration":
		return &p.Expiration
	case "amqp-message-id":
		return &p.MessageID
	case "type":
		return &p.Type
	case "user-id":
		return &p.UserID
	case "app-id":
		return &p.AppID
	}
	return nil
}

// isFrameHeader reports whether a header is about one frame, and so is no part of its message.
func isFrameHeader(name string) bool {
	switch name {
	case "destination", "content-length", "receipt", "transaction", "subscription", "message-id", "ack", "redelivered":
		return true
	}
	return false
}

// readProperties returns the properties of the present SEND.
func (c *client) readProperties() (p codec.Properties, err error) {
	for _, header := range c.frame.Headers {
		name, field := header.Name, textProperty(&p, header.Name)
		switch {
		case len(name) > codec.MaxShortString:
			err = refusef("Invalid header", "A header's name may have at most %d bytes\n", codec.MaxShortString)
		case field != nil && len(header.Value) > codec.MaxShortString:
			err = refusef("Invalid header", "'%s' may have at most %d bytes\n", name, codec.MaxShortString)
		case field != nil:
			*field = header.Value
		case name == "persistent":
			if persistent, _ := c.flag(name); persistent {
				p.DeliveryMode = codec.Persistent
			}
		case name == "priority":
			var priority uint64
			priority, err = readNumber(header, 8)
			p.Priority, p.Zeros = uint8(priority), priorityFlag
		case name == "timestamp":
			p.Timestamp, err = readNumber(header, 64)
		case !isFrameHeader(name):
			p.Headers = append(p.Headers, codec.Field{Name: name, Value: header.Value})
		}
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

func readNumber(header frame.Header, bits int) (uint64, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(header.Value), 10, bits)
	if err != nil {
		return 0, refusef("Invalid header", "'%s' must be a whole number from 0 to %d, and not %.40q\n", header.Name, ^uint64(0)>>(64-bits), header.Value)
	}
	return n, nil
}

// appendProperties appends the headers that stand for a message's properties.
func appendProperties(headers []frame.Header, p *codec.Properties) []frame.Header {
	first := len(headers)
	add := func(name, value string) { headers = append(headers, frame.Header{Name: name, Value: value}) }
	if p.ReplyTo != "" {
		p.ReplyTo = formatReplyTo(p.ReplyTo)
	}
	for _, name := range textProperties {
		if value := *textProperty(p, name); value != "" {
			add(name, value)
		}
	}
	if p.DeliveryMode == codec.Persistent {
		add("persistent", "true")
	}
	if p.Priority != 0 || p.Zeros&priorityFlag != 0 {
		add("priority", strconv.Itoa(int(p.Priority)))
	}
	if p.Timestamp != 0 {
		add("timestamp", strconv.FormatUint(p.Timestamp, 10))
	}
	// Many clients take the last of two headers, so a sender's own must not repeat one of the broker's.
	// Nor may it pose as user-id, which the broker has checked.
	own := frame.Frame{Headers: headers[first:]}
	for _, field := range p.Headers {
		_, repeats := own.Lookup(field.Name)
		if text, ok := fieldText(field.Value); ok && !repeats && !isFrameHeader(field.Name) && field.Name != "user-id" && field.Name != "" {
			add(field.Name, text)
		}
	}
	return headers
}

// fieldText returns false for a value that STOMP has no form for, such as a table.
func fieldText(value any) (string, bool) {
	if data, ok := value.([]byte); ok {
		return string(data), true
	}
	return codec.Text(value)
}
