// Package durable is what clients and brokers must both know about durable
// subscriptions: settings, errors and frames. It has none of the logic, so a
// client links no queue code.
//
// Users reach these types through the aliases in impl/client. The package
// itself is not part of the offered API.
package durable

import (
	"errors"

	"example.com/tandem/model/wire"
)

// The errors that durable calls wrap, for use with errors.Is.
var (
	// ErrNotFound is a queue, topic or schema that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrExists is a name that is taken, with other settings.
	ErrExists = errors.New("already exists")
	// ErrInUse is a queue or schema that another consumer, client or topic is using.
	ErrInUse = errors.New("in use")
	// ErrUnroutable is a mandatory message that no queue matches.
	ErrUnroutable = errors.New("no queue matches")
	// ErrNoConsumer is an immediate message that no consumer is ready for.
	ErrNoConsumer = errors.New("no consumer is ready")
	// ErrQueueFull is a message for a queue that is at its size limit.
	ErrQueueFull = errors.New("queue full")
	// ErrDiskFull is a message for a broker that is short of disk space.
	ErrDiskFull = errors.New("the broker's disk is full")
	// ErrSchema is a message that does not fit its topic's schema.
	ErrSchema = errors.New("does not fit the schema")
	// ErrStaleAck is an answer to a delivery whose lease has ended. The
	// message is, or will be, with another consumer.
	ErrStaleAck = errors.New("stale ack: the lease has ended")
	// ErrUnavailable is a call that had no effect, because the broker cannot
	// serve durable subscriptions.
	ErrUnavailable = errors.New("durable subscriptions are unavailable")
	// ErrInDoubt is a call that may or may not have taken effect.
	ErrInDoubt = errors.New("the outcome is unknown")
	// ErrEmpty is a queue that has no message ready, for a caller who will not wait.
	ErrEmpty = errors.New("no message is ready")
)

// firstCode is the wire's number for codes[0]. The others follow in order.
const firstCode = 32

var codes = [...]error{
	ErrNotFound, ErrExists, ErrInUse, ErrUnroutable, ErrNoConsumer, ErrQueueFull,
	ErrDiskFull, ErrSchema, ErrStaleAck, ErrUnavailable, ErrInDoubt, ErrEmpty,
}

// Refuse is wire.Refuse for errors that may be this package's.
func Refuse(err error) wire.Refusal {
	refusal := wire.Refuse(err)
	for i := 0; err != nil && i < len(codes); i++ {
		if errors.Is(err, codes[i]) {
			refusal.Code = uint8(firstCode + i)
		}
	}
	return refusal
}

// Err reverses Refuse.
func Err(refusal wire.Refusal) error {
	if i := int(refusal.Code) - firstCode; i >= 0 && i < len(codes) {
		return refusedError(refusal)
	}
	return refusal.Err()
}

type refusedError wire.Refusal

func (e refusedError) Error() string { return e.Text }
func (e refusedError) Unwrap() error { return codes[e.Code-firstCode] }
