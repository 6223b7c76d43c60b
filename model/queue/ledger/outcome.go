package ledger

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// Outcome is what a command did, for the leader to act on.
type Outcome struct {
	Kind CommandKind
	Term uint64
	// Receipts cover a Publish's offers, in order.
	Receipts []durable.Receipt
	// Accepted is the offers that were neither refused nor retries.
	Accepted []Acceptance
	Arrivals []Arrival
	// Delayed is the messages that entered schedules. They have no places yet.
	Delayed []Arrival
	// Expanded is the messages that an Expand gave entries, and FoldedFrom is then the queue's.
	Expanded   []Arrival
	FoldedFrom uint64
	// Expired is the topics whose retained values were removed for their age.
	Expired []string
	// Changed is the queues that were made, updated, purged, sought or deleted.
	Changed []Change
	// Count is the messages purged, deleted or redriven, or the backlog after a seek.
	Count int64
	// Following is how many of a journal's messages are at or after the position of a Locate,
	// or are still kept after a Trim.
	Following uint64
	Refusal   wire.Refusal
}

// Acceptance is an offer, by its position, and the ID that it was given.
type Acceptance struct {
	Offer int
	ID    uint64
	// Value is the topic's new retained value, if the offer sets one, and Clears says that it removes it.
	Value  *wire.Value
	Clears bool
}

// Arrival is a message that entered a queue.
type Arrival struct {
	Queue   uint64
	Place   uint64
	Message *Message
	Offer   int // its position in a Publish
	// Folded says that the message is only in the queue's journal so far.
	Folded bool
}

// Change is an operation that was carried out on a queue.
type Change struct {
	Operation durable.Operation
	Queue     *Queue
}
