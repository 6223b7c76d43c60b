package api

import (
	"encoding/binary"
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/wire"
)

const (
	// HeaderBytes is the size of a frame's length.
	HeaderBytes = 4
	// MaxCallBytes bounds the frame of a call. It is above Google's limit on a request, so that
	// the gateway can refuse a call that is too large in Google's way.
	MaxCallBytes = 16 << 20
)

// FrameBytes returns the size of the frame that data begins with, or HeaderBytes if that is not yet known.
func FrameBytes(data []byte) int {
	if len(data) < HeaderBytes {
		return HeaderBytes
	}
	return HeaderBytes + int(binary.BigEndian.Uint32(data))
}

// AppendCall appends a call's frame to dst.
func AppendCall(dst []byte, call *Call) []byte { return appendFrame(dst, call, callFields) }

// AppendAnswer appends an answer's frame to dst.
func AppendAnswer(dst []byte, answer *Answer) []byte { return appendFrame(dst, answer, answerFields) }

// DecodeCall reads a whole frame, into which the messages' data then points. After an error, the call still has its ID.
func DecodeCall(frame []byte, call *Call) error {
	return wire.DecodeFields(frame[HeaderBytes:], call, callFields)
}

// DecodeAnswer is DecodeCall for an answer.
func DecodeAnswer(frame []byte, answer *Answer) error {
	return wire.DecodeFields(frame[HeaderBytes:], answer, answerFields)
}

func appendFrame[T any](dst []byte, value *T, code func(*wire.Codec, *T)) []byte {
	start := len(dst)
	dst = wire.AppendFields(append(dst, make([]byte, HeaderBytes)...), value, code)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-HeaderBytes))
	return dst
}

func callFields(c *wire.Codec, f *Call) {
	wire.Uint(c, &f.ID)
	wire.Uint(c, &f.Method)
	texts(c, &f.Name, &f.Other, &f.PageToken, &f.View, (*string)(&f.Encoding))
	lists(c, &f.Unsupported, &f.Mask, &f.AckIDs, &f.ModifyIDs)
	TopicFields(c, &f.Topic)
	SubscriptionFields(c, &f.Subscription)
	SchemaFields(c, &f.Schema)
	pairs(c, &f.Labels)
	wire.List(c, &f.Messages, messageFields)
	optional(c, &f.UnixNanos, (*wire.Codec).Bits)
	wire.List(c, &f.ModifyDeadlines, duration)
	duration(c, &f.Deadline)
	duration(c, &f.Patience)
	c.Bits(&f.PageSize)
	c.Bits(&f.MaxMessages)
	c.Bits(&f.MaxBytes)
	flags(c, &f.ReturnImmediately, &f.KeepAlive)
}

func answerFields(c *wire.Codec, f *Answer) {
	wire.Uint(c, &f.ID)
	wire.Uint(c, &f.Error.Code)
	texts(c, &f.Error.Text, &f.NextPageToken)
	wire.List(c, &f.Topics, TopicFields)
	wire.List(c, &f.Subscriptions, SubscriptionFields)
	wire.List(c, &f.Snapshots, SnapshotFields)
	wire.List(c, &f.Schemas, SchemaFields)
	wire.List(c, &f.MessageIDs, wire.Uint)
	wire.List(c, &f.Messages, messageFields)
	flags(c, &f.Opened, &f.ExactlyOnce, &f.Ordering)
	lists(c, &f.Names, &f.Acked.Done, &f.Acked.Invalid, &f.Acked.Unordered, &f.Modified.Done, &f.Modified.Invalid)
}

func messageFields(c *wire.Codec, m *Message) {
	c.Bytes(&m.Data)
	pairs(c, &m.Attributes)
	texts(c, &m.OrderingKey, &m.AckID)
	wire.Uint(c, &m.ID)
	c.Bits(&m.PublishedUnixNanos)
	c.Bits(&m.Attempt)
}

// TopicFields codes a topic, also on the disk.
func TopicFields(c *wire.Codec, t *Topic) {
	c.String(&t.Name)
	pairs(c, &t.Labels)
	optional(c, &t.Retention, duration)
	optional(c, &t.Schema, func(c *wire.Codec, s *SchemaSettings) {
		texts(c, &s.Name, (*string)(&s.Encoding), &s.FirstRevision, &s.LastRevision)
	})
	lists(c, &t.Regions)
}

// SubscriptionFields codes a subscription, also on the disk.
func SubscriptionFields(c *wire.Codec, s *Subscription) {
	texts(c, &s.Name, &s.Topic, &s.Filter, &s.Push.Endpoint)
	pairs(c, &s.Labels)
	pairs(c, &s.Push.Attributes)
	flags(c, &s.RetainAcked, &s.Ordering, &s.ExactlyOnce, &s.Detached, &s.Push.Unwrapped, &s.Push.Metadata)
	duration(c, &s.AckDeadline)
	optional(c, &s.Retention, duration)
	optional(c, &s.TopicRetention, duration)
	optional(c, &s.Expiration, func(c *wire.Codec, e *Expiration) { optional(c, &e.TTL, duration) })
	optional(c, &s.Retry, func(c *wire.Codec, r *Retry) {
		optional(c, &r.Minimum, duration)
		optional(c, &r.Maximum, duration)
	})
	optional(c, &s.DeadLetter, func(c *wire.Codec, d *DeadLetter) {
		c.String(&d.Topic)
		c.Bits(&d.MaxAttempts)
	})
}

// SnapshotFields codes a snapshot, also on the disk.
func SnapshotFields(c *wire.Codec, s *Snapshot) {
	texts(c, &s.Name, &s.Topic)
	pairs(c, &s.Labels)
	c.Bits(&s.ExpiresUnixNanos)
}

// SchemaFields codes a schema, also on the disk.
func SchemaFields(c *wire.Codec, s *Schema) {
	texts(c, &s.Name, (*string)(&s.Type), &s.Definition, &s.Revision)
	c.Bits(&s.CreatedUnixNanos)
}

// duration keeps the sign, since it is for the gateway to refuse a negative one.
func duration(c *wire.Codec, d *time.Duration) { c.Bits((*int64)(d)) }

func texts(c *wire.Codec, fields ...*string) {
	for _, field := range fields {
		c.String(field)
	}
}

func flags(c *wire.Codec, fields ...*bool) {
	for _, field := range fields {
		c.Bool(field)
	}
}

func lists(c *wire.Codec, fields ...*[]string) {
	for _, field := range fields {
		wire.List(c, field, (*wire.Codec).String)
	}
}

func optional[T any](c *wire.Codec, field **T, code func(*wire.Codec, *T)) {
	present := *field != nil
	c.Bool(&present)
	if !present {
		return
	}
	if *field == nil {
		*field = new(T)
	}
	code(c, *field)
}

func pairs(c *wire.Codec, field *map[string]string) {
	var list [][2]string
	if len(*field) > 0 {
		for _, key := range ordered.SortedKeys(*field) {
			list = append(list, [2]string{key, (*field)[key]})
		}
	}
	wire.List(c, &list, func(c *wire.Codec, pair *[2]string) { texts(c, &pair[0], &pair[1]) })
	if len(*field) == 0 && len(list) > 0 {
		*field = make(map[string]string, len(list))
		for _, pair := range list {
			(*field)[pair[0]] = pair[1]
		}
	}
}
