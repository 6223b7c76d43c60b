//go:build cgo && unix

package main

// #include <stdlib.h>
// #include "tandem.h"
import "C"

import (
	"runtime"
	"unsafe"

	"example.com/tandem/cmd/libtandem/internal/bridge"
)

// minLentBytes is the size from which lending a payload costs less than copying it.
const minLentBytes = 16 << 10

// handOver gives an operation's result to the caller, who may have declined it.
func handOver(result *bridge.Result, into *C.tandem_result) {
	if into == nil {
		result.Discard()
		return
	}
	empty(into)
	new(writer).write(result, into)
}

// empty ends what a result has borrowed, and leaves it nothing but its storage.
func empty(result *C.tandem_result) {
	if result.borrowed != 0 {
		_ = bridge.Close(bridge.Handle(result.borrowed), 0) // It fails only if a copy of the result has ended it.
	}
	*result = C.tandem_result{storage: result.storage, capacity: result.capacity}
}

// writer lays a result out in one block of C's memory:
//
//	| messages | each message's attributes and extra frames | the bytes that those point to |
type writer struct {
	// lends says that a large payload stays where it is, and is held there by pinned.
	lends  bool
	pinned *runtime.Pinner
	// arrays and bytes are the parts of the block that are still free.
	arrays, bytes []byte
}

func (w *writer) write(result *bridge.Result, into *C.tandem_result) {
	arrays, bytes := w.measure(result)
	if size := C.size_t(arrays + bytes); size > into.capacity {
		C.free(into.storage)
		into.storage, into.capacity = C.malloc(size), size
	}
	block := unsafe.Slice((*byte)(into.storage), arrays+bytes)
	w.arrays, w.bytes = block[:arrays], block[arrays:]
	clear(w.arrays) // Go's collector looks at a pointer that is overwritten, so none may be garbage.

	into.handle = C.tandem_handle(result.Handle)
	if result.JSON != "" {
		into.json = put(w, result.JSON+"\x00").data
	}
	if e := &result.Event; e.Kind != 0 {
		into.event = C.tandem_event{
			kind: C.tandem_event_kind(e.Kind), peer: C.uint64_t(e.Peer), count: C.uint64_t(e.Count),
			topic: put(w, e.Topic), address: put(w, e.Address), cause: put(w, e.Cause),
		}
	}
	messages := carve[C.tandem_message](w, len(result.Messages))
	into.messages, into.count = unsafe.SliceData(messages), C.size_t(len(messages))
	for i := range messages {
		w.writeMessage(result, i, &messages[i])
	}
}

func (w *writer) isLent(payload []byte) bool { return w.lends && len(payload) >= minLentBytes }

// measure returns the sizes of the block's two parts.
func (w *writer) measure(result *bridge.Result) (arrays, bytes int) {
	bytes = len(result.JSON) + 1 + len(result.Event.Topic) + len(result.Event.Address) + len(result.Event.Cause)
	for i := range result.Messages {
		m := &result.Messages[i]
		arrays += C.sizeof_tandem_message + len(m.Attributes)*C.sizeof_tandem_attribute + len(m.Extra)*C.sizeof_tandem_bytes
		bytes += len(m.Topic) + len(m.ContentType) + len(m.ContentEncoding) + len(m.ReplyTo) + len(m.CorrelationID) + len(m.OrderingKey) + len(m.Sender)
		if !w.isLent(m.Payload) {
			bytes += len(m.Payload)
		}
		if len(m.Attributes) > 0 {
			for name, value := range m.Attributes {
				bytes += len(name) + len(value)
			}
		}
		for _, frame := range m.Extra {
			bytes += len(frame)
		}
	}
	for _, queued := range result.Queued {
		bytes += len(queued.DeadLetter.Reason) + len(queued.DeadLetter.Queue)
	}
	return arrays, bytes
}

func (w *writer) writeMessage(result *bridge.Result, i int, into *C.tandem_message) {
	m := &result.Messages[i]
	into.topic, into.sender, into.payload = put(w, m.Topic), put(w, m.Sender), w.payload(m.Payload)
	into.content_type, into.content_encoding = put(w, m.ContentType), put(w, m.ContentEncoding)
	into.reply_to, into.correlation_id, into.ordering_key = put(w, m.ReplyTo), put(w, m.CorrelationID), put(w, m.OrderingKey)
	into.expiry, into.delay, into.remaining = C.double(m.Expiry.Seconds()), C.double(m.Delay.Seconds()), C.double(m.Remaining.Seconds())
	into.priority, into.framing = C.uint8_t(m.Priority), C.uint8_t(m.Framing)
	into.retain, into.transient, into.retained = C.bool(m.Retain), C.bool(m.Transient), C.bool(m.Retained)
	into.publisher, into.sequence = C.uint64_t(m.ID.Publisher), C.uint64_t(m.ID.Sequence)
	if !m.Time.IsZero() {
		into.time_ns = C.uint64_t(max(0, m.Time.UnixNano()))
	}
	if len(m.Attributes) > 0 {
		attributes := carve[C.tandem_attribute](w, len(m.Attributes))[:0]
		for name, value := range m.Attributes {
			attributes = append(attributes, C.tandem_attribute{name: put(w, name), value: put(w, value)})
		}
		into.attributes, into.attribute_count = &attributes[0], C.size_t(len(attributes))
	}
	if len(m.Extra) > 0 {
		frames := carve[C.tandem_bytes](w, len(m.Extra))
		for i, frame := range m.Extra {
			frames[i] = put(w, frame)
		}
		into.extra, into.extra_count = &frames[0], C.size_t(len(frames))
	}
	if len(result.Queued) > 0 {
		queued := &result.Queued[i]
		into.delivery, into.attempt, into.redelivered = C.tandem_handle(queued.Delivery), C.uint64_t(queued.Attempt), C.bool(queued.Redelivered)
		into.dead_letter_reason, into.dead_letter_queue = put(w, queued.DeadLetter.Reason), put(w, queued.DeadLetter.Queue)
		into.dead_letter_attempts = C.uint64_t(queued.DeadLetter.Attempts)
	}
}

func (w *writer) payload(payload []byte) C.tandem_bytes {
	if !w.isLent(payload) {
		return put(w, payload)
	}
	if w.pinned == nil {
		w.pinned = new(runtime.Pinner)
	}
	w.pinned.Pin(&payload[0])
	return C.tandem_bytes{data: (*C.char)(unsafe.Pointer(&payload[0])), size: C.size_t(len(payload))}
}

// carve takes an array from the block.
func carve[T any](w *writer, count int) []T {
	if count == 0 {
		return nil
	}
	items := unsafe.Slice((*T)(unsafe.Pointer(&w.arrays[0])), count)
	w.arrays = w.arrays[count*int(unsafe.Sizeof(items[0])):]
	return items
}

// put copies bytes into the block.
func put[T ~string | ~[]byte](w *writer, from T) C.tandem_bytes {
	if len(from) == 0 {
		return C.tandem_bytes{}
	}
	place := w.bytes[:len(from)]
	w.bytes = w.bytes[copy(place, from):]
	return C.tandem_bytes{data: (*C.char)(unsafe.Pointer(&place[0])), size: C.size_t(len(from))}
}
