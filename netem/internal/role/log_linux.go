package role

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

// Log is what one process of a client did and saw. Its times are nanoseconds
// since 1970, by the one clock that all hosts share.
type Log struct {
	Peer message.PeerID
	// Streams and Subscriptions are in the order of the host's.
	Streams       []StreamLog
	Subscriptions []SubscriptionLog
	Close         Call
	// Stopped is when a Stop ended the log, or 0.
	Stopped int64
}

// Span is when a call began and returned. Both are 0 if it has not returned.
type Span struct{ Called, Returned int64 }

// Call is a call whose failure does not end the run, and is left to the checkers.
type Call struct {
	Span
	Error       string // empty if it succeeded
	Unconfirmed uint64
}

// StreamLog is what became of one stream's messages.
type StreamLog struct {
	Register Span
	Sends    []Send
}

// Send is one message that the client has taken.
type Send struct {
	Span
	// Index is its place in the stream, and Due counts from the scenario's time 0.
	Index int
	Due   time.Duration
	// ID is zero for a request, and for a confirmed message until it is confirmed.
	ID     message.ID
	Digest uint32
	// Answered is when the confirmation or the reply came, or 0. Failed says that none will.
	Answered int64
	Failed   bool
}

// SubscriptionLog is what one subscription yielded.
type SubscriptionLog struct {
	Subscribe  Span
	Deliveries []Delivery
	Notices    []Notice
}

// Delivery is one message as a subscriber's code got it.
type Delivery struct {
	At     int64
	ID     message.ID
	Topic  string
	Digest uint32
}

// Notice is a gap or an interruption, and how many deliveries came before it.
type Notice struct {
	At    int64
	After int
	message.Event
}

func now() int64 { return time.Now().UnixNano() }

func digest(payload []byte) uint32 { return history.Digest(&client.Message{Payload: payload}) }

// timed makes a call, and notes when.
func timed(ctx context.Context, call func(context.Context) error) (Call, error) {
	logged := Call{Span: Span{Called: now()}}
	err := call(ctx)
	logged.Returned = now()
	if err != nil {
		logged.Error = err.Error()
	}
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](err); ok {
		logged.Unconfirmed = unconfirmed.Count
	}
	return logged, err
}

// preallocate returns room for a log whose pages are in memory already, so that
// keeping it costs the measurement nothing.
func preallocate[T any](length int) []T {
	room := make([]T, length)
	clear(room)
	return room[:0]
}

// warmHeap faults some pages in and frees them. Otherwise that would delay the first large messages by milliseconds.
func warmHeap(bytes int) {
	heap := make([]byte, bytes)
	for i := 0; i < len(heap); i += os.Getpagesize() {
		heap[i] = 1
	}
	runtime.KeepAlive(heap)
	runtime.GC()
}
