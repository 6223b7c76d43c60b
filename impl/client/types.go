package client

import (
	"fmt"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

type (
	// Message is what publishers send and subscribers receive. A received
	// payload is the receiver's to keep. Small ones that arrived together share
	// an allocation of up to 64 KiB, so copy one that is to be kept for long.
	// Its fields are described at [message.Message].
	Message = message.Message
	// MessageID names a message: its Publisher, and its Sequence among all of theirs.
	MessageID = message.ID
	// PeerID names one incarnation of one client. Zero stands for the broker.
	PeerID = message.PeerID
	// Registration says that a Publisher publishes on a Topic.
	Registration = message.Registration
	// Event tells of a loss, or of a change in contact with a peer. Its fields
	// are described at [message.Event].
	Event = message.Event
	// EventKind says what an Event reports.
	EventKind = message.EventKind
	// Mode is how messages travel. The broker sets it.
	Mode = message.Mode
	// Overflow is what happens when a subscription's queue is full.
	Overflow = message.Overflow
	// Framing is how stock ZeroMQ sockets send and see a topic and a payload.
	Framing = message.Framing
	// Urgency is how far a topic's messages may go ahead of others: from 0 to MaxUrgency.
	Urgency = message.Urgency
	// Filter is a Pattern for topics, in some Dialect.
	Filter = topic.Filter
	// Dialect is a syntax for filters.
	Dialect = topic.Dialect
)

// MaxUrgency is the highest Urgency.
const MaxUrgency = message.MaxUrgency

// The kinds of Event. A subscription gets the first three, and a client the
// last four.
const (
	// Gap is a known loss: Count messages that Peer published on Topic. A gap with a
	// Cause counts those that another member of the group may have taken with it.
	Gap = message.Gap
	// Interrupted opens a span out of contact with Peer, for Cause. An unknown
	// number of messages may be missed until the matching Resumed.
	Interrupted = message.Interrupted
	// Resumed ends that span. A peer that never comes back has none.
	Resumed = message.Resumed
	// PeerJoined says that Peer publishes on a topic that is subscribed to.
	PeerJoined = message.PeerJoined
	// PeerLeft says that such a publisher has closed or is given up on. Some of
	// its messages may still be queued.
	PeerLeft = message.PeerLeft
)

// The modes.
const (
	// Routing sends every message through the broker.
	Routing = message.Routing
	// Direct has subscribers dial publishers; the broker only introduces them.
	Direct = message.Direct
	// Overlay arranges clients in a ring, where they relay for one another.
	Overlay = message.Overlay
)

// The overflow policies.
const (
	// Block slows publishers to the subscriber's pace. It is the default.
	Block = message.Block
	// Drop discards the oldest messages, with a Gap.
	Drop = message.Drop
	// Latest keeps only the newest message of each topic, with a Gap.
	Latest = message.Latest
)

// The framings.
const (
	// Multipart is a frame for the topic and one for the payload. It is the default.
	Multipart = message.Multipart
	// Spaced is one frame: the topic, a space and the payload.
	Spaced = message.Spaced
	// Joined is one frame: the topic, and the payload straight after it.
	Joined = message.Joined
)

// The dialects.
const (
	// MQTT has levels between slashes, + for one and # for the rest. It is the default.
	MQTT = topic.MQTT
	// AMQP has words between dots, * for one and # for any number.
	AMQP = topic.AMQP
	// Prefix is ZeroMQ's byte prefix.
	Prefix = topic.Prefix
)

// The errors that calls wrap, for use with errors.Is. A call that outlasts its
// context wraps the context's error.
var (
	// ErrInvalid is a malformed topic, filter, address or setting.
	ErrInvalid = message.ErrInvalid
	// ErrLimit is a request beyond a named limit, such as the payload size.
	ErrLimit = message.ErrLimit
	// ErrDenied is a request that the broker does not permit.
	ErrDenied = message.ErrDenied
	// ErrVersion is a broker that speaks another version of the protocol.
	ErrVersion = message.ErrVersion
	// ErrClosed is a call on a closed client or an ended subscription.
	ErrClosed = message.ErrClosed
	// ErrNoResponder is a request that no subscription matched.
	ErrNoResponder = message.ErrNoResponder
	// ErrWouldBlock is a TryPublish that would have had to wait, and published nothing.
	ErrWouldBlock = message.ErrWouldBlock
)

// UnconfirmedError is the error of a Flush or Close that could not finish.
type UnconfirmedError struct {
	// Count is how many messages may not have reached their next hop.
	Count uint64
	// Err is why the wait ended.
	Err error
}

// Error gives the count and the reason.
func (e *UnconfirmedError) Error() string {
	return fmt.Sprintf("messages unconfirmed: %d: %v", e.Count, e.Err)
}

// Unwrap returns e.Err.
func (e *UnconfirmedError) Unwrap() error { return e.Err }
