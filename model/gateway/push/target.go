package push

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

// A queue has a fixed number of posts under way. A post that fails goes on counting among them
// for a pause, and only then is nacked. So a failing endpoint gets a round of posts for each
// pause, while a message that fails alone holds up no other.
const (
	// failuresPerRound is how many failures in a row double the pause.
	failuresPerRound = 16
	firstPause       = 100 * time.Millisecond
	longestPause     = 5 * time.Second
	// longestRetryAfter bounds the pause that an endpoint can ask for.
	longestRetryAfter = time.Minute
)

// overloadStatuses are those that are about the endpoint, whatever the message. The empty one
// stands for no answer at all.
var overloadStatuses = [...]string{"", "408", "429", "502", "503", "504"}

// target is where one queue's messages go.
type target struct {
	durable.Pushing
	gateway *Gateway
	env     *machine.Env
	// failures counts those since the last success.
	failures int
	// paused is the failed posts that have yet to be nacked.
	paused []*post
}

// setTarget follows a queue's settings. A change to them ends its pauses.
func (g *Gateway) setTarget(frame *durable.Pushing) {
	to := g.targets[frame.Consumer]
	if to == nil {
		to = &target{gateway: g}
		to.env, g.targets[frame.Consumer] = g.env.NewPart(to), to
	}
	to.Pushing, to.failures = *frame, 0
	for _, p := range to.paused {
		p.pauseEnds = g.env.Now
		to.env.WakeAt(p.pauseEnds)
	}
}

// post is an HTTP request that is in progress, or has failed.
type post struct {
	to        *target
	tag       uint64
	attempt   int
	pauseEnds machine.Time
}

// Done implements machine.Waiter.
func (p *post) Done(event machine.Event) {
	to := p.to
	switch {
	case to.ended():
	case event.Cause == "":
		to.failures = 0
		p.settle(durable.Ack)
	default:
		if to.failures == 0 {
			to.env.Log(machine.Warn, "a push failed, and will be retried", "queue", to.Queue, "cause", event.Cause)
		}
		p.pauseEnds, to.paused = to.env.Now.Add(p.countFailure(event)), append(to.paused, p)
		to.Tick()
	}
}

// countFailure returns the pause that follows a failure.
func (p *post) countFailure(event machine.Event) (pause time.Duration) {
	to, overloaded := p.to, slices.Contains(overloadStatuses[:], string(event.Data))
	if overloaded || to.failures >= failuresPerRound {
		pause = firstPause
		for n := to.failures / failuresPerRound; n > 1 && pause < longestPause; n-- {
			pause *= 2
		}
	}
	// The retries of messages that the endpoint will never take must not lengthen the pause,
	// or enough of them would keep all later messages out.
	if overloaded || p.attempt == 1 || to.failures < failuresPerRound {
		to.failures++
	}
	retryAfter := time.Duration(max(event.Wall-to.env.Wall(), 0))
	return max(min(pause, longestPause), min(retryAfter, longestRetryAfter))
}

// Tick implements machine.Part. It nacks the posts whose pauses are over.
func (to *target) Tick() {
	paused := to.paused
	to.paused = nil
	for _, p := range paused {
		switch {
		case to.ended():
		case to.env.Due(p.pauseEnds):
			p.settle(durable.Nack)
		default:
			to.paused = append(to.paused, p)
		}
	}
}

// ended reports whether the consumer has ended, so that the queue has taken its messages back.
func (to *target) ended() bool { return to.gateway.targets[to.Consumer] != to }

func (p *post) settle(verdict durable.Verdict) {
	p.to.gateway.session.Settle(&durable.Report{Consumer: p.to.Consumer, Answers: []durable.Answer{{Tag: p.tag, Verdict: verdict}}})
}
