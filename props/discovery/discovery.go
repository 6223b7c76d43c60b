// Package discovery models the discovery protocols that people build by hand on
// ZeroMQ, to show the races that Tandem's direct mode is designed to avoid. It
// shares no code with the product.
//
// A subscriber binds a notice socket and registers. The broker starts to connect
// to that socket, and replies with the publishers that it knows. It announces
// later ones on the notice socket. Like every PUB socket, that one and the
// publisher's own drop what is sent before they are connected.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package discovery

import (
	"time"

	"example.com/tandem/props/diagram"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/guarantee"
)

// Protocols names the protocols.
var Protocols = []string{"naive", "acked"}

// Targets returns a protocol's two searches: whether the subscriber always finds
// the publisher, and then whether it always gets the first message.
func Targets(name string) []*explore.Target {
	const cast = "one subscriber, and one publisher that sends one message; "
	build := func(judgeDelivery bool) func() explore.System[state] {
		return func() explore.System[state] { return protocol{acked: name == "acked", judgeDelivery: judgeDelivery} }
	}
	return []*explore.Target{
		explore.NewTarget(name+"-discovery", cast+"is the publisher found?", build(false)),
		explore.NewTarget(name+"-delivery", cast+"is the message delivered?", build(true)),
	}
}

type protocol struct{ acked, judgeDelivery bool }

// Start implements explore.System.
func (protocol) Start() state { return state{} }

// Next implements explore.System.
func (p protocol) Next(s state, into []state) ([]state, *guarantee.Violation) {
	for _, step := range p.steps(s) {
		into = append(into, step.next)
	}
	return into, nil
}

// Judge implements explore.System.
func (p protocol) Judge(choices []int, picture *diagram.Diagram) *guarantee.Violation {
	var s state
	for i, choice := range choices {
		steps := p.steps(s)
		if choice < 0 || choice >= len(steps) {
			return nil
		}
		s = steps[choice].next
		if picture != nil {
			for _, row := range steps[choice].rows {
				row.At = time.Duration(i + 1)
				picture.Add(row)
			}
		}
	}
	at := time.Duration(len(choices))
	switch {
	case len(p.steps(s)) > 0:
		return nil
	case s.data == idle:
		return guarantee.Violated(guarantee.NoMissedJoin, at, subscriber,
			"the publisher is never discovered: it registered after the subscriber did, but before the broker's notice connection was up")
	case p.judgeDelivery && s.owed && !s.delivered:
		return guarantee.Violated(guarantee.NoMissedJoin, at, subscriber,
			"the publisher is discovered, but its first message is lost: it was sent right after registering, before the subscriber had connected")
	default:
		return nil
	}
}
