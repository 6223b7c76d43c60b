// Package api is the calls of Google Pub/Sub and their answers as plain values, and the frames in
// which they travel between the gRPC and REST adapter and the gateway. It decides nothing.
//
//	+---------------------+--------------------------------------+
//	| length: 4 bytes, BE | the fields of a Call or of an Answer |
//	+---------------------+--------------------------------------+
//
// One connection carries many calls at once, each under a number that the adapter chooses. A call
// has one answer, except that StreamingPull has many. Both ends are always of the same release
// unless a follower relays them, so methods and fields may only be added at the end.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package api

import (
	"fmt"
	"time"
)

// Method says what a Call asks for.
type Method uint8

// The methods. Each has the name and the meaning of Google's, up to Continue.
const (
	CreateTopic Method = iota + 1
	GetTopic
	UpdateTopic
	ListTopics
	ListTopicSubscriptions
	ListTopicSnapshots
	DeleteTopic
	Publish

	CreateSubscription
	GetSubscription
	UpdateSubscription
	ModifyPushConfig
	ListSubscriptions
	DetachSubscription
	DeleteSubscription

	Pull
	StreamingPull
	Acknowledge
	ModifyAckDeadline

	CreateSnapshot
	GetSnapshot
	UpdateSnapshot
	ListSnapshots
	DeleteSnapshot
	Seek

	CreateSchema
	GetSchema
	ListSchemas
	ListSchemaRevisions
	CommitSchema
	RollbackSchema
	DeleteSchemaRevision
	DeleteSchema
	ValidateSchema
	ValidateMessage

	// Continue is a later request of the StreamingPull with its ID.
	Continue
	// Sent says that one of a stream's answers has been passed on, which makes room for another.
	Sent
	// Cancel ends a Pull or a StreamingPull whose client has gone. It has no answer.
	Cancel
)

// Call is a request. Each method reads the fields that Google's request has.
type Call struct {
	ID     uint64
	Method Method
	// Name is the resource that the call is about, or else the project.
	Name string
	// Other is a second name: the subscription of a new snapshot, the snapshot of a seek, the ID
	// of a new schema, the revision of a rollback, or the schema that a message should fit.
	Other string
	// Unsupported names the fields that were set and have no place here.
	Unsupported []string

	Topic        Topic
	Subscription Subscription
	Schema       Schema
	// Labels are those of a snapshot.
	Labels map[string]string
	// Mask names the fields that an update changes.
	Mask []string

	PageSize  int64
	PageToken string
	// View is "BASIC", "FULL" or empty.
	View string

	Messages []Message
	Encoding Encoding
	// UnixNanos is the time of a seek, or the new expiry of a snapshot.
	UnixNanos *int64

	// AckIDs are acknowledged, or given the Deadline by ModifyAckDeadline. For a stream, Deadline
	// is that of its deliveries, and each of ModifyIDs is given its own of ModifyDeadlines.
	AckIDs          []string
	Deadline        time.Duration
	ModifyIDs       []string
	ModifyDeadlines []time.Duration

	MaxMessages, MaxBytes int64
	ReturnImmediately     bool
	// Patience, unless it is zero, is how long the client will wait for the answer.
	Patience time.Duration
	// KeepAlive says that a stream's client wants an answer to each empty request.
	KeepAlive bool
}

// Answer is the result of a call, or one of a stream's responses.
type Answer struct {
	ID uint64
	// Error ends the call, unless its code is OK.
	Error Error

	Topics        []Topic
	Subscriptions []Subscription
	Snapshots     []Snapshot
	Schemas       []Schema
	Names         []string
	NextPageToken string

	MessageIDs []uint64
	Messages   []Message

	// Opened marks a stream's first answer, which only says that the stream was accepted.
	Opened                bool
	ExactlyOnce, Ordering bool
	// Acked and Modified are the results of a request with exactly-once delivery.
	Acked, Modified Confirmation
}

// Confirmation sorts ack IDs by their results. An unordered one may be sent again.
type Confirmation struct{ Done, Invalid, Unordered []string }

// Code is one of gRPC's status codes.
type Code uint8

// The codes that the gateway gives.
const (
	OK                 Code = 0
	InvalidArgument    Code = 3
	NotFound           Code = 5
	AlreadyExists      Code = 6
	PermissionDenied   Code = 7
	ResourceExhausted  Code = 8
	FailedPrecondition Code = 9
	Unimplemented      Code = 12
	Unavailable        Code = 14
)

// Error is a refusal.
type Error struct {
	Code Code
	Text string
}

func (e Error) Error() string { return e.Text }

// Errorf returns an Error.
func Errorf(code Code, format string, args ...any) error {
	return Error{Code: code, Text: fmt.Sprintf(format, args...)}
}
