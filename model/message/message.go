// Package message defines what users see, on real sockets and in the simulator:
// messages, events, modes, overflow policies and errors.
//
// Users reach these through the aliases in impl/client, impl/broker and sim.
// The package itself is not part of the offered API.
package message

import (
	"fmt"
	"time"
)

// Message is what publishers send and subscribers receive.
type Message struct {
	Topic   string
	Payload []byte
	// Extra is the frames after the payload, in a ZeroMQ message of more than two.
	Extra [][]byte
	// Framing is how stock ZeroMQ sockets send and see the topic and the payload.
	Framing Framing

	// ContentType and ContentEncoding describe the payload, as in HTTP.
	ContentType     string
	ContentEncoding string
	Attributes      map[string]string

	// ReplyTo and CorrelationID are set on a request. The reply goes to the
	// first and repeats the second.
	ReplyTo       string
	CorrelationID string

	// Expiry is how long the message is of use. After that, a live subscriber gets
	// a gap in its place, and a queue dead-letters it. Zero is no limit.
	Expiry time.Duration

	// Retain makes the message its topic's value, which the broker keeps for later
	// subscriptions. An empty payload clears the value.
	Retain bool

	// The next four fields matter only in durable subscriptions.

	// OrderingKey makes the messages that share it be handled in order, one at
	// a time.
	OrderingKey string
	// Priority is from 0 to 9. A higher one goes first, but never ahead of an
	// earlier message with the same ordering key.
	Priority uint8
	// Transient keeps the payload off the disk, so that a restart loses it.
	Transient bool
	// Delay is how long the broker keeps the message before it enters its queues, at
	// most 366 days. Expiry counts from then. Live subscribers get the message at once.
	Delay time.Duration

	// The remaining fields are set on delivery and ignored on publishing.

	ID ID
	// Time is when the message was published, by the publisher's clock.
	Time time.Time
	// Sender is the publisher's verified name, where clients authenticate.
	Sender string
	// Remaining is how much of Expiry was left when a live message was handed over.
	// It is zero if there is no limit.
	Remaining time.Duration
	// Retained says that the message is a value which the broker had kept, and is not live.
	Retained bool
}

// Text returns the payload as a string.
func (m Message) Text() string { return string(m.Payload) }

// PeerID names one incarnation of a client, whatever its address. Zero stands
// for the broker.
type PeerID uint64

// String returns sixteen hexadecimal digits, or "broker".
func (p PeerID) String() string {
	if p == 0 {
		return "broker"
	}
	return fmt.Sprintf("%016x", uint64(p))
}

// NamedPeer returns a peer's ID, followed by its own label in quotes if it has one.
func NamedPeer(p PeerID, name string) string {
	if name == "" {
		return p.String()
	}
	return fmt.Sprintf("%s (%.200q)", p, name)
}

// MarshalText returns String, since JSON's numbers cannot hold 64 bits.
func (p PeerID) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reverses MarshalText.
func (p *PeerID) UnmarshalText(text []byte) error {
	if string(text) == "broker" {
		*p = 0
		return nil
	}
	if _, err := fmt.Sscanf(string(text), "%x", (*uint64)(p)); err != nil {
		return fmt.Errorf("%w: peer ID %q is not hexadecimal", ErrInvalid, text)
	}
	return nil
}

// ID names a message: who published it, and its place, from 1, among
// everything that they published.
type ID struct {
	Publisher PeerID
	Sequence  uint64
}

// String returns the publisher and the sequence number, joined by a dash.
func (id ID) String() string { return fmt.Sprintf("%s-%d", id.Publisher, id.Sequence) }

// Registration says that a client publishes on a topic.
type Registration struct {
	Topic     string
	Publisher PeerID
	// Address is where the publisher listens, in direct mode.
	Address string
}

// ReplyTopic returns the topic on which a client awaits replies. It begins with
// a dollar sign so that MQTT's leading wildcards do not match it.
func ReplyTopic(client PeerID) string { return "$reply/" + client.String() }
