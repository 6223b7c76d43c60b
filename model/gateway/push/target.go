package push

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

// target is where one queue's messages go.
type target struct {
	durable.Pushing
	gateway *Gateway
	env     *machine.Env
	pacer   Pacer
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
	to.Pushing = *frame
	to.pacer.Reset()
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
		to.pacer.Reset()
		p.settle(durable.Ack)
	default:
		if !to.pacer.Failing() {
			to.env.Log(machine.Warn, "a push failed, and will be retried", "queue", to.Queue, "cause", event.Cause)
		}
		p.pauseEnds, to.paused = to.env.Now.Add(to.pacer.Fail(event, p.attempt, to.env.Wall())), append(to.paused, p)
		to.Tick()
	}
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
