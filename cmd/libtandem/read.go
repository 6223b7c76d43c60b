//go:build cgo && unix

package main

// #include "tandem.h"
import "C"

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
	"unsafe"

	"example.com/tandem/cmd/libtandem/internal/bridge"
	"example.com/tandem/impl/client"
)

const (
	// maxBytes bounds a buffer, and maxItems an array. They catch a size that is plainly
	// a mistake, such as -1, before any of the memory is read.
	maxBytes = math.MaxInt32
	maxItems = 1 << 20
	// maxPooledMessages keeps one huge batch from holding its memory for good.
	maxPooledMessages = 1 << 12
)

var batches = sync.Pool{New: func() any { return new([]client.Message) }}

// recycle returns a batch to the pool, without its pointers into the caller's memory.
func recycle(batch *[]client.Message) {
	clear(*batch)
	*batch = (*batch)[:0]
	if cap(*batch) <= maxPooledMessages {
		batches.Put(batch)
	}
}

// reader views the caller's memory, and remembers the first fault that it finds there.
type reader struct{ err error }

func array[T any](r *reader, first *T, count, limit C.size_t, what string) []T {
	switch {
	case count == 0:
	case first == nil:
		r.err = cmp.Or(r.err, fmt.Errorf("%w: the pointer to %s is NULL, with a size of %d", client.ErrInvalid, what, count))
	case count > limit:
		r.err = cmp.Or(r.err, fmt.Errorf("%w: the size of %s, %d, is over the limit of %d", client.ErrLimit, what, count, limit))
	default:
		return unsafe.Slice(first, count)
	}
	return nil
}

// bytes does not copy, since the client copies a payload before its call returns.
func (r *reader) bytes(from C.tandem_bytes, what string) []byte {
	if from.size == 0 {
		return nil
	}
	return array(r, (*byte)(unsafe.Pointer(from.data)), from.size, maxBytes, what)
}

// text copies, since the client may keep a string.
func (r *reader) text(from C.tandem_bytes, what string) string {
	if from.size == 0 {
		return ""
	}
	return string(r.bytes(from, what))
}

func (r *reader) duration(seconds C.double, what string) time.Duration {
	if seconds == 0 {
		return 0
	}
	if seconds < 0 || math.IsNaN(float64(seconds)) {
		r.err = cmp.Or(r.err, fmt.Errorf("%w: %s is %v seconds", client.ErrInvalid, what, seconds))
	}
	return bridge.Seconds(seconds).Duration()
}

// readMessage fills in m, which is zero.
func readMessage(from *C.tandem_message, m *client.Message) error {
	var r reader
	m.Topic, m.Payload = r.text(from.topic, "the topic"), r.bytes(from.payload, "the payload")
	m.ContentType = r.text(from.content_type, "the content type")
	m.ContentEncoding = r.text(from.content_encoding, "the content encoding")
	m.ReplyTo = r.text(from.reply_to, "the reply topic")
	m.CorrelationID = r.text(from.correlation_id, "the correlation ID")
	m.OrderingKey = r.text(from.ordering_key, "the ordering key")
	m.Expiry, m.Delay = r.duration(from.expiry, "the expiry"), r.duration(from.delay, "the delay")
	m.Priority, m.Framing = uint8(from.priority), client.Framing(from.framing)
	m.Retain, m.Transient = bool(from.retain), bool(from.transient)
	if m.Framing > client.Joined {
		return fmt.Errorf("%w: there is no framing %d", client.ErrInvalid, from.framing)
	}
	if from.attribute_count > 0 {
		m.Attributes = map[string]string{}
		for _, attribute := range array(&r, from.attributes, from.attribute_count, maxItems, "the attributes") {
			m.Attributes[r.text(attribute.name, "an attribute's name")] = r.text(attribute.value, "an attribute's value")
		}
	}
	for _, frame := range array(&r, from.extra, from.extra_count, maxItems, "the extra frames") {
		m.Extra = append(m.Extra, r.bytes(frame, "an extra frame"))
	}
	return r.err
}

// readMessages fills in a slice that is empty, and whose spare capacity is zero.
func readMessages(first *C.tandem_message, count C.size_t, into *[]client.Message) error {
	var r reader
	from := array(&r, first, count, maxItems, "the messages")
	*into = slices.Grow(*into, len(from))[:len(from)]
	for i := range from {
		if err := readMessage(&from[i], &(*into)[i]); err != nil {
			return err
		}
	}
	return r.err
}

func readOperation(from *C.tandem_operation) (bridge.Operation, error) {
	if from == nil || from.name == nil {
		return bridge.Operation{}, null("the operation or its name")
	}
	operation := bridge.Operation{Target: bridge.Handle(from.target), Name: C.GoString(from.name), Arguments: C.GoString(from.arguments)}
	err := readMessages(from.messages, from.count, &operation.Messages)
	return operation, err
}
