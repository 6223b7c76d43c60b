package durability

import (
	"errors"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// Outcome is how a call ended, as far as its caller knows.
type Outcome uint8

// The outcomes. A call that never returned is in doubt.
const (
	InDoubt Outcome = iota
	Confirmed
	Refused
)

func outcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Confirmed
	case errors.Is(err, durable.ErrInDoubt):
		return InDoubt
	}
	return Refused
}

// History is what the clients of one run did and saw.
type History struct {
	Queues []Queue
	// Messages is by number, which each one's payload repeats.
	Messages   []*Message
	Deliveries []*Delivery
	Calls      []*Call
	// NoAck says which queues have had a no-ack consumer.
	NoAck map[int]bool
	// LastOutage is when a broker last lost its memory, or may have, and
	// Troubled says that there was any fault at all.
	LastOutage history.Time
	Troubled   bool
	End        history.Time
}

// Message is one publish, with its retries.
type Message struct {
	history.Span
	Number    int
	Publisher string
	// Queue is its one queue, or -1 for all.
	Queue     int
	Key       string
	Size      int
	Expiry    time.Duration
	Transient bool
	Plain     bool
	Twice     bool

	Outcome Outcome
	ID      uint64
}

func (m *Message) String() string { return fmt.Sprintf("message %d", m.Number) }

func (m *Message) goesTo(queue int) bool { return m.Queue == queue || m.Queue < 0 }

// Delivery is a message that an application took, and what it did with it.
type Delivery struct {
	*Message
	Consumer string
	Queue    int
	// Dead says that it came from the queue's dead-letter queue.
	Dead    bool
	History durable.DeadLetter
	ID      uint64
	Attempt int
	NoAck   bool
	// At is when it was taken, and Until is the least that its lease then ran to.
	At, Until history.Time

	// Verdict is zero if none was given. Answer.Begin is then when the consumer
	// let the message go, if it did.
	Verdict durable.Verdict
	Answer  history.Span
	Outcome Outcome
}

// Call is a Show, a Purge or a Redrive.
type Call struct {
	history.Span
	Do      deploy.Action
	Queue   int
	Outcome Outcome
	Count   int64
}

// mayHave reports whether some such call on a queue may have taken effect after a time.
func (h *History) mayHave(do deploy.Action, queue int, after history.Time) bool {
	for _, call := range h.Calls {
		if call.Do == do && call.Queue == queue && (call.Outcome == InDoubt || (call.Outcome == Confirmed || do == Redrive) && call.End > after) {
			return true
		}
	}
	return false
}

func queueName(queue int) string { return fmt.Sprint("q", queue) }
