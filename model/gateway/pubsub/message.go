package pubsub

import (
	"cmp"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Pub/Sub has no place for these properties of other protocols, so they cross as attributes.
const (
	contentTypeAttribute   = "content-type"
	replyToAttribute       = "reply-to"
	correlationIDAttribute = "correlation-id"
)

// recordOf encodes a message that is being published.
func (g *Gateway) recordOf(m *api.Message) wire.Record {
	native := message.Message{
		Attributes: m.Attributes, OrderingKey: m.OrderingKey,
		ContentType: m.Attributes[contentTypeAttribute], CorrelationID: m.Attributes[correlationIDAttribute],
	}
	if replyTo := m.Attributes[replyToAttribute]; replyTo != "" && g.host.Terms.Names().CheckTopic(replyTo) == nil {
		native.ReplyTo = replyTo
	}
	return wire.Record{UnixNanos: g.env.Wall(), Headers: wire.AppendHeaders(nil, &native), Payload: m.Data}
}

// messageOf decodes a message that the queues have under an ID. Other protocols allow any bytes
// in headers, and Protocol Buffers would refuse a whole response for text that is not UTF-8.
func messageOf(id uint64, record *wire.Record) api.Message {
	var native message.Message
	record.Fill(&native)
	m := api.Message{ID: originalID(id, record), PublishedUnixNanos: record.UnixNanos, Data: record.Payload, Attributes: native.Attributes}
	for _, property := range [...][2]string{
		{contentTypeAttribute, native.ContentType}, {replyToAttribute, native.ReplyTo}, {correlationIDAttribute, native.CorrelationID},
	} {
		if property[1] != "" {
			setAttribute(&m, property[0], cmp.Or(m.Attributes[property[0]], property[1]))
		}
	}
	m.OrderingKey = asText(native.OrderingKey)
	if len(m.Attributes) == 0 {
		return m
	}
	for _, key := range ordered.SortedKeys(m.Attributes) {
		if value := m.Attributes[key]; !utf8.ValidString(key) || !utf8.ValidString(value) {
			delete(m.Attributes, key)
			m.Attributes[asText(key)] = asText(value)
		}
	}
	return m
}

func asText(bytes string) string { return strings.ToValidUTF8(bytes, "\uFFFD") }

func setAttribute(m *api.Message, key, value string) {
	if m.Attributes == nil {
		m.Attributes = map[string]string{}
	}
	m.Attributes[key] = value
}

// originalID returns the ID that Pub/Sub's clients know a message by. A copy has that in a private
// header. A native publisher could forge one, but cannot claim to be a later message than it is.
func originalID(id uint64, record *wire.Record) uint64 {
	if header := record.Private(machine.PubSub); len(header) == 8 {
		return min(id, binary.BigEndian.Uint64(header))
	}
	return id
}

// storedAgain decodes a message that is to be queued again, without what applied only to its first publishing.
func storedAgain(record *wire.Record) *message.Message {
	m := new(message.Message)
	record.Fill(m)
	m.Delay, m.Expiry, m.Retain, m.Transient = 0, 0, false, false
	return m
}

// copyOf returns a record that keeps a message's ID and time in another queue.
func copyOf(id uint64, record *wire.Record) wire.Record {
	headers := wire.AppendHeaders(nil, storedAgain(record))
	if marked := wire.AppendPrivate(headers, machine.PubSub, binary.BigEndian.AppendUint64(nil, id)); len(marked) <= wire.MaxHeaderBytes {
		headers = marked
	}
	return wire.Record{UnixNanos: record.UnixNanos, Headers: headers, Payload: record.Payload}
}

// orderingKeyOf returns the key as the queue has it, which messageOf may have had to mend.
func orderingKeyOf(record *wire.Record, m *api.Message) string {
	if strings.ContainsRune(m.OrderingKey, utf8.RuneError) {
		return storedAgain(record).OrderingKey
	}
	return m.OrderingKey
}
