package durability

import (
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/props/history"
)

// Outcome is how a call ended, as far as its caller knows.
type Outcome uint8

// The outcomes. A call that never returned is in doubt.
const (
	InDoubt Outcome = iota
	Confirmed
	Refused
)

// OutcomeOf returns the outcome of a call that returned err.
func OutcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Confirmed
	case errors.Is(err, durable.ErrInDoubt):
		return InDoubt
	}
	return Refused
}

// History is what the clients of one run did and saw. Check can judge it only if the
// queues have no setting but ExactlyOnce, publishes are confirmed, and answers are acks and nacks.
type History struct {
	Queues []Queue
	// Messages is by number.
	Messages   []*Message
	Deliveries []*Delivery
	Counts     []*Count
	End        history.Time

	// simulated is the run, if it was one whose brokers the reference model watched.
	simulated *Workload
}

// Message is one publish, with its retries.
type Message struct {
	history.Span
	Number    int
	Publisher string
	Queue     int
	Key       string

	Outcome Outcome
	ID      uint64
}

func (m *Message) String() string { return fmt.Sprintf("message %d", m.Number) }

// Delivery is a message that an application took, and what it did with it.
type Delivery struct {
	*Message
	Consumer string
	ID       uint64
	Attempt  int
	At       history.Time

	Verdict durable.Verdict
	Answer  history.Span
	Outcome Outcome
}

// Count is a call that asked for the number of messages in a queue.
type Count struct {
	history.Span
	Queue    int
	Outcome  Outcome
	Messages int64
}

func queueName(queue int) string { return fmt.Sprint("q", queue) }
