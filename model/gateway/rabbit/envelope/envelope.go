// Package envelope converts between RabbitMQ's messages and Tandem's records. A record has the
// properties twice: as native headers, for those that cross to other protocols, and byte for
// byte in a private header, for AMQP and STOMP.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package envelope

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// TopicExchange is the exchange whose routing keys, in the default virtual host, are native topics.
const TopicExchange = "amq.topic"

// MaxMilliseconds, which is ten years, bounds an expiration and a queue's times.
const MaxMilliseconds = 315_360_000_000

// Envelope is everything of a message but its body.
type Envelope struct {
	Exchange, RoutingKey string
	// BlindCopies are the keys of the BCC header, which no consumer sees. A dead letter is routed by them again.
	BlindCopies []string
	Properties  codec.Properties
	// Encoded is Properties, as consumers get them.
	Encoded []byte
}

func privateFields(c *wire.Codec, e *Envelope) {
	c.String(&e.Exchange)
	c.String(&e.RoutingKey)
	wire.List(c, &e.BlindCopies, (*wire.Codec).String)
	c.Bytes(&e.Encoded)
}

// Encode follows a change to Properties.
func (e *Envelope) Encode() { e.Encoded = codec.AppendProperties(nil, &e.Properties) }

// Swap turns a routing key into a native topic, and a topic into a key.
func Swap(name string) string {
	swapped := []byte(name)
	for i, c := range swapped {
		switch c {
		case '.':
			swapped[i] = '/'
		case '/':
			swapped[i] = '.'
		}
	}
	return string(swapped)
}

// Lifetime returns a time to live in milliseconds as a native expiry, whose zero means none.
func Lifetime(milliseconds int64) time.Duration {
	return max(time.Duration(milliseconds)*time.Millisecond, durable.Momentary)
}

// Accept checks what a publisher has set, and moves the BCC header out of sight.
func (e *Envelope) Accept() error {
	if _, err := e.expiry(); err != nil {
		return err
	}
	for _, name := range [...]string{"CC", "BCC"} {
		value, found := e.Properties.Headers.Get(name)
		if _, isArray := value.([]any); found && !isArray {
			return fmt.Errorf("invalid message: {unacceptable_type_in_header,%q}", name)
		}
	}
	if _, found := e.Properties.Headers.Get("BCC"); found {
		e.BlindCopies, e.Properties.Headers = e.headerKeys("BCC"), e.Properties.Headers.Without("BCC")
		e.Encode()
	}
	return nil
}

func (e *Envelope) expiry() (time.Duration, error) {
	text := e.Properties.Expiration
	if text == "" {
		return 0, nil
	}
	milliseconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || milliseconds < 0 || milliseconds > MaxMilliseconds {
		return 0, fmt.Errorf("invalid expiration '%s': it must be a whole number of milliseconds, from 0 to ten years", text)
	}
	return Lifetime(milliseconds), nil
}

func (e *Envelope) headerKeys(name string) (keys []string) {
	value, _ := e.Properties.Headers.Get(name)
	array, _ := value.([]any)
	for _, item := range array {
		if key, ok := item.(string); ok && len(key) <= codec.MaxShortString {
			keys = append(keys, key)
		}
	}
	return keys
}

// AppendKeys appends the routing key, and then the keys to which the sender asked for copies.
func (e *Envelope) AppendKeys(keys []string) []string {
	return append(append(append(keys, e.RoutingKey), e.headerKeys("CC")...), e.BlindCopies...)
}

// ErrTooLarge is a message whose properties do not fit a record.
var ErrTooLarge = errors.New("a message's properties are larger than the limit of " + strconv.Itoa(wire.MaxHeaderBytes) + " bytes")

// Headers returns the headers of the message's record. Attributes are left out if there is no
// room for the headers twice.
func (e *Envelope) Headers(transient bool) ([]byte, error) {
	p := &e.Properties
	expiry, _ := e.expiry()
	native := message.Message{
		ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, ReplyTo: p.ReplyTo, CorrelationID: p.CorrelationID,
		Expiry: expiry, Priority: p.Priority, Transient: transient,
	}
	const usualExtra = 64
	private := wire.AppendFields(make([]byte, 0, len(e.Encoded)+usualExtra), e, privateFields)
	if len(p.Headers) > 0 {
		native.Attributes = make(map[string]string, len(p.Headers))
	}
	for _, field := range slices.Backward(p.Headers) {
		if text, ok := codec.Text(field.Value); ok {
			native.Attributes[field.Name] = text
		}
	}
	headers := wire.AppendHeaders(wire.AppendPrivate(make([]byte, 0, 2*len(private)), machine.AMQP, private), &native)
	if len(headers) > wire.MaxHeaderBytes {
		native.Attributes = nil
		headers = wire.AppendHeaders(wire.AppendPrivate(nil, machine.AMQP, private), &native)
	}
	if len(headers) > wire.MaxHeaderBytes {
		return nil, ErrTooLarge
	}
	return headers, nil
}

// Reader finds the envelopes of records. It remembers the last, since most are like the one before.
type Reader struct {
	topic   string
	headers []byte
	last    *Envelope
}

// Read returns the envelope of a record on a topic, which must not be changed. A message from
// another protocol looks as if it had been published to TopicExchange.
func (r *Reader) Read(topic string, record *wire.Record) *Envelope {
	if r.last != nil && topic == r.topic && bytes.Equal(record.Headers, r.headers) {
		return r.last
	}
	own := wire.Record{Headers: slices.Clone(record.Headers)}
	r.topic, r.headers, r.last = topic, own.Headers, readPrivate(own.Private(machine.AMQP))
	if r.last == nil {
		r.last = fromNative(topic, &own)
	}
	return r.last
}

// readPrivate returns nil unless the header is well formed, since a native publisher can forge one.
func readPrivate(private []byte) *Envelope {
	e := new(Envelope)
	if private == nil || wire.DecodeFields(private, e, privateFields) != nil {
		return nil
	}
	var err error
	e.Properties, err = codec.DecodeProperties(e.Encoded)
	if err != nil {
		return nil
	}
	return e
}

func fromNative(topic string, record *wire.Record) *Envelope {
	var m message.Message
	record.Fill(&m)
	// A text that is too long for its field is left out, since part of it would be wrong.
	short := func(text string) string {
		if len(text) > codec.MaxShortString {
			return ""
		}
		return text
	}
	e := &Envelope{Exchange: TopicExchange, RoutingKey: Swap(topic), Properties: codec.Properties{
		ContentType: short(m.ContentType), ContentEncoding: short(m.ContentEncoding), ReplyTo: short(m.ReplyTo),
		CorrelationID: short(m.CorrelationID), Priority: min(m.Priority, durable.MaxPriority), DeliveryMode: codec.Persistent,
	}}
	if m.Transient || record.AtMostOnce() {
		e.Properties.DeliveryMode = 1
	}
	if m.Expiry > 0 {
		e.Properties.Expiration = strconv.FormatInt(min(max(m.Expiry.Milliseconds(), 1), MaxMilliseconds), 10)
	}
	for _, name := range ordered.SortedKeys(m.Attributes) {
		if len(name) <= codec.MaxShortString {
			e.Properties.Headers = append(e.Properties.Headers, codec.Field{Name: name, Value: m.Attributes[name]})
		}
	}
	e.Encode()
	return e
}
