package diagram

import (
	"fmt"

	"example.com/tandem/model/gateway/mqtt/packet"
)

// packets describes one direction of an MQTT connection.
type packets struct {
	// version is shared with the other direction, and is set by the CONNECT.
	version *packet.Version
	partial []byte
	broken  bool
}

// Feed implements describer. Pings are left out, and so are passwords and payloads.
func (p *packets) Feed(data []byte) (texts []string) {
	for p.partial = append(p.partial, data...); !p.broken; {
		frame, size, err := packet.Split(p.partial, packet.MaxBytes)
		switch {
		case err != nil:
			p.broken, texts = true, append(texts, "bytes that are no packet")
		case size == 0:
			return texts
		case frame.Type != packet.PINGREQ && frame.Type != packet.PINGRESP:
			texts = append(texts, frame.Type.String()+p.describe(frame))
		}
		p.partial = p.partial[size:]
	}
	p.partial = nil
	return texts
}

func (p *packets) describe(frame packet.Frame) (text string) {
	var err error
	switch v := *p.version; frame.Type {
	case packet.CONNECT:
		var c packet.Connect
		err = c.Decode(frame)
		*p.version = c.Version
		text = fmt.Sprintf(" %v client=%.80q%s%s", c.Version, c.ClientID, mark(c.CleanStart, "clean"), mark(c.Will != nil, "will"))
	case packet.CONNACK:
		var c packet.Connack
		err = c.Decode(frame, v)
		text = mark(c.SessionPresent, "present") + reasonText(c.Reason)
	case packet.PUBLISH:
		var m packet.Publish
		err = m.Decode(frame, v)
		text = fmt.Sprintf(" %dB on %.80q", len(m.Payload), m.Topic) +
			mark(m.QoS > 0, fmt.Sprintf("qos=%d id=%d", m.QoS, m.ID)) + mark(m.Retain, "retain") + mark(m.Duplicate, "dup")
	case packet.PUBACK, packet.PUBREC, packet.PUBREL, packet.PUBCOMP:
		var a packet.Ack
		err = a.Decode(frame, v)
		text = fmt.Sprint(" id=", a.ID) + reasonText(a.Reason)
	case packet.SUBSCRIBE, packet.UNSUBSCRIBE:
		var s packet.Subscribe
		err = s.Decode(frame, v)
		if err == nil {
			first := s.Filters[0]
			text = fmt.Sprintf(" id=%d %.80q", s.ID, first.Pattern) + mark(first.Options != 0, fmt.Sprintf("options=%#x", uint8(first.Options))) +
				mark(len(s.Filters) > 1, fmt.Sprint("and ", len(s.Filters)-1, " more"))
		}
	case packet.SUBACK, packet.UNSUBACK:
		var s packet.Suback
		err = s.Decode(frame, v)
		text = fmt.Sprint(" id=", s.ID)
		if len(s.Reasons) > 0 {
			text += reasonText(s.Reasons[0])
		}
	case packet.DISCONNECT:
		var d packet.Disconnect
		err = d.Decode(frame, v)
		text = reasonText(d.Reason)
	}
	if err != nil {
		return ", malformed"
	}
	return text
}

func reasonText(reason packet.Reason) string {
	return mark(reason != packet.Success, fmt.Sprintf("reason=%#x", uint8(reason)))
}

// mark returns a word with a space in front, or nothing if it does not apply.
func mark(applies bool, word string) string {
	if applies {
		return " " + word
	}
	return ""
}
