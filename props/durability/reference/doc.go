// Package reference is a plain model of durable queues. It says which message may be
// delivered, dropped or dead-lettered, and when, and it fails a run as soon as a broker
// does anything else. It keeps every message in a list, and shares no logic with
// model/queue: it takes only types from there.
//
// It has two layers, as a broker has.
//
//   - A store is what must outlast a leader, and is a function of the log. It is in
//     store.go, publish.go, delay.go, kept.go, quota.go and catalog.go.
//   - A term is one leader's use of a store: who holds which message, and what is due.
//     It begins from a replay of the log. It is in term.go, line.go and consumer.go,
//     with the rules on requests in request.go, seek.go, commit.go and permit.go.
//
// A term judges in three ways. An input, such as a nack, has one right result, which the
// term works out and the broker then owes. A choice of the broker's, such as a delivery,
// must be permitted. And when the broker is idle, nothing may be overdue.
//
// A Referee keeps the log, and what each client may be told. The workload compares that
// with what its clients were told.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package reference

import "example.com/tandem/props/guarantee"

// The names of the guarantees of durable subscriptions.
const (
	NoConfirmedLoss   = "no-confirmed-loss"
	StoredOnce        = "stored-once"
	ExactlyOnce       = "exactly-once"
	KeyOrder          = "key-order"
	DeliveryOrder     = "delivery-order"
	OnTime            = "on-time"
	QueueLimits       = "queue-limits"
	DeadLetters       = "dead-letters"
	QueueAccess       = "queue-access"
	LinearizableQueue = "linearizable-queue"
	HonestClose       = "honest-close"
	Replay            = "replay"
	Transactions      = "transactions"
	UserLimits        = "user-limits"
	UnusedQueues      = "unused-queues"
	CheckedOnce       = "checked-once"
	SpaceReturned     = "space-returned"
)

var keyBeingRead = guarantee.NewExemption("key-being-read")

// The attributes by which the model knows a message whose payload is not in the log.
const (
	// Label differs between any two messages.
	Label = "label"
	// Fits lists the types of the schemas that the payload fits.
	Fits = "fits"
)
