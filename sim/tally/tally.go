// Package tally keeps the account of one run of a scenario, topic by topic. The simulator
// and the lab both use it, so a figure means the same in a prediction and in a measurement.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package tally

import (
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/sim/scenario"
)

// Run is the account of one run.
type Run struct {
	// Topics are in the scenario's order.
	Topics []*Topic
	// Expected, Delivered and Reported are sums over the topics.
	Expected, Delivered, Reported int
	Interruptions                 int

	byName map[string]*Topic
	trends map[pair]*trend
}

// Topic is one topic's part of a run. Finish sorts its times and finds its backlog.
type Topic struct {
	scenario.Topic
	// Index is its place in Run.Topics.
	Index     int
	Latencies Times
	// Confirmations are the times from when a confirmed message was due until its publisher knew it was safe.
	Confirmations Times
	// Reported counts the losses that somebody was told of: messages in gaps, and requests that failed.
	Reported int
	// Backlog is nil unless one was still growing when the last messages fell due.
	Backlog *Backlog
}

// Delivered returns the number of deliveries.
func (t *Topic) Delivered() int { return len(t.Latencies) }

// Lost returns the number of deliveries that were expected and not made, whatever the reason.
func (t *Topic) Lost() int { return max(0, t.Expected-t.Delivered()) }

// Complete reports whether every expected delivery has been made or reported lost.
func (t *Topic) Complete() bool { return t.Delivered()+t.Reported >= t.Expected }

// Delivery is a message's reaching a subscriber's code, or a reply's reaching the requester's.
type Delivery struct {
	Stream scenario.Stream
	// Index is the message's place in the stream, from 0.
	Index int
	// Receiver is the name of the host.
	Receiver     string
	Due, Latency time.Duration
}

// New returns the account of a run that has yet to begin.
func New(s *scenario.Scenario) *Run {
	r := &Run{byName: map[string]*Topic{}, trends: map[pair]*trend{}}
	for i, described := range s.Topics() {
		r.Topics = append(r.Topics, &Topic{Topic: described, Index: i})
		r.byName[described.Name] = r.Topics[i]
		r.Expected += described.Expected
	}
	return r
}

// Topic returns the topic with that name, or nil if the scenario has none.
func (r *Run) Topic(name string) *Topic { return r.byName[name] }

// Counts reports whether subscribers' messages on a topic are deliveries. Requests
// and replies are not, since only the requester sees a round trip.
func (r *Run) Counts(name string) bool { return r.byName[name] != nil && !r.byName[name].Requests }

// Deliver adds a delivery.
func (r *Run) Deliver(d Delivery) {
	t := r.byName[d.Stream.Topic]
	t.Latencies = append(t.Latencies, d.Latency)
	r.Delivered++
	r.follow(d)
}

// Notice adds what a subscription was told. A gap with a cause is left out, because
// every member of a group gets the same one, and its count is only an upper bound.
func (r *Run) Notice(event message.Event) {
	switch {
	case event.Kind == message.Interrupted:
		r.Interruptions++
	case event.Kind == message.Gap && event.Cause == "" && r.Counts(event.Topic):
		r.Report(event.Topic, int(event.Count))
	}
}

// Report adds losses that somebody was told of.
func (r *Run) Report(topic string, count int) {
	r.byName[topic].Reported += count
	r.Reported += count
}

// Confirm adds the confirmation of a message.
func (r *Run) Confirm(topic string, took time.Duration) {
	t := r.byName[topic]
	t.Confirmations = append(t.Confirmations, took)
}

// Complete reports whether every expected delivery has been made or reported lost.
func (r *Run) Complete() bool {
	return r.Delivered+r.Reported >= r.Expected && !slices.ContainsFunc(r.Topics, func(t *Topic) bool { return !t.Complete() })
}

// Finish ends the run.
func (r *Run) Finish() {
	for _, t := range r.Topics {
		slices.Sort(t.Latencies)
		slices.Sort(t.Confirmations)
	}
	r.findBacklogs()
}

// Latencies returns those of all topics together, after Finish.
func (r *Run) Latencies() Times {
	if len(r.Topics) == 1 {
		return r.Topics[0].Latencies
	}
	all := make(Times, 0, r.Delivered)
	for _, t := range r.Topics {
		all = append(all, t.Latencies...)
	}
	slices.Sort(all)
	return all
}
