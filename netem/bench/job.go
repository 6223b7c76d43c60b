// Package bench measures a messaging system's rate and latency between separate
// processes. `tandem bench` points it at a broker, and ci/bench at Tandem's peers
// too, so that all are measured by the same loops.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Role is a worker's part in a measurement.
type Role string

// The roles. A worker prints "ready" once probes have shown that messages get
// through, waits for a line on its standard input if it is the one that starts,
// and ends by printing "done" and its numbers.
const (
	// Source sends for the duration, then prints how many and when it began.
	Source Role = "source"
	// Sink prints how many arrived, when the last did, and two quantiles of
	// latency if the source was paced.
	Sink Role = "sink"
	// Ping makes round trips for the duration, and prints as a sink does.
	Ping Role = "ping"
	// Pong returns whatever it gets.
	Pong Role = "pong"
)

const (
	// MinSize is the smallest payload, which has room for a time.
	MinSize = 8
	// MaxPublishers is as many as a probe can tell apart.
	MaxPublishers = 256
	// NewTopics, as a number of topics, gives every message a topic of its own.
	NewTopics = -1
	// AllTopics, as a topic's number, stands for all of them.
	AllTopics = -1
)

// Load is what to send.
type Load struct {
	// Subscribers is how many processes receive.
	Subscribers int
	Size        int
	Duration    time.Duration
	// Rate is messages a second, from all publishers together. Zero is flat out.
	Rate int
	// Topics is how many the messages are drawn from at random. Publishers is how many clients
	// of the source send them. Zero is one of either.
	Topics, Publishers int
	// Split gives a sink a client for each topic, in place of one for them all.
	Split bool
	// Mixed draws sizes from Size to 128 times that, of which each doubling is half as likely.
	Mixed bool
}

// Job is a worker's instructions.
type Job struct {
	Role Role
	// Out is where it sends and In where it receives, as its Endpoint reads them.
	Out, In string
	Load
}

const jobFormat = "%d %d %d %d %d %t %t"

// Args returns the job as a command's arguments.
func (j Job) Args() []string {
	numbers := fmt.Sprintf(jobFormat, j.Size, j.Duration, j.Rate, j.Topics, max(j.Publishers, 1), j.Split, j.Mixed)
	return append([]string{string(j.Role), j.Out, j.In}, strings.Fields(numbers)...)
}

// ParseJob reverses Args.
func ParseJob(args []string) (Job, error) {
	if len(args) != len(Job{}.Args()) {
		return Job{}, fmt.Errorf("a job is ROLE OUT IN SIZE NANOSECONDS RATE TOPICS PUBLISHERS SPLIT MIXED, not %q", args)
	}
	j := Job{Role: Role(args[0]), Out: args[1], In: args[2]}
	_, err := fmt.Sscanf(strings.Join(args[3:], " "), jobFormat, &j.Size, &j.Duration, &j.Rate, &j.Topics, &j.Publishers, &j.Split, &j.Mixed)
	return j, err
}

func (l Load) hasOneTopic() bool { return l.Topics == 0 || l.Topics == 1 }

// Names gives a job's topics the names that one system has for them.
type Names struct {
	job                 Job
	separator, wildcard string
	out                 []string
}

// NewNames returns the names for a system with that separator, and that wildcard for one level.
func NewNames(job Job, separator, wildcard string) *Names {
	n := &Names{job: job, separator: separator, wildcard: wildcard}
	for topic := range max(job.Topics, 1) {
		n.out = append(n.out, n.under(job.Out, topic))
	}
	return n
}

func (n *Names) under(base string, topic int) string {
	if n.job.hasOneTopic() {
		return base
	}
	return base + n.separator + strconv.Itoa(topic)
}

// Out returns the name of a topic to send on.
func (n *Names) Out(topic int) string {
	if topic < len(n.out) {
		return n.out[topic]
	}
	return n.under(n.job.Out, topic)
}

// In returns the filter for one topic, or for AllTopics.
func (n *Names) In(topic int) string {
	if topic == AllTopics && !n.job.hasOneTopic() {
		return n.job.In + n.separator + n.wildcard
	}
	return n.under(n.job.In, topic)
}
