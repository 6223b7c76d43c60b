// Package machine is the contract between Tandem's state machines and the two
// worlds that run them, the simulator and real sockets.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package machine

import (
	"math"
	"time"
)

// Machine is a pure state machine. Its world, the driver, calls one method at
// a time and has these duties:
//
//  1. Pass a time that never goes back.
//  2. After every input, PollSend included, carry out PollEffect's effects in
//     order until there are none, then read Deadline again.
//  3. Deliver a Tick at or soon after the deadline. Early ticks do no harm.
//  4. After a Wake, call PollSend for that connection, write what it gives,
//     and repeat until it gives nothing. Calling it late is how a slow socket
//     pushes back, and how small messages come to share a write.
//
// Events for a connection that the machine has closed are ignored.
type Machine interface {
	// Handle takes one event. The machine keeps no reference to event.Data.
	Handle(now Time, event Event)
	// PollSend resets out and fills it with the next bytes for conn.
	PollSend(now Time, conn ConnID, out *Outgoing)
	// HasEffects reports whether PollEffect has anything, at much less cost.
	HasEffects() bool
	// PollEffect returns the next thing that the driver must do.
	PollEffect() (Effect, bool)
	// Deadline returns when the machine next needs a Tick, or Never.
	Deadline() Time
}

// Time is a reading of one process's monotonic clock, in nanoseconds.
type Time int64

// Never is later than every other time.
const Never Time = math.MaxInt64

// Add returns the time d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time that passed from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// ConnID names a connection for one incarnation of a machine. The machine gives odd
// numbers to those that it dials, and the driver gives even ones, from 2, to
// those that it accepts.
type ConnID uint64

// Port says what kind of peer is at the other end of a connection, and so
// which ZeroMQ socket type the driver presents in the handshake.
type Port uint8

// The kinds of port.
const (
	Native Port = iota // Tandem's protocol: DEALER when dialling, ROUTER when listening
	XSub               // listens as XSUB, for stock PUB sockets
	XPub               // listens as XPUB, for stock SUB sockets
	Pull               // listens as PULL, for stock PUSH sockets
	Tap                // dials as SUB, to a stock PUB socket

	// The rest are the gateways' ports, which have no ZMTP handshake.
	MQTT
	AMQP
	STOMP
	PubSub
)

// IsGateway reports whether the port is for a protocol other than ZeroMQ's.
func (p Port) IsGateway() bool { return p >= MQTT && p <= PubSub }

// String returns the name under which operators know the port.
func (p Port) String() string {
	return [...]string{
		Native: "native", XSub: "xsub", XPub: "xpub", Pull: "pull", Tap: "tap", MQTT: "mqtt", AMQP: "amqp", STOMP: "stomp", PubSub: "pubsub",
	}[p]
}
