package predict

import "time"

// Result is what happened in a run.
type Result struct {
	Expected      int // deliveries, had nothing been lost
	Delivered     int
	Lost          int // messages that subscribers were told of in gaps
	Interruptions int
	TraceHash     string
	Events        uint64
	Latencies     []time.Duration // in rising order
	Samples       []Sample        // in order of delivery, if they were asked for
}

// Sample is one delivery. Its times count from the scenario's time 0.
type Sample struct {
	Publisher, Subscriber int32  // indexes into the scenario's hosts
	Sequence              uint32 // among the publisher's messages, from 1
	Due, Sent, Received   time.Duration
}

// Quantile returns the least latency that so many thousandths of all
// deliveries do not exceed, or zero if there was none.
func (r *Result) Quantile(thousandths int) time.Duration {
	if len(r.Latencies) == 0 {
		return 0
	}
	rank := (int64(len(r.Latencies))*int64(thousandths) + 999) / 1000
	return r.Latencies[max(rank, 1)-1]
}

// Mean returns the mean latency, or zero if nothing was delivered.
func (r *Result) Mean() time.Duration {
	// Summed in two parts, since the plain sum can overflow.
	count := time.Duration(max(len(r.Latencies), 1))
	var whole, rest time.Duration
	for _, latency := range r.Latencies {
		whole, rest = whole+latency/count, rest+latency%count
	}
	return whole + rest/count
}
