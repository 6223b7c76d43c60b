package broker

import "example.com/tandem/model/flow"

// Gateway is a Service that carries messages on connections of its own.
type Gateway interface {
	Service
	// Relieved says that some inlet may have stopped being swamped.
	Relieved()
	// Drained reports whether a shutdown has nothing of the gateway's to wait for.
	Drained() bool
	// Stop closes its connections. It takes no more while the broker is Shut.
	Stop()
}

// AddGateway adds a gateway, before the first input.
func (b *Broker) AddGateway(gateway Gateway) {
	b.AddService(gateway)
	b.gateways = append(b.gateways, gateway)
}

// Serving reports whether the grace is over and no shutdown has begun.
func (b *Broker) Serving() bool { return b.phase == serving && !b.standby }

// Swamped reports whether a publisher that knows nothing of credit must stop
// feeding an inlet. It is stopped as late as can be, since it may discard what
// it cannot send.
func (b *Broker) Swamped(in *Inlet) bool {
	for _, tap := range b.tapsOf(in) {
		if tap.Full() {
			return true
		}
	}
	return b.hub.Pressure(in.Route) == flow.Overrun
}

// Audience reports whether any subscription matches an inlet, and which taps do.
func (b *Broker) Audience(in *Inlet) (subscribed bool, taps []Observer) {
	return len(b.hub.Targets(in.Route)) > 0, b.tapsOf(in)
}

// AudienceOf is Audience for a topic that has no inlet. The slice is good until
// the next call.
func (b *Broker) AudienceOf(name string) (subscribed bool, taps []Observer) {
	clear(b.foundTaps)
	b.foundTaps = b.taps.Match(name, b.foundTaps[:0])
	return b.hub.Matches(name), b.foundTaps
}
