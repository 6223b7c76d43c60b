package client

import (
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
)

const rejoinTurns = 3

// rejoinTurn orders the registrations on a new connection. Those that have had messages go
// first, so that a subscriber which may have missed some is introduced by way of such a
// topic, and is told so. New ones go last, so that they are the ones that a limit refuses.
func (pub *publication) rejoinTurn() int {
	switch {
	case pub.used():
		return 0
	case pub.state > asking:
		return 1
	default:
		return 2
	}
}

// rejoin registers every publication on a new connection.
func (p *publisher) rejoin() {
	stall := uplinkStall
	if p.mode == message.Routing {
		stall = flow.NoStall
	}
	p.uplink.SetStall(stall)
	p.rejoining = 0
	p.hub.ForgetAll()
	p.catchUp.carriedOver = p.catchUp.sent
	p.resent = p.resent || p.uplink.InFlight()
	p.findResends()
	p.uplink.SetFeatures(p.features)
	for _, pub := range p.streams.All() {
		p.hub.SetNeverWaits(&pub.Route, p.uplink, pub.NeverWaits && p.mayDiscard())
	}
	for turn := range rejoinTurns {
		for _, pub := range p.streams.All() {
			if pub.state < unregistering && pub.rejoinTurn() == turn {
				pub.register(pub.state > asking)
			}
		}
	}
}

// findResends sets each publication's resendFrom. Under a broker of another mode, later
// messages may have gone around the uplink or been shed from it. A routing broker must
// start after any such hole, since a subscriber counts only what precedes the start.
func (p *publisher) findResends() {
	sentThrough := p.uplink.SentThrough()
	for _, pub := range p.streams.All() {
		pub.resendFrom = pub.next
		if pub.epoch != p.session.epoch { // A broker knows what it has had itself.
			pub.leftThrough = max(pub.leftThrough, sentThrough[pub.StreamKey])
		}
	}
	for _, batch := range slices.Backward(slices.Collect(p.uplink.Unconfirmed())) {
		pub := p.streams.Get(batch.Stream.Number)
		if pub != nil && (!batch.Type.IsMark() || p.features.RealTime()) && batch.Sequence+batch.Count == pub.resendFrom {
			pub.resendFrom = batch.Sequence
		}
	}
}

func (p *publisher) brokerLost() {
	p.strandRefused()
	p.uplink.Detach()
	p.discardRevoked()
	p.intent = intent{}
	for _, pub := range p.streams.All() {
		pub.request, pub.held, pub.permitted = nil, false, false
	}
	p.unblock()
}
