package predict

import (
	"time"

	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/tally"
)

// Result is what happened in a run.
type Result struct {
	*tally.Run
	// Times has the latencies of all topics together.
	tally.Times
	TraceHash string
	Events    uint64
	// Samples are in order of delivery, if they were asked for.
	Samples []Sample
	// Explanation is nil unless it was asked for.
	Explanation *explain.Explanation
}

// Sample is one delivery. Its times count from the scenario's time 0.
type Sample struct {
	Publisher, Subscriber int32  // indexes into the scenario's hosts
	Topic                 int32  // an index into its topics
	Sequence              uint32 // among the publisher's messages, from 1
	Due, Sent, Received   time.Duration
}
