package mqtt

import (
	"encoding/binary"
	"math"
	"time"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// A message's properties become the headers that all protocols share. Those cannot hold the order
// of user properties, nor repeated names, so MQTT's own header has the properties once more.

// shortestExpiry stands for a Message Expiry Interval of 0, so that only subscribers who are ready get the message.
const shortestExpiry = time.Second / 2

// ownHeader is what only MQTT knows of a message.
//
//	| QoS, and 4 if retain | varint publisher | varint subscription | varint value | properties |
type ownHeader struct {
	qos uint8
	// publisher is the fingerprint of the client that published the message, or zero.
	publisher uint64
	// subscription is zero, unless the message is a copy that was made for that subscription alone.
	// It is then a retained value, whose ID is value, or has been moved from a share.
	subscription, value uint64
	// retain is only for a copy, which must not have the header that retains.
	retain     bool
	properties packet.Properties
	// absent says that the message has no such header.
	absent bool
}

const retainBit = 4

func (h *ownHeader) append(dst []byte) []byte {
	var room [64]byte
	value := append(room[:0], h.qos)
	if h.retain {
		value[0] |= retainBit
	}
	for _, number := range [...]uint64{h.publisher, h.subscription, h.value} {
		value = binary.AppendUvarint(value, number)
	}
	return wire.AppendPrivate(dst, machine.MQTT, append(value, h.properties...))
}

// readOwnHeader takes another protocol's message to have the highest QoS, so that the subscription's decides.
func readOwnHeader(record *wire.Record) ownHeader {
	h := ownHeader{qos: packet.MaxQoS, absent: true}
	if record.AtMostOnce() {
		h.qos = 0
	}
	value := record.Private(machine.MQTT)
	if len(value) == 0 {
		return h
	}
	var numbers [3]uint64
	rest := value[1:]
	for i := range numbers {
		number, size := binary.Uvarint(rest)
		if size <= 0 {
			return h
		}
		numbers[i], rest = number, rest[size:]
	}
	return ownHeader{
		qos: min(h.qos, value[0]&^retainBit), retain: value[0]&retainBit != 0,
		publisher: numbers[0], subscription: numbers[1], value: numbers[2], properties: rest,
	}
}

// appendHeaders appends the headers of a client's message.
func (g *Gateway) appendHeaders(dst []byte, p *packet.Publish, publisher uint64) []byte {
	if p.QoS == 0 {
		dst = wire.AppendAtMostOnce(dst)
	}
	if p.Retain || len(p.Properties) > 0 {
		dst = wire.AppendHeaders(dst, sharedHeaders(p))
	}
	g.properties = appendForwarded(g.properties[:0], p.Properties)
	if p.QoS > 0 || publisher != 0 || len(g.properties) > 0 {
		dst = (&ownHeader{qos: p.QoS, publisher: publisher, properties: g.properties}).append(dst)
	}
	return dst
}

// sharedHeaders returns what other protocols see. Of user properties with one name, they see the last.
func sharedHeaders(p *packet.Publish) *message.Message {
	m := &message.Message{Retain: p.Retain}
	for property := range p.Properties.All() {
		switch property.ID {
		case packet.MessageExpiry:
			m.Expiry = max(time.Duration(property.Number)*time.Second, shortestExpiry)
		case packet.ContentType:
			m.ContentType = string(property.Data)
		case packet.ResponseTopic:
			m.ReplyTo = string(property.Data)
		case packet.CorrelationData:
			m.CorrelationID = string(property.Data)
		case packet.UserProperty:
			if m.Attributes == nil {
				m.Attributes = map[string]string{}
			}
			m.Attributes[string(property.Name)] = string(property.Data)
		}
	}
	return m
}

// appendForwarded appends the properties that reach subscribers unchanged.
func appendForwarded(dst, properties packet.Properties) packet.Properties {
	for property := range properties.All() {
		switch property.ID {
		case packet.PayloadFormat, packet.ContentType, packet.ResponseTopic, packet.CorrelationData, packet.UserProperty:
			dst = append(dst, property.Encoded...)
		}
	}
	return dst
}

// appendProperties appends the properties that a message has for every subscriber. It leaves out
// whatever MQTT cannot carry, which would cost the subscriber its connection.
func appendProperties(dst packet.Properties, record *wire.Record, own *ownHeader) packet.Properties {
	if !own.absent && own.properties.FitPublish() {
		return appendForwarded(dst, own.properties)
	}
	if len(record.Headers) == 0 || own.qos == 0 {
		return dst
	}
	var m message.Message
	record.Fill(&m)
	isText := func(text string) bool { return packet.IsText([]byte(text)) }
	if m.ContentType != "" && isText(m.ContentType) {
		dst = dst.AppendText(packet.ContentType, m.ContentType)
	}
	if m.ReplyTo != "" && isText(m.ReplyTo) && !packet.HasWildcard([]byte(m.ReplyTo)) {
		dst = dst.AppendText(packet.ResponseTopic, m.ReplyTo)
	}
	if m.CorrelationID != "" && len(m.CorrelationID) <= packet.MaxTextBytes {
		dst = dst.AppendText(packet.CorrelationData, m.CorrelationID)
	}
	for _, name := range ordered.SortedKeys(m.Attributes) {
		if isText(name) && isText(m.Attributes[name]) {
			dst = dst.AppendUser(name, m.Attributes[name])
		}
	}
	return dst
}

// secondsLeft returns the Message Expiry Interval of a message that has so much left of its expiry.
func secondsLeft(left, expiry time.Duration) uint32 {
	return uint32(min((max(left, 1)-1)/time.Second+1, expiry/time.Second, math.MaxUint32))
}

// encoder writes messages at QoS 0, for all the subscribers of one version who have asked for
// nothing more. It implements edge.Encoder.
type encoder struct {
	version packet.Version
	scratch packet.Publish
}

// Encode implements edge.Encoder.
func (e *encoder) Encode(dst []byte, batch flow.Batch) []byte {
	p := &e.scratch
	p.Topic = append(p.Topic[:0], batch.Stream.Topic...)
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		if e.version == packet.V5 {
			own := readOwnHeader(&record)
			p.Properties = appendProperties(p.Properties[:0], &record, &own)
		}
		p.Payload = record.Payload
		dst = p.Append(dst, e.version)
	}
	p.Payload = nil
	return dst
}
